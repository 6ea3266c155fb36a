"""A call to a host tool."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from os import fsencode
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from berry_tui.base.config import Config
from berry_tui.base.environment import MISSING_SECRET
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import MASK, masked
from berry_tui.base.problem import Problem
from berry_tui.base.text import printable
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.language.schemas import check_payload
from berry_tui.protocol.events import Acting, Ended, Event, Purpose, Seen, Started
from berry_tui.protocol.frames import Printed
from berry_tui.runtime.access.grants import Grants, check_mode
from berry_tui.runtime.recovery.abandon import outcome_unknown
from berry_tui.runtime.setup import EDITS
from berry_tui.runtime.steps import order
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.effects import Effects
from berry_tui.runtime.steps.footprints import footprint
from berry_tui.runtime.steps.invocation import Invocation
from berry_tui.runtime.steps.recording import StorageQuestion, is_recorded, outgrown_size, recording
from berry_tui.runtime.steps.step import CANCELLED, NO_PAST, Step
from berry_tui.tools.launch import Launch, Running
from berry_tui.tools.rules import check_kept_to
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import Access, Tool, ToolContext
from berry_tui.tools.wording import WORDED
from berry_tui.tools.workspace import Guard

REPORT_SECONDS = 0.1
REPORTED_LINES = 10
REPORTED_CHARACTERS = 2000

_IN_THE_FOLDER = ("files.", "process.run", "process.start", "mcp.")
"""The tools that cannot work once the session's folder has gone."""
_WAITED_FOR = ("config", "no_folder", MISSING_SECRET)
_GRANTED = Access()

Value = TypeVar("Value")


class Workbench(msgspec.Struct):
    """What all the tool calls of one session share."""

    tools: Mapping[str, Tool["ToolStep"]]
    grants: Grants
    effects: Effects
    parts: dict[type, object] = {}
    """The parts of the session that the runtime's own tools work on, by type. See `builtin.define.part_of`."""
    memory: JsonObject = {}
    typed_lines: dict[str, str] = {}
    """The person's shell lines that hold a key, by run. The journal has them masked."""
    writers: dict[str, dict[str, Callable[[], None]]] = {}
    """For each thing that tools are changing, the calls in line for it and what wakes each."""
    signing_in: dict[str, list[Callable[[], None]]] = {}
    """For each MCP server whose sign-in card is open, what wakes the other calls that wait for it."""


