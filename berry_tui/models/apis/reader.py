"""Reading a response, streamed or whole. Each API says what one event means."""

import re
import time
from abc import ABC, abstractmethod
from math import ceil

from msgspec import Struct, structs

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.models.apis.draft import Draft
from berry_tui.models.apis.sse import EventSplitter, LineSplitter
from berry_tui.models.apis.think_tags import ThinkTags, after_lone_closing_tag
from berry_tui.models.apis.toolbox import unique_ids
from berry_tui.models.connection import ModelFailure, OnDelta, Reply
from berry_tui.models.http import wire_json
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.errors import IF_IT_LASTS, stream_status
from berry_tui.protocol.values import ToolCall, Usage

KEEP_ALIVE_SECONDS = 1800
"""Longer than plain silence may last: a server sends keep-alives while a model reads a long prompt or thinks unseen."""
STUCK_CHARACTERS = 1500
"""A small model's reply is cut off once so much of it is one piece over and over."""

_KEEP_ALIVES = ("ping", "keepalive")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "incomplete")
_DECLINED = ("content_filter", "refusal")
_ABANDONED = ("error", "network_error", "abort", "cancelled", "insufficient_system_resource")
_BAD_CALL = ("malformed_function_call", "unexpected_tool_call", "malformed_tool_use")
_ORDINARY = ("", "stop", "tool_calls", "end_turn", "eos", "eos_token", "stop_sequence", "completed")
_MISSHAPEN = (ValueError, TypeError, AttributeError, LookupError, OverflowError)
_CALLED = re.compile(r"""(?:"name"\s*:\s*"|<function=|for tool |call tool ')([\w.-]{1,64})""")
_BYTES_PER_TOKEN = 4
_IMAGE_TOKENS = 1500
_IMAGE = re.compile(rb'[",](?:iVBORw0KGg|/9j/|R0lGOD|UklGR)[\w+/=]*+')


class WireCall(Struct):
    id: str = ""
    name: str = ""
    arguments: list[str] = []
    extras: JsonObject = {}


