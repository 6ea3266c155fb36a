"""The body of an Anthropic Messages request. No tool is ever forced, since current models reject that."""

from berry_tui.base.values import JsonObject
from berry_tui.models.apis.draft import CACHED, Draft, assemble, cache_points, is_assistant, present
from berry_tui.models.apis.messages import NOTHING, REASONING, Content, own_payload
from berry_tui.models.connection import Media, Text, ToolResult
from berry_tui.models.http.wire_json import encode
from berry_tui.protocol.values import ToolCall

_USUAL_LIMIT = 8192
_LEAST_BUDGET = 1024
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 24_576}
_GO_ON = encode({"role": "user", "content": [{"type": "text", "text": "(go on)"}]})
_NO_TOOL = {"name": "none", "description": "No tool is offered now.", "input_schema": {"type": "object"}}


def anthropic_body(draft: Draft) -> bytes:
    limit = draft.limit or _USUAL_LIMIT
    caches = draft.caches
    body: JsonObject = {"model": draft.target.wire_id, "stream": True, "max_tokens": limit}
    if (instructions := draft.instructions).strip():
        body["system"] = [present({"type": "text", "text": instructions, "cache_control": CACHED if caches else None})]
    tools = draft.tools(_tool)
    # Some servers of this API refuse a history with calls unless a tool is defined.
    if tools or any(message.role == "tool" for message in draft.messages):
        body["tools"] = tools or [_NO_TOOL]
        body["tool_choice"] = None if draft.may_call else {"type": "none"}
    body["thinking"] = _thinking(draft, limit)
    body["output_config"] = _output(draft) or None
    return assemble(body, b"messages", _conversation(draft, caches))


def _tool(name: str, description: str, parameters: JsonObject) -> JsonObject:
    return {"name": name, "description": description, "input_schema": parameters}


def _thinking(draft: Draft, limit: int) -> JsonObject | None:
    if draft.target.info.thinking == "never":
        return None
    if draft.thinking is False:
        return {"type": "disabled"}
    if not draft.target.settings.thinking_budget:
        return {"type": "adaptive", "display": "summarized"}
    budget = min(_BUDGETS.get(draft.effort or ("medium" if draft.thinking else ""), 0), limit * 3 // 4)
    if budget < _LEAST_BUDGET or _answers_unthinking_calls(draft):
        return None
    return {"type": "enabled", "budget_tokens": budget}


def _answers_unthinking_calls(draft: Draft) -> bool:
    """Budgeted thinking cannot start in the middle of a turn, such as one that another model began."""
    first_of_turn = None
    for message in reversed(draft.messages):
        if message.role == "assistant":
            if not any(isinstance(part, ToolCall) for part in message.parts):
                break
            first_of_turn = message
        elif message.role == "user" and first_of_turn:
            break
    if first_of_turn is None:
        return False
    return REASONING in draft.without or "blocks" not in own_payload(first_of_turn, draft.target)


def _output(draft: Draft) -> JsonObject:
    config: JsonObject = {}
    # A model that lists no efforts takes a budget instead.
    if draft.effort not in (None, "none") and draft.target.settings.efforts != ():
        config["effort"] = draft.effort
    # This API has no form for a schema that cannot be closed.
    if (output := draft.enforced) and output.strict:
        config["format"] = {"type": "json_schema", "schema": output.schema}
    return config


def _conversation(draft: Draft, caches: bool) -> list[bytes]:
    pieces = [piece for piece in draft.written_messages(_messages) if piece]
    if is_assistant(pieces[-1]):
        pieces.append(_GO_ON)
    if caches:
        for at in cache_points(pieces):
            pieces[at] = pieces[at].removesuffix(b"}]}") + b',"cache_control":' + encode(CACHED) + b"}]}"
    return pieces


def _messages(content: Content) -> list[JsonObject]:
    if content.message.role == "assistant":
        blocks = _assistant(content)
        return [{"role": "assistant", "content": blocks}] if blocks else []
    blocks = [*(_result(result, content) for result in content.results), *map(_block, content.blocks)]
    return [{"role": "user", "content": blocks or [_block(Text(NOTHING))]}]


def _result(result: ToolResult, content: Content) -> JsonObject:
    blocks = [_block(block) for block in content.result_blocks(result, error_label="")]
    wire = {"type": "tool_result", "tool_use_id": content.call_id(result), "content": blocks}
    return wire if result.error is None else wire | {"is_error": True}


def _block(block: Text | Media) -> JsonObject:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image", "source": {"type": "base64", "media_type": block.media_type, "data": block.base64}}


def _assistant(content: Content) -> list[JsonObject]:
    toolbox = content.toolbox
    calls = (
        {
            "type": "tool_use",
            "id": content.call_id(call),
            "name": toolbox.wire_name(call.name),
            "input": toolbox.arguments(call),
        }
        for call in content.calls
    )
    if own := content.own.get("blocks"):
        return [next(calls) if block["type"] == "tool_use" else block for block in own]
    return [*map(_block, content.blocks), *calls]
