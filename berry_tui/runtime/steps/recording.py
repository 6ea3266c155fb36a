"""Putting what a tool call changes in files on record, and asking when the record has outgrown its bound."""

import asyncio
import time
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.protocol.events import Event, Purpose, Requested
from berry_tui.protocol.values import Choice
from berry_tui.protocol.work import AGENT_TURN
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.invocation import Invocation
from berry_tui.runtime.steps.requests import ask
from berry_tui.runtime.steps.step import NO_PAST, Owner, Step
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import AnyTool

if TYPE_CHECKING:
    from berry_tui.tools.tracking.records import Cause

_CHANGE_ANY_FILE = ("process.", "mcp.", "files.", AGENT_TURN)
"""Of the tools with an outside effect, those that may change files which they do not name."""
_CHOICES = (
    Choice("forget", "Forget the oldest changes", "They can no longer be undone"),
    Choice("keep", "Keep them all", "Berry asks again at twice the size"),
    Choice("stop", "Stop"),
)


def is_recorded(tool: AnyTool, scope: Scope) -> bool:
    can_write = tool.confinable or tool.name.startswith(_CHANGE_ANY_FILE)
    return tool.effect == "outside" and scope.policy.mode != "read-only" and can_write


def recording(
    step: Invocation, caller: Call, tool: AnyTool, scope: Scope, paths: Collection[str]
) -> AbstractAsyncContextManager[None]:
    """A tool that names the `paths` which it writes is watched only there, and any other in the scope's folders."""
    run, changes = step.run, step.run.changes
    if not is_recorded(tool, scope):
        return nullcontext()
    if tool.name == "process.start" and run.purpose is not Purpose.PROCESS:
        changes.expect()
        return nullcontext()
    if paths and scope.policy.sandboxed:
        from berry_tui.tools.sandbox.map import map_of

        # The sandbox's scratch folder and caches are nobody's work.
        if not (paths := [path for path in paths if not map_of(scope, run.setup.home).is_own(path)]):
            return nullcontext()
    # A worker's own copy of the folder is not on record. Its changes are, once they are merged.
    folders = scope.added if scope.origin else (scope.folder, *scope.added)
    in_copy = [path for path in paths if scope.origin and Path(path).is_relative_to(scope.folder.resolve())]
    if not (paths := [path for path in paths if path not in in_copy]) and (in_copy or not folders):
        return nullcontext()
    from berry_tui.tools.tracking.records import Watch, words_of

    cause = _cause(step, caller, "edit" if paths else "process" if run.purpose is Purpose.PROCESS else "command")
    session = "" if run.purpose is Purpose.SHELL_LINE else step.journal.state.id
    command = step.started.input.get("command") if isinstance(step.started.input, dict) else None
    step.words = set(words_of(command if isinstance(command, str) else ""))
    watch = Watch(session, changes.folder, cause, words=step.words)
    tracking, variables = changes.tracking(), scope.environment.variables
    if paths:
        watching = tracking.watching_only(watch, paths, variables)
    else:
        watching = tracking.watching(watch, folders, variables)
    return changes.during(watching, in_turn=run.purpose.is_main)


def _cause(step: Invocation, caller: Call | None, source: Literal["edit", "command", "process"]) -> "Cause":
    from berry_tui.tools.tracking.records import Cause

    state, started = step.journal.state, step.run.started
    assert step.opened
    outermost, task, title = step, "", ""
    while caller:
        outermost, caller = caller if caller.is_task else outermost, caller.caller
    assert outermost.opened
    if not started.purpose.is_main:
        task, title = started.schedule or started.call, started.label or started.name
    elif outermost.is_task:
        work = state.work[outermost.id]
        task, title = work.id, f"{work.title} {work.subject}"
    origin = outermost.opened.seq if started.purpose.is_main else started.seq
    series = f"{task} {state.spoken}" if source == "process" or started.schedule else ""
    aside = not started.purpose.is_main and source != "process"
    return Cause(source, step.id, step.opened.seq, origin, task, one_line(title, 80), time.time_ns(), series, aside)


async def outgrown_size(step: Invocation) -> int:
    """The size of what is kept for undo, if that is past its bound and nothing needless can be removed. Else 0."""
    if step.run.purpose in (Purpose.PROCESS, Purpose.SHELL_LINE):
        return 0
    tracking, bound = step.run.changes.tracking(), _bound(step)
    return await asyncio.to_thread(tracking.size_past, bound) if tracking.may_be_past(bound) else 0


def _bound(step: Step[Event] | Invocation) -> int:
    return int(step.run.setup.config.undo.storage_mb * 1e6)


class StorageQuestion(Step[Event]):
    """Asks what to do about a full store before a tool call acts, and leaves only its request on record."""

    def __init__(self, call: Invocation, owner: Owner, size: int) -> None:
        super().__init__(call.run, owner, f"{call.id}-storage", NO_PAST)
        self.answer = self.answer or (call.past.further or {}).get(self.id)
        self.problem: Problem | None = None
        self.waited = False
        self._asker = call.started.name
        self._size = size

    async def act(self) -> None:
        tracking, bound = self.run.changes.tracking(), _bound(self)
        full = f"What Berry keeps for undo takes {self._size / 1e6:,.0f} MB, past its bound of {bound / 1e6:,.0f} MB."
        fix = "Delete old sessions, or raise storage_mb under [undo] in config.toml."
        if not (self.answer or self.run.audience.attended):
            raise Failure("refused", f"{full} {fix}")
        self.waited = True
        answer = await ask(self, Requested(self.id, self._asker, f"{full} Go on?", "limit", choices=_CHOICES))
        if answer.value == "forget":
            await asyncio.to_thread(tracking.store.forget_oldest, bound // 2)
        elif answer.value != "keep":
            raise Failure("refused", f"The person stopped {self._asker}. {full} {fix}")
        if size := await asyncio.to_thread(tracking.size_past, bound):
            tracking.tolerated = 2 * size

    def failed(self, problem: Problem) -> None:
        self.problem = problem
