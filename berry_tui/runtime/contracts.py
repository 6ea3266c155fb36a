"""Holding inputs and outputs to their schemas."""

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.language.inputs import input_from_text
from berry_tui.language.routine import Routine
from berry_tui.language.schemas import check_payload, contract
from berry_tui.protocol.events import Replied
from berry_tui.tools.tool import AnyTool


def as_input(routine: Routine, message: Json) -> Json:
    """The input that a message stands for."""
    return input_from_text(routine, message) if isinstance(message, str) else message


def check_input(callee: Routine | AnyTool, value: Json) -> None:
    check_payload(value)
    if callee.input is not None and (violation := contract(callee.input).violation(value)):
        raise Failure("invalid_input", f"The input of {callee.name} does not fit its schema: {violation}")


def check_output(routine: Routine, value: Json) -> None:
    check_payload(value)
    if routine.output is not None and (violation := contract(routine.output).violation(value)):
        raise Failure("invalid_output", f"The output of {routine.name} does not fit its schema: {violation}")


def json_answer(reply: Replied) -> Json:
    """The value that a model gave. Text that is not JSON is taken as a string, for the schema to judge."""
    if reply.truncated:
        raise Failure("invalid_output", f"The answer of {reply.name} was cut off by the model's output limit.")
    text = reply.text.strip()
    if text.startswith("```") and text.endswith("```"):
        text = text[:-3].partition("\n")[2]
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return reply.text.strip()
