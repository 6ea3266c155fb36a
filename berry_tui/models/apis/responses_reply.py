"""Reads an OpenAI Responses response."""

from berry_tui.base.values import JsonObject, as_text
from berry_tui.models.apis.draft import Draft, present
from berry_tui.models.apis.reader import Reader, WireCall
from berry_tui.models.apis.responses_request import output_limit
from berry_tui.models.connection import OnDelta
from berry_tui.models.http.endpoint import Endpoint

_REASONING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(Reader):
    TITLE = "OpenAI Responses"

    def __init__(self, endpoint: Endpoint, draft: Draft, on_delta: OnDelta) -> None:
        super().__init__(endpoint, draft, on_delta)
        self._items: list[JsonObject] = []
        """From `.done` events only: the copy in `.added` may hold incomplete ciphertext."""
        self._messages: list[str] = []
        self._arguments: list[str] = []
        """Only to count what a broken stream used. Calls are read from their finished items."""

    def _read_event(self, event: JsonObject) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            self._add_text(event["delta"])
        elif kind in _REASONING_DELTAS:
            self._reasoning.append(event["delta"])
        elif kind == "response.reasoning_summary_part.added" and self._reasoning:
            self._reasoning.append("\n\n")
        elif kind == "response.output_item.added" and event["item"]["type"] == "message" and self._text:
            self._text.append("\n\n")
        elif kind == "response.function_call_arguments.delta":
            self._arguments.append(event.get("delta") or "")
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind == "error":
            raise self._failed({"error": event})
        elif "choices" in event:
            raise self._misshapen()
        elif kind in _LAST_EVENTS or self._whole:
            self._read_response(event if self._whole else event["response"])

    def _read_response(self, response: JsonObject) -> None:
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            self._usage = self._target.usage(
                int(usage.get("input_tokens") or 0),
                int(usage.get("output_tokens") or 0),
                int(details.get("cached_tokens") or 0),
                written_tokens=int(details.get("cache_write_tokens") or 0),
            )
        if response.get("error") or response.get("status") == "failed":
            self._finish = "failed"
            raise self._failed({"error": response.get("error") or "the answer failed"})
        self._done = True
        self._finish = str((response.get("incomplete_details") or {}).get("reason") or response["status"] or "")
        # An item that was cut off may have had no event of its own.
        self._items += (response.get("output") or [])[len(self._items) :]
        for item in self._items:
            if item["type"] == "function_call":
                arguments = [as_text(item.get("arguments") or "")]
                self._calls.append(WireCall(str(item.get("call_id") or ""), str(item["name"]), arguments))
            elif item["type"] == "message":
                self._refusal += "".join(part.get("refusal") or "" for part in item["content"])
                self._messages.append(_text_of(item))
        if not self._text:
            self._add_text("\n\n".join(self._messages))
        # llama.cpp calls an answer completed even when the limit ended it.
        if (limit := output_limit(self._draft)) and self._usage.output_tokens >= limit:
            self._finish = "max_output_tokens"

    def _written(self) -> str:
        return super()._written() + ("" if self._calls else "".join(map(str, self._arguments)))

    def _final_text(self, text: str) -> str:
        return self._messages[-1] if len(self._messages) > 1 else text

    def _payload(self) -> JsonObject:
        items = [item for item in self._items if item["type"] in ("reasoning", "message", "function_call")]
        # Reasoning with no item after it is refused.
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        thoughts = [item for item in items if item["type"] == "reasoning"]
        if thoughts and all(item.get("encrypted_content") or item.get("content") for item in thoughts):
            return {"items": [_with_its_id(item) for item in items]}
        if any(item.get("phase") for item in items):
            return {"items": [_without_its_id(item) for item in items if item["type"] != "reasoning"]}
        return {}


def _text_of(message: JsonObject) -> str:
    return "".join(part.get("text") or "" for part in message["content"])


def _with_its_id(item: JsonObject) -> JsonObject:
    """An item to send back. Of a call only the position and id are kept: the rest is written from its `ToolCall`."""
    return present({"type": item["type"], "id": item.get("id")} if item["type"] == "function_call" else item)


def _without_its_id(item: JsonObject) -> JsonObject:
    """An item to send back when its reasoning is not. The server refuses an id whose reasoning is missing."""
    if item["type"] == "function_call":
        return {"type": "function_call"}
    return present({"type": "message", "role": "assistant", "content": _text_of(item), "phase": item.get("phase")})
