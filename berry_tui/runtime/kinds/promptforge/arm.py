"""An arm of a fan-out."""

from collections.abc import Callable
from typing import Any

from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text
from berry_tui.protocol.events import Ended, Started
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import CANCELLED, Step

LABEL_CHARACTERS = 60


class Arm(Call):
    """The call that owns one arm's steps, so that the person sees their cost. Its Lua runs in the prompt's script.

    A restored script runs every arm again, so one that has ended still admits the steps that it has on record.
    """

    def __init__(self, caller: Call, name: str, member: Json, on_response: Callable[[Step[Any]], None]) -> None:
        label = f"{name}: {one_line(as_text(member), LABEL_CHARACTERS)}"
        started = Started(caller.next_id(), label, caller.routine.id, member, task=True, arm=True)
        super().__init__(caller.run, caller, started, caller.past_of(started.call), caller.performers)
        self.input, self.entered = caller.input, caller.entered
        self.on_response = on_response

    @property
    def is_task(self) -> bool:
        """An arm is listed like a task, but its caller gets no message when it ends."""
        return False

    @property
    def admits(self) -> bool:
        return self.running or self.peek_past() is not None

    async def clear(self) -> None:
        """An arm needs no check of its depth, since Lua bounds how deep arms nest."""

    async def act(self) -> Ended:
        await self.wait_until(lambda: False)
        raise AssertionError("Only its script or a cancellation ends an arm.")

    def close(self, text: str, code: str | None) -> None:
        if task := self._task:
            self.finish(self.ended(error=Problem(code, text)) if code else self.ended(text))
            task.cancel()

    def release(self) -> None:
        # The script hears of these now, since a restored one would find them on record.
        for step in list(self.steps.values()):
            step.stop(CANCELLED)
        super().release()
