"""The hooks at the points of a generator's turn: the session's start, a message of the person's, and the turn's end."""

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, as_text
from berry_tui.protocol.content import content_text
from berry_tui.protocol.events import Briefed, Noted, Read, Started
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.store.history import field
from berry_tui.tools.hooks.hook import Moment, Start, Verdict

REFUSED_MESSAGE = "hook_refused"
STOPPED = "hook_stopped"
MOST_CONTINUATIONS = 8
"""How often in a row hooks can keep a turn going while the model calls no tool."""

_TOPIC = "hooks"
_NOTHING = Verdict()


class Beginning(msgspec.Struct):
    """What a session remembers of its start."""

    resumed: bool = False
    """It has been loaded after a rest, and has had no turn since."""
    last_round: int | None = None
    """The event that began its last round of `session_start`, or 0. None until that is needed."""


class TurnHooks:
    def __init__(self, dialogue: Dialogue, beginning: Beginning) -> None:
        self._dialogue = dialogue
        self._call = dialogue.call
        self._beginning = beginning
        self._is_news = True
        """False if the last round had ended before a restart, so the person has been told of it."""

    async def session_start(self) -> None:
        """Run these hooks if they have not run in this session, or if a summary has replaced what they said."""
        call, beginning = self._call, self._beginning
        if not call.is_main or not (beginning.resumed or call.run.setup.hooks or call.past.steps):
            return
        resumed, beginning.resumed = beginning.resumed, False
        starts: list[Start] = []
        if not call.peek_past() and call.run.setup.hooks.on("session_start"):
            if beginning.last_round is None:
                await call.journal.flush()
                last = await call.journal.history.last(Started, f"{field('name')} = 'hooks.session_start'")
                beginning.last_round = last.seq if last else 0
            starts += [] if beginning.last_round else ["new"]
            starts += ["summary"] if self._dialogue.conversation.summarised > beginning.last_round else []
            starts += ["resumed"] if resumed else []
        verdict = await self._round("session_start", *(Moment("session_start", start=start) for start in starts))
        if verdict is not _NOTHING:
            beginning.last_round = call.journal.state.seq
        self.add(verdict.add)
        check_goes_on(verdict.stop)

    async def screen(self, message: Json, is_from_person: bool = True) -> str:
        """Raises if a hook refuses a message. Gives what to `add` once the model has been told the message."""
        is_due = is_from_person and self._call.run.setup.hooks
        verdict = await self._round("message", *[Moment("message", message=content_text(message))] if is_due else ())
        if refusal := verdict.refuse or verdict.stop:
            raise Failure(REFUSED_MESSAGE, f"Your message was not given to the model. {refusal}")
        return verdict.add

    async def pass_on(self, read: Read) -> bool:
        """Tell the model a message that has come during its work, unless a hook refuses it. The work goes on."""
        try:
            added = await self.screen(read.content)
        except Failure as failure:
            if failure.code != REFUSED_MESSAGE:
                raise
            if self._is_news:
                self._call.journal.record(Noted(failure.message, "error", failure.code, shown=True))
            return False
        self._dialogue.tell(read.content, "user")
        self.add(added)
        return True

    async def keeps_going(self, answer: Json, count: int, *, again: bool) -> bool:
        """Whether a hook refuses the turn's end. The model has then been told why.

        `again` says whether one has done so before, and `count` how often since the model last called a tool.
        """
        call = self._call
        if not call.is_main or call.routine.next:
            return False
        verdict = await self._round("turn_end", Moment("turn_end", answer=as_text(answer), again=again))
        check_goes_on(verdict.stop)
        self.add(verdict.add)
        if verdict.refuse and count < MOST_CONTINUATIONS:
            self._dialogue.tell(f"Your turn is not over. {verdict.refuse}", "runtime")
            return True
        if verdict.refuse and self._is_news:
            text = (
                f"Hooks have kept this turn going {MOST_CONTINUATIONS} times in vain, so it ends although they object."
            )
            call.journal.record(Noted(text, code="hook", shown=True))
        return False

    def add(self, text: str) -> None:
        if text:
            conversation = self._dialogue.conversation
            conversation.apply(self._call.instant(Briefed("", _TOPIC, text, thread=conversation.thread)))

    async def _round(self, event: str, *moments: Moment) -> Verdict:
        """Run the hooks of the first moment that has any. A restored call runs only the round that is on record."""
        call, past = self._call, self._call.peek_past()
        is_recorded = past and past.opening and past.opening.name == f"hooks.{event}"
        if not (is_recorded if past else moments and call.run.setup.hooks and not call.run.in_hook):
            return _NOTHING
        from berry_tui.runtime.hooks.round import Round, opening, verdict_in

        started = past.opening if past else next(filter(None, (opening(call, moment) for moment in moments)), None)
        if not isinstance(started, Started):
            return _NOTHING
        started.call, self._is_news = call.next_id(), not (past and past.outcome)
        return verdict_in(await call.result(Round(call, call, started, call.past_of(started.call))))


def check_goes_on(stop: str) -> None:
    if stop:
        raise Failure(STOPPED, f"A hook ended the turn. {stop}")
