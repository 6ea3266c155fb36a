"""A run's events as a tree of timed rows, which `berry trace` and the chat draw.

Repeats are folded as they arrive, so its size does not grow with the run. The events may start in the middle of one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text, to_json
from berry_tui.protocol import events
from berry_tui.protocol.content import subject_line
from berry_tui.protocol.entries import duration_line
from berry_tui.protocol.events import parent_of

UNFOLDED_ROWS = 20
"""Past this many rows under one parent, those that are alike share a row."""
KEPT_ROWS = 4
MOST_KINDS = 60
MOST_NESTED_ROWS = 400
DEEPEST_INDENT = 12
NOTES = ("log", "emit", "message", "request")
"""The kinds of row that take no time."""


@dataclass(slots=True)
class Row:
    kind: str
    """A routine's kind, or `call`, `tool`, `model` or one of `NOTES`."""
    name: str
    start: float
    seq: int
    """The `seq` of the event that began it."""
    end: float | None = None
    detail: str = ""
    outcome_seq: int = 0
    """The `seq` of the event that holds its result or error, if one does."""
    error: str = ""
    task: bool = False
    tokens: int = 0
    cost: float = 0
    seconds: float = 0
    count: int = 1
    """How many it stands for. Its detail and children are those of the last."""
    troubled: bool = False
    """It, or something inside it, failed."""
    children: list["Row"] = field(default_factory=list)
    folds: dict[object, "Row"] | None = None
    size: int = 1
    hidden: int = 0
    """Rows inside it that are left out."""

    def rows(self) -> list["Row"]:
        return sorted([*self.children, *(self.folds or {}).values()], key=lambda row: row.seq)

    @property
    def took(self) -> str:
        """How long it took, in words."""
        return "" if self.kind in NOTES else "open" if self.end is None else duration_line(self.seconds)

    def bar(self, start: float, seconds: float, cells: int) -> range:
        """Its cells on a timeline of this span. One that has not ended reaches to the end."""
        scale = cells / (seconds or 1)
        first = min(max(int((self.start - start) * scale), 0), cells - 1)
        last = cells if self.end is None else round((self.end - start) * scale)
        return range(first, min(max(last, first + 1), cells))


def walk(rows: list[Row]) -> Iterator[tuple[str, str, Row]]:
    """These rows and all inside them, each with the guide lines before it and before what is below it."""
    pending = [("", "", row) for row in reversed(rows)]
    while pending:
        _, below, row = found = pending.pop()
        yield found
        if len(below) > 3 * DEEPEST_INDENT:
            below = "…" + below[4:]
        for number, child in enumerate(reversed(row.rows())):
            pending.append((below + ("├─ " if number else "└─ "), below + ("│  " if number else "   "), child))


def _text(value: Json) -> str:
    return one_line(as_text(value), 300)