class ToolStep(Invocation):
    """The step that calls a host tool. The tool is given this step as its `ToolContext`."""

    scope: Scope
    """The call's scope at the time when its permission was last checked."""
    interrupted = False
    """As an `Owner`: an interrupt stops this step, and only through that a further request of its own."""

    def __init__(self, workbench: Workbench, caller: Call, started: Started) -> None:
        super().__init__(caller.run, caller, started, caller.past_of(started.call))
        self.caller = caller
        self.workbench = workbench
        position = self.past.admitted_by
        self.routine = self.run.linked.build.routines[position.routine] if position else caller.routine
        """The routine that called it, which as a task it may outlast."""
        self._acting = self.past.intent is not None
        if self.answer and self.opened and self.past.request and self.past.request.reason == "permission":
            self.waited_seconds = self.answer.at - self.opened.at
        self.by_model = bool(started.thread)
        self.last_note: JsonObject = {}
        self.facts: JsonObject = {}
        self._targets: set[str] = set()
        self._followers: list[Step[Any]] = []
        """The later calls of the same reply that wait for its end."""
        self._further: Step[Any] | None = None
        self._tail = ""
        self._reporting: asyncio.TimerHandle | None = None

    @property
    def tool(self) -> Tool["ToolStep"]:
        if function := self.run.linked.functions.get(self.started.name):
            return cast(Tool["ToolStep"], function)
        tool = self.workbench.tools[self.started.name]
        return replace(tool, effect="read") if tool.only_reads and tool.only_reads(self.started.input) else tool

    @property
    def home(self) -> Home:
        return self.run.setup.home

    @property
    def config(self) -> Config:
        return self.run.setup.config

    @property
    def memory(self) -> JsonObject:
        return self.workbench.memory

    def saw(self, path: Path, fingerprint: str) -> None:
        seen, name = self.memory.setdefault("seen", {}), self._path_digest(path)
        if seen.get(name) != fingerprint:
            seen[name] = fingerprint
            self.journal.record(Seen(name, fingerprint))

    async def last_seen(self, path: Path) -> str:
        seen: dict[str, str] = self.memory.setdefault("seen", {})
        if (name := self._path_digest(path)) not in seen:
            seen.setdefault(name, await self.journal.history.last_seen(name))
        return seen[name]

    def _path_digest(self, path: Path) -> str:
        return blake2b(fsencode(self.journal.state.settings.as_first_named(str(path))), digest_size=12).hexdigest()

    async def note(self, note: JsonObject) -> None:
        self.last_note = note
        self.journal.record(Acting(self.id, note), synced=True)
        await self.journal.flush()

    def report(self, tail: str) -> None:
        self._tail = tail
        if not self._reporting:
            self._reporting = asyncio.get_running_loop().call_later(REPORT_SECONDS, self._send_report)

    def _send_report(self) -> None:
        self._reporting = None
        if self.running and not self.journal.closed:
            lines = printable(masked(self._tail)[-REPORTED_CHARACTERS:]).rstrip("\n").split("\n")
            self.journal.tell(Printed(self.id, "\n".join(lines[-REPORTED_LINES:])))

    async def authorize(self, access: Access) -> None:
        await self._ask_further(_FurtherAccess(self, access))

    async def _ask_further(self, further: "_FurtherAccess | StorageQuestion") -> None:
        since = self.run.activity.now()
        if not further.answer:
            self._drop_further(but=further.id)
        further.begin()
        try:
            await self.wait_until(lambda: not further.running)
        finally:
            further.stop(CANCELLED)  # A command may end while its question is open.
        self.waited_seconds += (self.run.activity.now() - since) * further.waited
        if further.problem:
            raise Failure.of(further.problem)

    @property
    def attended(self) -> bool:
        return self.run.audience.attended

    async def allow_rules(self) -> tuple[str, ...]:
        lasting = await self.workbench.grants.lasting(self.scope.real_folder, self.run.linked.entry).versions()
        return (*self.scope.policy.allow, *lasting)

    async def start_confined(self, context: Callable[[], ToolContext], launch: Launch) -> Running:
        return await self.run.setup.sandboxing.start(context, launch)

    def own(self, step: Step[Any]) -> None:
        self._further = step

    def settle(self, step: Step[Any]) -> None:
        self._further = None
        self.wake()

    def find(self, step_id: str) -> Step[Any] | None:
        return self._further if self._further and self._further.id == step_id else super().find(step_id)

    def _drop_further(self, but: str = "") -> None:
        """Close the further requests from before a restart, which have no step."""
        if self.run.restored_at:
            self.journal.withdraw_all(f"{self.id}-", but)

    async def clear(self) -> None:
        tool = self.tool
        if self._acting and not tool.resumes:
            raise Failure.of(outcome_unknown(self.started.name))
        self._acting = False
        if self.earlier and order.takes_turns(tool):
            await self._wait_for_earlier()
        if tool.writes:
            self.scope = self._scope_now()
            await self._wait_for_turn(tool.writes(self, self.started.input))
        await self.caller.meter.require(self, "steps", charged=1)
        access = await self._in_scope(self, self._access)
        if tool.name in EDITS and masked(access.detail) != access.detail and MASK in to_json(self.started.input):
            raise Failure(
                "refused", f"That would replace a key with {MASK}. Use files.edit on other parts of the file."
            )
        reassess = None if tool.writes else partial(self._in_scope, self, self._access)
        if await self.workbench.grants.authorize(self, self, tool, access, reassess) and self.opened:
            self.waited_seconds = self.run.activity.now() - self.opened.at
        if access.asks and tool.effect == "outside" and (access.guarded or not tool.writes):
            self.run.setup.sandboxing.sandboxes.allowed_writes += 1
        if is_recorded(tool, self.scope) and (size := await outgrown_size(self)):
            await self._ask_further(StorageQuestion(self, self, size))

    async def _access(self) -> Access:
        tool = self.tool
        check_mode(self.scope, tool)
        access = await tool.access(self, self.started.input) if tool.access else _GRANTED
        check_kept_to(self, tool, access)
        if tool.writes and tool.name in EDITS and self.scope.policy.sandboxed and not access.guarded:
            paths = tool.writes(self, self.started.input)
            if why := await self.run.setup.sandboxing.sandboxes.why_guarded(self.scope, paths):
                return replace(access, asks=True, guarded=True, summary=f"{access.summary} ({why})")
        return access

    def _scope_now(self) -> Scope:
        scope, routine = self.caller.scope(), self.routine
        if routine.only or routine.without:
            scope = scope.kept_to(routine.only, routine.without)
        return scope.read_only() if self.started.read_only else scope

    async def _prove_sandbox(self) -> None:
        """It is opened by the first call that would rely on it, so a session that only talks never pays for it."""
        scope, setup = self.scope, self.run.setup
        relies = self.tool.confinable or self.started.name.startswith("files.")
        if relies and scope.policy.mode in ("auto", "read-only") and not scope.policy.has_sandbox:
            await setup.sandboxing.settle(scope, untrusted=setup.is_untrusted(self.run.linked.entry))
            self.scope = self._scope_now()

    async def renew_scope(self, waiter: Step[Any]) -> None:
        await self._in_scope(waiter, lambda: asyncio.sleep(0))

    async def _in_scope(self, waiter: Step[Any], look: Callable[[], Awaitable[Value]]) -> Value:
        """Take the scope as it is now, and then `look`. This waits for the rules, the folder and any secret."""

        async def attempt() -> Value:
            self.scope = self._scope_now()
            if self.scope.policy.unreadable:
                raise Failure.of(self.scope.policy.unreadable)
            if self.started.name.startswith(_IN_THE_FOLDER):
                self.run.setup.check_folder(self.scope.folder)
            await self._prove_sandbox()
            return await look()

        def waits(failure: Failure) -> bool:
            return failure.code in _WAITED_FOR and self.run.purpose is not Purpose.SHELL_LINE

        value = await self.run.delays.outlast(waiter, self.id, attempt, waits)
        self.run.delays.end(self.id)
        return value

    async def act(self) -> Ended:
        tool = self.tool
        if tool.effect == "outside" and not tool.resumes:
            with footprint(self.run, self.started, self.scope, self._named_paths):
                value = await self._act_outside(tool)
        elif tool.effect == "outside":
            async with self._recording():
                value = await tool.act(self, self.started.input)
        else:
            value = await tool.act(self, self.started.input)
        check_payload(value)
        return self.ended(value)

    def conclude(self, value: Json) -> None:
        """Put the result on record now, in the same transaction as the tool's change. What it returns is ignored."""
        self.finish(self.ended(value))

    async def _act_outside(self, tool: Tool["ToolStep"]) -> Json:
        input = self._as_typed()
        async with self.workbench.effects.one():
            try:
                async with self._recording():
                    await self.note({})
                    self._acting = True
                    return await tool.act(self, input)
            finally:
                self._acting = False
                # Until its outcome is committed, a crash would leave it unknown.
                self.journal.hurry()

    def _recording(self) -> AbstractAsyncContextManager[None]:
        return recording(self, self.caller, self.tool, self.scope, self._named_paths())

    def _named_paths(self) -> tuple[str, ...]:
        return self.tool.writes(self, self.started.input) if self.tool.writes else ()

    def _as_typed(self) -> Json:
        """The tool's input. For the person's own shell line, that has the keys which the journal masks."""
        if self.run.purpose is not Purpose.SHELL_LINE or MASK not in self.run.started.input:
            return self.started.input
        if not (line := self.workbench.typed_lines.pop(self.run.id, None)):
            raise Failure("usage", "That line held a key, which Berry does not store. Type it again.")
        return {**self.started.input, "command": line}

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        ended = super().ended(value, error)
        if self.by_model and ended.name.startswith(WORDED):
            ended.wording = self.facts
        return ended

    def failed(self, problem: Problem) -> Ended:
        if self._acting and self.tool.stoppable and self.past.intent is None:
            printed = printable(self._tail) or "(none)"
            message = f"{problem.message} It was stopped, and may have done a part. Its output so far:\n{printed}"
            problem = Problem(problem.code, message)
        elif self._acting:
            problem = outcome_unknown(self.started.name)
        return super().failed(problem)

    def _use(self) -> order.Use:
        tool = self.tool
        return order.Use(tool, self.started.input, bool(tool.says_it_changes and tool.says_it_changes(self)))

    async def _wait_for_earlier(self) -> None:
        guard, use = Guard(self._scope_now(), self.home), self._use()
        steps = (step for step in self.earlier if isinstance(step, ToolStep) and not step.is_task)
        ahead = [step for step in steps if order.takes_turns(step.tool)]
        ahead = [step for step in ahead if order.must_wait(guard, use, step._use())]
        while running := next((step for step in reversed(ahead) if step.running), None):
            running._followers.append(self)
            await self.wait_until(lambda: not running.running)
            assert self.opened
            self.waited_seconds = self.run.activity.now() - self.opened.at
        for step in ahead:
            if step.outcome and order.has_effect(step.tool) and order.has_effect(self.tool):
                order.check_goes_on(self.started.name, step.outcome)

    async def _wait_for_turn(self, targets: tuple[str, ...]) -> None:
        # Steps start in the order of their admission, so they join the line in that order.
        self._targets = set(targets)
        queues = [self.workbench.writers.setdefault(target, {}) for target in self._targets]
        for queue in queues:
            queue[self.id] = self.wake
        await self.wait_until(lambda: all(next(iter(queue)) == self.id for queue in queues))

    def release(self) -> None:
        for follower in self._followers:
            follower.wake()
        if self._further:
            self._further.stop(CANCELLED)
        self._drop_further()
        for target in self._targets:
            queue = self.workbench.writers[target]
            del queue[self.id]
            if queue:
                next(iter(queue.values()))()
            else:
                del self.workbench.writers[target]


class _FurtherAccess(Step[Event]):
    """Gets one more access allowed in the middle of a tool call, and leaves only its request on record.

    Its id comes from what it asks, so no answer, however late or repeated, can be taken for that of another question.
    """

    def __init__(self, call: ToolStep, access: Access) -> None:
        digest = blake2b(ascii(access).encode(), digest_size=6).hexdigest()
        super().__init__(call.run, call, f"{call.id}-{digest}", NO_PAST)
        self.answer = self.answer or (call.past.further or {}).get(self.id)
        self.problem: Problem | None = None
        self.waited = False
        self._call = call
        self._access = access

    async def act(self) -> None:
        call = self._call
        await call.renew_scope(self)
        if not self._access.judged_as:
            check_kept_to(call, call.tool, self._access)
        self.waited = await call.workbench.grants.authorize(self, call, call.tool, self._access)

    def failed(self, problem: Problem) -> None:
        self.problem = problem
