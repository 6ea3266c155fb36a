"""A generator's settings for one decision: its declared defaults, as changed by its `configure` routine."""

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.language.routine import Routine, ToolUse
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.invocation import value_of
from berry_tui.runtime.talking.conversation import plain_message
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.runtime.talking.lookup import model_for

PREVIEW_CHARACTERS = 4000


class Choices(msgspec.Struct):
    need: ModelNeed
    effort: str | None
    max_output_tokens: int | None
    allowed: list[str] | None = None


async def choose(dialogue: Dialogue, tools: list[str], decision: int) -> Choices:
    call, routine = dialogue.call, dialogue.call.routine
    assert routine.model
    choices = Choices(routine.model, routine.effort, routine.max_output_tokens)
    if routine.configure:
        policy = call.run.linked.build.routines[routine.configure.routine]
        past = call.peek_past()
        # The current model may have been changed since, and that is no reason for a restored run to diverge.
        input = past.opening.input if past and past.opening else await _brief(dialogue, tools, decision)
        step = call.invoke(ToolUse(policy.name, policy.id), input)
        if isinstance(step, Call):
            step.preparing = call
        _apply(routine, policy.name, value_of(await call.result(step)), choices, tools)
    return choices


async def _brief(dialogue: Dialogue, tools: list[str], decision: int) -> JsonObject:
    call, routine = dialogue.call, dialogue.call.routine
    assert routine.model
    info = await model_for(call, routine.model)
    model = {"provider": info.provider, "id": info.id}
    messages = [plain_message(message) for message in dialogue.conversation.whole()]
    latest = max((index for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    defaults = {
        "model": model,
        "effort": routine.effort,
        "max_output_tokens": routine.max_output_tokens,
        "tools": tools,
    }
    context = {"routine": routine.name, "description": routine.description, "decision": decision, "model": model}
    evidence = {"input": call.input, "messages": messages, "latest_exchange": messages[latest:]}
    return {
        "request": {"context": context, "tools": tools},
        "configuration": {name: value for name, value in defaults.items() if value is not None},
        "evidence": {name: _preview(value) for name, value in evidence.items()},
    }


def _preview(value: Json) -> JsonObject:
    text = to_json(value)
    return {"text": text[:PREVIEW_CHARACTERS], "complete": len(text) <= PREVIEW_CHARACTERS}


class _Model(msgspec.Struct, forbid_unknown_fields=True):
    provider: str = ""
    id: str = ""
    select: JsonObject | None = None


class _Chosen(msgspec.Struct):
    model: _Model | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    tools: list[str] | None = None


def _apply(routine: Routine, policy: str, value: Json, choices: Choices, tools: list[str]) -> None:
    def invalid(what: str) -> Failure:
        return Failure("invalid_configuration", f"{policy}, configuring {routine.name}, {what}")

    assert routine.configure
    enabled = routine.configure.fields
    if not isinstance(value, dict):
        raise invalid(f"must return an object with some of: {', '.join(enabled)}.")
    if stray := [name for name in value if name not in enabled]:
        raise invalid(f"set {', '.join(stray)}, but configure.fields enables only {', '.join(enabled)}.")
    try:
        chosen = msgspec.convert(value, _Chosen)
        if model := chosen.model:
            choices.need = _need(model, choices.need)
    except (msgspec.ValidationError, ValueError) as error:
        raise invalid(f"returned a choice that cannot be used: {error}.") from error
    if chosen.max_output_tokens is not None and chosen.max_output_tokens < 1:
        raise invalid("set max_output_tokens below 1.")
    if chosen.tools is not None:
        if unknown := [name for name in chosen.tools if name not in tools]:
            raise invalid(f"allowed {', '.join(unknown)}, but the tools offered are: {', '.join(tools) or 'none'}.")
        if not chosen.tools or set(chosen.tools) != set(tools):
            choices.allowed = [name for name in tools if name in chosen.tools]
    choices.effort = chosen.effort or choices.effort
    choices.max_output_tokens = chosen.max_output_tokens or choices.max_output_tokens


def _need(model: _Model, declared: ModelNeed) -> ModelNeed:
    if model.select is None:
        if not (model.provider and model.id):
            raise ValueError("`model` needs `provider` and `id`, or `select`")
        return msgspec.structs.replace(declared, provider=model.provider, id=model.id)
    if stray := set(model.select) - (set(ModelNeed.__struct_fields__) - {"provider", "id", "tools"}):
        raise ValueError(f"`model.select` has no {', '.join(sorted(stray))}")
    return msgspec.convert({"interaction": declared.interaction, **model.select, "tools": declared.tools}, ModelNeed)