class Reader(ABC):
    TITLE: str
    SPLITTER: type[EventSplitter | LineSplitter] = EventSplitter
    UNSTREAMED: tuple[bytes, ...] = (b"{", b"[", b"<")
    """The first bytes of a response that comes whole."""

    def __init__(self, endpoint: Endpoint, draft: Draft, on_delta: OnDelta) -> None:
        self._endpoint = endpoint
        self._draft = draft
        self._target = draft.target
        self._on_delta = on_delta
        self._events = self.SPLITTER()
        self._tags = ThinkTags() if draft.target.dialect.think_tags else None
        self._first = b""
        self._whole: list[bytes] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal = ""
        self._calls: list[WireCall] = []
        self._usage = Usage()
        self._finish = ""
        self._done = False
        self._began = False
        self._heard_at = time.monotonic()
        self.has_spoken = False

    @abstractmethod
    def _read_event(self, event: JsonObject) -> None: ...

    def _read_failed_event(self, event: Json) -> None:  # noqa: B027
        """Take any usage that comes with an error."""

    def _payload(self) -> JsonObject:
        """What must go back to this model with its reply."""
        return {}

    def _final_text(self, text: str) -> str:
        """The part of the text that a schema is about."""
        return text

    def feed(self, chunk: bytes) -> bool:
        """Take more of the response, and say whether that was all."""
        self._first = self._first or chunk.lstrip()[:1]
        if self._first in self.UNSTREAMED:
            self._whole.append(chunk)
        else:
            self._read(self._events.feed(chunk))
            if self._target.info.small and not (self._done or self._finish):
                self._cut_short("".join(self._text))
        if time.monotonic() - self._heard_at > KEEP_ALIVE_SECONDS:
            raise self._endpoint.broken(f"it sent nothing but keep-alives for {KEEP_ALIVE_SECONDS:,} seconds")
        return self._done

    def _cut_short(self, text: str) -> None:
        """A small model can run on, or repeat itself, until its context is full."""
        if (is_enough := self._draft.request.is_enough) and is_enough(text):
            self._done, self._finish = True, "stop"
        elif _is_stuck(text):
            self._done, self._finish = True, "length"

    def reply(self, body: bytes) -> Reply:
        """The reply to the request with this body, once the response has ended."""
        self._read_rest()
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        if self._tags and not reasoning:
            text, reasoning = after_lone_closing_tag(text)
        truncated = self._finish in _CUT_OFF
        # Some servers pad a reply with a call that has nothing in it.
        self._calls = [call for call in self._calls if call.name or any(call.arguments)]
        if self._draft.request.tools and not self._calls and any(word in self._finish for word in _BAD_CALL):
            return self.bad_call(body, f"the server could not read it ({one_line(self._finish)})", "")
        self._check_finish(bool(text or self._calls), truncated)
        draft = self._draft
        for call, call_id in zip(self._calls, unique_ids([c.id for c in self._calls], draft.messages), strict=True):
            call.id = call_id
        try:
            calls = tuple(
                draft.toolbox.read_call(call.id, call.name, "".join(call.arguments), truncated=truncated)
                for call in self._calls
            )
            opaque = {name: value for name, value in self._payload().items() if value} or None
        except _MISSHAPEN as error:
            raise self._misshapen() from error
        if draft.output and not calls and not truncated:
            text = draft.output.read(self._final_text(text))
        usage = self.usage(body)
        return Reply(text=text, reasoning=reasoning, calls=calls, truncated=truncated, usage=usage, opaque=opaque)

    def bad_call(self, body: bytes, reason: str, written: str) -> Reply:
        """The reply of a model whose call the server refused to pass on. `written` is that call, if it is known."""
        toolbox = self._draft.toolbox
        named = _CALLED.search(f"{written[:4096]} {reason}")
        name = named[1] if named else next((call.name for call in reversed(self._calls) if call.name), "tool_call")
        name = tool.name if (tool := toolbox.by_wire_name.get(name)) else name
        quote = f" You wrote: {one_line(written, 500)}" if written else ""
        [call_id] = unique_ids([""], ())
        call = ToolCall(call_id, name, {}, f"{reason}.{quote}")
        reply = Reply(text="".join(self._text), reasoning="".join(self._reasoning), calls=(call,))
        self._calls = self._calls or [WireCall(arguments=[written])]
        reply.usage = self.usage(body)
        return reply

    def usage(self, body: bytes, failure: ModelFailure | None = None) -> Usage:
        """What the request with this body used: as the server reported it, with estimates for what it did not."""
        reported = self._usage
        if reported.input_tokens and (self._done or self._finish):
            return reported
        written = self._written()
        # A stream can break while the model thinks unseen, and its prompt has been read by then.
        if failure and not (written or reported.input_tokens or (self._began and failure.code == "connection")):
            return reported
        read = reported.input_tokens or _estimate_prompt(body)
        output = max(reported.output_tokens, ceil(len(written.encode(errors="replace")) / _BYTES_PER_TOKEN))
        if not reported.input_tokens:
            return self._target.usage(read, output)
        more = self._target.usage(0, output - reported.output_tokens).cost or 0
        return structs.replace(reported, output_tokens=output, cost=reported.cost and reported.cost + more)

    def _written(self) -> str:
        """All that the model has written so far."""
        calls = (piece for call in self._calls for piece in (call.name, *call.arguments))
        return "".join(map(str, [*self._text, *self._reasoning, *calls]))

    def _check_finish(self, answered: bool, truncated: bool) -> None:
        finish, server = self._finish, self._endpoint.title
        if self._refusal or finish.startswith(_DECLINED):
            reason = one_line(self._refusal, 500).rstrip(".") or "its content filter stopped the answer"
            raise ModelFailure("refused", f"The model declined: {reason}. Rephrase, or choose another model.")
        if finish == "model_context_window_exceeded" and not answered:
            raise ModelFailure("context_overflow", "The conversation leaves the model no room to answer.")
        spoilt = finish == "schema_enforcement_failed" or not (answered or truncated or finish in _ORDINARY)
        if spoilt or finish in _ABANDONED:
            message = f"{server} gave no whole answer, for the reason {one_line(finish)}. {IF_IT_LASTS}."
            raise ModelFailure("unavailable" if finish in _ABANDONED else "model_error", message, retryable=True)

    def _add_text(self, text: str) -> None:
        if self._tags:
            text, reasoning = self._tags.feed(text)
            if reasoning:
                self._reasoning.append(reasoning)
        self._text.append(text)

    def _failed(self, event: Json) -> ModelFailure:
        return self._endpoint.error(stream_status(event), event, {})

    def _misshapen(self) -> ModelFailure:
        if self._first == b"<":
            return self._endpoint.web_page()
        return self._endpoint.bad_response(f"is not in the form of {self.TITLE}")

    def _read_rest(self) -> None:
        if self._whole:
            self._read([b"".join(self._whole)])
        elif not self._done:
            self._read(self._events.end(), last=True)
            if not (self._done or self._finish):
                raise self._endpoint.broken("the server closed the stream")
        if self._tags and any(held := self._tags.end()):
            self._text.append(held[0])
            self._reasoning.append(held[1])
            self._on_delta(*held)

    def _read(self, events: list[bytes], *, last: bool = False) -> None:
        texts, thoughts, heard = len(self._text), len(self._reasoning), False
        try:
            for data in events:
                if self._done or data == b"[DONE]":
                    self._done = True
                    break
                if data:
                    event = wire_json.decode(data)
                    if type(event) is list or event.get("error"):
                        self._read_failed_event(event)
                        raise self._failed(event)
                    self._read_event(event)
                    self._began = True
                    heard = heard or event.get("type") not in _KEEP_ALIVES
            text, reasoning = "".join(self._text[texts:]), "".join(self._reasoning[thoughts:])
        except _MISSHAPEN as error:
            raise (self._endpoint.broken("the server closed the stream") if last else self._misshapen()) from error
        if heard or self._done:
            self._heard_at = time.monotonic()
        if text or reasoning:
            self.has_spoken = True
            self._on_delta(text, reasoning)


def _is_stuck(text: str) -> bool:
    """Whether its end is one piece three times or more."""
    end = text[-STUCK_CHARACTERS:]
    period = end.find(end[: STUCK_CHARACTERS * 2 // 3], 1)
    return period > 0 and end[period:] == end[:-period]


def _estimate_prompt(body: bytes) -> int:
    text, images = _IMAGE.subn(b"", body)
    return ceil(len(text) / _BYTES_PER_TOKEN) + images * _IMAGE_TOKENS
