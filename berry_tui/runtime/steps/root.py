"""The call at the root of a run. It takes the message that started the run, or does what a button is bound to."""

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.language.routine import ToolUse
from berry_tui.protocol.events import Ended, Purpose, Read, RunStarted, Started
from berry_tui.runtime.contracts import as_input, check_input
from berry_tui.runtime.limits.allowance import allowance_requests
from berry_tui.runtime.limits.budget import budget_request
from berry_tui.runtime.recovery.past import Past
from berry_tui.runtime.steps.call import Call, Performers
from berry_tui.runtime.steps.invocation import value_of
from berry_tui.runtime.steps.mailbox import Receive, expects_mail
from berry_tui.runtime.steps.run import Run
from berry_tui.runtime.steps.step import CANCELLED, INTERRUPTED, NO_PAST, Owner


class RootCall(Call):
    def __init__(self, run: Run, owner: Owner, past: Past, performers: Performers) -> None:
        super().__init__(run, owner, run.started, past, performers)
        self.is_main = run.purpose.is_main
        self._unread = run.started if past is NO_PAST else past.unread

    def cancel(self, call: str) -> None:
        """End one of the run's calls now or, while the run is being restored, as soon as it is admitted again."""
        if step := self.find(call):
            step.stop(CANCELLED)
        elif call in self.journal.state.work:
            self.run.early_cancellations.add(call)

    @property
    def has_unread_opening(self) -> bool:
        """Whether no position has yet taken the message that started the run."""
        return self._unread is not None

    def retire(self) -> None:
        """End the run now, with all that it owns, as if it had returned nothing."""
        if task := self._task:
            self.run.retired = True
            self.finish(self.ended())
            task.cancel()

    def mail_arrived(self) -> None:
        state = self.journal.state
        if self._takes_messages and (mail := state.mail.get(state.seq)) and mail.source == "user" and not mail.queued:
            self.meter.renew_if_stopped()
        super().mail_arrived()

    def take_opening(self) -> Read | None:
        if not (self._unread and self._takes_messages):
            return None
        event, self._unread = self._unread, None
        read = Read("", "user" if event.source == "input" else event.source, event.input, mail=event.seq)
        read.origin = event.origin if isinstance(event, RunStarted) else ""
        return read

    @property
    def _takes_messages(self) -> bool:
        return self.is_main and self.port.input

    async def act(self) -> Ended:
        self.meter.stopwatch.watch()
        if not self.entered and not self.run.started.tool:
            check_input(self.routine, self.input)
        if tool := self.run.started.tool:
            # A command can be sent to the background although its routine has no process.start.
            uses = (use for use in self.routine.tools if use.name == tool)
            return self.ended(await self._act_on(next(uses, ToolUse(tool))))
        while True:
            try:
                ended = await super().act()
                await self._tell_changes()
                return ended
            except Failure as failure:
                await self._tell_changes()
                if not (failure.code == INTERRUPTED.code and self._takes_messages and expects_mail(self)):
                    raise
            await self._start_over()

    async def _tell_changes(self) -> None:
        if self.is_main:
            await self.run.changes.tell()

    async def _start_over(self) -> None:
        """After an interrupt has ended the script, keep its tasks and enter it again with the next message."""
        self.conversation = None
        for step in list(self.steps.values()):
            if not step.is_task:
                step.stop(CANCELLED)
        entry, problem = self.run.linked.entry, INTERRUPTED
        while True:
            message = await self.result(Receive(self, problem, only_person=True))
            try:
                check_input(entry, input := as_input(entry, message.content))
                break
            except Failure as failure:
                problem = failure.problem
        self.routine, self.input = entry, input
        await self._enter(anew=message)
        self._unread = self.entered

    async def _act_on(self, use: ToolUse) -> Json:
        step = self.invoke(ToolUse(use.name, use.routine), self.input)
        if isinstance(step, Call) and isinstance(step.started, Started):
            step.connected = step.started.forward = True
        value = value_of(await self.result(step))
        return None if isinstance(step, Call) and step.routine.port.output else value

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        ended = super().ended(value, error)
        if error:
            ended.shown = error != self.reported
        elif self.run.purpose is not Purpose.OCCURRENCE:
            ended.shown = value is not None and (bool(self.run.started.tool) or not self.speaks)
        if not error and self.run.started.owner in self.journal.state.work:
            ended.shown = False  # The end of a task's process is that task's news.
        return ended

    def release(self) -> None:
        super().release()
        self.journal.withdraw(budget_request(self.id))
        if self.journal.state.requests:
            self.journal.withdraw_all(allowance_requests(self.id))
