"""The tool that sends a message to this session's agent, or to another resident."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text, fields
from berry_tui.protocol.events import Posted
from berry_tui.runtime.agent import Agent
from berry_tui.runtime.builtin.define import STRING, builtin, part_of
from berry_tui.runtime.limits.allowance import passed_on
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.store.listing import session_info
from berry_tui.tools.tool import Access


class Post(msgspec.Struct, frozen=True):
    """How a session reaches the others."""

    deliver: Callable[[str, Posted], Awaitable[None]]
    """Gives a message to the session with this id, unless that has had one with the same key."""


def _addressee(step: ToolStep, input: Json) -> str:
    to: str = input.get("to", step.journal.state.id)
    return "" if to == step.journal.state.id else to


async def _may_send(step: ToolStep, input: Json) -> Access:
    if not (to := _addressee(step, input)):
        return Access()
    if step.scope.policy.mode == "read-only":
        raise Failure(
            "read_only", "This work is read-only, so it cannot have another agent act. Say what you would send."
        )
    await step.journal.flush()
    if not await session_info(step.journal.database, to):
        name = one_line(to, 64)
        raise Failure("no_session", f"There is no resident {name!r}. Start it with 'berry start AGENT --name {name}'.")
    return Access(True, to, summary=f"send a message to {to}", detail=as_text(input["content"]))


async def _send(step: ToolStep, input: Json) -> Json:
    state, message = step.journal.state, Posted(input["content"], "session")
    if not (to := _addressee(step, input)):
        message.allowance = state.work[step.id].allowance
        part_of(step, Agent).post(message)
        return {"accepted": True}
    assert step.opened
    message.origin, message.queued, message.allowance = state.id, True, passed_on(step.run, step.caller.meter)
    # With the time, since a resident that was deleted may be started again under its name.
    message.key = f"{state.id} {step.id} {step.opened.at}"
    await step.journal.flush()  # Another process may store the message, and this step must be stored before it.
    await part_of(step, Post).deliver(to, message)
    return {"accepted": True}


SEND_TOOL = replace(
    builtin(
        "runtime.session.send",
        "Send a message to this session's agent or, with `to`, to another resident. Any answer comes as a new message.",
        fields(["content"], content={}, to=STRING | {"minLength": 1, "description": "The resident's name."}),
        _send,
    ),
    access=_may_send,
)
