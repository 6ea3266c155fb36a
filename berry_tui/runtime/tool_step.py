"""A call to a host tool."""

import asyncio
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.config import Config
from berry_tui.base.failure import Failure, Problem
from berry_tui.base.home import Home
from berry_tui.base.masking import MASK, masked
from berry_tui.base.text import printable
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.schemas import check_payload
from berry_tui.protocol.events import Acting, Ended, Seen, Started
from berry_tui.protocol.frames import Printed
from berry_tui.runtime import budget
from berry_tui.runtime.abandon import outcome_unknown
from berry_tui.runtime.access.grants import authorize
from berry_tui.runtime.invocation import Invocation
from berry_tui.runtime.step import CANCELLED, withdraw
from berry_tui.store.history import field
from berry_tui.tools.rules import denied
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import Access, HostTool, ToolContext

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call

REPORT_SECONDS = 0.1
REPORTED_LINES = 10
REPORTED_CHARACTERS = 2000


def _path_digest(path: Path) -> str:
    return blake2b(bytes(path), digest_size=12).hexdigest()


class ToolStep(Invocation):
    """It is the tool's `ToolContext` too."""

    caller: "Call"

    def __init__(self, caller: "Call", started: Started) -> None:
        super().__init__(caller, started)
        position = self.past.admitted_by
        self.routine = self.run.linked.build.routines[position.routine] if position else caller.routine
        """The routine that called it, which as a task it may outlast."""
        self._acting = self.past.intent is not None
        if self.answer and self.opened and self.past.request and self.past.request.reason == "permission":
            self.waited_seconds = self.answer.at - self.opened.at
        self._target = ""
        self._further: FurtherAccess | None = None
        self._tail = ""
        self._reporting: asyncio.TimerHandle | None = None

    @property
    def scope(self) -> Scope:
        return self.session.setup.scope

    @property
    def home(self) -> Home:
        return self.session.services.home

    @property
    def config(self) -> Config:
        return self.session.setup.config

    @property
    def memory(self) -> JsonObject:
        return self.session.tool_memory

    @property
    def is_shell_line(self) -> bool:
        """The person typed it. A chat run that a line's output starts has that source too."""
        return self.run.started.mode == "side" and self.run.started.source == "shell"

    def saw(self, path: Path, fingerprint: str) -> None:
        seen, name = self.memory.setdefault("seen", {}), _path_digest(path)
        if seen.get(name) != fingerprint:
            seen[name] = fingerprint
            self.session.record(Seen(name, fingerprint))

    async def last_seen(self, path: Path) -> str:
        seen: dict[str, str] = self.memory.setdefault("seen", {})
        if (name := _path_digest(path)) not in seen:
            event = await self.session.history.last(Seen, f"{field('path')} = ?", name)
            seen.setdefault(name, event.content if isinstance(event, Seen) else "")
        return seen[name]

    def denies(self, tool: str, subject: str) -> bool:
        rules, known = self.session.setup.permissions.deny, self.session.services.tools.get(tool)
        if not (rules and known):
            return False
        return bool(denied(rules, known, Access(subject=subject, aliases=(str(self.scope.folder / subject),))))

    async def note(self, note: JsonObject, replaced: str = "") -> None:
        self.session.record(Acting(self.id, note, replaced), synced=True)
        await self.session.flush()

    def report(self, tail: str) -> None:
        self._tail = tail
        if not self._reporting:
            self._reporting = asyncio.get_running_loop().call_later(REPORT_SECONDS, self._send_report)

    def _send_report(self) -> None:
        self._reporting = None
        if self.running and not self.session.closed:
            lines = printable(masked(self._tail)[-REPORTED_CHARACTERS:]).rstrip("\n").split("\n")
            self.session.journal.tell(Printed(self.id, "\n".join(lines[-REPORTED_LINES:])))

    async def authorize(self, access: Access) -> None:
        further = self._further = FurtherAccess(self, access)
        if not further.answer:
            self._drop_further(but=further.id)
        further.begin()
        await self.wait_until(lambda: not further.running)
        self.waited_seconds += further.waited_seconds
        if further.problem:
            raise Failure.of(further.problem)

    def _drop_further(self, but: str = "") -> None:
        """Those from before a restart are requests with no step."""
        for call in list(self.session.state.requests) if self.run.restored_at else ():
            if call.startswith(f"{self.id}-") and call != but:
                withdraw(self.session, call)

    async def clear(self) -> None:
        tool = self.session.services.tools[self.started.name]
        if self._acting and not tool.resumes:
            raise Failure.of(outcome_unknown(self.started.name))
        self._acting = False
        if tool.writes:
            await self._wait_for_turn(tool.writes(self, self.started.input))
        await budget.require(self, self.caller, "steps", charged=1)
        await authorize(self, tool)

    async def act(self) -> Ended:
        tool = self.session.services.tools[self.started.name]
        if tool.effect == "outside" and not tool.resumes:
            value = await self._act_outside(tool)
        else:
            value = await tool.act(self, self.started.input)
        check_payload(value)
        return self.ended(value)

    async def _act_outside(self, tool: HostTool) -> Json:
        input = self._as_typed()
        async with self.session.services.effects.one():
            await self.note({})
            self._acting = True
            try:
                return await tool.act(self, input)
            finally:
                self._acting = False
                # Until its outcome is committed, a crash would leave it unknown.
                self.session.services.database.hurry()

    def _as_typed(self) -> Json:
        """The person's own shell line runs with its keys, which only memory holds."""
        run = self.run.started
        if not self.is_shell_line or MASK not in run.input:
            return self.started.input
        if not (line := self.memory.pop(f"shell.{run.call}", None)):
            raise Failure("usage", "That line held a key, which Berry does not store. Type it again.")
        return {**self.started.input, "command": line}

    def failed(self, problem: Problem) -> Ended:
        return super().failed(outcome_unknown(self.started.name) if self._acting else problem)

    async def _wait_for_turn(self, target: str) -> None:
        # Steps start in the order of their admission, and this is the first thing that each does.
        self._target = target
        queue = self.session.writers.setdefault(target, {})
        queue[self.id] = self.wake
        await self.wait_until(lambda: next(iter(queue)) == self.id)

    def release(self) -> None:
        if self._further:
            self._further.stop(CANCELLED)
        self._drop_further()
        if self._target:
            queue = self.session.writers[self._target]
            del queue[self.id]
            if queue:
                next(iter(queue.values()))()
            else:
                del self.session.writers[self._target]


class FurtherAccess(ToolStep):
    """Gets one more access allowed for a step, and leaves only its request on record.

    Its id comes from what it asks, so no answer, however late or repeated, can be taken for that of another question.
    """

    def __init__(self, owner: ToolStep, access: Access) -> None:
        digest = blake2b(ascii(access).encode(), digest_size=6).hexdigest()
        super().__init__(owner.caller, Started(f"{owner.id}-{digest}", owner.started.name))
        self.routine = owner.routine
        self.answer = self.answer or (owner.past.further or {}).get(self.id)
        self.problem: Problem | None = None
        self._owner = owner
        self._access = access

    def opening(self) -> None:  # type: ignore[override]
        return None

    async def clear(self) -> None:
        async def access(context: ToolContext, input: Json) -> Access:
            return self._access

        await authorize(self, replace(self.session.services.tools[self.started.name], access=access))

    async def act(self) -> None:  # type: ignore[override]
        return None

    def failed(self, problem: Problem) -> None:  # type: ignore[override]
        self.problem = problem

    def interrupt(self) -> None:
        """It ends with its owner, which may be a task."""

    def release(self) -> None:
        self._owner.wake()
