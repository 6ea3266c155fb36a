"""The entries of a transcript, and the rows around a place in them.

Nothing has a distance from the top, since that would need everything above it laid out. A place names an entry, a
block and a row instead, so it stays put when older entries load or when those above it change height.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, islice

from berry_tui.protocol.entries import (
    Entry,
    Fault,
    Notice,
    Reply,
    ToolUse,
    asked_about,
    awaited_call,
    entry_of,
    merged,
    step_of,
)
from berry_tui.protocol.events import Acting, Answered, Ended, Event, Purpose, Requested, RunStarted, parent_of, run_of
from berry_tui.protocol.work import Stream
from berry_tui.tui.transcript.blocks import Block
from berry_tui.tui.transcript.calls import takes_turns
from berry_tui.tui.transcript.items import Item
from berry_tui.tui.transcript.layout import lay_out
from berry_tui.tui.transcript.rows import Row

Place = tuple[int, int, int]
"""An item's number, which never changes, the index of one of its blocks, and that of a row."""

Placed = tuple[Place, Row]

_GAP = Block("gap")
_ONE_LINERS = ("label", "line")


class Document:
    def __init__(self) -> None:
        self.width = 80
        self.unfolded = False
        self.items: list[Item] = []
        self.first = 0
        """The number of the oldest item. It goes below zero as older ones load."""
        self._left_off = 0
        """The last event that the person had seen before they came back."""
        self._awaited: dict[str, Item] = {}
        self._unbegun: dict[str, Item] = {}
        """Calls whose beginning is on a page that has not loaded."""
        self._shell_lines: dict[str, Item] = {}
        """The person's own commands that are running, by run."""

    @property
    def start(self) -> Place:
        return self.first, 0, 0

    @property
    def end(self) -> Place:
        return self.first + len(self.items), 0, 0

    def item(self, number: int) -> Item:
        return self.items[number - self.first]

    def apply(self, events: Iterable[Event]) -> bool:
        """Adds events, and says whether any of them is shown."""
        changed = False
        for event in events:
            if isinstance(event, Requested | Answered) and (item := self._awaited.get(event.call)):
                item.update(asked_about(item.entry, event))
                changed = True
                if isinstance(event, Answered) and event.prompt and isinstance(item.entry, ToolUse):
                    item.answers += (event,)
                    item.seq = event.seq
                    continue
            elif isinstance(event, Acting) and (item := self._awaited.get(event.call)) and item.queued:
                item.start()
                changed = True
            elif isinstance(event, Ended) and (item := self._shell_lines.pop(event.call, None)):
                item.set_tail("")
            if (entry := entry_of(event)) is None:
                continue
            changed, step, awaited = True, step_of(event), awaited_call(entry)
            if item := self._awaited.pop(step, None):
                item.update(merged(item.entry, entry))
                if takes_turns(entry) and (following := self._first_in_line(step)):
                    following.start()
            elif self.items and _says_again(self.items[-1].entry, entry):
                continue
            else:
                item = Item(entry, self.unfolded)
                item.first_seq = event.seq
                item.queued = bool(awaited) and takes_turns(entry) and self._first_in_line(step) is not None
                self.items.append(item)
                if step and not awaited:
                    self._unbegun.setdefault(step, item)
            item.seq = event.seq
            if awaited:
                self._awaited[awaited] = item
            elif isinstance(event, RunStarted) and event.purpose is Purpose.SHELL_LINE:
                self._shell_lines[event.call] = item
        return changed

    def _first_in_line(self, step: str) -> Item | None:
        """Of the unfinished calls that take turns with this step, the earliest."""
        siblings = (item for call, item in self._awaited.items() if parent_of(call) == parent_of(step))
        return next((item for item in siblings if takes_turns(item.entry)), None)

    def resume(self, streams: Mapping[str, Stream]) -> None:
        for call, stream in streams.items():
            if stream.shown:
                if call not in self._awaited:
                    self._awaited[call] = Item(Reply(call), self.unfolded)
                    self.items.append(self._awaited[call])
                self.add_delta(call, "".join(stream.text), "".join(stream.reasoning))

    def add_delta(self, call: str, text: str, reasoning: str) -> Item | None:
        """Adds to a reply that is streaming, and gives it if it is shown."""
        if item := self._awaited.get(call):
            item.add_delta(text, reasoning)
        return item

    def show_tail(self, call: str, tail: str) -> bool:
        """Sets the last lines of a running call, and says whether that call is shown."""
        if item := self._awaited.get(call) or self._shell_lines.get(run_of(call)):
            item.set_tail(tail)
        return item is not None

    def prepend(self, events: Iterable[Event]) -> None:
        older = Document()
        older.unfolded = self.unfolded
        older.apply(events)
        for call, begun in older._awaited.items():
            if known := self._unbegun.pop(call, None):
                known.answers = begun.answers
                known.update(merged(begun.entry, known.entry))
                known.first_seq = begun.first_seq
            if known or call in self._awaited:
                older.items.remove(begun)
            else:
                self._awaited[call] = begun
        self._unbegun |= older._unbegun
        self.items[:0] = older.items
        self.first -= len(older.items)
        if self._left_off:
            self.mark_left_off(self._left_off)

    def mark_left_off(self, seq: int) -> None:
        """Draws a line before what came after this event, once something from before that has loaded too."""
        self._left_off = seq
        first = next((item for item in self.items if item.seq > seq and item.blocks), None)
        for item in self.items:
            if item.is_first_missed != (is_first := item is first and self.items[0].first_seq <= seq):
                item.set_first_missed(is_first)

    def add_notices(self, notices: Iterable[Notice]) -> None:
        """Adds lines that no event stands for."""
        for notice in notices:
            item = Item(notice, self.unfolded)
            item.first_seq = item.seq = self.items[-1].seq if self.items else 0
            self.items.append(item)

    def forget_oldest(self, keep: int) -> int | None:
        """Drops all but about `keep` items. Gives the `seq` to ask for older pages before, to get them back."""
        latest = list(accumulate((item.seq for item in self.items), max))
        earliest = list(accumulate((item.first_seq for item in reversed(self.items)), min))[::-1]
        count = next((n for n in range(len(self.items) - keep, 0, -1) if latest[n - 1] < earliest[n]), 0)
        if not count:
            return None
        dropped = set(self.items[:count])
        for known in (self._awaited, self._unbegun, self._shell_lines):
            for call in [call for call, item in known.items() if item in dropped]:
                del known[call]
        del self.items[:count]
        self.first += count
        return earliest[count]

    def blocks_from(self, place: Place, step: int = 1) -> Iterator[tuple[int, int, Block]]:
        """Each block from the one at `place` onwards, or backwards, with its item's number and its index."""
        last = self.end[0] - 1
        numbers = range(place[0], last + 1) if step > 0 else range(min(place[0], last), self.first - 1, -1)
        for number in numbers:
            blocks = self.item(number).blocks
            count = len(blocks) + self._has_gap_after(number)
            here = place[1] if number == place[0] else 0 if step > 0 else count
            for index in range(here, count) if step > 0 else range(min(here, count - 1), -1, -1):
                yield number, index, blocks[index] if index < len(blocks) else _GAP

    def rows_from(self, place: Place, count: int) -> list[Placed]:
        rows = (
            ((number, index, position), row)
            for number, index, block in self.blocks_from(place)
            for position, row in enumerate(lay_out(block, self.width))
            if (number, index, position) >= place
        )
        return list(islice(rows, count))

    def rows_before(self, place: Place, count: int, back_to: Place | None = None) -> list[Placed]:
        """`back_to` is the start of the earliest block to take."""
        found: list[Placed] = []  # Newest first.
        for number, index, block in self.blocks_from(place, -1):
            rows = lay_out(block, self.width)
            position = min(place[2], len(rows)) if index == place[1] and number == place[0] else len(rows)
            while position:
                position -= 1
                found.append(((number, index, position), rows[position]))
            if len(found) >= count or (number, index, 0) == back_to:
                break
        return found[:count][::-1]

    def _has_gap_after(self, number: int) -> bool:
        """Neighbouring tool calls and notices have no gap. A gap belongs to the item above, so loading moves none."""
        blocks = self.item(number).blocks
        if not blocks or blocks[-1].kind == "edge":
            return False
        if blocks[-1].kind not in _ONE_LINERS:
            return True
        later = (self.item(other).blocks for other in range(number + 1, self.end[0]))
        following = next(filter(None, later), None)
        return following is None or following[0].kind not in _ONE_LINERS


def _says_again(last: Entry, entry: Entry) -> bool:
    """Whether an entry only repeats the last. A run fails or stops with the same words as its request did."""
    if isinstance(last, Reply) and isinstance(entry, Notice):
        return last.note == entry.text
    return isinstance(entry, Fault) and last == entry
