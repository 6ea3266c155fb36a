"""A call to a host tool."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure, Problem
from berry_tui.base.home import Home
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.schemas import check_payload
from berry_tui.protocol.events import Acting, Ended, Started
from berry_tui.runtime import budget
from berry_tui.runtime.abandon import outcome_unknown
from berry_tui.runtime.grants import authorize
from berry_tui.runtime.invocation import Invocation
from berry_tui.tools.tool import Tool

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call


class ToolStep(Invocation):
    """It is the tool's `ToolContext` too."""

    caller: "Call"

    def __init__(self, caller: "Call", started: Started) -> None:
        super().__init__(caller, started)
        position = self.past.admitted_by
        self.routine = self.run.linked.build.routines[position.routine] if position else caller.routine
        """The routine that called it, which as a task it may outlast."""
        self._acting = self.past.intent is not None
        self._target = ""

    @property
    def folder(self) -> Path:
        return Path(self.session.state.settings.folder)

    @property
    def home(self) -> Home:
        return self.session.services.home

    @property
    def environment(self) -> Mapping[str, str]:
        return self.session.child_environment()

    @property
    def memory(self) -> JsonObject:
        return self.session.tool_memory

    async def note(self, note: JsonObject) -> None:
        self.session.record(Acting(self.id, note), synced=True)
        await self.session.flush()

    async def clear(self) -> None:
        if self._acting:
            raise Failure.of(outcome_unknown(self.started.name))
        tool = self.session.services.tools[self.started.name]
        if tool.writes:
            await self._wait_for_turn(tool.writes(self, self.started.input))
        await budget.require(self, self.caller, "steps", charged=1)
        await authorize(self, tool)

    async def act(self) -> Ended:
        tool = self.session.services.tools[self.started.name]
        if tool.effect == "outside":
            value = await self._act_outside(tool)
        else:
            value = await tool.act(self, self.started.input)
        check_payload(value)
        return self.ended(value)

    async def _act_outside(self, tool: Tool) -> Json:
        async with self.session.services.effects.one():
            await self.note({})
            self._acting = True
            try:
                return await tool.act(self, self.started.input)
            finally:
                self._acting = False
                # Until its outcome is committed, a crash would leave it unknown.
                self.session.services.database.hurry()

    def failed(self, problem: Problem) -> Ended:
        return super().failed(outcome_unknown(self.started.name) if self._acting else problem)

    async def _wait_for_turn(self, target: str) -> None:
        # Steps start in the order of their admission, and this is the first thing that each does.
        self._target = target
        queue = self.session.writers.setdefault(target, {})
        queue[self.id] = self
        await self.wait_until(lambda: next(iter(queue)) == self.id)

    def release(self) -> None:
        if self._target:
            queue = self.session.writers[self._target]
            del queue[self.id]
            if queue:
                next(iter(queue.values())).wake()
            else:
                del self.session.writers[self._target]
