"""OpenAI Responses and Anthropic Messages, as `ModelServer` writes and checks them."""

import json
import re

from berry_tui.runtime.talking.summariser import SUMMARY_INSTRUCTIONS, SUMMARY_REQUEST


def messages_of(body):
    """A request of any API as Chat messages whose content is text, so that one `respond` serves all three."""
    system = body.get("instructions") or body.get("system")
    messages = [{"role": "system", "content": _text(system)}] if system else []
    for message in body.get("input") or body.get("messages") or []:
        content = message.get("content")
        if message.get("type") == "function_call":
            _add_call(messages, message["call_id"], message["name"], message["arguments"])
        elif message.get("type") == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": message["call_id"], "content": _text(message["output"])})
        elif "role" in message:
            blocks = content if isinstance(content, list) else []
            results = [block for block in blocks if block["type"] == "tool_result"]
            for result in results:
                text = ("Error: " if result.get("is_error") else "") + _text(result["content"])
                messages.append({"role": "tool", "tool_call_id": result["tool_use_id"], "content": text})
            if not results or len(results) < len(blocks):
                messages.append(message | {"content": _text(content)})
            for block in blocks:
                if block["type"] == "tool_use":
                    _add_call(messages, block["id"], block["name"], json.dumps(block["input"]))
    return messages


def last_said(body):
    """The text of a request's last message, without the time of day that Berry may put before it."""
    return re.sub(r"\A\[From the runtime\] It is .*\n\n", "", messages_of(body)[-1]["content"])


def is_summary(body):
    """Whether a request asks for a summary: at the end of the conversation, or of a part that is given as text."""
    first, *_, last = (message["content"] for message in messages_of(body) * 2)
    return first.startswith(SUMMARY_INSTRUCTIONS) or SUMMARY_REQUEST in last


