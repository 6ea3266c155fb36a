"""Reads an Anthropic Messages response."""

from collections import defaultdict

from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.models.apis.draft import Draft
from berry_tui.models.apis.reader import Reader, WireCall
from berry_tui.models.connection import OnDelta
from berry_tui.models.http.endpoint import Endpoint

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicReader(Reader):
    TITLE = "Anthropic Messages"

    def __init__(self, endpoint: Endpoint, draft: Draft, on_delta: OnDelta) -> None:
        super().__init__(endpoint, draft, on_delta)
        self._blocks: dict[int, JsonObject] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)
        """Each block's text, thinking or arguments."""
        self._counts = dict.fromkeys(_COUNTS, 0)

    def _read_event(self, event: JsonObject) -> None:
        kind = event.get("type")
        if kind == "content_block_delta":
            self._read_delta(event["index"], event["delta"])
        elif kind == "content_block_start":
            self._start(event["index"], event["content_block"])
        elif kind == "message_start":
            self._read_usage(event["message"].get("usage"))
        elif kind == "message_delta":
            self._read_end(event["delta"], event.get("usage"))
        elif kind == "message_stop":
            self._done = True
        elif self._whole:
            for index, block in enumerate(event["content"]):
                self._start(index, block)
            self._read_end(event, event.get("usage"))

    def _start(self, index: int, block: JsonObject) -> None:
        self._blocks[index] = block
        if block["type"] == "tool_use":
            self._calls.append(WireCall(str(block.get("id") or ""), str(block["name"]), self._pieces[index]))
            if block.get("input"):
                self._pieces[index].append(as_text(block["input"]))
        elif block.get("text") or block.get("thinking"):
            self._read_delta(index, block | {"type": f"{block['type']}_delta"})

    def _read_delta(self, index: int, delta: JsonObject) -> None:
        kind = delta["type"]
        if kind == "text_delta":
            self._pieces[index].append(delta["text"])
            self._add_text(delta["text"])
        elif kind == "thinking_delta":
            self._pieces[index].append(delta["thinking"])
            self._reasoning.append(delta["thinking"])
        elif kind == "input_json_delta":
            self._pieces[index].append(delta.get("partial_json") or "")
        elif kind == "signature_delta":
            self._blocks[index]["signature"] = delta["signature"]

    def _read_end(self, end: JsonObject, usage: Json) -> None:
        self._finish = str(end.get("stop_reason") or self._finish)
        if self._finish == "refusal":
            self._refusal = str((end.get("stop_details") or {}).get("explanation") or "")
        self._read_usage(usage)

    def _read_usage(self, usage: Json) -> None:
        """The counts are running totals, and `input_tokens` leaves out the tokens read from or written to the cache."""
        self._counts |= {name: int(usage[name]) for name in _COUNTS if usage and usage.get(name) is not None}
        fresh, output, cached, written = self._counts.values()
        self._usage = self._target.usage(fresh + cached + written, output, cached, written_tokens=written)

    def _payload(self) -> JsonObject:
        """The reply's blocks in order, if any is thinking. Of a call, only the position is kept."""
        kept = []
        for index, block in self._blocks.items():
            kind, text = block["type"], "".join(self._pieces[index])
            # Thinking that was cut off has no signature, and would be refused.
            if kind == "thinking" and block.get("signature"):
                kept.append({"type": kind, "thinking": text, "signature": block["signature"]})
            elif kind == "redacted_thinking":
                kept.append(block)
            elif kind == "text" and text.strip():
                kept.append({"type": kind, "text": text})
            elif kind == "tool_use":
                kept.append({"type": kind})
        while kept and "thinking" in kept[-1]["type"]:
            kept.pop()
        return {"blocks": kept} if any("thinking" in block["type"] for block in kept) else {}
