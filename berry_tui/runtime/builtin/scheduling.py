"""Tools for work that starts later, and for reaching a person who is elsewhere."""

from dataclasses import replace
from datetime import datetime

from msgspec import structs

from berry_tui.base.desktop import notify_desktop
from berry_tui.base.failure import Failure
from berry_tui.base.limits import COST_PER_DAY, DEFAULT_LIMITS, Limits
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text, fields
from berry_tui.base.webhook_port import webhook_port, webhook_url
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Noted
from berry_tui.protocol.values import Schedule
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.builtin.define import STRING, Builtin, builtin, part_of
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.side.schedules import Schedules
from berry_tui.runtime.side.timing import following, iso, own_zone, read_time, starting_at, zone
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.store.listing import find_session
from berry_tui.tools.tool import Access

LATE_SECONDS = 120
"""A single start that is further in the past is a mistake, such as a model's idea of the year."""
LONGEST_INTERVAL_SECONDS = 10 * 365 * 86400

KEY = STRING | {"description": "Creating again with the same key replaces the schedule."}
LIMITS = fields(**{name: {"type": "number", "exclusiveMinimum": 0} for name in (*DEFAULT_LIMITS, COST_PER_DAY)})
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
    key=KEY,
    limits=LIMITS,
)


def _timed(step: ToolStep, input: JsonObject, now: float) -> Schedule:
    if sum(target in input for target in ("entry", "agent", "session")) != 1:
        raise Failure("invalid_input", 'Give exactly one of entry, agent and session ("current" for this one).')
    for first, second in (("interval", "cron"), ("at", "after")):
        if first in input and second in input:
            raise Failure("invalid_input", f"Give {first} or {second}, not both.")
    own = own_zone(step.scope.environment)
    cron, timezone = input.get("cron", ""), input.get("timezone") or (own.key if own else "")
    timezone = zone(timezone).key if cron or timezone else ""
    schedule = Schedule(id="", name="", interval=input.get("interval"), cron=cron, timezone=timezone)
    regular = following(schedule, now)
    if cron and regular is None:
        raise Failure("invalid_input", f"The cron line {cron!r} never comes round. Check its day and month.")
    if "at" in input:
        assert step.opened
        start = read_time(input["at"], timezone)
        if regular is None and start < step.opened.at - LATE_SECONDS:
            present = datetime.fromtimestamp(now, zone(timezone)).isoformat(timespec="minutes")
            raise Failure("invalid_input", f"{input['at']} has passed: it is {present} now. Give a time that is ahead.")
        return structs.replace(schedule, next=start)
    return starting_at(schedule, now + input["after"] if "after" in input else regular or now, now)


def _when(schedule: Schedule) -> str:
    if schedule.trigger:
        return f"on {one_line(schedule.trigger.origin)}"
    if schedule.cron:
        return f"at '{schedule.cron}' ({schedule.timezone})"
    if schedule.interval:
        return f"every {schedule.interval:g} s"
    return f"once, on {datetime.fromtimestamp(schedule.next or 0, zone(schedule.timezone)):%a %Y-%m-%d at %H:%M %Z}"


def _readable(input: Json) -> str:
    if isinstance(input, dict):
        return "\n".join(f"{name}: {as_text(value)}" for name, value in input.items())
    return as_text(input)


async def _may_create(step: ToolStep, input: Json) -> Access:
    assert step.opened
    target = input.get("entry") or input.get("agent") or f"a message to session {input.get('session')}"
    when = _when(_timed(step, input, step.opened.at)) + await also_notifies(step, input)
    return Access(True, summary=f"schedule {one_line(target, 80)}, {when}", detail=_readable(input.get("input", "")))


async def also_notifies(step: ToolStep, input: JsonObject) -> str:
    """What the question adds if the routine can notify the person."""
    return ", and let it notify you" * ("session" not in input and _notifies((await _target(step, input))[1]))


def _notifies(routine: Routine) -> bool:
    return any(use.name == "runtime.notify" for use in routine.tools)


async def _target(step: ToolStep, input: JsonObject) -> tuple[Linked, Routine]:
    builds, name = part_of(step, Builds), input.get("entry") or input.get("agent", "")
    if "root" in input:
        linked = await builds.stored(input["root"])
        if linked.entry.scope != step.run.linked.entry.scope:
            raise Failure("invalid_input", "That revision belongs to another agents folder. Name one of your own.")
    elif "agent" in input and name in builds.agents():
        linked = builds.current(name)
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


