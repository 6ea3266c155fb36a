"""A position in an agent that speaks ACP. Each of its turns is one step, and each message makes one more turn."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.language.routine import ToolUse
from berry_tui.protocol.content import content_text
from berry_tui.protocol.events import Emitted, Ended, Started
from berry_tui.protocol.work import AGENT_TURN
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.invocation import Invocation, value_of
from berry_tui.runtime.steps.mailbox import Receive, expects_mail, steering
from berry_tui.runtime.steps.tool_step import Workbench
from berry_tui.tools.acp.actions import KINDS

if TYPE_CHECKING:
    from berry_tui.tools.acp.client import OtherAgent

_AMENDS = "This message interrupted you. It amends your job, so take it into account and go on:\n\n"


class Engagement:
    """What the turns of one call share."""

    def __init__(self, call: Call) -> None:
        self.thread = f"@{call.routine.name}" if call.is_main else call.kept_thread or f"@{call.id}"
        """Its `Acting` events have this thread, and name the agent's session."""
        self.follows_up = not call.is_main and self.thread != f"@{call.id}"
        self.turns = 0
        """Those that have ended."""
        self.agent: OtherAgent | None = None
        self.stack = AsyncExitStack()
        self.on_mail: Callable[[], None] = lambda: None

    async def close(self) -> None:
        self.agent = None
        await self.stack.aclose()


class Engagements(dict[str, Engagement]):
    """A session's, by call."""


class Doing(Invocation):
    """An action of the agent's, as a step that only waits for its end. It is a row of the work pane."""

    INTERRUPTIBLE = False

    def __init__(self, caller: Call, started: Started) -> None:
        super().__init__(caller.run, caller, started, caller.past_of(started.call))
        self._caller = caller

    async def act(self) -> None:
        await self.wait_until(lambda: False)

    def end(self, value: Json = None, error: Problem | None = None) -> None:
        if task := self._task:
            self.finish(self.ended(value, error))
            task.cancel()

    def stop(self, problem: Problem) -> None:
        """ACP cannot cancel one action, so the person's cancelling of it cancels the call."""
        self.end(error=problem)
        self._caller.stop(problem)


async def engage(workbench: Workbench, call: Call) -> Json:
    engagements = workbench.parts.setdefault(Engagements, Engagements())
    assert isinstance(engagements, Engagements)
    call.take_opening()
    engagement = engagements[call.id] = Engagement(call)
    try:
        text = await _messages(call) if engagement.follows_up else call.input["task"]
        while True:
            value = value_of(await _turn(call, engagement, text))
            engagement.turns += 1
            if not expects_mail(call):
                return value["text"]
            text = _AMENDS * value["interrupted"] + await _messages(call)
    finally:
        del engagements[call.id]
        await engagement.close()


async def _messages(call: Call) -> str:
    reads = [await call.result(Receive(call)), *steering(call)]
    return "\n\n".join(content_text(read.content) for read in reads)


async def _turn(call: Call, engagement: Engagement, text: str) -> Ended:
    step = call.invoke(ToolUse(AGENT_TURN), {"task": text})
    step.begin()
    _pass_over_recorded(call)
    call.receivers.append(call)  # So that a message wakes it.
    try:
        await call.wait_until(lambda: step.outcome or engagement.on_mail())
    finally:
        call.receivers.remove(call)
    assert step.outcome
    return step.outcome


def _pass_over_recorded(call: Call) -> None:
    """After a restart, take the ids of what the agent said and did in this turn, and end what it was doing."""
    while past := call.peek_past():
        if isinstance(past.outcome, Emitted):
            call.instant(past.outcome)
        elif isinstance(past.opening, Started) and past.opening.name in KINDS:
            call.next_id()
            (doing := Doing(call, past.opening)).begin()
            doing.end(error=Problem("interrupted", "Berry was restarted before this ended."))
        else:
            return
