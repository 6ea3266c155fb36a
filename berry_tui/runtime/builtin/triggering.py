"""The tool for work that starts when a webhook is called or a file changes."""

import asyncio
import os
from dataclasses import replace
from hashlib import blake2b

from msgspec import structs

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.base.webhook_port import webhook_url
from berry_tui.protocol.values import Schedule, Trigger
from berry_tui.runtime.builtin.define import STRING, builtin, part_of
from berry_tui.runtime.builtin.scheduling import KEY, LIMITS, aimed, also_notifies
from berry_tui.runtime.side.schedules import Schedules
from berry_tui.runtime.side.triggers import Webhooks
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.store.deliveries import Queue
from berry_tui.store.listing import claimed_schedule
from berry_tui.tools.rules import denies, withheld
from berry_tui.tools.tool import Access
from berry_tui.tools.workspace import Guard, Place, covers_path, touches_path

_CREATE = fields(
    webhook=STRING | {"pattern": r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", "maxLength": 64, "description": "A name for it."},
    secret=STRING | {"description": "The name of the person's secret that its callers must have."},
    files=STRING | {"minLength": 1, "maxLength": 512, "description": "Or a glob of files to watch."},
    entry=STRING | {"description": "One of your routines, run afresh with {body, headers} or {paths}."},
    session=STRING | {"description": 'Or "current": that reaches you here as a message.'},
    key=KEY,
    limits=LIMITS,
)


def _check(input: JsonObject) -> None:
    if ("webhook" in input) == ("files" in input):
        raise Failure("invalid_input", "Give exactly one of webhook and files.")
    if ("entry" in input) == ("session" in input):
        raise Failure("invalid_input", 'Give exactly one of entry and session ("current" for this one).')
    if "webhook" in input and "secret" not in input:
        raise Failure("invalid_input", "A webhook needs a secret. Give the name of a [secrets.NAME] in config.toml.")
    if "files" in input and "secret" in input:
        raise Failure("invalid_input", "Only a webhook has a secret. Leave it out.")


def _watched(step: ToolStep, glob: str) -> tuple[Place, str]:
    """The folder to watch, and the pattern for paths from there."""
    from berry_tui.tools.watched import Pattern, split_glob

    (root, pattern), guard = split_glob(glob), Guard.of(step)
    if glob.startswith("!") or ".." in pattern.split("/"):
        raise Failure("invalid_input", "A trigger's glob cannot start with ! or have .. after a wildcard.")
    if guard.resolve(glob).is_dir():
        root, pattern = glob, "/**"
    Pattern(pattern)
    place = guard.locate(root)
    if withheld(guard, place) or denies(guard, "files.list", place):
        raise Failure("denied", f"{place.subject} cannot be watched: it may hold secrets, or a rule denies it.")
    return place, pattern


async def _may_create(step: ToolStep, input: Json) -> Access:
    _check(input)
    agent = "this session's agent" if input.get("session") == "current" else f"session {input.get('session')}"
    what = f"start {input['entry']}" if "entry" in input else f"wake {agent}"
    start, also = f"{one_line(what, 100)} whenever", await also_notifies(step, input)
    if "files" in input:
        place, _ = _watched(step, input["files"])
        why = f" ({place.guards_reading})" if place.guards_reading else ""
        summary = f"{start} a file changes in {one_line(input['files'], 200)}{why}{also}"
        return Access(True, place.subject if why else "", bool(why), summary, user_folder=Guard.of(step).user_folder)
    if part_of(step, Webhooks).listen:
        from berry_tui.tools.secrets import Secret

        Secret(input["secret"], step.config, step.scope.environment, step.home).require()
    secret = one_line(input["secret"], 60)
    return Access(True, summary=f"{start} the webhook {input['webhook']} is called with the secret {secret}{also}")


async def _create(step: ToolStep, input: Json) -> Json:
    name = input.get("webhook", "")
    # Two webhooks of one name would be one too many, so the name is the key unless another is given.
    schedule = await aimed(step, Schedule(id="", name=""), input, input.get("key") or (name and f"webhook {name}"))
    queue = blake2b(os.fsencode(schedule.claim), digest_size=6).hexdigest() if schedule.claim else os.urandom(6).hex()
    if name:
        return await _create_webhook(step, schedule, Trigger(queue, name, input["secret"]))
    place, pattern = _watched(step, input["files"])
    trigger = Trigger(queue, files=input["files"], root=place.subject, pattern=pattern)
    return await _create_watch(step, schedule, trigger, place)


async def _record(step: ToolStep, schedule: Schedule, trigger: Trigger) -> JsonObject:
    schedule = structs.replace(schedule, name=schedule.name or trigger.origin, trigger=trigger)
    return {"id": (await part_of(step, Schedules).create(schedule)).id}


async def _create_webhook(step: ToolStep, schedule: Schedule, trigger: Trigger) -> JsonObject:
    from berry_tui.tools.secrets import Secret

    port = 0
    if listen := part_of(step, Webhooks).listen:
        # A command that does not work is better found now than by the first caller.
        await Secret(trigger.secret, step.config, step.scope.environment, step.home).value()
        port = await listen()
    return await _record(step, schedule, trigger) | {"url": webhook_url(port, trigger.address)}


async def _create_watch(step: ToolStep, schedule: Schedule, trigger: Trigger, root: Place) -> JsonObject:
    """Files that are there already are no change, unless they are one to the trigger that this replaces."""
    from berry_tui.tools.watched import Pattern, list_files

    listing = await asyncio.to_thread(list_files, root.path, Pattern(trigger.pattern), step.home.data.resolve())
    await step.journal.flush()
    old = await claimed_schedule(step.journal.database, schedule.claim)
    receipt = await _record(step, schedule, trigger)
    if not (old and old.trigger and (old.trigger.root, old.trigger.pattern) == (trigger.root, trigger.pattern)):
        queue = Queue(step.journal.database, trigger.queue, step.journal.state.id)
        queue.forget_files()
        queue.stamp({path: file.stamp for path, file in listing.files.items()})
    return receipt


TRIGGER_TOOL = replace(
    builtin("runtime.trigger.create", "Start work whenever a webhook is called or a file changes.", _CREATE, _create),
    access=_may_create,
    covers=covers_path,
    touches=touches_path,
)
