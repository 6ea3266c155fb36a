"""Putting a session's open requests to the person, in the best way that their editor has."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from acp import Client, RequestError, schema

from berry_tui.acp.forms import answer_of, form_of
from berry_tui.acp.markdown import escaped, in_full, verbatim
from berry_tui.acp.transcript import EditorTranscript
from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable
from berry_tui.base.values import to_json
from berry_tui.protocol.commands import Answer
from berry_tui.protocol.events import Requested
from berry_tui.protocol.follower import Follower

_OWN_WORDS, _DECLINE = "own_words", "decline"
_KINDS: dict[str, schema.PermissionOptionKind] = {
    "once": "allow_once",
    "continue": "allow_once",
    "no": "reject_once",
    "stop": "reject_once",
}

_Outcome = Answer | Literal["dismissed", "in words"]


class EditorLink(NamedTuple):
    connection: Client
    has_forms: bool


class Asking:
    def __init__(
        self,
        editor: EditorLink,
        session_id: str,
        follower: Follower,
        transcript: EditorTranscript,
        flush: Callable[[], Awaitable[None]],
    ) -> None:
        self._editor = editor
        self._session_id = session_id
        self._follower = follower
        self._session = follower.id
        """The session that the editor's thread shows now. `session_id` is what the editor calls the thread."""
        self._transcript = transcript
        self._flush = flush
        self._asked: dict[int, asyncio.Task[None]] = {}
        """By `seq`, since a later request may have the same id, as that of a run's limit does."""
        self._dismissed: set[int] = set()
        self.in_words: list[Requested] = []
        """The requests that the next prompts answer, oldest first."""
        self.needs_prompt = asyncio.Event()
        """Set while the turn waits for a request of `in_words`."""

    def keep_up(self) -> None:
        """Ask what is new, and take back what has been closed."""
        if self._session != self._follower.id:  # An answer must not reach another session's request of the same id.
            self.close()
            self._session, self._asked, self._dismissed, self.in_words = self._follower.id, {}, set(), []
        requests = {request.seq: request for request in self._follower.state.requests.values()}
        for seq in self._asked.keys() - requests.keys():
            self._asked.pop(seq).cancel()
        self.in_words = [request for request in self.in_words if request.seq in requests]
        if any(self._holds_turn(request) for request in self.in_words):
            self.needs_prompt.set()
        else:
            self.needs_prompt.clear()
        for seq, request in requests.items():
            if seq not in self._asked:
                self._asked[seq] = asyncio.create_task(self._ask(request))

    def ask_again(self) -> None:
        """Have `keep_up` ask once more what the person dismissed."""
        while self._dismissed:
            self._asked.pop(self._dismissed.pop(), None)

    def close(self) -> None:
        for task in self._asked.values():
            task.cancel()

    def _holds_turn(self, request: Requested) -> bool:
        return request in self._follower.requests_in_turn()

    async def _ask(self, request: Requested) -> None:
        with suppress(ConnectionError):
            try:
                outcome = await self._put(request)
            except (RequestError, ValueError):
                outcome = "in words"
            if outcome == "dismissed" and self._holds_turn(request):
                outcome = Answer(self._follower.state.id, request.call, decline=True)
            if outcome == "dismissed":
                # Editors dismiss every dialog when a turn is cancelled, and a task must not take that for a no.
                self._dismissed.add(request.seq)
            elif outcome == "in words" or not await self._give(outcome):
                self._transcript.updates.say(_in_words(request))
                self.in_words.append(request)
                await self._flush()

    async def _give(self, answer: Answer) -> bool:
        """Send an answer to the host, and say whether the request is closed now."""
        try:
            await self._follower.client.request(answer)
        except Failure as failure:
            self._follower.catch_up()
            if answer.request in self._follower.state.requests:
                self._transcript.updates.note(failure.message, "✗")
                return False
        return True

    async def _put(self, request: Requested) -> _Outcome:
        if request.reason == "question" and self._editor.has_forms and (form := form_of(request)):
            return await self._elicit(request, form)
        return await self._offer(request) if request.choices and not request.multiple else "in words"

    async def _elicit(self, request: Requested, form: schema.ElicitationSchema) -> _Outcome:
        await self._flush()
        mode = schema.ElicitationFormSessionMode(session_id=self._session_id, requested_schema=form)
        reply = await self._editor.connection.create_elicitation(_heading(request), mode)
        if isinstance(reply, schema.AcceptElicitationResponse):
            return Answer(self._follower.state.id, request.call, answer_of(request, reply.content or {}))
        return Answer(self._follower.state.id, request.call, decline=True) if reply.action == "decline" else "dismissed"

    async def _offer(self, request: Requested) -> _Outcome:
        await self._flush()
        card = self._transcript.tool_calls.asked(request, _heading(request))
        self._transcript.updates.add(card)
        await self._flush()
        subject = schema.ToolCallUpdate(tool_call_id=card.tool_call_id, title=card.title, content=card.content)
        reply = await self._editor.connection.request_permission(
            session_id=self._session_id, tool_call=subject, options=_options(request)
        )
        if not isinstance(reply.outcome, schema.AllowedOutcome):
            return "dismissed"
        picked = reply.outcome.option_id
        if picked == _DECLINE:
            return Answer(self._follower.state.id, request.call, decline=True)
        chosen = {str(number): choice for number, choice in enumerate(request.choices, 1)}.get(picked)
        return Answer(self._follower.state.id, request.call, chosen.id) if chosen else "in words"


def _heading(request: Requested) -> str:
    """A question starts with who asks it, so that an agent cannot make one pass for a permission."""
    return printable(f"{request.asker} asks: {request.prompt}" if request.reason == "question" else request.prompt)


def _labels(request: Requested) -> list[str]:
    return [one_line(": ".join(filter(None, (choice.label, choice.description)))) for choice in request.choices]


def _options(request: Requested) -> list[schema.PermissionOption]:
    question = request.reason == "question"
    options = [
        schema.PermissionOption(
            option_id=str(number), name=label, kind="allow_once" if question else _KINDS.get(choice.id, "allow_always")
        )
        for number, (choice, label) in enumerate(zip(request.choices, _labels(request), strict=True), 1)
    ]
    if question and request.other:
        options.append(schema.PermissionOption(option_id=_OWN_WORDS, name="Answer in my own words", kind="allow_once"))
    if question:
        options.append(schema.PermissionOption(option_id=_DECLINE, name="Decline", kind="reject_once"))
    return options


def _in_words(request: Requested) -> str:
    choices = "\n".join(f"{number}. {escaped(label)}" for number, label in enumerate(_labels(request), 1))
    paragraphs = [escaped(_heading(request)), request.detail and in_full(request.detail), choices]
    if request.schema is not None:
        paragraphs += ["Use JSON of this schema:", verbatim(to_json(request.schema), "json")]
    several = " Put commas between several." * request.multiple
    paragraphs.append(f"Your next message is the answer.{several} `/decline` declines.")
    return "\n\n".join(filter(None, paragraphs))
