"""A round: the step that runs, one after the other, the hooks that one moment concerns.

Its input holds the moment and the hooks, so a restored round goes on as it began, whatever the settings say by then.
"""

from collections.abc import Collection
from copy import copy
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.routine import Routine, ToolUse
from berry_tui.protocol.events import Ended, Noted, Started
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.recovery.past import Past
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.invocation import value_of
from berry_tui.runtime.steps.step import Owner
from berry_tui.runtime.talking.verbatim import fit
from berry_tui.tools.hooks.dialect import HOOK_FAILED, concerns
from berry_tui.tools.hooks.hook import MOST_CHARACTERS, Hook, Moment, Verdict
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

COMMAND_TOOL = "runtime.hook"
ROUND = "hooks."
"""A round's name is this and its event."""
_AGAIN = {"before_tool": " Make the call again.", "message": " Send it again."}
"""For each event that a hook guards, what to do if a crash has cut the hook short."""


class _Planned(Struct, frozen=True, omit_defaults=True):
    hook: Hook
    revision: str = ""
    problem: Problem | None = None
    """For a routine: its build, or why there is none."""


class Plan(Struct, frozen=True, omit_defaults=True):
    moment: Moment
    hooks: list[_Planned]
    edited: list[str] = []
    """The files that the tool has changed."""
    facts: JsonObject = {}
    """What the tool noted for the wording of its result."""


def whole_path(call: Call, given: str) -> str:
    guard = Guard(call.scope(), call.run.setup.home)
    return str(guard.resolve(guard.meant(given)))


def _key(hook: Hook) -> object:
    """Hooks with the same key run once."""
    return hook.routine, hook.command, hook.plugin


def opening(
    caller: Call, moment: Moment, edited: Collection[str] = (), facts: JsonObject | None = None
) -> Started | None:
    """The event that starts a round, still without its id, or None if no hook is concerned."""
    found, due = caller.run.setup.hooks, dict[object, Hook]()
    for warning in found.warnings:
        caller.journal.notice(warning)
    for hook in found.hooks:
        if concerns(hook, moment, partial(whole_path, caller)):
            due.setdefault(_key(hook), hook)
    if not due:
        return None
    plan = Plan(moment, [_planned(caller, hook) for hook in due.values()], list(edited), facts or {})
    return Started("", ROUND + moment.event, caller.routine.id, masked(msgspec.json.decode(msgspec.json.encode(plan))))


def _planned(caller: Call, hook: Hook) -> _Planned:
    if not hook.routine:
        return _Planned(hook)
    run = caller.run
    try:
        linked = run.builds.current(hook.routine)
        if run.setup.is_untrusted(linked.entry):
            raise Failure(HOOK_FAILED, "Its routine is this folder's own, and waits for /trust or 'berry trust'.")
        if linked.entry.port.input:
            raise Failure(HOOK_FAILED, f"A hook takes no messages. Remove port.input from {linked.entry.file}.")
    except Failure as failure:
        return _Planned(hook, problem=failure.problem)
    run.builds.keep(linked)
    return _Planned(hook, linked.revision)


def plan_of(started: Started) -> Plan:
    return msgspec.convert(started.input, Plan)


def verdict_in(ended: Ended) -> Verdict:
    """Raises if the round was stopped."""
    return msgspec.convert(value_of(ended), Verdict)


