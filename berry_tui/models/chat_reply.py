"""Reads a Chat Completions response, streamed or whole, as real servers send it."""

from collections.abc import Sequence

from msgspec import Struct

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.models import wire_json
from berry_tui.models.connection import Message, ModelFailure, OnDelta, Reply
from berry_tui.models.endpoint import Endpoint
from berry_tui.models.errors import stream_status
from berry_tui.models.sse import EventSplitter
from berry_tui.models.target import Target
from berry_tui.models.think_tags import ThinkTags, after_lone_closing_tag
from berry_tui.models.toolbox import Toolbox, unique_ids
from berry_tui.protocol.events import Usage

_CUT_OFF = ("length", "max_tokens", "model_length")
_ORDINARY = ("", "stop", "tool_calls", "end_turn", "eos", "eos_token")


class _Call(Struct):
    id: str = ""
    name: str = ""
    arguments: list[str] = []
    extra: Json = None


class ChatReader:
    def __init__(self, endpoint: Endpoint, target: Target, on_delta: OnDelta) -> None:
        self._endpoint = endpoint
        self._target = target
        self._on_delta = on_delta
        self._events = EventSplitter()
        self._tags = ThinkTags() if target.dialect.think_tags else None
        self._first = b""
        self._whole: list[bytes] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._details: list[JsonObject] = []
        self._refusal = ""
        self._calls: list[_Call] = []
        self._indexed: dict[int, _Call] = {}
        self._usage = Usage()
        self._finish = ""
        self._done = False

    def feed(self, chunk: bytes) -> bool:
        """Take more of the response, and say whether that was all."""
        self._first = self._first or chunk.lstrip()[:1]
        if self._first in (b"{", b"[", b"<"):
            self._whole.append(chunk)
        else:
            self._read(self._events.feed(chunk))
        return self._done

    def reply(self, toolbox: Toolbox, history: Sequence[Message]) -> Reply:
        self._read_rest()
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        if self._tags and not reasoning:
            text, reasoning = after_lone_closing_tag(text)
        if self._refusal or self._finish == "content_filter":
            reason = one_line(self._refusal, 500).rstrip(".") or "its content filter stopped the answer"
            raise ModelFailure("refused", f"The model declined: {reason}. Rephrase, or choose another model.")
        truncated = self._finish in _CUT_OFF
        if not (text or self._calls or truncated or self._finish in _ORDINARY):
            message = f"{self._endpoint.title} gave no answer, for the reason {one_line(self._finish)}. Try again."
            raise ModelFailure("model_error", message, retryable=True)
        numbered = list(zip(unique_ids([call.id for call in self._calls], history), self._calls, strict=True))
        calls = tuple(
            toolbox.read_call(call_id, call.name, "".join(call.arguments), truncated=truncated)
            for call_id, call in numbered
        )
        kept = {
            "reasoning_field": self._reasoning_field,
            "reasoning_details": self._details,
            "extra_content": {call_id: call.extra for call_id, call in numbered if call.extra},
        }
        opaque = {name: value for name, value in kept.items() if value} or None
        return Reply(text=text, reasoning=reasoning, calls=calls, truncated=truncated, usage=self._usage, opaque=opaque)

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
        texts, thoughts = len(self._text), len(self._reasoning)
        try:
            for data in events:
                if data == b"[DONE]":
                    self._done = True
                    break
                if data:
                    self._read_event(wire_json.decode(data))
            text, reasoning = "".join(self._text[texts:]), "".join(self._reasoning[thoughts:])
        except (ValueError, TypeError, AttributeError, KeyError, OverflowError) as error:
            if last:
                raise self._endpoint.broken("the server closed the stream") from error
            raise self._endpoint.bad_response("is not a Chat Completions answer") from error
        if text or reasoning:
            self._on_delta(text, reasoning)

    def _read_event(self, event: Json) -> None:
        if type(event) is list or event.get("error"):
            raise self._endpoint.refusal(stream_status(event), event, {})
        if usage := event.get("usage"):
            self._read_usage(usage)
        if not (choices := event["choices"] if self._whole else event.get("choices")):
            return
        choice = choices[0]
        if finish := choice.get("finish_reason"):
            self._finish = str(finish).lower()
            if finish == "error":
                raise self._endpoint.refusal(stream_status(choice), choice.get("error") or "the answer failed", {})
        delta = choice.get("delta") or choice.get("message") or {}
        if content := delta.get("content"):
            self._read_content(content)
        for field in ("reasoning_content", "reasoning"):
            if reasoning := delta.get(field):
                self._reasoning_field = field
                self._reasoning.append(reasoning)
                break
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        for call in delta.get("tool_calls") or ():
            self._read_call(call)
        self._refusal += delta.get("refusal") or ""

    def _read_content(self, content: Json) -> None:
        if type(content) is list:
            content = "".join(block.get("text") or "" for block in content)
        if self._tags:
            content, reasoning = self._tags.feed(content)
            if reasoning:
                self._reasoning.append(reasoning)
        self._text.append(content)

    def _read_detail(self, detail: JsonObject) -> None:
        """A signature covers a whole block of reasoning, so its streamed pieces are joined."""
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        last = self._details[-1] if self._details else {}
        if field and not last.get("signature") and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            joined = (last.get(field) or "") + (detail.get(field) or "")
            last |= {key: value for key, value in detail.items() if value} | {field: joined}
        else:
            self._details.append(detail)

    def _read_call(self, piece: JsonObject) -> None:
        index, call_id, function = piece.get("index"), str(piece.get("id") or ""), piece.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        call = self._indexed.get(index) if index is not None else next(reversed(self._calls), None)
        if call is None or self._whole or _starts_another(call, call_id, name, arguments):
            call = _Call()
            self._calls.append(call)
            if index is not None:
                self._indexed[index] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.extra = piece.get("extra_content") or call.extra
        if arguments is not None:
            call.arguments.append(as_text(arguments))

    def _read_usage(self, usage: JsonObject) -> None:
        prompt = int(usage.get("prompt_tokens") or 0)
        # Gemini counts reasoning only in the total.
        output = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt)
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        cost = usage.get("cost")
        self._usage = self._target.usage(prompt, output, int(cached or 0), cost if type(cost) in (int, float) else None)


def _starts_another(call: _Call, call_id: str, name: str, arguments: Json) -> bool:
    if call_id and call.id and call_id != call.id:
        return True
    if not (name and call.name):
        return False
    if name != call.name:
        return True
    # Some servers repeat the name with every piece, and some send whole calls with one id or none.
    if not (arguments and as_text(arguments).startswith("{")):
        return False
    try:
        return isinstance(wire_json.decode("".join(call.arguments)), dict)
    except ValueError:
        return False
