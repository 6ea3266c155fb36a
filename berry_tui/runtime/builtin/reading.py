"""Tools that read what a call has been given: its context, its references and its oversized results."""

import re

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, fields
from berry_tui.language.instructions import render
from berry_tui.language.routine import LOAD
from berry_tui.protocol.events import Ended, Read
from berry_tui.runtime.builtin.define import STRING, builtin
from berry_tui.runtime.builtin.workspace import load_skill
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.runtime.talking.conversation import RESULT_ADDRESS, as_told, loaded_address, plain_message, result_text
from berry_tui.tools.rules import denied_outright
from berry_tui.tools.skills import LOAD_TOOL, SKILL_ADDRESS

_RESULT = re.compile(re.escape(RESULT_ADDRESS) + r"(\d{1,12})/(\d{1,12})")


async def _context(step: ToolStep, input: Json) -> Json:
    call = step.caller.preparing or step.caller
    messages = call.conversation.whole() if call.conversation else []
    return {"input": call.input, "messages": [plain_message(message) for message in messages]}


async def _load(step: ToolStep, input: Json) -> Json:
    address, linked = loaded_address(input), step.run.linked
    if use := next((use for use in step.routine.tools if use.address and use.address == address), None):
        spec = linked.spec(use)
        return {"name": spec.name, "description": spec.description, "input": spec.input}
    if target := _reference(step, address):
        routine = linked.build.routines[target]
        if routine.kind == "content":
            return render(routine, {})
        return {"name": routine.name, "description": routine.description, "input": routine.input}
    if address.startswith(SKILL_ADDRESS) and _may_load_skills(step):
        name, _, file = address.removeprefix(SKILL_ADDRESS).partition("/")
        return await load_skill(step, {"name": name, "file": file})
    if (result := _RESULT.fullmatch(address)) and (text := await _more_of_result(step, *map(int, result.groups()))):
        return text
    raise Failure(
        "not_loadable", f"{step.routine.name} cannot load {address!r}. Use an address exactly as it was given."
    )


def _may_load_skills(step: ToolStep) -> bool:
    declared = any(use.name == LOAD_TOOL for use in step.routine.tools)
    return declared and not denied_outright(step.scope.policy.deny, LOAD_TOOL)


def _reference(step: ToolStep, address: str) -> str | None:
    """The text at an address. Any that the build refers to will do, since a routine can be passed one."""
    routines = (step.routine, *step.run.linked.build.routines.values())
    return next((routine.references[address] for routine in routines if address in routine.references), None)


async def _more_of_result(step: ToolStep, seq: int, start: int) -> str | None:
    conversation = step.caller.conversation
    event = await step.journal.history.at(seq)
    if not conversation or not isinstance(event, Ended | Read) or event.thread != conversation.thread:
        return None
    text = result_text(as_told(event, conversation.excerpt))
    end = start + conversation.excerpt * 9 // 10
    more = f"\n[{len(text) - end} characters more; load {RESULT_ADDRESS}{seq}/{end} to read on]"
    return text[start:end] + (more if end < len(text) else "")


READING_TOOLS = [
    builtin("runtime.context.read", "Read this call's whole input and messages.", fields(), _context),
    builtin(
        LOAD,
        "Read what a berry:// address holds.",
        fields(["from"], **{"from": {"anyOf": [STRING, fields(["$ref"], **{"$ref": STRING})]}}),
        _load,
    ),
]
