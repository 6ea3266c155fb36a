"""Tools for work that starts later, and for reaching a person who is elsewhere."""

import os
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from berry_tui.base.desktop import notify_desktop
from berry_tui.base.failure import Failure
from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text, fields
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Noted, Scheduled
from berry_tui.protocol.values import Schedule
from berry_tui.runtime import schedules
from berry_tui.runtime.builtin.define import STRING, builtin
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.timing import following, iso, read_time, starting_at, zone
from berry_tui.runtime.tool_step import ToolStep
from berry_tui.store.listing import find_session
from berry_tui.tools.tool import Access, HostTool, ToolContext

MOST_SCHEDULES = 1000
LONGEST_INTERVAL_SECONDS = 10 * 365 * 86400

_SECONDS: JsonObject = {"type": "number", "minimum": 1, "maximum": LONGEST_INTERVAL_SECONDS}
_ID = fields(["id"], id=STRING)
_CREATE = fields(
    entry=STRING | {"description": "One of your routines, run afresh each time."},
    agent=STRING | {"description": "Or a public agent, run afresh each time."},
    session=STRING | {"description": 'Or "current": `input` reaches you here as a message.'},
    root=STRING | {"description": "A stored revision to take `entry` from."},
    input={},
    at=STRING | {"description": "The first start, in ISO 8601."},
    after=_SECONDS | {"description": "Or the seconds until the first start."},
    interval=_SECONDS | {"description": "Seconds between starts."},
    cron=STRING | {"description": "Or a cron line."},
    timezone=STRING,
    key=STRING | {"description": "Creating again with the same key replaces the schedule."},
    limits=fields(**{name: {"type": "number", "exclusiveMinimum": 0} for name in DEFAULT_LIMITS}),
)


def _timed(input: JsonObject, now: float) -> Schedule:
    if sum(target in input for target in ("entry", "agent", "session")) != 1:
        raise Failure("invalid_input", 'Give exactly one of entry, agent and session ("current" for this one).')
    for first, second in (("interval", "cron"), ("at", "after")):
        if first in input and second in input:
            raise Failure("invalid_input", f"Give {first} or {second}, not both.")
    cron, timezone = input.get("cron", ""), input.get("timezone", "")
    timezone = zone(timezone).key if cron or timezone else ""
    schedule = Schedule(id="", name="", interval=input.get("interval"), cron=cron, timezone=timezone)
    regular = following(schedule, now)
    if cron and regular is None:
        raise Failure("invalid_input", f"The cron line {cron!r} never comes round. Check its day and month.")
    if "at" in input:
        return structs.replace(schedule, next=read_time(input["at"], timezone))
    return starting_at(schedule, now + input["after"] if "after" in input else regular or now, now)


def _when(schedule: Schedule) -> str:
    if schedule.cron:
        return f"at '{schedule.cron}' ({schedule.timezone})"
    if schedule.interval:
        return f"every {schedule.interval:g} s"
    return f"once, on {datetime.fromtimestamp(schedule.next or 0, zone(schedule.timezone)):%a %Y-%m-%d at %H:%M %Z}"


def _readable(input: Json) -> str:
    if isinstance(input, dict):
        return "\n".join(f"{name}: {as_text(value)}" for name, value in input.items())
    return as_text(input)


async def _may_create(context: ToolContext, input: Json) -> Access:
    assert isinstance(context, ToolStep) and context.opened
    target = input.get("entry") or input.get("agent") or f"a message to session {input.get('session')}"
    when = _when(_timed(input, context.opened.at))
    if "session" not in input and _notifies((await _target(context, input))[1]):
        when += ", and let it notify you"
    return Access(True, summary=f"schedule {one_line(target, 80)}, {when}", detail=_readable(input.get("input", "")))


def _notifies(routine: Routine) -> bool:
    return any(use.name == "runtime.notify" for use in routine.tools)


async def _target(step: ToolStep, input: JsonObject) -> tuple[Linked, Routine]:
    session, name = step.session, input.get("entry") or input.get("agent", "")
    if "root" in input:
        linked = await session.builds.stored(input["root"])
        if linked.entry.scope != step.run.linked.entry.scope:
            raise Failure("invalid_input", "That revision belongs to another agents folder. Name one of your own.")
    elif "agent" in input and name in dict(session.services.sources(session.state.settings).agents()):
        linked = session.builds.current(name)
    else:
        linked = step.run.linked
    routines, creator = linked.build.routines, step.routine
    if "agent" in input:
        known = {linked.entry.name: linked.entry.id}
    else:
        known = {creator.name: creator.id, **creator.references, **{use.name: use.routine for use in creator.tools}}
        known |= {routines[one].name: one for one in creator.references.values() if one in routines}
    if known.get(name) not in routines:
        fix = (
            "Name a public agent." if "agent" in input else f"List it in the `tools` of {creator.name}, or refer to it."
        )
        raise Failure("invalid_input", f"{name!r} cannot be scheduled. {fix}")
    return linked, routines[known[name]]