class Round(Call):
    def __init__(self, caller: Call, owner: Owner, started: Started, past: Past) -> None:
        run = copy(caller.run)
        run.in_hook = True
        super().__init__(run, owner, started, past, caller.performers, caller=caller)
        self.plan = plan_of(started)
        self.moment = self.plan.moment
        self.hook = self.plan.hooks[0].hook
        """The one that runs now."""

    def scope(self) -> Scope:
        scope = super().scope()
        return scope.for_the_person() if self.hook.command and not self.hook.confined else scope

    async def clear(self) -> None:
        """A round is not refused for its depth, since that would let the call through."""

    async def act(self) -> Ended:
        all, notices = Verdict(), []
        for planned in self.plan.hooks:
            hook = self.hook = planned.hook
            try:
                verdict = await self._run(planned)
            except Failure as failure:
                verdict = self._after_failure(failure)
            verdict = self._as_it_counts(verdict)
            for field in ("refuse", "add", "ask", "stop", "notice"):
                if text := getattr(verdict, field):
                    said = f"Hook {hook.name}: {fit(text, MOST_CHARACTERS)}"
                    setattr(all, field, f"{getattr(all, field)}\n\n{said}".lstrip())
                    notices += [said] * (field == "notice")
            if verdict.input is not None and verdict.input != self.moment.input:
                all.input, self.moment = verdict.input, replace(self.moment, input=verdict.input)
        for notice in notices:
            self.journal.record(Noted(notice, code="hook", shown=True))
        return self.ended(msgspec.to_builtins(all))

    def _as_it_counts(self, verdict: Verdict) -> Verdict:
        """What has happened cannot be refused, and only a call to come can be changed or asked about."""
        event = self.moment.event
        if self.hook.unheeded:
            return Verdict(add=verdict.add, notice=verdict.notice)
        if event != "before_tool":
            verdict.ask, verdict.input = "", None
        if verdict.refuse and event in ("after_tool", "turn_end", "session_start"):
            verdict.notice = f"{verdict.refuse}\n{verdict.notice}".strip()
        if event == "after_tool":
            verdict.add = f"{verdict.refuse}\n{verdict.add}".strip()
        if event in ("after_tool", "session_start"):
            verdict.refuse = ""
        return verdict

    def _after_failure(self, failure: Failure) -> Verdict:
        """A guard that gave no answer refuses. For a command that fails, its hook decides."""
        told = failure.message
        if failure.code == "outcome_unknown":
            told = "It was cut short, and was not run again."
        elif self.hook.command and failure.code == HOOK_FAILED:
            return self.hook.failing(told)
        elif failure.code == "read_only":
            told = "It cannot run in read-only work without the sandbox."
            return Verdict(ask=told) if self.moment.event == "before_tool" else Verdict(notice=told)
        if self.moment.event in _AGAIN:
            again = _AGAIN[self.moment.event] * (failure.code == "outcome_unknown")
            return Verdict(refuse=told + again, notice=f"{told} It is declared in {self.hook.file}.")
        return Verdict(add=told * (self.moment.event == "after_tool"), notice=told)

    async def _run(self, planned: _Planned) -> Verdict:
        if planned.problem:
            raise Failure.of(planned.problem)
        if planned.hook.command:
            step = self.invoke(ToolUse(COMMAND_TOOL), {"command": planned.hook.command})
            step.started.label = f"Running the hook {planned.hook.name}"
            return _verdict(value_of(await self.result(step)))
        run, input = copy(self.run), msgspec.to_builtins(self.moment)
        run.linked = await run.builds.stored(planned.revision)
        check_input(entry := run.linked.entry, input)
        started = Started(self.next_id(), entry.name, entry.id, input)
        call = Call(run, self, started, self.past_of(started.call), self.performers)
        if not call.entered:
            call.routine = _with_deadline(entry, planned.hook.seconds)
        return _verdict(value_of(await self.result(call)))


def _with_deadline(routine: Routine, seconds: float) -> Routine:
    return replace(routine, limits=routine.limits | {"deadline": min(routine.limits.get("deadline", seconds), seconds)})


def _verdict(value: Json) -> Verdict:
    if value is None or isinstance(value, str):
        return Verdict(add=(value or "").strip())
    try:
        given = {key: one for key, one in value.items() if one is not None} if isinstance(value, dict) else value
        return msgspec.convert(given, Verdict)
    except msgspec.ValidationError as error:
        fix = f"Return nothing, text, or an object with any of {', '.join(Verdict.__struct_fields__)}."
        raise Failure("invalid_output", f"Its result is no answer ({error}). {fix}") from None
