"""Playing one case through a real host, in a home and a workspace that are thrown away."""

import asyncio
import shutil
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

from berry_tui.authoring.cases import STATUS, Case, entry_of
from berry_tui.authoring.fake_time import FakeClock, IdleLoop
from berry_tui.authoring.stand_ins import GRANTED, CaseReplies, CaseTools
from berry_tui.authoring.verdict import Outcome, brief, differences
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.values import Json, JsonObject
from berry_tui.host.host import Host
from berry_tui.host.local import LocalClient
from berry_tui.models.pool import Models
from berry_tui.plain.lines import Lines
from berry_tui.protocol import commands
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Update
from berry_tui.protocol.values import Settings
from berry_tui.runtime.session import Session
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import Step
from berry_tui.runtime.talking.inference import Inference
from berry_tui.store.records import StateRecords, application_scope, session_scope

SESSION = "case"
"""Always the same, as the clock is, so that a script's random numbers are too."""
MOST_WAKINGS = 5000


class Live(NamedTuple):
    """The person's real models, which all cases share."""

    models: Models
    model: str


class Verdict(NamedTuple):
    problems: list[str]
    outcome: Outcome


class _Stuck(Exception):
    """The case cannot go on as it is written."""


async def rehearse(case: Case, folders: Sequence[Path], home: Home, live: Live | None = None) -> Verdict:
    """Needs an `IdleLoop`. The first of `folders` holds the case, and `home` is the person's."""
    with TemporaryDirectory(prefix="berry-case-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        own = Home(home.settings if live else scratch / "home", scratch / "home")
        if (home.data / "libraries").is_dir():
            shutil.copytree(home.data / "libraries", own.folder() / "libraries")
        rehearsal = _Rehearsal(case, scratch / "workspace", live)
        host = await Host.open(own, tools=rehearsal.tools, clock=rehearsal.clock)
        host.services.tools = rehearsal.tools  # The host's own copy would look up any MCP tool as the real one.
        own_models = host.services.models
        host.services.models = live.models if live else own_models
        try:
            return await rehearsal.play(host, folders)
        finally:
            host.services.models = own_models
            await host.close()


class _Rehearsal:
    _session: Session
    _follower: Follower

    def __init__(self, case: Case, workspace: Path, live: Live | None) -> None:
        self.clock = FakeClock(case.start)
        self.tools = CaseTools(case)
        self._case = case
        self._workspace = workspace
        self._live = live
        self._replies = CaseReplies(case.replies, "the case's `replies`", sleep=self.clock.sleep)
        self._outcome = Outcome()
        self._answers = deque(case.answers)
        self._left_to_expire: set[str] = set()
        self._wakings = count(1)

    async def play(self, host: Host, folders: Sequence[Path]) -> Verdict:
        case, outcome = self._case, self._outcome
        self._follower = Follower(LocalClient(host), self._frame)
        try:
            entry, state = await self._set_up(host, folders)
            await (self._chat() if case.messages else self._run(entry))
            await self._look_at(state)
        except Failure as failure:
            outcome.error = failure.problem
        except _Stuck as stuck:
            outcome.faults.append(str(stuck))
        finally:
            await self._follower.close()
        faults = list(dict.fromkeys([*self.tools.faults, *outcome.faults]))
        problems = faults or list(differences(case.expect, outcome))
        if not (problems or self._live):
            problems = [*self._replies.leftovers(), *self.tools.leftovers()]
            problems += [f"No request took the answer {brief(answer)}. Remove it." for answer in self._answers]
        return Verdict(problems, outcome)

    async def _set_up(self, host: Host, folders: Sequence[Path]) -> tuple[str, StateRecords]:
        case, entry = self._case, entry_of(self._case, folders[0])
        self._write_files()
        model = self._live.model if self._live else ""
        paths = tuple(map(str, folders))
        settings = Settings(str(self._workspace), entry, paths, model, (*GRANTED, *case.grants), case.limits)
        await self._follower.open(commands.Open(settings, SESSION, create=True, chat=False, attended=False))
        session = self._session = next(peer.session for peer in host.peers if peer.session)
        session.setup.has_hooks = False
        if not self._live:
            session.setup.use_script(self._replies)
        database = host.services.database
        state = StateRecords(database, application_scope(session.builds.current(entry).entry.scope))
        for records, values in (
            (state, case.state),
            (StateRecords(database, session_scope(SESSION)), case.session_state),
        ):
            for key, value in values.items():
                records.put(key, value, 1)
        await database.flush()
        return entry, state

    def _write_files(self) -> None:
        self._workspace.mkdir()
        for name, text in self._case.files.items():
            try:
                (self._workspace / name).parent.mkdir(parents=True, exist_ok=True)
                (self._workspace / name).write_bytes(text.encode())
            except OSError as error:
                raise _Stuck(f"Cannot make {name} under `files`: {error.strerror}.") from error

    async def _look_at(self, state: StateRecords) -> None:
        expect, outcome = self._case.expect, self._outcome
        outcome.state = {key: (await state.get(key))[0] for key in expect.state}
        paths = {name: self._workspace / name for name in expect.files}
        outcome.files = {
            name: path.read_bytes().decode(errors="replace") for name, path in paths.items() if path.is_file()
        }

    def _frame(self, frame: AnyFrame) -> None:
        if isinstance(frame, Update):
            for event in frame.events:
                self._outcome.apply(event, chat=bool(self._case.messages))

    async def _run(self, entry: str) -> None:
        state = self._session.state
        await self._follower.client.request(commands.Start(SESSION, entry, self._case.input))
        await self._go_until(lambda: not state.main_run)
        if not state.main_run:
            return
        if request := next(iter(state.requests.values()), None):
            raise _Stuck(f"{request.asker} asks {brief(request.prompt)}, and nothing answers. Add to `answers`.")
        raise _Stuck("The run waits for a message. Give the case `messages` instead of `input`.")

    async def _chat(self) -> None:
        state, timed = self._session.state, False
        for message in self._case.messages:
            step = {"send": message} if isinstance(message, str) else message
            timed |= "wait" in step
            await self._take(step)
            await self._go_until(lambda: bool(state.requests) or not state.busy)
        if not timed:
            await self._go_until(lambda: not state.runs)

    async def _take(self, step: JsonObject) -> None:
        if "resident" in step:
            await self._follower.client.request(commands.Deliver(SESSION, step["send"], "", step["resident"], None))
        elif "send" in step:
            await self._follower.client.request(commands.Send(SESSION, step["send"], source=step.get("source", "")))
        elif "press" in step:
            await Lines(self._follower, lambda text: None).handle(f"/press {step['press']}", None)
        elif "wait" in step:
            await self._go_until(lambda: False, self.clock.now() + step["wait"])
        else:
            await self._go_until(lambda: self._open_request() is not None)
            if not (request := self._open_request()):
                raise _Stuck(f"No request is open for the answer {brief(step['answer'])}.")
            await self._answer(request, step["answer"])

    def _open_request(self) -> str | None:
        return next((call for call in self._session.state.requests if call not in self._left_to_expire), None)

    async def _answer(self, request: str, value: Json) -> None:
        status = value.get(STATUS) if isinstance(value, dict) else None
        if status == "expired":
            self._left_to_expire.add(request)
            return
        typed = isinstance(value, str | int) and self._session.state.requests[request].schema is None
        try:
            await self._follower.client.request(commands.Answer(SESSION, request, value, typed, bool(status)))
        except Failure as failure:
            raise _Stuck(f"The answer {brief(value)} was refused. {failure.message}") from failure

    async def _go_until(self, done: Callable[[], bool], moment: float | None = None) -> None:
        """Do all that can be done now, then move the clock to whatever is due next, and so on."""
        while True:
            await self._settle()
            if self._answers and (request := self._open_request()):
                await self._answer(request, self._answers.popleft())
            elif done() or not self.clock.wake_next(moment):
                return
            elif next(self._wakings) > MOST_WAKINGS:
                raise _Stuck(
                    f"It was still going after {MOST_WAKINGS} sleeps. To look at work that never ends, "
                    "use `messages` and say how long to go on, as in {wait: 60}."
                )

    async def _settle(self) -> None:
        follower, session, database = self._follower, self._session, self._session.journal.database
        while True:
            await cast(IdleLoop, asyncio.get_running_loop()).idle(lambda: not self._working())
            if follower.problem:
                raise Failure.of(follower.problem)
            for delay in session.state.delays.values():
                if delay.problem and delay.problem.code != "allowance":
                    raise Failure.of(delay.problem)  # A case's clock is no reason to try a real provider again.
            if database.idle:
                return
            await session.journal.flush()
            await database.read("SELECT 1")  # Reads are answered in order, so this waits for those before it.

    def _working(self) -> bool:
        """Whether something waits for the disk, a script's process, a true tool or a real model."""
        session, state = self._session, self._session.state
        if self._follower.problem:
            return False
        starting = not state.main_run and any(not mail.to for mail in state.mail.values())
        asking = bool(self._live and state.streams)
        return starting or asking or any(_acts(root) for root in session.runs)


def _acts(step: Step[Any]) -> bool:
    """A model request is left out: a scripted one can wait only for the clock, or for its turn."""
    if not step.active or isinstance(step, Inference):
        return False
    busy = [child for child in step.steps.values() if child.active] if isinstance(step, Call) else []
    return step.active > len(busy) or any(map(_acts, busy))