async def _create(step: ToolStep, input: Json) -> Json:
    session, key = step.session, input.get("key", "")
    schedule = _timed(input, session.clock.now())
    given = input.get("input", {})
    if "session" in input:
        here = input["session"] == "current"
        target = session.id if here else await find_session(session.services.database, input["session"])
        schedule = structs.replace(schedule, session=target, name=key or one_line(as_text(given), 40))
    else:
        linked, routine = await _target(step, input)
        check_input(routine, given)
        session.builds.keep(linked)
        own = session.state.runs[step.run.id].budget.limits
        limits = {name: min(limit, input.get("limits", {}).get(name, limit)) for name, limit in own.items()}
        schedule = structs.replace(
            schedule, name=routine.name, routine=routine.id, revision=linked.revision, limits=limits
        )
        # Only the question says so. A rule that allows schedules allows nothing else.
        schedule = structs.replace(schedule, notifies=step.answer is not None and _notifies(routine))
    await session.services.reach_scheduler()
    for done in [one for one in session.state.schedules.values() if one.status == "done"]:
        schedules.update(session, done, status="deleted")
    claim = f"{step.routine.scope} {step.scope.folder} {schedule.session} {key}" if key else ""
    old = next((one for one in session.state.schedules.values() if claim and one.claim == claim), None)
    if not old and len(session.state.schedules) >= MOST_SCHEDULES:
        raise Failure("too_large", f"A session holds up to {MOST_SCHEDULES} schedules. Delete some.")
    schedule = structs.replace(schedule, id=os.urandom(4).hex(), key=key, claim=claim, input=given)
    if old:
        schedule = structs.replace(schedule, id=old.id, version=old.version + 1, running=old.running)
    session.record(Scheduled(schedule, created=True), synced=True)
    return _receipt(schedule)


def _receipt(schedule: Schedule) -> JsonObject:
    return {"id": schedule.id, "version": schedule.version, "next": iso(schedule.next)}


async def _list(step: ToolStep, input: Json) -> Json:
    return [
        _receipt(one) | {"name": one.name, "key": one.key, "status": one.status, "when": _when(one), "input": one.input}
        for one in step.session.state.schedules.values()
        if one.status != "done"
    ]


def _changer(what: str, description: str) -> HostTool:
    async def act(step: ToolStep, input: Json) -> Json:
        if what == "resume":
            await step.session.services.reach_scheduler()
        return _receipt(schedules.change(step.session, input["id"], what))

    return builtin(f"runtime.schedule.{what}", description, _ID, act)


async def _may_resume(context: ToolContext, input: Json) -> Access:
    assert isinstance(context, ToolStep)
    schedule = schedules.find(context.session, input["id"])
    return Access(True, summary=f"resume the schedule {one_line(schedule.name, 80)}, {_when(schedule)}")


async def _next(step: ToolStep, input: Json) -> Json:
    session, now = step.session, step.session.clock.now()
    schedule = session.state.schedules.get(step.run.started.schedule or session.state.timer)
    if schedule is None:
        raise Failure("no_schedule", "Only work that one of this session's schedules started has a next start.")
    if schedule.status in ("paused", "failed"):
        raise Failure("schedule_stopped", f"The schedule is {schedule.status}, and only the person can resume it.")
    if not input:
        unknown = [{"call": ended.call, "name": ended.name} for ended in session.state.unknown.values()]
        return {"version": schedule.version, "now": iso(now), "unresolved": unknown}
    if input.keys() != {"version", "at"}:
        raise Failure("invalid_input", "Give both version and at, or neither.")
    if input["version"] != schedule.version:
        raise Failure(
            "conflict", f"The schedule is at version {schedule.version}, not {input['version']}. Read it again."
        )
    if (at := read_time(input["at"], schedule.timezone)) < now + 1:
        raise Failure("invalid_input", f"The next start must be at least a second after {iso(now)}.")
    moved = starting_at(schedule, at, now)
    return _receipt(schedules.update(session, moved, status="active", version=schedule.version + 1))


async def _may_notify(context: ToolContext, input: Json) -> Access:
    """A scheduled routine's own notifications may have been allowed with its schedule, while the person was there."""
    assert isinstance(context, ToolStep)
    started, detail = context.run.started, f"{input['title']}\n{input.get('body', '')}".strip()
    schedule = context.session.state.schedules.get(started.schedule)
    allowed = schedule is not None and schedule.notifies and schedule.routine == context.routine.id
    return Access(not allowed, summary="send you a notification", detail=detail)


async def _notify(step: ToolStep, input: Json) -> Json:
    title, body = input["title"], input.get("body", "")
    step.session.record(Noted(f"{title}: {body}" if body else title, code="notification", shown=True))
    return {"desktop": await notify_desktop(title, body, step.scope.environment.for_children)}


SCHEDULING_TOOLS = [
    replace(
        builtin("runtime.schedule.create", "Start work later, once or again and again.", _CREATE, _create),
        access=_may_create,
    ),
    builtin("runtime.schedule.list", "List this session's schedules.", fields(), _list),
    _changer("pause", "Pause a schedule."),
    replace(_changer("resume", "Resume a paused or failed schedule."), access=_may_resume),
    _changer("delete", "Delete a schedule."),
    builtin(
        "runtime.schedule.next",
        "With {}, read the version of the schedule that started you. With version and at, move its next start.",
        fields(version={"type": "integer"}, at=STRING),
        _next,
    ),
    replace(
        builtin(
            "runtime.notify",
            "Send the person a desktop notification.",
            fields(["title"], title=STRING, body=STRING),
            _notify,
        ),
        access=_may_notify,
        effect="outside",
    ),
]
