"""The session's agent, as the person meets it: messages in, turns started, interrupted and tried again."""

import asyncio
import logging
from contextlib import suppress

from berry_tui.base.failure import Failure, Problem
from berry_tui.base.masking import masked
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text
from berry_tui.language.inputs import takes_text
from berry_tui.language.schemas import check_payload
from berry_tui.models.connection import Text
from berry_tui.protocol.events import Entered, Interrupted, Posted, Read, RunStarted, Titled, Withdrawn, run_of
from berry_tui.protocol.frames import Ready
from berry_tui.protocol.state import Mail
from berry_tui.protocol.values import Settings
from berry_tui.runtime.builtin.processes import stop_with_command
from berry_tui.runtime.call import Call
from berry_tui.runtime.contracts import as_input, check_input
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.mailbox import check_port
from berry_tui.runtime.preparing import prepare
from berry_tui.runtime.run import Run
from berry_tui.runtime.session import Session
from berry_tui.runtime.side_runs import side_run_ended
from berry_tui.runtime.starting import launch, new_run, restore
from berry_tui.runtime.step import INTERRUPTED, own_fault
from berry_tui.runtime.talking.compacting import compaction_of, summariser
from berry_tui.runtime.talking.conversation import content_parts
from berry_tui.store.history import field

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
    def __init__(self, session: Session) -> None:
        self._session = session
        self._state = session.state
        self.ready: Ready | None = None
        self._attending: asyncio.Task[None] | None = None
        self._again = False
        self._model = ""
        """The person's model that the agent was last made ready with."""

    @property
    def _root(self) -> Call | None:
        run = self._state.main_run
        return self._session.runs[run.id].root if run and run.id in self._session.runs else None

    @property
    def _name(self) -> str:
        """The agent, unless it is left to the model which one is the default."""
        return self._state.settings.agent

    @property
    def name(self) -> str:
        return self._name or (self.ready and self.ready.agent) or DEFAULT_AGENT

    def post(self, message: Posted) -> None:
        """Accept a message, or refuse it while its sender can still do something about it."""
        session, state = self._session, self._state
        if message.key in state.keys:
            return
        check_payload(message.content)
        call = self._task(message.to) if message.to else self._root
        if call and (message.to or call.port.input):
            check_port(state, call.routine, state.work[call.id], message.to, message.content)
        else:
            entry = session.builds.current(self._name or DEFAULT_AGENT).entry
            check_input(entry, as_input(entry, message.content))
            check_port(state, entry, None, "", message.content)
        if not state.title:
            texts = (part.text for part in content_parts(message.content) if isinstance(part, Text))
            session.record(Titled(one_line(masked(next(texts, "")), TITLE_CHARACTERS) or "Untitled"))
        session.record(message, synced=True)
        if call:
            call.mail_arrived()
        else:
            self.attend_to_mail()

    def _task(self, task: str) -> Call:
        run = self._session.runs.get(run_of(task))
        step = run.root.find(task) if run else None
        if not isinstance(step, Call):
            raise Failure("no_task", f"Task {task} takes no messages: it has ended, or is a host tool.")
        return step

    def withdraw(self, mail: int) -> None:
        if mail not in self._state.mail:
            raise Failure("too_late", "That message has been read already.")
        self._session.record(Withdrawn(mail), synced=True)

    def run_ended(self, run: Run) -> None:
        session, started, ended = self._session, run.started, run.root.outcome
        assert ended
        del session.runs[run.id]
        # A run that is cancelled while it waits changes no count, yet leaves the session quiet.
        session.activity.count_active(0)
        if not run.root.is_main:
            side_run_ended(session, started, ended)
            return
        if ended.error or run.restored_at:
            # A stopped run did not hear its last events, nor a restored one another's summary.
            session.conversations.forget()
        stop_with_command(session, started)
        if self._model and not ended.error and not self._state.settings.model:
            # From its first answer on, a session keeps its model whatever is chosen in another.
            self._session.configure(Settings(model=self._model))
        self.attend_to_mail()

    def attend_to_mail(self) -> None:
        if self._waiting() and not self._root:
            self.get_ready()

    def attend_to_stopped(self) -> None:
        """The background host's own runs go on as soon as what stopped them, such as a missing key, may be gone."""
        if any(run.hosted and run.id not in self._session.runs for run in self._state.runs.values()):
            self.get_ready()

    def get_ready(self) -> None:
        """Say who will answer, go on with an interrupted conversation, and start on what waits."""
        self._again = True
        if not self._attending:
            self._attending = self._session.activity.work_on(self._attend())

    async def _attend(self) -> None:
        try:
            while self._again:
                self._again = False
                try:
                    await self._go_on()
                except Failure as failure:
                    problem = Problem(failure.code, masked(failure.message))
                    self._announce(Ready(self._name, untrusted=self._untrusted(), problem=problem))
                except Exception as error:
                    log.exception("Session %s did not get ready", self._session.id)
                    self._announce(Ready(self._name, problem=own_fault(error)))
        finally:
            self._attending = None

    def _untrusted(self) -> tuple[str, ...]:
        with suppress(Failure):  # Its files are the problem that is being announced.
            return self._session.setup.workspace.waiting
        return ()

    async def _go_on(self) -> None:
        session, state = self._session, self._state
        session.setup.refresh()
        stopped = [run for run in state.runs.values() if run.id not in session.runs]
        if mine := [run.id for run in stopped if run.mode != "run" or run.hosted or self._waiting()]:
            await restore(session, mine)
        linked = await self._prepare()
        if not self._again and not state.main_run and (mail := self._waiting()):
            self._start(linked, mail)

    async def _prepare(self) -> Linked:
        session, name, why = self._session, self._name, ""
        if not name:
            info = (await session.setup.catalog.current()).info
            name = DEFAULT_AGENT if info.tools == "yes" else AGENT_WITHOUT_TOOLS
            if info.tools != "yes":
                ability = "cannot call tools" if info.tools == "no" else "is too small to use tools well"
                why = f"{info.name} {ability}, so this is plain chat. Choose another with /model."
        linked = session.builds.current(name)
        await prepare(linked, session)
        entry = linked.entry
        ready = Ready(entry.name, entry.description, why=why, form=None if takes_text(entry) else entry.input)
        if need := entry.model or next((one.model for one in linked.build.routines.values() if one.model), None):
            info = (await session.setup.catalog.select(need)).info
            ready.model, ready.context = info.name, info.context or 0
            chosen = not (need.provider or session.setup.script)
            self._model = (await session.setup.catalog.current()).info.name if chosen else ""
        ready.untrusted = session.setup.workspace.waiting
        self._announce(ready)
        if not self._waiting() and (served := linked.mcp_names):
            session.mcp.look(served)  # While the person types.
        return linked

    def _announce(self, ready: Ready) -> None:
        if ready != self.ready or ready.problem:
            self.ready = ready
            self._session.journal.tell(ready)

    def _waiting(self) -> Mail | None:
        return next((mail for mail in self._state.mail.values() if not mail.to), None)

    def _start(self, linked: Linked, mail: Mail) -> None:
        started = new_run(self._session, linked, "chat", _input_for(linked, mail.content))
        started.source, started.mail, started.shown = mail.source, mail.id, True
        launch(self._session, linked, started)

    async def compact(self) -> None:
        linked = await summariser(self._session)
        started = new_run(self._session, linked, "side", None)
        started.name, started.source = "compact", "runtime"
        launch(self._session, linked, started)

    def interrupt(self) -> None:
        if compaction := compaction_of(self._session):
            compaction.root.stop(INTERRUPTED)
        root = self._root
        if not root or not self._state.busy:
            return
        if not root.port.input:
            root.stop(INTERRUPTED)
            return
        self._session.record(Interrupted())
        for step in list(root.steps.values()):
            step.interrupt()

    async def cancel(self, call: str) -> None:
        session, run = self._session, run_of(call)
        if run in self._state.runs and run not in session.runs:
            await restore(session, [run], checked=False)
        if run in session.runs:
            session.runs[run].cancel(call)
            # A run that is being restored only remembers it, and another crash would forget.
            await session.activity.until(lambda: call not in self._state.work)

    async def retry(self) -> None:
        session, state = self._session, self._state
        if not state.failed or self._waiting() or (state.main_run and not self._root):
            self.get_ready()
        elif root := self._root:
            if root.routine.kind == "generator":
                session.record(Posted(None, "runtime", root.id))
                root.mail_arrived()
        else:
            await self._run_again()

    async def _run_again(self) -> None:
        session = self._session
        session.setup.refresh()
        linked = await self._prepare()
        await session.flush()
        last = await session.history.last(RunStarted, f"{field('mode')} != 'side'")
        assert isinstance(last, RunStarted)
        position = await session.history.last(Entered, f"{field('call')} = ?", last.call)
        routine = linked.build.routines.get(position.routine) if isinstance(position, Entered) else None
        started = new_run(session, linked, "chat", last.input)
        if routine and isinstance(position, Entered) and routine.kind == "generator" and routine.port.input:
            # Its conversation has the message already.
            started.routine, started.input, started.source = routine.id, position.input, "runtime"
        else:
            # The turn that failed is that of the last message. Those before it must not be acted on twice.
            own = f"shown AND seq > ? AND {field('call')} GLOB ? AND {field('call')} NOT GLOB '*.*.*'"
            sent = f"{own} AND {field('source')} != 'completion'"
            message = await session.history.last(Read, sent, last.seq, f"{last.call}.*")
            if isinstance(message, Read):
                started.input = _input_for(linked, message.content)
            if (source := message.source if isinstance(message, Read) else last.source) not in ("user", "runtime"):
                started.source = source
        if not self._state.main_run:
            launch(session, linked, started)