class CallTree:
    def __init__(self, kinds: Mapping[str, str], *, fold: bool = True) -> None:
        """`kinds` has the kind of each routine, by its id."""
        self._top = Row("call", "", 0, 0)
        self._kinds = kinds
        self._fold = fold
        self._open: dict[str, Row] = {}
        self._positions: dict[str, Row] = {}

    def apply(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self._begin(event.call, "call", event.name, event)
            case events.Started(arm=True):
                self._begin(event.call, "prompt", event.name, event)
            case events.Started():
                row = self._begin(event.call, "call" if event.routine else "tool", event.name, event)
                row.task, row.detail = event.task, "" if event.routine else subject_line(event.input)
            case events.Entered():
                if event.call not in self._open:
                    self._begin(event.call, "call", event.name, event)
                self._leave_position(event.call, event.at)
                kind = self._kinds.get(event.routine, "call")
                self._positions[event.call] = Row(kind, event.name, event.at, event.seq)
            case events.Ended():
                self._end_call(event)
            case events.Asked():
                self._begin(event.call, "model", event.model, event)
            case events.Replied() if event.call in self._open:
                self._end_request(event)
            case events.Logged():
                for line in event.text.split("\n"):
                    self._note(event.call, "log", line, event)
            case events.Emitted():
                self._note(parent_of(event.call), "emit", event.content, event)
            case events.Read() if event.mail and not event.sender:
                self._note(parent_of(event.call), "message", event.content, event)
            case events.Requested() if event.reason != "question":
                self._note(parent_of(event.call), "request", event.prompt, event)

    def close(self, now: float) -> list[Row]:
        """Put what has not ended in its place, innermost first, and give the outermost rows. A whole run is one."""
        for call in sorted(self._open, key=lambda call: -call.count(".")):
            self._leave_position(call, now, ended=False)
            self._finish(call, now, ended=False)
        return self._top.rows()

    def _begin(self, call: str, kind: str, name: str, event: events.Event) -> Row:
        row = self._open[call] = Row(kind, name, event.at, event.seq)
        return row

    def _note(self, call: str, kind: str, content: Json, event: events.Event) -> None:
        self._add(self._inside(call), Row(kind, kind, event.at, event.seq, event.at, _text(content)))

    def _inside(self, call: str) -> Row:
        return self._positions.get(call) or self._open.get(call) or self._top

    def _end_request(self, event: events.Replied) -> None:
        row, usage = self._open[event.call], event.usage
        row.outcome_seq = event.seq
        row.tokens, row.cost = usage.input_tokens + usage.output_tokens, usage.cost or 0
        calls = f"calls {', '.join(call.name for call in event.calls)}" if event.calls else ""
        cut = "cut off at the output limit" * event.truncated
        row.detail = _text(" · ".join(filter(None, (cut, event.text[:1200], calls))))
        row.error = one_line(event.error.message, 2000) if event.error else ""
        position = self._positions.get(parent_of(event.call))
        if position and position.kind == "classifier" and not event.error:
            position.detail = f"chose {row.detail}"
        self._finish(event.call, event.at)

    def _end_call(self, event: events.Ended) -> None:
        if not (row := self._open.get(event.call)):
            return
        last = self._positions.get(event.call) or row
        last.outcome_seq = row.outcome_seq = event.seq
        if event.error:
            last.error = one_line(f"{event.error.message} ({event.error.code})", 2000)
        elif last.kind == "classifier":
            last.detail = f"chose {_text(to_json(event.value))}"
        elif event.value is not None:
            last.detail = f"{one_line(last.detail, 60)} → {_text(event.value)}".strip()
        self._leave_position(event.call, event.at)
        self._finish(event.call, event.at)

    def _leave_position(self, call: str, now: float, *, ended: bool = True) -> None:
        if position := self._positions.pop(call, None):
            position.end, position.seconds = now if ended else None, now - position.start
            self._add(self._open[call], position)

    def _finish(self, call: str, now: float, *, ended: bool = True) -> None:
        row = self._open.pop(call)
        row.end, row.seconds = now if ended else None, now - row.start
        row.troubled |= bool(row.error)
        if row.kind == "call" and len(row.children) == 1:
            # A call that never left its first routine needs no row of its own.
            row.children[0].task = row.task
            row = row.children[0]
        self._add(self._inside(parent_of(call)), row)

    def _add(self, parent: Row, row: Row) -> None:
        row.troubled |= bool(row.error)
        parent.tokens += row.tokens
        parent.cost += row.cost
        parent.troubled |= row.troubled
        if self._fold and parent.size > MOST_NESTED_ROWS and row.size > KEPT_ROWS and not row.troubled:
            row.hidden, row.children, row.folds, row.size = row.size - 1, [], None, 1
        parent.size += row.size
        if parent.folds is not None:
            _fold_in(parent, row)
            return
        parent.children.append(row)
        if self._fold and len(parent.children) > UNFOLDED_ROWS:
            parent.folds, parent.children, later = {}, parent.children[:KEPT_ROWS], parent.children[KEPT_ROWS:]
            for one in later:
                _fold_in(parent, one)


def _fold_in(parent: Row, row: Row) -> None:
    folds = parent.folds
    assert folds is not None
    key: object = (row.kind, row.name, row.troubled, row.end is None, row.kind == "classifier" and row.detail)
    if key not in folds and len(folds) >= MOST_KINDS:
        key = (row.kind, row.name, row.troubled, row.end is None)
    if before := folds.get(key):
        parent.size -= before.size
        row.start, row.count = min(row.start, before.start), row.count + before.count
        row.tokens += before.tokens
        row.cost += before.cost
        # Steps that ran side by side took no longer than from the first start to the last end.
        span = max(before.seconds, row.seconds) if row.end is None else row.end - row.start
        row.seconds = min(row.seconds + before.seconds, span)
    folds[key] = row
