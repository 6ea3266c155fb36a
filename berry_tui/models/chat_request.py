"""The body of a Chat Completions request. A message or a tool is encoded once, and keeps its bytes."""

import re

from msgspec import Raw

from berry_tui.base.values import Json, JsonObject
from berry_tui.models.connection import Media, Message, Part, Request, Text, ToolResult, ToolSpec
from berry_tui.models.presets import DEEPSEEK, GEMINI, OLLAMA, OPENAI, OPENROUTER
from berry_tui.models.schemas import OutputFormat
from berry_tui.models.target import Target
from berry_tui.models.toolbox import Toolbox, parameters_of, wire_id
from berry_tui.models.wire_json import encode
from berry_tui.protocol.events import ToolCall

# By their first bytes in base64: one image that a server rejects would fail every later request.
_IMAGE_TYPES = {"iVBORw0KGg": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NO_REASONING_WITH_TOOLS = re.compile(r"gpt-(5\.[4-9]|[6-9])")
_NOTHING = "(empty)"


def chat_body(
    request: Request, target: Target, toolbox: Toolbox, output: OutputFormat | None, *, asks_usage: bool
) -> bytes:
    dialect = target.dialect
    instructions = f"{request.instructions}\n\n{output.instruction}".lstrip() if output else request.instructions
    messages = [encode({"role": "system", "content": instructions})] if instructions else []
    signature = f"{target.info.name} {dialect.name} {target.info.input_modalities} {toolbox.signature}"
    for message in request.messages or [Message("user", ())]:
        cached = vars(message).get("chat")
        if cached is None or cached[0] != signature:
            cached = vars(message)["chat"] = (signature, encode(_wire_messages(message, target, toolbox))[1:-1])
        if cached[1]:
            messages.append(cached[1])
    body: JsonObject = {"model": target.wire_id, "stream": True}
    if asks_usage:
        body["stream_options"] = {"include_usage": True}
    body |= _settings(request, target)
    if request.tools:
        body |= _tools(request, target, toolbox)
    may_call = bool(request.tools) and (request.allowed is None or bool(request.allowed))
    if output and target.info.structured_output and (dialect.schema_with_tools or not may_call):
        schema = {"name": "answer", "strict": output.strict, "schema": output.schema}
        body["response_format"] = (
            {"type": "json_object"} if dialect is DEEPSEEK else {"type": "json_schema", "json_schema": schema}
        )
    if dialect is OPENROUTER:
        body |= _routing(target, "response_format" in body)
    return b"".join([encode(body)[:-1], b',"messages":[', b",".join(messages), b"]}"])


def _settings(request: Request, target: Target) -> JsonObject:
    dialect, info = target.dialect, target.info
    body: JsonObject = {}
    if limit := request.max_output_tokens or target.settings.max_output_tokens:
        body[dialect.limit_field] = limit
    if request.temperature is not None and "temperature" in info.supported_parameters:
        body["temperature"] = request.temperature
    effort = request.effort if "effort" in info.supported_parameters else None
    if request.thinking is not None and info.thinking == "switchable":
        if dialect.template_thinking:
            body["chat_template_kwargs"] = {"enable_thinking": request.thinking}
        elif dialect is DEEPSEEK:
            body["thinking"] = {"type": "enabled" if request.thinking else "disabled"}
        else:
            effort = (effort or "medium") if request.thinking else "none"
    if dialect is OPENAI:
        if request.tools and _NO_REASONING_WITH_TOOLS.match(target.wire_id):
            effort = "none"
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key[:64]
    if effort:
        body |= {"reasoning": {"effort": effort}} if dialect is OPENROUTER else {"reasoning_effort": effort}
    return body


def _routing(target: Target, has_schema: bool) -> JsonObject:
    if route := target.settings.route:
        return {"provider": {"order": route, "allow_fallbacks": False, "require_parameters": True}}
    return {"provider": {"require_parameters": True}} if has_schema else {}


def _tools(request: Request, target: Target, toolbox: Toolbox) -> JsonObject:
    body: JsonObject = {"tools": [_definition(name, tool) for name, tool in toolbox.by_wire_name.items()]}
    if target.info.tools == "barely":
        body["parallel_tool_calls"] = False
    if request.allowed is None:
        return body
    allowed = [name for name, tool in toolbox.by_wire_name.items() if tool.name in request.allowed]
    if not allowed:
        # Where `none` is not honoured, only the absence of tools stops a call.
        honoured = "none" in target.info.tool_choice and target.dialect is not OLLAMA
        return body | {"tool_choice": "none"} if honoured else {}
    if len(allowed) < len(request.tools) and "allowed_tools" in target.info.tool_choice:
        subset = [{"type": "function", "function": {"name": name}} for name in allowed]
        body["tool_choice"] = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": subset}}
    return body


def _definition(name: str, tool: ToolSpec) -> Json:
    key = f"chat {name}"
    if key not in vars(tool):
        function = {"name": name, "description": tool.description, "parameters": parameters_of(tool)}
        vars(tool)[key] = Raw(encode({"type": "function", "function": function}))
    return vars(tool)[key]


def _wire_messages(message: Message, target: Target, toolbox: Toolbox) -> list[JsonObject]:
    if message.role == "assistant":
        return _assistant(message, target, toolbox)
    wire = [
        {"role": "tool", "tool_call_id": wire_id(part.id), "content": _result_text(part)}
        for part in message.parts
        if isinstance(part, ToolResult)
    ]
    # A tool's message holds only text, so anything else follows it as the user's.
    content = [block for part in message.parts if (block := _block(part, target))]
    if any(block["type"] != "text" for block in content):
        return [*wire, {"role": "user", "content": content}]
    if content or not wire:
        return [*wire, {"role": "user", "content": "\n\n".join(block["text"] for block in content) or _NOTHING}]
    return wire


def _result_text(result: ToolResult) -> str:
    if result.error is not None:
        return f"Error: {result.error}"
    return (result.value or _NOTHING) if isinstance(result.value, str) else encode(result.value).decode()


def _block(part: Part, target: Target) -> JsonObject | None:
    if isinstance(part, Text) and part.text:
        return {"type": "text", "text": part.text}
    if not isinstance(part, Media):
        return None
    kind = next((kind for start, kind in _IMAGE_TYPES.items() if part.base64.startswith(start)), None)
    if kind and part.media_type.startswith("image/") and "image" in target.info.input_modalities:
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{part.base64}"}}
    return {"type": "text", "text": f"[An attachment ({part.media_type}) was left out: this model cannot read it.]"}


def _assistant(message: Message, target: Target, toolbox: Toolbox) -> list[JsonObject]:
    text = "".join(part.text for part in message.parts if isinstance(part, Text))
    calls = [part for part in message.parts if isinstance(part, ToolCall)]
    if not text and not calls:
        return []
    wire: JsonObject = {"role": "assistant", "content": text or None}
    own = message.opaque if message.origin == target.info.name and isinstance(message.opaque, dict) else {}
    if details := own.get("reasoning_details"):
        wire["reasoning_details"] = details
    elif field := own.get("reasoning_field"):
        wire[field] = message.reasoning
    if calls:
        extras = own.get("extra_content") or {}
        if target.dialect is GEMINI and not extras:
            extras = {calls[0].id: _UNSIGNED}
        wire["tool_calls"] = [_wire_call(call, toolbox, extras.get(call.id)) for call in calls]
        if target.dialect is DEEPSEEK:
            wire.setdefault("reasoning_content", "")
    return [wire]


def _wire_call(call: ToolCall, toolbox: Toolbox, extra: Json) -> JsonObject:
    function = {"name": toolbox.wire_name(call.name), "arguments": encode(toolbox.arguments(call)).decode()}
    wire = {"id": wire_id(call.id), "type": "function", "function": function}
    return wire | {"extra_content": extra} if extra else wire
