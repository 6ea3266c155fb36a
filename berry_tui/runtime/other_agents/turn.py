"""Following one turn of another agent: its words, its actions and its requests."""

import asyncio
import os
from dataclasses import replace
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line, well_formed
from berry_tui.protocol.events import Emitted, Posted, Started
from berry_tui.runtime.other_agents.engagement import Doing
from berry_tui.runtime.other_agents.own_edits import OwnEdits
from berry_tui.runtime.steps.mailbox import has_steering
from berry_tui.runtime.steps.step import CANCELLED
from berry_tui.runtime.steps.tool_step import REPORTED_CHARACTERS, ToolStep
from berry_tui.tools.acp.actions import Action, access_for
from berry_tui.tools.acp.client import MOST_CHARACTERS
from berry_tui.tools.rules import denied, denies_any_use, deny_rule
from berry_tui.tools.workspace import Guard, Place

if TYPE_CHECKING:
    from berry_tui.tools.acp.client import OtherAgent

NAMED_REFUSALS = 5
PENDING_SECONDS = 0.5
"""Some agents call an action pending until it is over. If no request follows in this time, it is under way."""

_SAID = " They said: "


class Turn:
    def __init__(self, step: ToolStep, agent: "OtherAgent") -> None:
        self.interrupted = False
        """It has been cancelled, to hand it a message."""
        self._step, self._call, self._agent = step, step.caller, agent
        self._message = self._last_message = self._tail = ""
        self._message_id: str | None = None
        self._has_begun = False
        self._open: set[Action] = set()
        """Announced, and neither over nor refused."""
        self._doing: dict[Action, Doing] = {}
        self._edits = OwnEdits(step)
        self._refusals: list[str] = []
        self._asking: set[asyncio.Task[object] | None] = set()
        self._one_question = asyncio.Lock()

    def said(self, text: str, message: str | None) -> None:
        if message != self._message_id:
            self._end_message(shown=True)
            self._message_id, self._tail = message, self._tail + "\n" * bool(self._tail)
        self._message += text[: MOST_CHARACTERS - len(self._message)]
        self.thought(text)

    def thought(self, text: str) -> None:
        self._has_begun = True
        self._tail = (self._tail + text)[-2 * REPORTED_CHARACTERS :]
        self._step.report(self._tail)
        self.make_way()

    def acted(self, action: Action) -> None:
        if not self._step.running or self._step.journal.closed:
            return
        self._has_begun = True
        if action not in self._doing:
            self._open.add(action)
        self._edits.look(action, may_have_begun=True)
        if action.status != "pending":
            self._show(action)
        else:
            asyncio.get_running_loop().call_later(PENDING_SECONDS, self._show_pending)
        if action.is_over:
            self._open.discard(action)
            output = well_formed(action.output)
            if action.status == "failed":
                self._doing[action].end(error=Problem("failed", output or "It failed."))
            else:
                self._doing[action].end(output or None)
                self._edits.record(action)
            self.make_way()

    def _show_pending(self) -> None:
        if self._step.running and not (self._asking or self._step.journal.closed):
            for action in self._open:
                if action.command or action.paths:
                    self._show(action)

    def _show(self, action: Action) -> None:
        if action not in self._doing:
            self._end_message(shown=True)
            title = well_formed(one_line(action.command or action.title, 500))
            self._doing[action] = Doing(self._call, Started(self._call.next_id(), action.kind, input=title))
            self._doing[action].begin()
            self._tail += f"\n{title}\n"
            self._step.report(self._tail)

    def _end_message(self, *, shown: bool) -> None:
        if text := self._message.strip():
            self._last_message = text
            if shown:
                self._call.instant(Emitted("", self._call.routine.name, text))
        self._message = ""

    def make_way(self) -> None:
        """If a message waits, cancel the turn between two actions. ACP has no other way to reach an agent at work.

        An agent that has shown no sign of life yet may lose its prompt by that.
        """
        if self.interrupted or self._asking or not (self._has_begun and self._step.running):
            return
        if has_steering(self._call) and not self._open:
            self.interrupted = True
            self._step.run.activity.spawn(self._agent.cancel())

    async def allows(self, action: Action, *, lasting: bool) -> bool:
        self._asking.add(task := asyncio.current_task())
        try:
            async with self._one_question:
                if self.interrupted or not self._step.running:
                    return False
                await self._authorize(action, lasting)
                self._edits.look(action, may_have_begun=False)
                asyncio.get_running_loop().call_later(PENDING_SECONDS, self._show_pending)
                return True
        except Failure as failure:
            self._open.discard(action)
            _, has_words, words = failure.message.partition(_SAID)
            if has_words and failure.code == "refused":  # An answer in ACP has no place for them.
                self._step.journal.record(Posted(words, "parent", self._call.id))
            self._refusals.append(f"{one_line(well_formed(action.command or action.title), 200)}: {failure.message}")
            return False
        finally:
            self._asking.discard(task)

    async def _authorize(self, action: Action, lasting: bool) -> None:
        step = self._step
        await step.renew_scope(step)
        guard = Guard.of(step)
        places = [guard.locate(path) for path in action.paths]
        await self._check_deny_rules(action, places, guard)
        access = access_for(step.routine.name, action, places, guard)
        # A request is known by its access. This keeps an answer from being taken for that of a later, equal one.
        access = replace(access, user_folder=guard.user_folder, aliases=(os.urandom(8).hex(),))
        await step.authorize(replace(access, summary=access.summary + ", now and from now on" * lasting))

    async def _check_deny_rules(self, action: Action, places: list[Place], guard: Guard) -> None:
        """What a rule keeps from Berry's own tools is not put to the person for another agent either."""
        step, run = self._step, self._step.workbench.tools["process.run"]
        if place := next((place for place in places if denies_any_use(guard, place)), None):
            raise Failure("denied", f"{place.subject} is denied by {deny_rule()}.")
        if action.command and run.access:
            rules = [rule for rule in step.scope.policy.deny if ":" in rule]
            if rule := denied(rules, run, await run.access(step, {"command": action.command})):
                raise Failure("denied", f"It is denied by {deny_rule(rule)}.")

    def close(self) -> None:
        """End what the agent has left open."""
        self._open.clear()
        for task in filter(None, self._asking):
            task.cancel()
        for doing in self._doing.values():
            doing.end(error=CANCELLED)

    def report(self, reason: str, *, goes_on: bool) -> str:
        """Its last message, and what the caller must know beside that."""
        self._end_message(shown=goes_on)
        notes = [f"[Not allowed: {one}]" for one in list(dict.fromkeys(self._refusals))[-NAMED_REFUSALS:]]
        if reason != "end_turn":
            notes.append(f"[It stopped before the end of its turn: {reason.replace('_', ' ')}.]")
        return "\n\n".join(filter(None, (self._last_message, *notes)))
