"""One model request, as a step."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure, Problem
from berry_tui.base.needs import ModelNeed
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.models.connection import ModelFailure, ModelInfo, Request
from berry_tui.models.retry import retry_delay
from berry_tui.protocol.events import Asked, Replied
from berry_tui.runtime import budget
from berry_tui.runtime.step import Step
from berry_tui.runtime.talking.conversation import Conversation

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call

CHARACTERS_PER_TOKEN = 3.5
NEARLY_FULL = 0.85
EXCERPT_CHARACTERS = (2_000, 20_000, 50_000)
"""The least, that for a model of unknown size, and the most. Between them it is about a quarter of the window."""


@dataclass(frozen=True, slots=True)
class Prompt:
    need: ModelNeed
    request: Callable[[ModelInfo], Request]
    """Called only when a request is really sent, with the model that it goes to. The step fills in the messages."""
    shown: bool = False
    kept: int | None = None
    added: tuple[JsonObject, ...] = ()
    """These two are recorded in `Asked`, for messages that no other event holds."""


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int = 1
    not_before: float = 0
    may_summarise: bool = False


def check_setting(name: str, info: ModelInfo, setting: str, value: object) -> None:
    if value is not None and setting not in info.supported_parameters:
        raise Failure(
            "unmet_requirement",
            f"{name} sets {setting} to {value}, but {info.name} has no such setting. Choose another model, or drop it.",
        )


def excerpt_for(info: ModelInfo) -> int:
    least, usual, most = EXCERPT_CHARACTERS
    return min(max(info.context or usual, least), most)


def _check_mask(info: ModelInfo, request: Request) -> None:
    if request.allowed and "allowed_tools" not in info.tool_choice:
        raise Failure(
            "unmet_requirement",
            f"{request.routine} allows only some of its tools, which needs tool_choice allowed_tools; "
            f"{info.name} has {', '.join(info.tool_choice)}. Select a model that has it.",
        )


class Inference(Step[Replied]):
    OUTCOME = Replied
    caller: "Call"

    def __init__(self, caller: "Call", thread: str, conversation: Conversation, prompt: Prompt, attempt: Attempt):
        step = caller.next_id()
        super().__init__(caller.run, caller, step, caller.past_of(step))
        self._thread = thread
        self._conversation = conversation
        self._prompt = prompt
        self._attempt = attempt
        self._asked = self.past.intent if isinstance(self.past.intent, Asked) else None
        if self._asked and self.past.outcome:
            # Results are cut as they were then, so that the model is offered `load` as it was then.
            conversation.messages(self._asked.excerpt)

    async def act(self) -> Replied:
        session, attempt = self.session, self._attempt
        if attempt.not_before:
            await session.clock.sleep_until(attempt.not_before)
        connection = await session.setup.catalog.select(self._prompt.need)
        request = self._request(connection.info)
        if attempt.may_summarise and self._nearly_full(connection.info, request):
            return self._replied(error=Problem("context_overflow", "The conversation nears the context."), retry_in=0)
        async with AsyncExitStack() as held:
            await self._take_slots(held)
            self._record_intent(connection.info, request)
            await session.flush()
            try:
                reply = await connection.complete(request, self._stream)
            except ModelFailure as failure:
                return self._replied(error=failure.problem, retry_in=self._retry_in(failure), opaque=failure.opaque)
        if reply.usage.cost is None and not session.setup.script:
            budget.note_unknown_price(self.caller, connection.info.name)
        return self._replied(
            text=well_formed(reply.text),
            reasoning=well_formed(reply.reasoning),
            calls=reply.calls,
            truncated=reply.truncated,
            generated=connection.info.generates,
            usage=reply.usage,
            opaque=reply.opaque,
        )

    async def _take_slots(self, held: AsyncExitStack) -> None:
        """It holds none while the person is asked about a limit, so that all others come to rest too."""
        while True:
            for slot in budget.slots(self.caller):
                await held.enter_async_context(slot)
            if self._asked or budget.has_room(self.caller, "calls", "cost"):
                return
            await held.aclose()
            await budget.require(self, self.caller, "calls", "cost")

    def failed(self, problem: Problem) -> Replied:
        stream = self.session.state.streams.get(self.id)
        if stream and problem.code in ("interrupted", "cancelled"):
            return self._replied(error=problem, text="".join(stream.text), reasoning="".join(stream.reasoning))
        return self._replied(error=problem)

    def _request(self, info: ModelInfo) -> Request:
        messages = self._conversation.messages(excerpt_for(info))
        request = self._prompt.request(info)
        request.messages, request.shown = messages, self._prompt.shown
        check_setting(request.routine, info, "effort", request.effort)
        _check_mask(info, request)
        return request

    def _nearly_full(self, info: ModelInfo, request: Request) -> bool:
        size = self._conversation.size + len(request.instructions)
        return bool(
            info.context and len(request.messages) > 1 and size / CHARACTERS_PER_TOKEN > info.context * NEARLY_FULL
        )

    def _record_intent(self, info: ModelInfo, request: Request) -> None:
        self._asked = Asked(
            self.id,
            request.routine,
            info.name,
            request.instructions,
            tuple(tool.name for tool in request.tools),
            None if request.allowed is None else tuple(request.allowed),
            request.effort,
            request.thinking,
            self._conversation.excerpt,
            resent=self._asked is not None,
            kept=self._prompt.kept,
            added=self._prompt.added,
            shown=self._prompt.shown,
            thread=self._thread,
        )
        self.session.record(self._asked)

    def _stream(self, text: str, reasoning: str) -> None:
        if self.running and self._prompt.need.interaction != "request":
            self.session.journal.stream(self.id, text, reasoning)

    def _retry_in(self, failure: ModelFailure) -> float | None:
        if failure.code == "context_overflow":
            return 0 if self._attempt.may_summarise else None
        return retry_delay(failure, self._attempt.number)

    def _replied(self, **fields: object) -> Replied:
        asked = self._asked
        replied = Replied(self.id, self.caller.routine.name, asked.model if asked else "", **fields)  # type: ignore[arg-type]
        replied.thread = self._thread
        if asked:
            replied.shown, replied.seconds = asked.shown, round(max(self.session.clock.now() - asked.at, 0), 4)
        return replied
