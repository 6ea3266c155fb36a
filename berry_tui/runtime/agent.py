"""The session's agent, as the person meets it: messages in, turns started, interrupted and tried again."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.paused import PAUSED, is_paused
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text
from berry_tui.language.inputs import takes_text
from berry_tui.language.routine import Routine
from berry_tui.language.schemas import check_payload
from berry_tui.models.connection import ReadsAhead, Text
from berry_tui.protocol.events import Ended, Entered, Interrupted, Noted, Posted, Purpose, Read, Source, Titled
from berry_tui.protocol.frames import Ready
from berry_tui.protocol.state import FROM_PERSON
from berry_tui.protocol.values import Allowance, Settings
from berry_tui.protocol.work import Mail
from berry_tui.runtime.activity import Sleeper
from berry_tui.runtime.ahead import read_ahead
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.contracts import as_input, check_input
from berry_tui.runtime.limits.delays import pause_seconds
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.preparing import check_restored, prepare
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.mailbox import check_port
from berry_tui.runtime.steps.run import Run, Stage
from berry_tui.runtime.steps.step import INTERRUPTED, own_fault
from berry_tui.runtime.talking.conversation import content_parts
from berry_tui.runtime.talking.residents import Conversations
from berry_tui.runtime.talking.window import check_fits
from berry_tui.store.history import field
from berry_tui.tools.foreign.places import may_have_offers

DEFAULT_AGENT = "assistant"
AGENT_WITHOUT_TOOLS = "chat"
TITLE_CHARACTERS = 60

log = logging.getLogger(__name__)


def _input_for(linked: Linked, message: Json) -> Json:
    try:
        return as_input(linked.entry, message)
    except Failure:
        # The agent has changed since the message was accepted. Its run will say why the text does not fit.
        return as_text(message)


class Agent:
    def __init__(
        self, stage: Stage, runs: Runs, builds: Builds, mcp: McpServers, conversations: Conversations, *, hosted: bool
    ) -> None:
        self.ready: Ready | None = None
        self.offer: str | None = None
        self._stage = stage
        self._journal = stage.journal
        self._state = stage.journal.state
        self._setup = stage.setup
        self._runs = runs
        self._builds = builds
        self._mcp = mcp
        self._conversations = conversations
        self._hosted = hosted
        self._attending: asyncio.Task[None] | None = None
        self._again = False
        self._told_of: set[str] = set()
        """The work that the person has been told is on old source."""
        self._model = ""
        """The person's model that the agent was last made ready with."""

    @property
    def name(self) -> str:
        return self._state.settings.agent or (self.ready and self.ready.agent) or DEFAULT_AGENT

    def post(self, message: Posted) -> None:
        """Accept a message, or refuse it while its sender can still do something about it."""
        state = self._state
        if message.key in state.keys:
            return
        check_payload(message.content)
        call = self._task(message.to) if message.to else self._runs.main
        if call and (message.to or call.port.input):
            self._check_size(call.routine, message)
            check_port(state, call.routine, state.work[call.id], message.to, message.content)
        elif entry := self._entry_for(message):
            check_input(entry, as_input(entry, message.content))
            self._check_size(entry, message)
            check_port(state, entry, None, "", message.content)
        if not state.title and message.origin:
            self._journal.record(Titled(one_line(f"From {message.origin}", TITLE_CHARACTERS)))
        elif not state.title:
            texts = (part.text for part in content_parts(message.content) if isinstance(part, Text))
            self._journal.record(Titled(one_line(masked(next(texts, "")), TITLE_CHARACTERS) or "Untitled"))
        self._journal.record(message, synced=True)
        if message.source in FROM_PERSON:
            self._stage.delays.try_now()
            self._setup.forget_hooks()
        if call and message.source == "user" and not message.to:
            self._stage.activity.spawn(self._tell_of_old_source())
        if call:
            call.mail_arrived()
        else:
            self.attend_to_mail()

    async def _tell_of_old_source(self) -> None:
        with suppress(Failure):  # Whatever needs the source says what is wrong.
            old = await self._builds.on_old_source()
            state = self._state
            names = {one.name for key in old if (one := state.schedules.get(key) or state.work.get(key))}
            if old != self._told_of and names:
                fix = f"/restart, or 'berry restart {state.id}', moves to the current source."
                text = f"On old source: {', '.join(sorted(names))}. {fix}"
                self._journal.record(Noted(text, code="old_source", shown=True))
            self._told_of = old

    def _entry_for(self, message: Posted) -> Routine | None:
        """The routine that will take a message. One from inside Berry is accepted even if the source is broken,
        since nobody could send it again.
        """
        try:
            return self._current(self._state.settings.agent or DEFAULT_AGENT).entry
        except Failure:
            if message.source in (*FROM_PERSON, "command"):
                raise
            return None

    def _check_size(self, routine: Routine, message: Posted) -> None:
        ready = self.ready
        if message.source == "user" and routine.kind == "generator" and ready and ready.agent == routine.name:
            check_fits(content_parts(message.content), ready.model, ready.context)

    def _current(self, name: str) -> Linked:
        try:
            return self._builds.current(name)
        except Failure:
            # Its source may have been in the folder.
            self._setup.check_folder(Path(self._state.settings.folder))
            raise

    def _task(self, task: str) -> Call:
        if not isinstance(step := self._runs.find(task), Call):
            raise Failure("no_task", f"Task {task} takes no messages: it has ended, or is a host tool.")
        return step

    def tell_idle(self, source: Source, text: str) -> None:
        """Add text to the agent's conversation without starting a turn."""
        if thread := (self.ready and self.ready.agent) or self._state.agent:
            self._journal.record(Read("", source, text, thread=thread))
            self._conversations.forget()

    def run_ended(self, run: Run, ended: Ended) -> None:
        if ended.error or run.retired or run.restored_at:
            # A stopped run did not hear its last events, nor a restored one another's summary.
            self._conversations.forget()
        if self._model and not ended.error and not self._state.settings.model:
            # From its first answer on, a session keeps its model whatever is chosen in another.
            self._setup.configure(Settings(model=self._model))
        self.attend_to_mail()

    def attend_to_mail(self) -> None:
        if self._waiting() and not self._runs.main:
            self.get_ready()

    def attend_to_stopped(self) -> None:
        """Go on with the background host's own runs, since what stopped them may be gone."""
        if any(self._state.runs[run].hosted for run in self._runs.stopped):
            self.get_ready()

    def get_ready(self) -> None:
        """Say who will answer, go on with an interrupted conversation, and start on what waits."""
        self._again = True
        if not self._attending:
            self._attending = self._stage.activity.work_on(self._attend())
        elif "" in self._state.delays:
            self._stage.delays.try_now()

    async def _attend(self) -> None:
        delays, tries = self._stage.delays, 0
        try:
            while self._again or tries:
                asked, self._again = self._again, False
                problem = await self._try_to_go_on()
                if problem and (asked or not self.ready or self.ready.problem != problem):
                    self._announce(Ready(self._state.settings.agent, untrusted=self._untrusted(), problem=problem))
                # The background host tries again by itself, since nobody may be there to ask it to.
                tries = tries + 1 if problem and self._hosted and (self._waiting() or self._to_restore()) else 0
                if not (problem and tries):
                    delays.end("")
                elif not self._again:
                    delays.begin("", problem, quietly=bool(self._stage.audience.watchers))
                    await delays.pause(Sleeper(), "", self._stage.activity.now() + pause_seconds(tries))
        finally:
            self._attending = None

    async def _try_to_go_on(self) -> Problem | None:
        try:
            await self._go_on()
        except Failure as failure:
            return Problem(failure.code, masked(failure.message))
        except Exception as error:
            log.exception("Session %s did not get ready", self._state.id)
            return own_fault(error)
        return None

    def _untrusted(self) -> tuple[str, ...]:
        with suppress(Failure):  # Its files are the problem that is being announced.
            return self._setup.workspace.waiting
        return ()

    def _to_restore(self) -> list[str]:
        """The stopped runs to go on with. One of `berry run` waits for `berry resume`, unless a message has come."""
        stopped = (self._state.runs[run] for run in self._runs.stopped)
        return [run.id for run in stopped if run.purpose is not Purpose.SINGLE_RUN or run.hosted or self._waiting()]

    async def _go_on(self) -> None:
        await self._restore()
        self._setup.refresh()
        linked = await self._prepare()
        if self._stage.audience.watchers and (self._state.schedules or self._state.runs) and not self._waiting():
            if self._state.schedules and is_paused(self._setup.home):
                self._journal.notice(PAUSED)
            await self._tell_of_old_source()
        if not self._again and not self._state.main_run and (mail := self._waiting()):
            started = self._runs.opening(Purpose.CHAT, linked, _input_for(linked, mail.content))
            started.source, started.mail, started.shown = mail.source, mail.id, True
            started.origin = mail.origin
            self._runs.launch(linked, started)

    async def _restore(self) -> None:
        try:
            await self._runs.restore(self._to_restore(), partial(check_restored, setup=self._setup, mcp=self._mcp))
        except Failure:
            # The side runs need not wait for the main run. A process does, since its end is a message to that run.
            runs = (self._state.runs[run] for run in self._to_restore())
            await self._runs.restore(
                [run.id for run in runs if not run.purpose.is_main and run.purpose is not Purpose.PROCESS]
            )
            raise

    async def _prepare(self) -> Linked:
        setup, name, why = self._setup, self._state.settings.agent, ""
        try:
            setup.check_folder(Path(self._state.settings.folder))
        except Failure as failure:
            why = failure.message
        if not name:
            info = (await setup.select()).info
            name = DEFAULT_AGENT if info.tools == "yes" else AGENT_WITHOUT_TOOLS
            if info.tools != "yes":
                ability = "cannot call tools" if info.tools == "no" else "is too small to use tools well"
                why = f"{why} {info.name} {ability}, so this is plain chat. Choose another with /model.".lstrip()
        linked = self._current(name)
        await prepare(linked, setup, self._mcp)
        entry = linked.entry
        if self._state.settings.mode == "auto":
            setup.sandboxing.look(setup.scope(), untrusted=setup.is_untrusted(entry))
        why = f"{why} {setup.sandboxing.take_untold()}".strip()
        ready = Ready(entry.name, entry.description, why=why, form=None if takes_text(entry) else entry.input)
        if need := entry.model or next((one.model for one in linked.build.routines.values() if one.model), None):
            info = (model := await setup.select(need)).info
            is_new = not self.ready or (self.ready.agent, self.ready.model) != (entry.name, info.name)
            if is_new and entry.kind == "generator" and not self._waiting() and isinstance(model, ReadsAhead):
                self._stage.activity.spawn(read_ahead(self._stage, self._mcp, linked, model))
            ready.model, ready.context = info.name, info.context or 0
            chosen = not (need.provider or setup.script)
            self._model = (await setup.select()).info.name if chosen else ""
        ready.untrusted, ready.why = setup.workspace.waiting, f"{why} {self._offer()}".strip()
        self._announce(ready)
        if not self._waiting() and (names := linked.mcp_names):
            self._mcp.look(setup.scope(), names)  # While the person types.
        return linked

    def _offer(self) -> str:
        """Words about other clients' servers and rules. Only one session ever has them."""
        audience, scope = self._stage.audience, self._setup.scope()
        if self.offer is None and audience.attended and audience.watchers and not audience.gives_up:
            self.offer = ""
            if may_have_offers(scope.environment.variables):
                from berry_tui.tools.foreign.offers import offer_once

                with suppress(Failure):  # It is offered when that can be recorded.
                    self.offer = offer_once(self._setup.home, scope.folder, scope.environment.variables)
        return self.offer or ""

    def _announce(self, ready: Ready) -> None:
        if ready != self.ready or ready.problem:
            self.ready = ready
            self._journal.tell(ready)

    def _waiting(self) -> Mail | None:
        return next((mail for mail in self._state.mail.values() if not mail.to), None)

    def interrupt(self) -> None:
        for compaction in self._runs.of(Purpose.COMPACTION):
            compaction.stop(INTERRUPTED)
        root = self._runs.main
        if not root or not self._state.busy:
            return
        if not root.port.input:
            root.stop(INTERRUPTED)
            return
        self._journal.record(Interrupted())
        for step in list(root.steps.values()):
            step.interrupt()

    async def retry(self) -> None:
        state, root = self._state, self._runs.main
        self._stage.delays.try_now()
        if not state.failed or self._waiting() or (state.main_run and not root):
            self.get_ready()
        elif not root:
            await self._run_again()
        elif root.routine.kind == "generator":
            self._journal.record(Posted(None, "runtime", root.id))
            root.mail_arrived()

    async def _run_again(self) -> None:
        history = self._journal.history
        self._setup.refresh()
        linked = await self._prepare()
        await self._journal.flush()
        last = await history.last_main_run()
        assert last
        position = await history.last_of_run(last.call, Entered, f"{field('call')} = ?", last.call)
        routine = linked.build.routines.get(position.routine) if isinstance(position, Entered) else None
        started = self._runs.opening(Purpose.CHAT, linked, last.input)
        was_told = await history.last_of_run(last.call, Read, "thread != ''")  # A hook may have kept it back.
        if (
            was_told
            and routine
            and isinstance(position, Entered)
            and routine.kind == "generator"
            and routine.port.input
        ):
            # Its conversation has the message already.
            started.routine, started.input, started.source = routine.id, position.input, "runtime"
        else:
            # The turn that failed is that of the last message. Those before it must not be acted on twice.
            own = f"shown AND {field('call')} NOT GLOB '*.*.*'"
            sent = f"{own} AND {field('source')} != 'completion'"
            message = await history.last_of_run(last.call, Read, sent)
            if isinstance(message, Read):
                started.input = _input_for(linked, message.content)
            if (source := message.source if isinstance(message, Read) else last.source) not in ("user", "runtime"):
                started.source, started.origin = source, (message if isinstance(message, Read) else last).origin
                started.allowance = Allowance(outside=started.origin) if source == "outside" else None
        if not self._state.main_run:
            self._runs.launch(linked, started)
