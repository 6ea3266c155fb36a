"""The body of a Chat Completions request."""

import re

from berry_tui.base.values import Json, JsonObject
from berry_tui.models.apis.dialects import DEEPSEEK, GEMINI, LLAMA_CPP, OPENAI, OPENROUTER
from berry_tui.models.apis.draft import CACHE, USAGE, Draft, assemble
from berry_tui.models.apis.messages import NOTHING, Content, data_url, images_of, text_of
from berry_tui.models.apis.toolbox import Toolbox, wire_id
from berry_tui.models.connection import Media, Text
from berry_tui.models.http.wire_json import encode
from berry_tui.protocol.values import ToolCall

IMAGE_FOLLOWS = "The image follows."
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NO_REASONING_WITH_TOOLS = re.compile(r"gpt-(5\.[4-9]|[6-9])")


def chat_body(draft: Draft) -> bytes:
    target, dialect = draft.target, draft.target.dialect
    body: JsonObject = {
        "model": target.wire_id,
        "stream": True,
        "stream_options": None if USAGE in draft.without else {"include_usage": True},
        dialect.limit_field: draft.limit,
        "temperature": draft.temperature,
        **_reasoning(draft),
        **_tools(draft),
    }
    if output := draft.enforced:
        schema = {"name": "answer", "strict": output.strict, "schema": output.schema}
        body["response_format"] = (
            {"type": "json_object"} if dialect is DEEPSEEK else {"type": "json_schema", "json_schema": schema}
        )
    if dialect is OPENAI:
        body["prompt_cache_key"] = draft.request.cache_key[:64] or None
    elif dialect is OPENROUTER:
        body |= _routing(draft)
    elif dialect is LLAMA_CPP:
        # Or it sends only keep-alives while it reads the prompt, however long a slow computer takes.
        body["return_progress"] = True
    return assemble(body, b"messages", [system_message(draft), *draft.written_messages(_messages)])


def system_message(draft: Draft) -> bytes:
    return encode({"role": "system", "content": text}) if (text := draft.instructions) else b""


def function_tool(name: str, description: str, parameters: JsonObject) -> JsonObject:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _reasoning(draft: Draft) -> JsonObject:
    dialect, thinking, effort = draft.target.dialect, draft.thinking, draft.switched_effort
    if thinking is not None and dialect.template_thinking:
        return {"chat_template_kwargs": {"enable_thinking": thinking}, "reasoning_effort": draft.effort}
    if thinking is not None and dialect is DEEPSEEK:
        return {"thinking": {"type": "enabled" if thinking else "disabled"}, "reasoning_effort": draft.effort}
    if dialect is OPENAI and draft.request.tools and _NO_REASONING_WITH_TOOLS.match(draft.target.wire_id):
        effort = "none"
    return {"reasoning": {"effort": effort}} if effort and dialect is OPENROUTER else {"reasoning_effort": effort}


def _routing(draft: Draft) -> JsonObject:
    body: JsonObject = {}
    if route := draft.target.settings.route:
        body["provider"] = {"order": route, "allow_fallbacks": False, "require_parameters": True}
    elif draft.enforced:
        body["provider"] = {"require_parameters": True}
    if draft.request.cache_key and draft.target.wire_id.startswith("anthropic/") and CACHE not in draft.without:
        body["cache_control"] = {"type": "ephemeral"}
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
        wire.append({"role": "tool", "tool_call_id": wire_id(result.id), "content": text_of(blocks) or IMAGE_FOLLOWS})
        # A tool's message holds only text, so anything else follows it as the user's.
        if images := images_of(blocks):
            shown += [Text(f"[From the result of {wire_id(result.id)}, not the person]"), *images]
    shown += content.blocks
    if images_of(shown):
        wire.append({"role": "user", "content": [_block(block) for block in shown]})
    elif shown or not wire:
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
    if details := own.get("reasoning_details"):
        wire["reasoning_details"] = details
    elif field := own.get("reasoning_field"):
        wire[field] = content.message.reasoning
    if calls:
        extras = own.get("extra_content") or {}
        if dialect is GEMINI and not extras:
            extras = {calls[0].id: _UNSIGNED}
        wire["tool_calls"] = [_call(call, content.toolbox, extras.get(call.id)) for call in calls]
        if dialect is DEEPSEEK:
            wire.setdefault("reasoning_content", "")
    return [wire]


def _call(call: ToolCall, toolbox: Toolbox, extra: Json) -> JsonObject:
    function = {"name": toolbox.wire_name(call.name), "arguments": encode(toolbox.arguments(call)).decode()}
    wire = {"id": wire_id(call.id), "type": "function", "function": function}
    return wire | {"extra_content": extra} if extra else wire
