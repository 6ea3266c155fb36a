"""The steps that make a task's copy of the folder and merge it. The runtime takes them; no routine calls them."""

import asyncio
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.protocol.events import Posted
from berry_tui.runtime.builtin.define import builtin, part_of
from berry_tui.runtime.setup import EDITS
from berry_tui.runtime.side.copies import Copies
from berry_tui.runtime.side.processes import Processes
from berry_tui.runtime.steps.own_copy import MAKE, MERGE, OwnCopy
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools import disk
from berry_tui.tools.changes import fingerprints
from berry_tui.tools.copies.places import Copy
from berry_tui.tools.tool import Access
from berry_tui.tools.workspace import Guard

if TYPE_CHECKING:
    from berry_tui.tools.copies.merge import Merge


def _copy_of(step: ToolStep) -> OwnCopy:
    copy = step.caller.copy
    if not copy or copy.is_open:
        name = step.started.name
        raise Failure("usage", f"Only the runtime calls {name}, for a task whose entry in `tools` has `copy`.")
    return copy


async def _make(step: ToolStep, input: Json) -> Json:
    from berry_tui.tools.copies import making, repositories, wording

    copy, stopped = _copy_of(step).place, threading.Event()
    step.run.setup.check_folder(step.scope.folder)
    await part_of(step, Copies).cleared()
    made = await disk.to_its_end(lambda: making.make(Guard.of(step), copy, stopped), on_cancel=stopped.set)
    await repositories.overlook(copy.top, made.links, step.scope.environment.variables)
    if made.carried and step.routine.port.input:
        allowance = step.journal.state.work[step.id].allowance
        step.journal.record(Posted(wording.carried(copy, made.carried), "parent", step.caller.id, allowance=allowance))
    return {"folder": str(copy.folder), "files": made.files}


async def _found(step: ToolStep) -> "Merge":
    from berry_tui.tools.copies.merge import Merge

    copy = _copy_of(step)
    await part_of(step, Processes).stop_in_copy(step, copy.name)
    await step.run.setup.sandboxing.sandboxes.forget(copy.place.folder)  # So nothing changes it while it is read.
    return await Merge.find(Guard.of(step), copy.place)


async def _may_merge(step: ToolStep, input: Json) -> Access:
    from berry_tui.tools.copies.permission import access_for

    merge = await _found(step)
    plan = await asyncio.to_thread(merge.plan)
    fingerprints(step, "shown")[step.id] = merge.stamp, {change.path for change in plan.changes}
    rules = await step.allow_rules() + EDITS * step.scope.policy.sandboxed
    return await asyncio.to_thread(access_for, step, step.workbench.tools, rules, plan.changes, merge.stamp)


def _paths(step: ToolStep, input: Json) -> tuple[str, ...]:
    """Merges into one folder take turns, so that nobody is asked about one that an earlier one will put in conflict.

    Once its turn has come and it is planned, this gives what it will change, for undo and the sandbox.
    """
    folder = step.scope.folder.resolve()
    if not (planned := fingerprints(step, "shown").get(step.id)):
        return (f"merging into {folder}",)
    return tuple(str(folder / path) for path in planned[1])


async def _merge(step: ToolStep, input: Json) -> Json:
    stamp, allowed = fingerprints(step, "shown").pop(step.id)
    merge = await _found(step)
    if merge.stamp != stamp:
        raise Failure("conflict", "The copy changed while the merge waited to be allowed.")
    if not merge.changes:
        return merge.carry_out(allowed)
    async with step.workbench.effects.one():
        await step.note({"copy": str(merge.copy.root)})
        try:
            return await disk.to_its_end(lambda: merge.carry_out(allowed))
        except asyncio.CancelledError:
            _take_back({"copy": str(merge.copy.root)})  # Its caller has been told that nothing was merged.
            raise
        finally:
            step.journal.hurry()


def _take_back(note: JsonObject) -> None:
    from berry_tui.tools.copies.applying import roll_back

    with disk.changing:
        roll_back(Copy(Path(note["copy"]), Path()))


COPY_TOOLS = [
    builtin(MAKE, "Make a task's own copy of the folder.", fields(), _make),
    replace(
        builtin(MERGE, "Merge the changes in a task's copy into the folder.", fields(), _merge, _paths),
        effect="outside",
        resumes=True,
        access=_may_merge,
        recover=_take_back,
    ),
]
