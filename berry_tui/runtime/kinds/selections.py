"""Filling in a position's instructions. State, context and the workspace are read as steps, and so are on record."""

from berry_tui.base.values import JsonObject
from berry_tui.language.instructions import render
from berry_tui.language.routine import ToolUse
from berry_tui.runtime.steps.call import Call


async def instructions(call: Call) -> str:
    return render(call.routine, await selected(call))


async def selected(call: Call) -> JsonObject:
    """The values that the position's instructions select from."""
    state: JsonObject = {}
    session_state: JsonObject = {}
    root: JsonObject = {"input": call.input, "state": state, "session": {"state": session_state}}
    if call.caller:
        root["parent"] = {"input": call.parent_input}
    for piece in call.routine.selections:
        if piece.source == "state" and piece.key not in state:
            state[piece.key] = await call.use(ToolUse("runtime.state.read"), {"key": piece.key})
        elif piece.source == "session_state" and piece.key not in session_state:
            session_state[piece.key] = await call.use(ToolUse("runtime.session.state.read"), {"key": piece.key})
        elif piece.source == "context" and "context" not in root:
            root["context"] = await call.use(ToolUse("runtime.context.read"), {})
        elif piece.source == "workspace" and "workspace" not in root:
            root["workspace"] = await call.use(ToolUse("runtime.workspace.read"), {})
    return root
