"""The body of an OpenAI Responses request. The server stores nothing, so each request carries the whole history."""

from berry_tui.base.values import JsonObject
from berry_tui.models.apis.dialects import SUMMARY
from berry_tui.models.apis.draft import Draft, assemble, present
from berry_tui.models.apis.messages import NOTHING, Content, data_url, images_of, text_of
from berry_tui.models.connection import Media, Text
from berry_tui.models.http.wire_json import encode
from berry_tui.protocol.values import ToolCall

_LEAST_LIMIT = 16


def responses_body(draft: Draft) -> bytes:
    effort = draft.switched_effort
    body: JsonObject = {
        "model": draft.target.wire_id,
        "stream": True,
        "store": False,
        "instructions": draft.instructions or None,
        "max_output_tokens": output_limit(draft),
        "temperature": draft.temperature,
        "prompt_cache_key": draft.request.cache_key[:64] or None,
    }
    if effort or draft.target.info.thinking != "never":
        summary = None if SUMMARY in draft.without or effort == "none" else "auto"
        body["reasoning"] = present({"effort": effort, "summary": summary}) or None
        body["include"] = ["reasoning.encrypted_content"]
    if tools := draft.tools(_tool):
        body["tools"] = tools
        if not draft.may_call:
            body["tool_choice"] = "none"
        elif subset := [{"type": "function", "name": name} for name in draft.subset]:
            body["tool_choice"] = {"type": "allowed_tools", "mode": "auto", "tools": subset}
    if output := draft.enforced:
        schema = {"type": "json_schema", "name": "answer", "schema": output.schema, "strict": output.strict}
        body["text"] = {"format": schema}
    items = draft.written_messages(_items)
    if draft.instructions and draft.target.family.instructions_first:
        items.insert(0, encode({"role": "developer", "content": body.pop("instructions")}))
    return assemble(body, b"input", items)


def output_limit(draft: Draft) -> int | None:
    return draft.limit and max(draft.limit, _LEAST_LIMIT)


def _tool(name: str, description: str, parameters: JsonObject) -> JsonObject:
    # Unless told otherwise the server tries strict mode, which makes optional parameters mandatory.
    return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": False}


def _items(content: Content) -> list[JsonObject]:
    if content.message.role == "assistant":
        return _assistant(content)
    items: list[JsonObject] = [
        {
            "type": "function_call_output",
            "call_id": content.call_id(result),
            "output": _input(content.result_blocks(result)),
        }
        for result in content.results
    ]
    if content.blocks or not items:
        items.append({"role": "user", "content": _input(content.blocks)})
    return items


def _input(blocks: list[Text | Media]) -> str | list[JsonObject]:
    if not images_of(blocks):
        return text_of(blocks) or NOTHING
    return [
        {"type": "input_text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "input_image", "image_url": data_url(block), "detail": "auto"}
        for block in blocks
    ]


def _assistant(content: Content) -> list[JsonObject]:
    calls = iter([_call(call, content) for call in content.calls])
    if own := content.own.get("items"):
        return [item | next(calls) if item["type"] == "function_call" else item for item in own]
    said = [{"type": "message", "role": "assistant", "content": content.text}] if content.blocks else []
    return [*said, *calls]


def _call(call: ToolCall, content: Content) -> JsonObject:
    name, arguments = content.toolbox.wire_name(call.name), encode(content.toolbox.arguments(call)).decode()
    return {"type": "function_call", "call_id": content.call_id(call), "name": name, "arguments": arguments}
