"""Getting a tool call granted: by its scope's policy, by a lasting grant, or by asking the person."""

import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Protocol

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.text import one_line
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Answered, Granted, Requested
from berry_tui.protocol.values import Choice
from berry_tui.runtime.activity import Broadcast
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.setup import EDITS
from berry_tui.runtime.steps.step import Step
from berry_tui.store.records import StateRecords
from berry_tui.tools.narrowing import Narrowing, narrowing
from berry_tui.tools.rules import allows, denied, deny_rule
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import Access, AnyTool, ToolContext


class Applicant(ToolContext, Protocol):
    """A call to a tool, as far as granting it goes."""

    routine: Routine
    """The routine that makes the call."""

    async def renew_scope(self, waiter: Step[Any]) -> None:
        """Make `scope` what it is now. It waits while the rules cannot be read."""


def check_mode(scope: Scope, tool: AnyTool) -> None:
    policy = scope.policy
    if policy.mode == "read-only" and tool.effect == "outside" and not (tool.confinable and policy.sandboxed):
        raise Failure(
            "read_only",
            f"{tool.name} was not run: this work is read-only, so nothing may be changed. Do not try another "
            "way. Say what you would do. If the person has set this session to read-only, they can allow it with "
            "/mode ask.",
        )


class Grants:
    def __init__(self, journal: Ledger) -> None:
        self._journal = journal
        self._state = journal.state
        self.changed = Broadcast()
        """Has each call that waits for permission look at the policy again."""

    def lasting(self, folder: Path, agent: Routine) -> StateRecords:
        """The grants given to this agent in this folder."""
        return StateRecords(self._journal.database, f"grants:{folder}:{agent.scope}:{agent.name}")

    async def authorize(
        self,
        step: Step[Any],
        applicant: Applicant,
        tool: AnyTool,
        access: Access,
        reassess: Callable[[], Awaitable[Access]] | None = None,
    ) -> bool:
        """Return once `access` is allowed, or raise. `step` asks if need be. Says whether it had to wait.

        `reassess` gives the access afresh, for when the mode changes during the wait.
        """
        if step.past.request and step.past.request.detail != masked(access.detail):
            # What would be done has changed since the person was shown it, before a restart.
            self._journal.withdraw(step.id)
            step.answer = None
        waited, called, policy = False, tool, applicant.scope.policy
        while True:
            if reassess and not step.answer and policy.sandboxed != applicant.scope.policy.sandboxed:
                access, before = await reassess(), access
                if access.summary != before.summary:
                    self._journal.withdraw(step.id)
                    step.answer = None
            policy, tool = applicant.scope.policy, access.judged_as or called
            check_mode(applicant.scope, tool)
            if rule := denied(policy.deny, tool, access):
                raise Failure("denied", f"{tool.name} is denied by {deny_rule(rule)}.")
            if not (access.insisted or (access.asks and policy.asks)):
                break
            if step.answer:
                self._take_answer(step, applicant.scope, tool, narrowing(tool, access), step.answer)
                break
            with self.changed.waking(step) as changed:
                if not access.insisted and await self._covers(step, applicant, tool, access):
                    break
                if not (step.answer or changed()):
                    self._ask(step, self._state.asker(step.id, applicant.routine.name), tool, access)
                    await step.wait_until(lambda: step.answer or changed())
                    waited = True
            await applicant.renew_scope(step)
        # A request that the tool itself made before a restart stays open.
        if (request := self._state.requests.get(step.id)) and request.reason == "permission":
            self._journal.withdraw(step.id)
        return waited

    async def _covers(self, step: Step[Any], applicant: Applicant, tool: AnyTool, access: Access) -> bool:
        policy = applicant.scope.policy
        rules = policy.allow + EDITS * policy.sandboxed
        if allows(applicant, rules, tool, access):
            return True
        await self._journal.flush()
        lasting = await self.lasting(applicant.scope.real_folder, step.run.linked.entry).versions()
        return bool(lasting) and allows(applicant, (*rules, *lasting), tool, access)

    def _ask(self, step: Step[Any], asker: str, tool: AnyTool, access: Access) -> None:
        offer = narrowing(tool, access)
        if access.insisted and not step.run.audience.attended:
            raise Failure("refused", f"{tool.name} needs permission, and nobody is here to ask. {access.insisted}")
        if not step.run.audience.attended:
            rule = shlex.quote(offer.rule if access.guarded or tool.by_name_only else tool.name)
            raise Failure(
                "refused", f"{tool.name} needs permission, and nobody is here to ask. Allow it with --grant {rule}"
            )
        if step.id not in self._state.requests:
            self._journal.record(_permission(step.id, asker, tool, access, offer))

    def _take_answer(self, step: Step[Any], scope: Scope, tool: AnyTool, offer: Narrowing, answer: Answered) -> None:
        if answer.value == "always":
            self.lasting(scope.real_folder, step.run.linked.entry).put(masked(offer.rule), None, 1)
            self.changed.send()
        elif answer.value in ("session", "session_any"):
            self._journal.record(Granted(masked(offer.rule) if answer.value == "session" else tool.name))
            self.changed.send()
        elif answer.value != "once":
            instead = f" They said: {answer.value}" if answer.status == "answered" and answer.value != "no" else ""
            raise Failure("refused", f"The person did not allow {tool.name}.{instead}")


def _permission(step: str, asker: str, tool: AnyTool, access: Access, offer: Narrowing) -> Requested:
    choices = [Choice("once", "Yes, once"), Choice("session", "Yes, for this session", offer.label)]
    if access.subject and not access.guarded and offer.rule != tool.name:
        choices.append(Choice("session_any", f"Yes, any {tool.name} for this session"))
    choices += [
        Choice("always", "Yes, always for this agent here", offer.label),
        Choice("no", "No"),
    ]
    prompt = f"Allow {asker} to {access.summary or f'use {tool.name}'}?"
    if access.insisted:
        choices, prompt = [choices[0], choices[-1]], f"{prompt} {one_line(access.insisted, 500)}"
    shown = access.detail, access.detail_language, tuple(choices)
    return Requested(step, asker, prompt, "permission", *shown, other=True, ordinary=access.ordinary)
