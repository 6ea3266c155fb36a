"""What a case did, and how that differs from what it expects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from msgspec import UNSET

from berry_tui.authoring.cases import Expect
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text, to_json
from berry_tui.protocol import events

LISTED = 12
LISTED_POSITIONS = 40


@dataclass
class Outcome:
    output: Json = UNSET
    """A run's result, or in a chat the last thing that the person was shown."""
    error: Problem | None = None
    path: list[str] = field(default_factory=list)
    emits: list[Json] = field(default_factory=list)
    said: list[Json] = field(default_factory=list)
    """What was emitted, and the results of runs."""
    calls: list[JsonObject] = field(default_factory=list)
    state: JsonObject = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """What went wrong with the case's own script."""
    _run: str = ""
    _last_error: Problem | None = None

    def apply(self, event: events.Event, *, chat: bool) -> None:
        match event:
            case events.RunStarted() if event.purpose is events.Purpose.SINGLE_RUN:
                self._run = event.call
            case events.Entered():
                self.path.append(event.name)
            case events.Started():
                self.calls.append({"name": event.name, "input": event.input})
            case events.Emitted() if event.shown:
                self._emit(event.content, chat)
            case events.Replied(error=Problem() as error):
                self._last_error = error
                if error.code == "no_reply":
                    self.faults.append(error.message)
            case events.Replied() if event.shown and event.text:
                self._emit(event.text, chat)
            case events.Noted(level="error"):
                self._last_error = Problem(event.code, event.text)
            case events.TurnEnded(failed=True):
                self.error = self.error or self._last_error
            case events.Ended() if "." not in event.call:
                self.error = self.error or event.error
                if not event.error and (event.shown if chat else event.call == self._run):
                    self.output = event.value
                    self.said.append(event.value)

    def _emit(self, content: Json, chat: bool) -> None:
        self.emits.append(content)
        self.said.append(content)
        if chat:
            self.output = content


def brief(value: Json) -> str:
    return "nothing" if value is UNSET else one_line(to_json(value), 400)


def fits(expected: Json, actual: Json) -> bool:
    """Equality as JSON has it, where true is not 1, except that `actual` may have more keys at any depth."""
    return _first_difference(expected, actual, partial=True) is None


def _first_difference(expected: Json, actual: Json, partial: bool, path: str = "$") -> tuple[str, Json, Json] | None:
    if isinstance(expected, dict) and isinstance(actual, dict):
        keys = expected if partial else expected | actual
        pairs = [(f"{path}.{key}", expected.get(key, UNSET), actual.get(key, UNSET)) for key in keys]
    elif isinstance(expected, list) and isinstance(actual, list | tuple) and len(expected) == len(actual):
        pairs = [(f"{path}[{index}]", one, actual[index]) for index, one in enumerate(expected)]
    else:
        equal = expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
        return None if equal else (path, expected, actual)
    return next(filter(None, (_first_difference(one, other, partial, inner) for inner, one, other in pairs)), None)


def path_text(path: list[str]) -> str:
    counted = [(name, len(list(group))) for name, group in groupby(path)]
    names = [name if count == 1 else f"{name} ×{count}" for name, count in counted]
    if len(names) > LISTED_POSITIONS:
        half = LISTED_POSITIONS // 2
        names[half:-half] = [f"({len(names) - LISTED_POSITIONS} more)"]
    return " → ".join(names) or "nothing"


def differences(expect: Expect, outcome: Outcome) -> Iterator[str]:
    error = outcome.error
    failure = f"{error.message} ({error.code})" if error else f"no error, and the output {brief(outcome.output)}"
    if expect.error is None and error:
        yield f"It failed: {failure}"
        return
    if expect.error is not None and not (error and (expect.error == error.code or expect.error in error.message)):
        yield _against("error", expect.error, failure)
    if expect.output is not UNSET:
        yield from _unequal("output", expect.output, outcome.output)
    for text in expect.contains:
        if not any(_holds(text, said) for said in outcome.said):
            yield _against("contains", brief(text), _listed(outcome.said))
    if expect.path is not None and expect.path != outcome.path:
        yield _against("path", path_text(expect.path), path_text(outcome.path))
    yield from _out_of_order("emits", expect.emits, outcome.emits, _holds)
    yield from _out_of_order("calls", expect.calls, outcome.calls, fits)
    for key, value in expect.state.items():
        yield from _unequal(f"state {key}", value, outcome.state.get(key, UNSET))
    for name, text in expect.files.items():
        yield from _unequal(f"file {name}", text, outcome.files.get(name, UNSET))


def _holds(expected: Json, actual: Json) -> bool:
    if not isinstance(expected, str):
        return fits(expected, actual)
    return expected in as_text(actual) or (not isinstance(actual, str) and to_json(expected)[1:-1] in to_json(actual))


def _unequal(what: str, expected: Json, actual: Json) -> Iterator[str]:
    if difference := _first_difference(expected, actual, partial=False):
        path, wanted, found = difference
        yield _against(what if path == "$" else f"{what}, at {path}", brief(wanted), brief(found))


def _out_of_order(
    what: str, expected: list[Json] | None, actual: list[Json], matches: Callable[[Json, Json], bool]
) -> Iterator[str]:
    """Others may come between those expected, but an empty list expects none at all."""
    if expected == [] and actual:
        yield _against(what, "none", _listed(actual))
    rest = iter(actual)
    for number, one in enumerate(expected or (), 1):
        if not any(matches(one, candidate) for candidate in rest):
            yield _against(f"{what}, entry {number}", brief(one), _listed(actual))
            return


def _listed(values: list[Json]) -> str:
    more = [f"and {len(values) - LISTED} more"] if len(values) > LISTED else []
    return "\n".join([*map(brief, values[:LISTED]), *more]) or "nothing"


def _against(what: str, expected: str, actual: str) -> str:
    return f"{what}\n  expected: {expected}\n  actual:   " + actual.replace("\n", "\n            ")
