"""Ollama's own API. Only here can it be given a context size, and told to refuse what it would silently drop."""

from berry_tui.base.values import JsonObject, as_text
from berry_tui.models.apis.chat_request import IMAGE_FOLLOWS, function_tool, system_message
from berry_tui.models.apis.draft import Draft, assemble, present
from berry_tui.models.apis.messages import NOTHING, Content, images_of, text_of
from berry_tui.models.apis.reader import Reader, WireCall
from berry_tui.models.apis.sse import LineSplitter
from berry_tui.models.connection import Media, Text


def ollama_body(draft: Draft) -> bytes:
    options = {"num_ctx": draft.target.info.context, "num_predict": draft.limit, "temperature": draft.temperature}
    body = {
        "model": draft.target.wire_id,
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": present(options),
        "think": _think(draft),
        # It ignores `tool_choice`, so only the absence of tools stops a call.
        "tools": draft.tools(function_tool) if draft.may_call else None,
        "format": draft.wire_schema,
    }
    return assemble(body, b"messages", [system_message(draft), *draft.written_messages(_messages)])


def _think(draft: Draft) -> bool | str | None:
    if draft.thinking is False or draft.effort == "none":
        return False
    if draft.effort and draft.target.family.thinking_levels:
        return draft.effort
    return True if draft.effort else draft.thinking


def _messages(content: Content) -> list[JsonObject]:
    if content.message.role == "assistant":
        return _assistant(content)
    wire = [
        _message("tool", content.result_blocks(result))
        | {"tool_call_id": content.call_id(result), "tool_name": content.tool_name(result)}
        for result in content.results
    ]
    return [*wire, _message("user", content.blocks)] if content.blocks or not wire else wire


def _message(role: str, blocks: list[Text | Media]) -> JsonObject:
    images = [image.base64 for image in images_of(blocks)]
    text = text_of(blocks) or (IMAGE_FOLLOWS if images else NOTHING)
    return present({"role": role, "content": text, "images": images or None})


def _assistant(content: Content) -> list[JsonObject]:
    toolbox = content.toolbox
    calls = [
        {
            "id": content.call_id(call),
            "function": {"name": toolbox.wire_name(call.name), "arguments": toolbox.arguments(call)},
        }
        for call in content.calls
    ]
    thinking = content.message.reasoning if content.own.get("thinking") else None
    wire = {"role": "assistant", "content": content.text, "thinking": thinking, "tool_calls": calls or None}
    return [present(wire)] if content.blocks or calls else []


class OllamaReader(Reader):
    TITLE = "Ollama's API"
    SPLITTER = LineSplitter
    UNSTREAMED = (b"<",)

    def _read_event(self, event: JsonObject) -> None:
        message = event["message"]
        if text := message.get("content"):
            self._add_text(text)
        if thinking := message.get("thinking"):
            self._reasoning.append(thinking)
        for call in message.get("tool_calls") or ():
            function = call["function"]
            arguments = [as_text(function.get("arguments") or {})]
            self._calls.append(WireCall(str(call.get("id") or ""), str(function["name"]), arguments))
        if event.get("done"):
            self._done, self._finish = True, str(event.get("done_reason") or "")
            self._usage = self._target.usage(
                int(event.get("prompt_eval_count") or 0), int(event.get("eval_count") or 0)
            )

    def _payload(self) -> JsonObject:
        return {"thinking": bool(self._reasoning)}
