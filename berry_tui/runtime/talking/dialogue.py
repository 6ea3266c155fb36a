"""A position's exchanges with a model: what it is told, retries and corrections."""

from collections.abc import Awaitable, Callable

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol.events import Read, Replied, Source
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.mailbox import time_for
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.talking.inference import OVERFLOW, Attempt, Inference, Prompt

CORRECTIONS = 2


class Dialogue:
    def __init__(self, call: Call, conversation: Conversation | None = None) -> None:
        self.call = call
        self.conversation = conversation or Conversation(f"#{call.id}")
        self.corrections = 0

    def tell(self, content: Json, source: Source = "input", mail: int = 0, *, name: str = "") -> Read:
        read = Read("", source, content, mail, thread=self.conversation.thread, time=time_for(self.call, source))
        read.name = name
        self._name_origin(read)
        self.conversation.apply(read := self.call.instant(read))
        return read

    def _name_origin(self, read: Read) -> None:
        """Outside data keeps its source, also as the input of a routine that it is handed on to."""
        started = self.call.run.started
        if read.mail:
            read.origin = started.origin if read.source == started.source else ""
        elif read.source == "input" and (origin := self.call.journal.state.outside(self.call.id)):
            read.origin = origin
            read.source = "outside" if origin == started.origin and read.content == started.input else "input"

    @property
    def may_interject(self) -> bool:
        """Whether the runtime may add a remark now. In a replay it may only where one is on record."""
        past = self.call.peek_past()
        return not past or (
            isinstance(past.outcome, Read) and past.outcome.source == "runtime" and not past.outcome.mail
        )

    def correct(self, failure: Failure) -> None:
        """Quote a violation to the model, or fail once it has had its chances."""
        if failure.code != "invalid_output":
            raise failure
        self.corrections += 1
        if self.corrections > CORRECTIONS:
            raise Failure(failure.code, f"{failure.message} The model was corrected {CORRECTIONS} times.")
        self.tell(f"{failure.message}\nAnswer again, with only JSON that fits.", "runtime")

    async def ask(self, prompt: Prompt, make_room: Callable[[bool], Awaitable[object]] | None = None) -> Replied:
        """Get one reply, with retries. If the window is full, `make_room` is called once to shorten it.

        Its argument is true if the server has refused the conversation, and false if Berry finds it nearly full.
        """
        attempt = Attempt(may_summarise=make_room is not None)
        while True:
            reply = await self.call.result(Inference(self.call, self.conversation, prompt, attempt))
            self.conversation.apply(reply)
            if not reply.error:
                return reply
            if reply.retry_in is None:
                if reply.shown or reply.error.code == "interrupted":
                    self.call.reported = reply.error
                raise Failure.of(reply.error)
            if reply.error.code == OVERFLOW and make_room:
                await make_room(bool(reply.model))
                attempt = Attempt(attempt.number)
            else:
                attempt = attempt.after(reply)
