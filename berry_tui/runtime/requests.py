"""Asking the person, and taking their answer. A request outlives the process, and the first answer wins."""

from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text
from berry_tui.language.schemas import check_payload, contract
from berry_tui.protocol.commands import Answer
from berry_tui.protocol.events import Answered, Renewed, Requested, run_of
from berry_tui.runtime.budget import limit_answered
from berry_tui.runtime.clock import after
from berry_tui.runtime.session import Session

if TYPE_CHECKING:
    from berry_tui.runtime.step import Step

LISTED_CHOICES = 20


async def ask(step: "Step[Any]", request: Requested) -> Answered:
    session = step.session
    if not step.answer:
        if step.id not in session.state.requests:
            session.record(request)
        request = session.state.requests[step.id]
        moment = request.expires_at and after(session.clock, request.at, request.expires_at - request.at)
        with session.activity.alarm(moment, step.wake) if moment else nullcontext(lambda: False) as expired:
            await step.wait_until(lambda: step.answer or expired())
    if not step.answer:
        step.answer = Answered(step.id, "expired", asker=request.asker, prompt=request.prompt, shown=True)
        session.record(step.answer)
    return step.answer


async def answer(session: Session, command: Answer) -> None:
    # A request expires on time even while no process is running its asker.
    now = session.clock.now()
    requests = {key: one for key, one in session.state.requests.items() if not one.expires_at or now < one.expires_at}
    request = requests.get(command.request) if command.request else next(iter(requests.values()), None)
    if request is None:
        what = "That request is no longer open" if command.request else f"Session {session.id} has no open request"
        raise Failure("usage", f"{what}: it may have been answered already, or have expired.")
    answered = Answered(request.call, "declined", asker=request.asker, prompt=request.prompt, shown=True)
    if not command.decline:
        value = read_typed(request, as_text(command.value)) if command.typed else command.value
        check_answer(request, value)
        answered.status, answered.value, answered.label = "answered", value, _label(request, value)
    session.record(answered, synced=True)
    run = session.runs.get(run_of(request.call))
    if request.reason == "limit":
        if run:
            limit_answered(run, answered)
        elif answered.value == "continue":
            session.record(Renewed(run_of(request.call)))
        else:
            await session.agent.cancel(run_of(request.call))
    elif run and (step := run.root.find(request.call)):
        step.answer = answered
        step.wake()
    elif run:
        run.early_answers[request.call] = answered


def read_typed(request: Requested, line: str) -> Json:
    """The value that a person means by a line."""
    if request.schema is not None:
        try:
            value = msgspec.json.decode(line)
        except (msgspec.DecodeError, RecursionError):
            return line
        return line if request.schema.get("type") == "string" and not isinstance(value, str) else value
    if not request.choices:
        return line
    whole = _choice_id(request, line)
    if not request.multiple:
        return whole
    if any(choice.id == whole for choice in request.choices):
        return [whole]
    with suppress(msgspec.DecodeError):
        return [_choice_id(request, str(word)) for word in msgspec.json.decode(line, type=list[str | int])]
    return [_choice_id(request, word) for word in line.split(",") if word.strip()]


def _choice_id(request: Requested, word: str) -> str:
    word = word.strip()
    numbered = {str(number): choice.id for number, choice in enumerate(request.choices, 1)}
    folded = {name.casefold(): choice.id for choice in request.choices for name in (choice.label, choice.id)}
    exact = {choice.label: choice.id for choice in request.choices} | {
        choice.id: choice.id for choice in request.choices
    }
    return exact.get(word) or numbered.get(word) or folded.get(word.casefold(), word)


def check_answer(request: Requested, value: Json) -> None:
    check_payload(value)
    if request.schema is not None:
        if violation := contract(request.schema).violation(value):
            raise Failure("usage", f"That answer does not fit: {violation}")
        return
    values = value if request.multiple else [value]
    if not isinstance(values, list) or not all(isinstance(one, str) for one in values):
        raise Failure("usage", f"That answer does not fit: give {'a list of choices' if request.multiple else 'text'}.")
    ids = [choice.id for choice in request.choices]
    if ids and not request.other and (strays := [one for one in values if one not in ids]):
        listed = ", ".join(one_line(one, 40) for one in ids[:LISTED_CHOICES]) + ", …" * (len(ids) > LISTED_CHOICES)
        raise Failure("usage", f"{one_line(strays[0], 40)!r} is not a choice. Answer with one of: {listed}.")


def _label(request: Requested, value: Json) -> str:
    labels = {choice.id: choice.label for choice in request.choices}
    if not labels:
        return as_text(value)
    return ", ".join(labels.get(one, one) for one in (value if request.multiple else [value]))