def _limits(step: ToolStep, given: Limits) -> Limits:
    """The limits of each occurrence: those that were given, but no higher than the creator's."""
    state = step.journal.state
    own, allowance = dict(state.runs[step.run.id].budget.limits), state.work[step.id].allowance
    daily = [budget.limits.get(COST_PER_DAY) for _, budget, _ in step.caller.meter.budgets()]
    if lower := [one for one in (*daily, given.get(COST_PER_DAY), allowance and allowance.cost_per_day) if one]:
        own[COST_PER_DAY] = min(lower)
    return {name: min(limit, given.get(name, limit)) for name, limit in own.items()}


def _is_narrowed(step: ToolStep) -> bool:
    call: Call | None = step.caller
    while call and not call.started.read_only:
        call = call.caller
    return step.started.read_only or call is not None


async def aimed(step: ToolStep, schedule: Schedule, input: JsonObject, key: str) -> Schedule:
    """The schedule with what it starts, its key and its limits."""
    state = step.journal.state
    if "session" in input:
        here = input["session"] == "current"
        target = state.id if here else await find_session(step.journal.database, input["session"])
        schedule = structs.replace(schedule, session=target)
    else:
        linked, routine = await _target(step, input)
        if schedule.next is not None:  # A trigger has no input yet.
            check_input(routine, schedule.input)
        part_of(step, Builds).keep(linked)
        schedule = structs.replace(
            schedule, name=routine.name, routine=routine.id, revision=linked.revision, read_only=_is_narrowed(step)
        )
        # Only the question says so. A rule that allows schedules allows nothing else.
        schedule = structs.replace(schedule, notifies=step.answer is not None and _notifies(routine))
    places = map(state.settings.as_first_named, (step.routine.scope, str(step.scope.real_folder)))
    claim = " ".join((*places, schedule.session, key)) if key else ""
    return structs.replace(schedule, key=key, claim=claim, limits=_limits(step, input.get("limits", {})))


async def _create(step: ToolStep, input: Json) -> Json:
    key, given = input.get("key", ""), input.get("input", {})
    schedule = _timed(step, input, step.run.activity.now())
    schedule = structs.replace(schedule, name=key or one_line(as_text(given), 40), input=given)
    return _receipt(await part_of(step, Schedules).create(await aimed(step, schedule, input, key)))


def _receipt(schedule: Schedule) -> JsonObject:
    return {"id": schedule.id, "version": schedule.version, "next": iso(schedule.next)}


def _address(step: ToolStep, schedule: Schedule) -> JsonObject:
    trigger = schedule.trigger
    return {"url": webhook_url(webhook_port(step.home), trigger.address)} if trigger and trigger.webhook else {}


async def _list(step: ToolStep, input: Json) -> Json:
    return [
        _receipt(one)
        | {"name": one.name, "key": one.key, "status": one.status, "when": _when(one), "input": one.input}
        | _address(step, one)
        for one in step.journal.state.schedules.values()
        if one.status != "done"
    ]


def _changer(what: str, description: str) -> Builtin:
    async def act(step: ToolStep, input: Json) -> Json:
        return _receipt(await part_of(step, Schedules).change(input["id"], what, by=step.run.started.schedule))

    return builtin(f"runtime.schedule.{what}", description, _ID, act)


async def _may_resume(step: ToolStep, input: Json) -> Access:
    schedule = part_of(step, Schedules).find(input["id"])
    return Access(True, summary=f"resume the {schedule.noun} {one_line(schedule.name, 80)}, {_when(schedule)}")


async def _next(step: ToolStep, input: Json) -> Json:
    state, now = step.journal.state, step.run.activity.now()
    schedule = state.schedules.get(step.run.started.schedule or state.timer)
    if schedule is None or schedule.trigger:
        raise Failure("no_schedule", "Only work that one of this session's schedules started has a next start.")
    if schedule.status in ("paused", "failed"):
        raise Failure("schedule_stopped", f"The schedule is {schedule.status}, and only the person can resume it.")
    if not input:
        unknown = [{"call": ended.call, "name": ended.name} for ended in state.unknown.values()]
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
    return _receipt(part_of(step, Schedules).update(moved, status="active", version=schedule.version + 1))


async def _may_notify(step: ToolStep, input: Json) -> Access:
    """A scheduled routine's own notifications may have been allowed with its schedule, while the person was there."""
    started, detail = step.run.started, f"{input['title']}\n{input.get('body', '')}".strip()
    schedule = step.journal.state.schedules.get(started.schedule)
    allowed = schedule is not None and schedule.notifies and schedule.routine == step.routine.id
    return Access(not allowed, summary="send you a notification", detail=detail)


async def _notify(step: ToolStep, input: Json) -> Json:
    title, body = input["title"], input.get("body", "")
    step.journal.record(Noted(f"{title}: {body}" if body else title, code="notification", shown=True))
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
