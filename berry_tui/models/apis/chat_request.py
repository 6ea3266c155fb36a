"""The body of a Chat Completions request."""

from berry_tui.base.values import JsonObject
from berry_tui.models.apis.dialects import USAGE, USER_AFTER_TOOL
from berry_tui.models.apis.draft import CACHED, Draft, assemble, cache_points
from berry_tui.models.apis.messages import NOTHING, Content, data_url, images_of, text_of
from berry_tui.models.connection import Media, ModelFailure, Text
from berry_tui.models.http.wire_json import decode, encode
from berry_tui.protocol.values import ToolCall

IMAGE_FOLLOWS = "The image follows."
CALL_FIELDS = ("extra_content", "provider_specific_fields")
"""Where Gemini and LiteLLM put a call's signature, which goes back with the call."""
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NOTED = {"role": "assistant", "content": "Noted."}


def chat_body(draft: Draft) -> bytes:
    target, dialect = draft.target, draft.target.dialect
    body: JsonObject = {
        "model": target.wire_id,
        "stream": True,
        "stream_options": None if USAGE in draft.without else {"include_usage": True},
        target.relayed.limit_field or dialect.limit_field: draft.limit,
        "temperature": draft.temperature,
        "prompt_cache_key": (draft.request.cache_key[:64] or None) if dialect.cache_key else None,
        "return_progress": dialect.progress or None,
        **_reasoning(draft),
        **_tools(draft),
    }
    if draft.wire_schema is not None:
        schema = {"name": "answer", "strict": not draft.enforced or draft.enforced.strict, "schema": draft.wire_schema}
        body["response_format"] = (
            {"type": "json_object"} if dialect.json_object else {"type": "json_schema", "json_schema": schema}
        )
    if dialect.routes:
        body |= _routing(draft)
    system, pieces = system_message(draft), draft.written_messages(_messages)
    if target.relayed.cache_marks and draft.caches:
        system, pieces = system and _marked(system), [piece for piece in pieces if piece]
        for at in cache_points(pieces):
            pieces[at] = _marked(pieces[at])
    return assemble(body, b"messages", [system, *pieces])


def _marked(piece: bytes) -> bytes:
    """Written messages, with `cache_control` on the last block of the last."""
    messages = decode(b"[%s]" % piece)
    if content := messages[-1]["content"]:
        blocks = content if isinstance(content, list) else [_block(Text(content))]
        messages[-1]["content"] = [*blocks[:-1], blocks[-1] | {"cache_control": CACHED}]
    return encode(messages)[1:-1]


def system_message(draft: Draft) -> bytes:
    return encode({"role": "system", "content": text}) if (text := draft.instructions) else b""


def function_tool(name: str, description: str, parameters: JsonObject) -> JsonObject:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _reasoning(draft: Draft) -> JsonObject:
    dialect, thinking, effort = draft.target.dialect, draft.thinking, draft.switched_effort
    if thinking is not None and dialect.thinking_switch != "effort":
        body: JsonObject = {"reasoning_effort": draft.effort if thinking else None}
        if dialect.thinking_switch == "template":
            return body | {"chat_template_kwargs": {"enable_thinking": thinking}}
        return body | {"thinking": {"type": "enabled" if thinking else "disabled"}}
    if draft.request.tools and draft.target.relayed.needs_responses and "none" in draft.target.info.efforts:
        if effort not in (None, "none") and not draft.request.approximate_effort:
            raise ModelFailure(
                "unmet_requirement",
                f"{draft.request.routine} sets effort to {effort}, but {draft.target.info.name} cannot both reason "
                'and call tools over Chat Completions. Drop the effort, or use a server with api = "openai-responses".',
            )
        effort = "none"
    return {"reasoning": {"effort": effort}} if effort and dialect.routes else {"reasoning_effort": effort}


def _routing(draft: Draft) -> JsonObject:
    body: JsonObject = {}
    if route := draft.target.settings.route:
        body["provider"] = {"order": route, "allow_fallbacks": False, "require_parameters": True}
    elif draft.enforced:
        body["provider"] = {"require_parameters": True}
    if draft.caches and draft.target.family.cache_marks:
        body["cache_control"] = CACHED
    return body


def _tools(draft: Draft) -> JsonObject:
    if not (tools := draft.tools(function_tool)):
        return {}
    body: JsonObject = {"tools": tools}
    if draft.target.info.tools == "barely":
        body["parallel_tool_calls"] = False
    if not draft.may_call:
        body["tool_choice"] = "none"
    elif subset := [{"type": "function", "function": {"name": name}} for name in draft.subset]:
        body["tool_choice"] = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": subset}}
    return body


def _messages(content: Content) -> list[JsonObject]:
    if content.message.role == "assistant":
        return _assistant(content)
    wire: list[JsonObject] = []
    shown: list[Text | Media] = []
    for result in content.results:
        blocks = content.result_blocks(result)
        call_id = content.call_id(result, keeps_own=True)
        wire.append({"role": "tool", "tool_call_id": call_id, "content": text_of(blocks) or IMAGE_FOLLOWS})
        # A tool's message holds only text, so anything else follows it as the user's.
        if images := images_of(blocks):
            shown += [Text(f"[From the result of {call_id[:40]}, not the person]"), *images]
    shown += content.blocks
    if USER_AFTER_TOOL in content.without and (content.follows_results or (wire and shown)):
        wire.append(_NOTED)
    if images_of(shown):
        wire.append({"role": "user", "content": [_block(block) for block in shown]})
    elif shown or not content.results:
        wire.append({"role": "user", "content": text_of(shown) or NOTHING})
    return wire


def _block(block: Text | Media) -> JsonObject:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}


def _assistant(content: Content) -> list[JsonObject]:
    calls, own, dialect = content.calls, content.own, content.target.dialect
    if not content.blocks and not calls:
        return []
    wire: JsonObject = {"role": "assistant", "content": content.text or None}
    if signed := {name: own[name] for name in ("reasoning_details", "thinking_blocks") if own.get(name)}:
        wire |= signed
    elif chunk := own.get("thinking_chunk"):
        thought = chunk | {"thinking": [_block(Text(content.message.reasoning))]}
        wire["content"] = [thought, *map(_block, content.blocks)]
    elif field := own.get("reasoning_field"):
        wire[field] = content.message.reasoning
    if calls:
        wire["tool_calls"] = [_call(call, content) for call in calls]
        if dialect.signed_calls and not own.get("extra_content"):
            wire["tool_calls"][0]["extra_content"] = _UNSIGNED
        if dialect.reasoning_on_calls:
            wire.setdefault("reasoning_content", "")
    return [wire]


def _call(call: ToolCall, content: Content) -> JsonObject:
    toolbox = content.toolbox
    function = {"name": toolbox.wire_name(call.name), "arguments": encode(toolbox.arguments(call)).decode()}
    signed = {name: extra for name in CALL_FIELDS if (extra := (content.own.get(name) or {}).get(call.id))}
    return {"id": content.call_id(call, keeps_own=True), "type": "function", "function": function} | signed
