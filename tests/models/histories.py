"""Pieces of conversations."""

from berry_tui.models.connection import Message, Text, ToolResult, ToolSpec

PNG = "iVBORw0KGgoAAAANSUhEUg=="
JPEG = "/9j/4AAQSkZJRg=="
READ = ToolSpec("files.read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
SAY = ToolSpec("say", "Say it.", {"oneOf": [{"type": "string"}, {"type": "integer"}]})


def user(*parts):
    return Message("user", tuple(Text(part) if isinstance(part, str) else part for part in parts))


def answered(reply, origin="test/mock", value="done"):
    """A reply as the runtime stores it, and the results of its calls."""
    parts = ((Text(reply.text),) if reply.text else ()) + reply.calls
    said = Message("assistant", parts, reply.reasoning, origin, reply.opaque)
    return [said, Message("tool", tuple(ToolResult(call.id, value) for call in reply.calls))] if reply.calls else [said]
