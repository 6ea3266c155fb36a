"""Reads a Chat Completions response, streamed or whole, as real servers send it."""

from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.models.apis.chat_request import CALL_FIELDS
from berry_tui.models.apis.draft import Draft
from berry_tui.models.apis.reader import Reader, WireCall
from berry_tui.models.connection import OnDelta
from berry_tui.models.http import wire_json
from berry_tui.models.http.endpoint import Endpoint


class ChatReader(Reader):
    TITLE = "Chat Completions"

    def __init__(self, endpoint: Endpoint, draft: Draft, on_delta: OnDelta) -> None:
        super().__init__(endpoint, draft, on_delta)
        self._reasoning_field = ""
        self._details: list[JsonObject] = []
        self._thinking_blocks: list[JsonObject] = []
        self._thinking_chunk: JsonObject = {}
        self._indexed: dict[int, WireCall] = {}

    def _payload(self) -> JsonObject:
        return {
            "reasoning_field": self._reasoning_field,
            "reasoning_details": self._details,
            # Thinking that was cut off has no signature, and would be refused.
            "thinking_blocks": [one for one in self._thinking_blocks if one.get("signature") or one.get("data")],
            "thinking_chunk": self._thinking_chunk if self._reasoning else {},
            **{name: {one.id: one.extras[name] for one in self._calls if name in one.extras} for name in CALL_FIELDS},
        }

    def _read_failed_event(self, event: Json) -> None:
        match event:
            case {"usage": dict(usage)}:
                self._read_usage(usage)
                self._finish = "error"

    def _read_event(self, event: JsonObject) -> None:
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._read_usage(usage)
        if not (choices := event["choices"] if self._whole else event.get("choices")):
            return
        choice = choices[0]
        if finish := choice.get("finish_reason"):
            self._finish = str(finish).lower()
            if finish == "error":
                raise self._failed({"error": choice.get("error") or "the answer failed"})
        delta = choice.get("delta") or choice.get("message") or {}
        if content := delta.get("content"):
            self._add_text("".join(map(self._read_chunk, content)) if type(content) is list else content)
        for field in ("reasoning_content", "reasoning"):
            if reasoning := delta.get(field):
                self._reasoning_field = field
                self._reasoning.append(reasoning)
                break
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        for block in delta.get("thinking_blocks") or ():
            self._read_thinking_block(block)
        for call in delta.get("tool_calls") or ():
            self._read_call(call)
        self._refusal += delta.get("refusal") or ""

    def _read_chunk(self, chunk: JsonObject) -> str:
        """The text in one part of the content. Mistral's reasoning is such a part."""
        if chunk.get("type") == "thinking" and isinstance(chunk.get("thinking"), list):
            self._reasoning += [piece.get("text") or "" for piece in chunk["thinking"]]
            self._thinking_chunk |= {name: chunk[name] for name in ("type", "signature") if chunk.get(name)}
        return chunk.get("text") or ""

    def _read_thinking_block(self, piece: JsonObject) -> None:
        """LiteLLM streams Claude's thinking in pieces, and the last of a block has the signature."""
        blocks = self._thinking_blocks
        if piece.get("data"):
            blocks.append({"type": "redacted_thinking", "data": piece["data"]})
            return
        if not blocks or blocks[-1].get("signature") != "":
            blocks.append({"type": "thinking", "thinking": "", "signature": ""})
        text, block = piece.get("thinking") or "", blocks[-1]
        block["signature"] = piece.get("signature") or ""
        # Some versions repeat the whole text with the signature.
        if not (block["signature"] and text == block["thinking"]):
            block["thinking"] += text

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
            call = WireCall()
            self._calls.append(call)
            if index is not None:
                self._indexed[index] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.extras |= {name: piece[name] for name in CALL_FIELDS if piece.get(name)}
        if arguments is not None:
            call.arguments.append(as_text(arguments))

    def _read_usage(self, usage: JsonObject) -> None:
        prompt = int(usage.get("prompt_tokens") or 0)
        # Gemini counts reasoning only in the total.
        output = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt)
        details = usage.get("prompt_tokens_details") or {}
        cached = int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
        cost = usage["cost"] if type(usage.get("cost")) in (int, float) else None
        self._usage = self._target.usage(prompt, output, cached, cost, int(details.get("cache_write_tokens") or 0))


def _starts_another(call: WireCall, call_id: str, name: str, arguments: Json) -> bool:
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
