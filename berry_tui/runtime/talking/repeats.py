"""Noticing a model that makes the same calls with the same results over and over."""

from collections import Counter
from collections.abc import Sequence

from berry_tui.base.failure import Failure
from berry_tui.base.values import to_json
from berry_tui.protocol.events import Ended, Event, Read, Source, Started
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.steps.invocation import Invocation
from berry_tui.runtime.steps.requests import GO_ON, ask, whether_to_go_on
from berry_tui.runtime.talking.dialogue import Dialogue

TOLD_AT = 3
STOPPED_AT = 8
"""How often a call may give the same result, with nothing new in between."""
WAIT_SECONDS = 10
"""A call that takes this long is a way to wait, such as `sleep 30; gh run view`."""

_UNUSABLE = ("unknown_tool", "masked_tool", "invalid_input")
"""Calls that fail so count as one and the same, or a model could be corrected for ever."""
_ANY_UNUSABLE = 0
"""The hash that all such calls share."""
_QUESTION = "runtime.repeating"


def _is_waiting(ended: Ended) -> bool:
    return ended.seconds >= WAIT_SECONDS or (
        ended.name == "process.read" and not ended.error and ended.value["running"]
    )


def _exchange(call: ToolCall, response: Event) -> int:
    """A hash of a call with its result. The receipt of a task or a process is no result, though its id is new."""
    if not isinstance(response, Ended) or (call.name == "process.start" and not response.error):
        return hash(to_json((call.name, call.input)))
    if response.error and response.error.code in _UNUSABLE:
        return _ANY_UNUSABLE
    return hash(to_json((call.name, call.input, response.value, response.error)))


class GoingInCircles(Failure):
    """Ends a run in which nobody can be asked, whatever tasks it has."""


class Repeats:
    """Counts a position's repeated calls. A restored position counts the same again, from the recorded results.

    The count lasts across the turns that tasks' results start, since a model can start one task again and again.
    """

    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._seen: set[int] = set()
        self._allowed: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._tasks: dict[str, tuple[int, float]] = {}
        """By id, each task whose result is awaited: the hash of its call, and when it began."""

    def begin_turn(self, source: Source) -> None:
        if source != "completion":
            self._seen, self._allowed, self._counts = set(), set(), Counter()

    def hear(self, read: Read) -> None:
        """Take note of a task's result. One that is new, or that took long, ends the count."""
        if task := self._tasks.pop(read.sender, None):
            result = hash(to_json((task[0], read.content, read.error)))
            if result not in self._seen or read.at - task[1] >= WAIT_SECONDS:
                self._counts.clear()
            self._seen.add(result)

    async def check(self, calls: Sequence[ToolCall], responses: Sequence[Event]) -> None:
        """After a batch of calls: tell the model if it goes in circles, and later ask the person or fail."""
        made = set()
        for call, response in zip(calls, responses, strict=True):
            made.add(exchange := _exchange(call, response))
            if isinstance(response, Started):
                self._tasks[response.call] = exchange, response.at
        if any(isinstance(response, Ended) and _is_waiting(response) for response in responses):
            self._counts.clear()
            return
        if not made <= self._seen:
            self._counts.clear()
        self._seen |= made
        self._counts.update(made - self._allowed)
        times = min(self._counts[one] for one in made)
        names = ", ".join(dict.fromkeys(call.name for call in calls))
        what = f"called {names} {times} times with the same input and result"
        if made == {_ANY_UNUSABLE}:
            what = f"made {times} calls in a row that could not be used"
        if times == TOLD_AT and made != {_ANY_UNUSABLE}:
            self._tell(f"You have {what}.")
        elif times >= STOPPED_AT:
            name = self._dialogue.call.routine.name
            await self._stop(f"{name} has {what}.")
            self._allowed |= made
            self._counts.clear()

    def _tell(self, fact: str) -> None:
        if self._dialogue.may_interject:
            self._dialogue.tell(
                f"{fact} Another try will change nothing. Do something else, or say why not.", "runtime"
            )

    async def _stop(self, fact: str) -> None:
        call = self._dialogue.call
        past = call.peek_past()
        if past and not (past.opening and past.opening.name == _QUESTION):
            return
        stopped = f"{fact} It was stopped, since it was getting nowhere."
        if not (past or call.run.asks_at_limits):
            raise GoingInCircles("limit", stopped)
        started = Started(call.next_id(), _QUESTION, input=fact)
        ended = await call.result(_Question(call.run, call, started, call.past_of(started.call)))
        if ended.error:
            raise Failure.of(ended.error)
        if not ended.value:
            raise Failure("limit", stopped)


class _Question(Invocation):
    async def act(self) -> Ended:
        answer = await ask(self, whether_to_go_on(self.id, self.run.started.name, self.started.input))
        return self.ended(answer.value == GO_ON)
