"""One model request, as a step."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from msgspec.structs import replace

from berry_tui.base.failure import PASSING
from berry_tui.base.limits import TOKENS_PER_DOLLAR
from berry_tui.base.needs import ModelNeed
from berry_tui.base.problem import Problem
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.models.connection import Connection, Message, ModelFailure, ModelInfo, Request, Text
from berry_tui.models.retry import retry_delay
from berry_tui.protocol.events import Asked, Replied
from berry_tui.protocol.values import Account, Usage
from berry_tui.runtime.limits.allowance import accounts_of, used_up, wait_for_room
from berry_tui.runtime.limits.delays import pause_seconds
from berry_tui.runtime.limits.pausing import wait_while_paused
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import Step
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.talking.window import (
    BYTES_PER_TOKEN,
    NEARLY_FULL,
    check_fits,
    excerpt_for,
    size_of,
    text_bytes,
    too_long,
    tool_bytes,
)

OVERFLOW = "context_overflow"
PROBED_BYTES = 4000
"""A shorter conversation fills no window."""

_PROBE = Message("user", (Text("This is a test of the connection. Reply with the one word OK, and call no tool."),))


@dataclass(frozen=True, slots=True)
class Prompt:
    need: ModelNeed
    request: Callable[[ModelInfo], Request]
    """Called only when a request is really sent, with the model that it goes to. The step adds its messages."""
    shown: bool = False
    kept: int | None = None
    added: tuple[JsonObject, ...] = ()
    """`kept` and `added` are recorded in `Asked`. They describe messages that no other event holds."""
    summarises: bool = False


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int = 1
    failed: Replied | None = None
    """The attempt before, whose `retry_in` this one waits for."""
    may_summarise: bool = False

    def after(self, failed: Replied) -> "Attempt":
        return Attempt(self.number + 1, failed, self.may_summarise)


def check_setting(name: str, info: ModelInfo, setting: str, value: object) -> None:
    if value is not None and setting not in info.supported_parameters:
        raise info.unmet(
            f"{name} sets {setting} to {value}, but {info.name} has no such setting. Choose another model, or drop it.",
        )


def _check_mask(info: ModelInfo, request: Request) -> None:
    if request.allowed and "allowed_tools" not in info.tool_choice:
        raise info.unmet(
            f"{request.routine} allows only some of its tools, which needs tool_choice allowed_tools; "
            f"{info.name} has {', '.join(info.tool_choice)}. Select a model that has it.",
        )


def bytes_besides_messages(request: Request) -> int:
    return text_bytes(request.instructions) + sum(map(tool_bytes, request.tools))


class Inference(Step[Replied]):
    OUTCOME = Replied

    def __init__(self, caller: Call, conversation: Conversation, prompt: Prompt, attempt: Attempt) -> None:
        step = caller.next_id()
        super().__init__(caller.run, caller, step, caller.past_of(step))
        self.caller = caller
        self._conversation = conversation
        self._prompt = prompt
        self._attempt = attempt
        self._accounts: list[Account] = []
        self._slots: list[asyncio.Semaphore] = []
        self._in_flight: tuple[ModelInfo, Request] | None = None
        self._asked = self.past.intent if isinstance(self.past.intent, Asked) else None
        if self._asked and self.past.outcome:
            # Results are cut as they were then, so that the model is offered `load` as it was then.
            conversation.messages(self._asked.excerpt)

    async def act(self) -> Replied:
        run, call = self.run, self.caller
        if failed := self._attempt.failed:
            await run.delays.pause(self, call.id, run.activity.after(failed.at, failed.retry_in or 0), failed.seq)
        connection = await call.outlast(self, lambda: run.setup.select(self._prompt.need))
        info = connection.info
        request = self._request(info)
        if self._attempt.may_summarise and self._nearly_full(info, request):
            return self._replied(error=Problem(OVERFLOW, "The conversation nears the context."), retry_in=0)
        try:
            await self._take_slots()
            self._record_intent(info, request)
            await self.journal.flush()
            self._in_flight = info, request
            try:
                reply = await connection.complete(request, self._stream)
            except ModelFailure as failure:
                self._in_flight = None
                return self._not_replied(info, await self._overflow_or(failure, connection, request))
        finally:
            self._give_back_slots()
        return self._replied(
            text=well_formed(reply.text),
            reasoning=well_formed(reply.reasoning),
            calls=reply.calls,
            truncated=reply.truncated,
            generated=info.generates,
            usage=self._charge(info, reply.usage),
            opaque=reply.opaque,
        )

    async def _take_slots(self) -> None:
        """Wait for a concurrency slot and for room under every limit. No slot is held while the person is asked."""
        run, meter = self.run, self.caller.meter
        while True:
            await wait_while_paused(run, self, meter.call)
            for slot in meter.slots():
                await slot.acquire()
                self._slots.append(slot)
            self._accounts = list(accounts_of(run, meter))
            exhausted = await used_up(run, meter) if self._accounts else None
            if not exhausted and (self._asked or meter.has_room("calls", "cost")):
                return
            self._give_back_slots()
            if exhausted:
                await wait_for_room(run, meter, self, exhausted)
            else:
                await meter.require(self, "calls", "cost")

    def _give_back_slots(self) -> None:
        while self._slots:
            self._slots.pop().release()

    def _charge(self, info: ModelInfo, usage: Usage) -> Usage:
        """Charge a request to the daily allowance. Returns its usage, with `unpriced_tokens` filled in."""
        if usage.cost is None and (usage.input_tokens or usage.output_tokens) and not self.run.setup.script:
            if info.billed:
                # Providers charge about a tenth for a token from their cache.
                tokens = usage.input_tokens - usage.cached_tokens * 9 // 10 + usage.output_tokens
                usage = replace(usage, unpriced_tokens=tokens)
            self._tell_of_unknown_price(info)
        if dollars := (usage.cost or 0) + usage.unpriced_tokens / TOKENS_PER_DOLLAR:
            self.run.spending.add((account.key for account in self._accounts), dollars)
        return usage

    def _tell_of_unknown_price(self, info: ModelInfo) -> None:
        state, fix = self.journal.state, "Set its `price` in config.toml."
        if info.billed and info.name not in state.unpriced:
            rate = f"{TOKENS_PER_DOLLAR:,} of its tokens count as a dollar against the `cost` limits"
            self.journal.notice(f"{info.name} has no known price, so it has a token limit instead: {rate}. {fix}")
        elif not (info.billed or self._accounts):
            # Whoever sets a `cost` limit must hear that it does not hold.
            own = (budget.limits for _, budget, of_run in self.caller.meter.budgets() if not of_run)
            if any("cost" in limits for limits in (self.run.setup.config.limits, state.settings.limits, *own)):
                self.journal.notice(f"{info.name} has no known price, so the `cost` limit leaves it out. {fix}")

    def failed(self, problem: Problem) -> Replied:
        stream = self.journal.state.streams.get(self.id)
        text, reasoning = ("".join(stream.text), "".join(stream.reasoning)) if stream else ("", "")
        failed = self._replied(error=problem, usage=self._charge_stopped(text + reasoning))
        if problem.code in ("interrupted", "cancelled"):
            failed.text, failed.reasoning = text, reasoning
        return failed

    def _charge_stopped(self, written: str) -> Usage:
        """Charge an estimate for a request that Berry stops in flight, since its provider bills it all the same."""
        if not (self._in_flight and self._in_flight[0].billed):
            return Usage()
        (info, request), self._in_flight = self._in_flight, None
        read = ceil(self._conversation.tokens(bytes_besides_messages(request)))
        output = ceil(text_bytes(written) / BYTES_PER_TOKEN)
        cost = (read * info.price.input + output * info.price.output) / 1e6 if info.price else None
        return self._charge(info, Usage(read, output, cost=cost))

    def _request(self, info: ModelInfo) -> Request:
        messages = self._conversation.messages(excerpt_for(info))
        check_fits(self._conversation.unanswered, info.name, info.context)
        request = self._prompt.request(info)
        request.messages = [*request.messages, *messages] if request.messages else messages
        request.shown = self._prompt.shown
        info.check_effort(request.routine, None if request.approximate_effort else request.effort)
        _check_mask(info, request)
        return request

    def _nearly_full(self, info: ModelInfo, request: Request) -> bool:
        conversation = self._conversation
        if not ((window := conversation.window(info)) and conversation.can_shrink):
            return False
        besides = bytes_besides_messages(request)
        # If little of the window is conversation, a summary would be made before every request and win nothing.
        tokens = conversation.tokens(besides)
        return tokens > window * NEARLY_FULL and conversation.size * 8 > besides

    async def _overflow_or(self, failure: ModelFailure, connection: Connection, request: Request) -> ModelFailure:
        """Tell whether a rejection means a full window: it does if the same request passes with one short message."""
        conversation = self._conversation
        if failure.context:
            conversation.stated_windows[connection.info.name] = failure.context
        could_help = self._attempt.may_summarise and conversation.can_shrink and conversation.size > PROBED_BYTES
        if failure.code != "rejected" or not could_help:
            return failure
        try:
            reply = await connection.complete(replace(request, messages=[_PROBE], shown=False), lambda *_: None)
        except ModelFailure as second:
            return second if second.code in PASSING else failure
        return ModelFailure(OVERFLOW, f"The conversation seems too long. {failure.message}", usage=reply.usage)

    def _record_intent(self, info: ModelInfo, request: Request) -> None:
        self._asked = Asked(
            self.id,
            request.routine,
            info.name,
            request.instructions,
            tuple(tool.name for tool in request.tools),
            None if request.allowed is None else tuple(request.allowed),
            info.effort_for(request),
            request.thinking,
            self._conversation.excerpt,
            resent=self._asked is not None,
            kept=self._prompt.kept,
            added=self._prompt.added,
            summarises=self._prompt.summarises,
            shown=self._prompt.shown,
            thread=self._conversation.thread,
        )
        self.journal.record(self._asked)

    def _stream(self, text: str, reasoning: str) -> None:
        if self.running:
            self.run.delays.end(self.caller.id)
            if self._prompt.need.interaction != "request":
                self.journal.stream(self.id, text, reasoning)

    def _not_replied(self, info: ModelInfo, failure: ModelFailure) -> Replied:
        """The record of a failed request.

        The first request of a turn that the person watches is retried for a few seconds. Any other waits for the cause
        to pass, if it can.
        """
        call, attempt, problem = self.caller, self._attempt, failure.problem
        failed = self._replied(error=problem, usage=self._charge(info, failure.usage), opaque=failure.opaque)
        if failure.code == OVERFLOW:
            if attempt.may_summarise and self._conversation.can_shrink:
                failed.retry_in = 0
            elif (size := size_of(self._conversation.unanswered)) * 2 > self._conversation.size:
                failed.error = Problem(OVERFLOW, f"{problem.message} {too_long(size, info.name, info.context).message}")
            return failed
        first = self.run.is_watched_first(call.id)
        if first or failure.code not in PASSING:
            failed.retry_in = retry_delay(failure, attempt.number)
        if failed.retry_in is None and call.waits_for(failure):
            asked_for = failure.retry_after or 0
            failed.retry_in, failed.waits = max(asked_for, pause_seconds(attempt.number)), True
            self.run.delays.begin(call.id, problem, asked_for, lasting=first)
        return failed

    def _replied(self, **fields: object) -> Replied:
        asked = self._asked
        replied = replace(Replied(self.id, self.caller.routine.name, asked.model if asked else ""), **fields)
        replied.thread = self._conversation.thread
        if asked:
            replied.shown, replied.seconds = asked.shown, round(max(self.run.activity.now() - asked.at, 0), 4)
        return replied
