"""Taking the person's answer to a request."""

import re
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text
from berry_tui.language.schemas import check_payload, contract
from berry_tui.protocol.commands import Answer
from berry_tui.protocol.events import Answered, Renewed, Requested, run_of
from berry_tui.runtime.commands.form_answers import passwords_in, with_defaults, without_passwords
from berry_tui.runtime.limits.allowance import account_of
from berry_tui.runtime.limits.budget import budget_request
from berry_tui.runtime.session import Session
from berry_tui.runtime.steps.requests import GO_ON
from berry_tui.store.spending import Spending

LISTED_CHOICES = 20
SEEN_SECONDS = 2
"""An answer that names no request is taken for a permission only once that has been open for this long."""

_REFUSAL_WITH_WORDS = re.compile(r"no\b[\s,.:;!-]+\S", re.IGNORECASE)
_STOPPED = Problem("cancelled", "Stopped at the run's limit.")


async def answer(session: Session, spending: Spending, command: Answer) -> tuple[Requested, Answered]:
    request = _addressed(session, command)
    answered = request.closed("declined", shown=True)
    if not command.decline:
        value = read_typed(request, as_text(command.value)) if command.typed else command.value
        if request.schema is not None:
            check_payload(value)
            value = with_defaults(request.schema, value)
        check_answer(request, value, typed=command.typed)
        answered.status, answered.value, answered.label = "answered", value, _label(request, value)
        if request.schema is not None and not request.secret:
            session.journal.obscure(passwords_in(request.schema, value))
    hidden = request.secret and not command.decline
    session.journal.record(replace(answered, value="", label="(not stored)") if hidden else answered, synced=True)
    run = run_of(request.call)
    root, account = session.runs.root_of(run), account_of(request.call)
    if not (account or request.call == budget_request(run)):
        if step := session.runs.find(request.call):
            step.answer = answered
            step.wake()
        elif root:
            root.run.early_answers[request.call] = answered
    elif answered.value != GO_ON:
        await _stop(session, run, pause=bool(account))
    elif account:
        spending.forget(account)
    elif root:
        root.meter.renew()
    else:
        session.journal.record(Renewed(run))
    return request, answered


def _addressed(session: Session, command: Answer) -> Requested:
    # A request expires on time even while no process is running its asker.
    now = session.activity.now()
    requests = [one for one in session.state.requests.values() if not one.expires_at or now < one.expires_at]
    if named := command.request or command.asked:
        requests = [one for one in requests if named in (one.call, one.seq)]
    if not requests:
        what = "That request is no longer open" if named else f"Session {session.id} has no open request"
        raise Failure("usage", f"{what}: it may have been answered already, or have expired.")
    request = requests[0]
    if not named and request.reason == "permission" and (len(requests) > 1 or 0 <= now - request.at < SEEN_SECONDS):
        why = "is one of several open requests" if len(requests) > 1 else "has only just been asked for"
        asked = one_line(f"{request.prompt} {request.detail}")
        raise Failure(
            "usage",
            f"Nothing was answered: this permission {why}, and may not be the one that you mean.\n  {asked}\n"
            f"To answer it, run 'berry answer --request {session.id}:{request.seq} VALUE'. See 'berry inbox'.",
        )
    return request


async def _stop(session: Session, run: str, *, pause: bool) -> None:
    """Stop a run. With `pause`, pause the schedules behind it too, or their next start would only ask again."""
    state = session.state
    behind = {work.allowance.schedule for work in state.work.values() if run_of(work.id) == run and work.allowance}
    for schedule in behind & state.schedules.keys() if pause else ():
        if (one := state.schedules[schedule]).status == "active" and (one.next or one.trigger):
            await session.schedules.change(schedule, "pause")
            session.journal.notice(f"The schedule is paused. 'berry schedules resume {schedule}' starts it again.")
    if root := session.runs.root_of(run):
        root.stop(_STOPPED)
    else:
        await session.runs.cancel(run)


def read_typed(request: Requested, line: str) -> Json:
    """The value that a person means by a line."""
    if request.schema is not None:
        if not line.strip() and request.schema.get("type") == "object":
            return {}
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


def check_answer(request: Requested, value: Json, *, typed: bool = False) -> None:
    check_payload(value)
    if request.schema is not None:
        if violation := contract(request.schema).violation(value):
            raise Failure("usage", f"That answer does not fit: {violation}")
        return
    values = value if request.multiple else [value]
    if not isinstance(values, list) or not all(isinstance(one, str) for one in values):
        raise Failure("usage", f"That answer does not fit: give {'a list of choices' if request.multiple else 'text'}.")
    ids = [choice.id for choice in request.choices]
    # Other words would refuse a permission, so typed ones must say that they do.
    strict = typed and request.reason == "permission"
    free = request.other and not (strict and not _REFUSAL_WITH_WORDS.match(value.strip()))
    if ids and not free and (strays := [one for one in values if one not in ids]):
        listed = ", ".join(one_line(one, 40) for one in ids[:LISTED_CHOICES]) + ", …" * (len(ids) > LISTED_CHOICES)
        more = " To refuse and say what to do instead, begin with 'no, '." * strict
        raise Failure("usage", f"{one_line(strays[0], 40)!r} is not a choice. Answer with one of: {listed}.{more}")


def _label(request: Requested, value: Json) -> str:
    labels = {choice.id: choice.label for choice in request.choices}
    if not labels:
        return as_text(value if request.schema is None else without_passwords(request.schema, value))
    return ", ".join(labels.get(one, one) for one in (value if request.multiple else [value]))
