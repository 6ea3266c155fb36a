"""A run's events as a tree of rows. Repeats are folded as they arrive, so its size does not grow with the run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, as_text
from berry_tui.language.routine import Kind
from berry_tui.protocol import events
from berry_tui.protocol.events import parent_of

UNFOLDED_ROWS = 20
"""Past this many rows under one parent, those that are alike share a row."""
KEPT_ROWS = 4
MOST_KINDS = 60
MOST_NESTED_ROWS = 400


@dataclass(slots=True)
class Row:
    kind: str
    """A routine's kind, or `call`, `tool`, `model`, `log`, `emit`, `message` or `request`."""
    name: str
    start: float
    seq: int
    end: float | None = None
    detail: str = ""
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


def _text(value: Json) -> str:
    return one_line(as_text(value), 300)


class CallTree:
    def __init__(self, kinds: Mapping[str, Kind], *, fold: bool = True) -> None:
        self.root: Row | None = None
        """Set once the run has ended, or the tree is closed."""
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
                row.task, row.detail = event.task, "" if event.routine else _text(event.input)
            case events.Entered():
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

    def close(self, now: float) -> None:
        """Put what has not ended in its place, innermost first."""
        for call in sorted(self._open, key=lambda call: -call.count(".")):
            self._leave_position(call, now, ended=False)
            self._finish(call, now, ended=False)

    def _begin(self, call: str, kind: str, name: str, event: events.Event) -> Row:
        row = self._open[call] = Row(kind, name, event.at, event.seq)
        return row

    def _note(self, call: str, kind: str, content: Json, event: events.Event) -> None:
        self._add(self._inside(call), Row(kind, kind, event.at, event.seq, event.at, _text(content)))

    def _inside(self, call: str) -> Row | None:
        return self._positions.get(call) or self._open.get(call)

    def _end_request(self, event: events.Replied) -> None:
        row, usage = self._open[event.call], event.usage
        row.tokens, row.cost = usage.input_tokens + usage.output_tokens, usage.cost or 0
        calls = f"calls {', '.join(call.name for call in event.calls)}" if event.calls else ""
        row.detail = _text(" · ".join(filter(None, (event.text[:1200], calls))))
        row.error = one_line(event.error.message, 2000) if event.error else ""
        position = self._positions.get(parent_of(event.call))
        if position and position.kind == "classifier" and not event.error:
            position.detail = f"chose {row.detail}"
        self._finish(event.call, event.at)

    def _end_call(self, event: events.Ended) -> None:
        if not (row := self._open.get(event.call)):
            return
        last = self._positions.get(event.call) or row
        if event.error:
            last.error = one_line(f"{event.error.message} ({event.error.code})", 2000)
        elif last.kind == "classifier":
            last.detail = f"chose {_text(event.value)}"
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
        if parent := parent_of(call):
            self._add(self._inside(parent), row)
        else:
            self.root = row

    def _add(self, parent: Row | None, row: Row) -> None:
        if parent is None:
            return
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