def tool_names(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def _text(content):
    if isinstance(content, list):
        return "\n\n".join(block["text"] for block in content if "text" in block)
    return content or ""


def _add_call(messages, call_id, name, arguments):
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": ""})
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    messages[-1].setdefault("tool_calls", []).append(call)


class _Stream:
    """Consecutive pieces of text, or of reasoning, make one block."""

    def __init__(self, server, send):
        self.server, self.send = server, send
        self.blocks, self.open, self.signature = [], None, ""
        self.start()

    def text(self, text):
        if self.open != "text":
            self.close()
            self.open_text()
            self.open = "text"
        self.add_text(text)

    def reasoning(self, text, signature):
        if self.open != "reasoning":
            self.close()
            self.open_reasoning()
            self.open = "reasoning"
            self.signature = f"signed-{self.server.server_port}-{len(self.server.signatures)}"
        self.signature = signature or self.signature
        self.server.signatures.add(self.signature)
        self.add_reasoning(text)

    def close(self):
        if self.open:
            self.close_block()
        self.open = None

    def counts(self):
        usage = self.server.usage
        cached = usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
        return usage["prompt_tokens"], usage["completion_tokens"], cached


class ResponsesStream(_Stream):
    UNANSWERED = "No tool output found for function call"

    @staticmethod
    def fault(body, signatures):
        items = body["input"]
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
            if item.get("type") == "reasoning":
                if item.get("encrypted_content") not in signatures:
                    return "The encrypted content could not be verified (invalid_encrypted_content)"
                if following.get("role") == "user" or (following["type"] != "reasoning" and "id" not in following):
                    return "Item of type 'reasoning' was provided without its required following item"
            if len(item.get("call_id", "")) > 64:
                return "Invalid 'call_id': string too long"
        return None

    def event(self, kind, **fields):
        self.sent += 1
        self.send({"type": f"response.{kind}", "sequence_number": self.sent, **fields})

    def response(self, status, **fields):
        fixed = {"id": "resp_1", "object": "response", "created_at": 1, "model": "mock", "tools": []}
        return fixed | {"status": status, "output": self.blocks, "tool_choice": "auto", **fields}

    def start(self):
        self.sent = 0
        self.event("created", response=self.response("in_progress"))

    def add(self, prefix, **item):
        self.blocks.append({"id": f"{prefix}_{len(self.server.requests)}_{len(self.blocks)}", **item})
        self.place = {"item_id": self.blocks[-1]["id"], "output_index": len(self.blocks) - 1}
        self.event("output_item.added", output_index=len(self.blocks) - 1, item=self.blocks[-1])

    def open_text(self):
        self.add("msg", type="message", role="assistant", status="completed", content=[])
        self.part = {"type": "output_text", "text": "", "annotations": []}
        self.event("content_part.added", content_index=0, part=self.part, **self.place)
        self.blocks[-1]["content"].append(self.part)

    def add_text(self, text):
        self.part["text"] += text
        self.event("output_text.delta", content_index=0, delta=text, logprobs=[], **self.place)

    def open_reasoning(self):
        self.add("rs", type="reasoning", summary=[], encrypted_content="incomplete")
        self.part = {"type": "summary_text", "text": ""}
        self.event("reasoning_summary_part.added", summary_index=0, part=self.part, **self.place)
        self.blocks[-1]["summary"].append(self.part)

    def add_reasoning(self, text):
        self.part["text"] += text
        self.event("reasoning_summary_text.delta", summary_index=0, delta=text, **self.place)

    def call(self, call_id, name, arguments):
        self.close()
        self.add("fc", type="function_call", call_id=call_id, name=name, arguments="")
        self.event("function_call_arguments.delta", delta=arguments, **self.place)
        self.blocks[-1]["arguments"] = arguments
        self.close_block()

    def close_block(self):
        if self.open == "reasoning":
            self.blocks[-1]["encrypted_content"] = self.signature
        self.event("output_item.done", output_index=len(self.blocks) - 1, item=self.blocks[-1])

    def end(self, reason):
        self.close()
        read, written, cached = self.counts()
        usage = {"input_tokens": read, "output_tokens": written, "input_tokens_details": {"cached_tokens": cached}}
        usage["total_tokens"] = read + written
        if reason in ("stop", "tool_calls"):
            self.event("completed", response=self.response("completed", usage=usage))
        elif reason == "error":
            error = {"code": "server_error", "message": "The answer failed"}
            self.event("failed", response=self.response("failed", error=error))
        else:
            details = {"reason": "max_output_tokens" if reason == "length" else reason}
            self.event("incomplete", response=self.response("incomplete", usage=usage, incomplete_details=details))


class AnthropicStream(_Stream):
    UNANSWERED = "tool_use ids were found without tool_result blocks immediately after"

    @staticmethod
    def fault(body, signatures):
        messages = body["messages"]
        blocks = [block for message in messages for block in message["content"]]
        thoughts = [block.get("signature", block.get("data")) for block in blocks if "thinking" in block["type"]]
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        faults = {
            "max_tokens: Field required": "max_tokens" not in body,
            "The conversation must start and end with a user message": not messages
            or {messages[0]["role"], messages[-1]["role"]} != {"user"},
            "All messages must have non-empty content": not all(message["content"] for message in messages),
            "Text content blocks must be non-empty": not all(block.get("text", "x").strip() for block in blocks),
            "Invalid `signature` in `thinking` block": not signatures.issuperset(thoughts),
            "tool_use.id: String should match pattern": not all(re.fullmatch(r"[\w-]{1,64}", one) for one in ids),
            "`tool_use` ids must be unique": len(set(ids)) < len(ids),
            "Requests with `tool_use` blocks must define `tools`": ids and not body.get("tools"),
        }
        return next((message for message, found in faults.items() if found), None)

    def start(self):
        read, _, cached = self.counts()
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": []}
        self.send({"type": "message_start", "message": message | {"usage": usage}})
        self.send({"type": "ping"})

    def add(self, **block):
        self.send({"type": "content_block_start", "index": len(self.blocks), "content_block": block})
        self.blocks.append(block)

    def delta(self, kind, **fields):
        delta = {"type": f"{kind}_delta", **fields}
        self.send({"type": "content_block_delta", "index": len(self.blocks) - 1, "delta": delta})

    def open_text(self):
        self.add(type="text", text="")

    def add_text(self, text):
        self.delta("text", text=text)

    def open_reasoning(self):
        self.add(type="thinking", thinking="", signature="")

    def add_reasoning(self, text):
        self.delta("thinking", thinking=text)

    def call(self, call_id, name, arguments):
        self.close()
        self.add(type="tool_use", id=call_id, name=name, input={})
        for piece in ("", arguments[:3], arguments[3:]):
            self.delta("input_json", partial_json=piece)
        self.close_block()

    def close_block(self):
        if self.open == "reasoning":
            self.delta("signature", signature=self.signature)
        self.send({"type": "content_block_stop", "index": len(self.blocks) - 1})

    def end(self, reason):
        self.close()
        if reason == "error":
            return self.send({"type": "error", "error": {"type": "api_error", "message": "The answer failed"}})
        theirs = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
        delta = {"stop_reason": theirs.get(reason, reason), "stop_sequence": None}
        self.send({"type": "message_delta", "delta": delta, "usage": {"output_tokens": self.counts()[1]}})
        return self.send({"type": "message_stop"})
