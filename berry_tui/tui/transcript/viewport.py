"""Which rows of a document are in view, with the selection and the search's matches marked."""

from bisect import bisect_left
from itertools import takewhile

from msgspec.structs import replace

from berry_tui.protocol.entries import Reply
from berry_tui.tui.transcript.blocks import Block
from berry_tui.tui.transcript.document import Document, Place, Placed
from berry_tui.tui.transcript.inline import address_in
from berry_tui.tui.transcript.items import Item
from berry_tui.tui.transcript.marks import Point, Range, Search
from berry_tui.tui.transcript.rows import Row, cells, cut, marked, offset_at, text_of

_LAST_CELL = 1 << 30


class Viewport:
    def __init__(self) -> None:
        self.document = Document()
        self.height = 0
        self.top: Place | None = None
        """The first row in view, or None while the view follows the end."""
        self.visible: list[Placed] = []
        self.selected: Range | None = None
        self.search: Search | None = None
        self._last_blocks: list[Block] = []
        """Those of the last item, as they were when `rows` last followed the end."""

    def resize(self, width: int, height: int) -> None:
        if width != self.document.width:
            if self.top:
                self.top = (*self.top[:2], self.top[2] * self.document.width // width)
            self.document.width = width
            self._drop_ranges()
        self.height = height

    def rows(self, grown: Item | None = None) -> list[Row]:
        """`grown` says that nothing has changed since the last call but this reply, by a delta."""
        if not (grown and self._extend(grown)):
            self._settle()
        self._last_blocks = self.document.items[-1].blocks if self.top is None and self.document.items else []
        if self.selected is None and self.search is None:
            return [row for _, row in self.visible]
        ranges = self._ranges()
        return [_with_ranges(place, row, ranges) for place, row in self.visible]

    def scroll(self, rows: int) -> None:
        self._settle()
        if not self.visible:
            return
        top = self.visible[0][0]
        passed = self.document.rows_from(top, rows + 1)[-1:] if rows > 0 else self.document.rows_before(top, -rows)
        if passed:
            self.top = passed[0][0]

    def is_near_start(self) -> bool:
        wanted = 2 * self.height
        return not self.visible or len(self.document.rows_before(self.visible[0][0], wanted)) < wanted

    def find(self, text: str, *, backwards: bool, wraps: bool) -> bool:
        self._settle()
        before = self.search
        self.search = before if before and before.text == text else Search(text) if text else None
        if not self.visible:
            return False
        origin = (self.visible[-1][0], _LAST_CELL) if backwards else (self.visible[0][0], -1)
        if before and before.current:
            # A search that is still being typed keeps its match for as long as that fits.
            place, offset = before.current.start
            origin = place, offset if before.text == text else offset + (1 if backwards else -1)
        return self.find_from(origin, backwards=backwards, wraps=wraps)

    def find_from(self, origin: Point, *, backwards: bool, wraps: bool) -> bool:
        found = self.search.advance(self.document, origin, backwards=backwards, wraps=wraps) if self.search else None
        if found and not (self.visible and self.visible[0][0] <= found.start[0] <= found.end[0] < self.visible[-1][0]):
            above = self.document.rows_before(found.start[0], self.height // 2)
            self.top = above[0][0] if above else found.start[0]
        return found is not None

    def reveal(self, seq: int, word: str) -> bool:
        """Shows the entry of an event with a word of it marked, and says whether it is loaded."""
        document = self.document
        number = next((n for n, item in enumerate(document.items, document.first) if item.seq == seq), None)
        if number is None:
            return False
        self.top, self.search = (number, 0, 0), Search(word) if word else None
        self._settle()
        self.find_from(((number, 0, 0), -1), backwards=False, wraps=False)
        return True

    def toggle_all(self) -> None:
        self.document.unfolded = not self.document.unfolded
        anchored = self.document.item(self.top[0]) if self.top else None
        length = len(anchored.blocks) if anchored else 0
        for item in self.document.items:
            item.set_unfolded(self.document.unfolded)
        if self.top and anchored and self.top[1] and len(anchored.blocks) != length:
            # A reply's reasoning lies above its text, which should stay where it is.
            index = self.top[1] + len(anchored.blocks) - length if isinstance(anchored.entry, Reply) else 0
            self.top = (self.top[0], index, self.top[2]) if index > 0 else (self.top[0], 0, 0)
        self._drop_ranges()

    def toggle(self, item: Item) -> None:
        """Folds or unfolds an item that is in view, without moving its first line."""
        self.top = self.visible[0][0]
        item.set_unfolded(not item.unfolded)
        self._drop_ranges()

    def range_at(self, x: int, y: int) -> Range | None:
        """The character in this cell, or the nearest place in the text."""
        if not self.visible:
            return None
        place, row = self.visible[max(0, min(y, len(self.visible) - 1))]
        start, end = offset_at(row.text, x - cells(text_of(row.lead)) if y < len(self.visible) else _LAST_CELL)
        return Range((place, start), (place, end))

    def address_at(self, x: int, y: int) -> str | None:
        if not 0 <= y < len(self.visible) or not (found := self.range_at(x, y)):
            return None
        spans = cut(self.visible[y][1].spans, found.start[1], found.end[1])
        return address_in(spans[0][1]) if spans else None

    def fold_at(self, y: int) -> Item | None:
        if not 0 <= y < len(self.visible):
            return None
        number, index, _ = self.visible[y][0]
        item = self.document.item(number)
        return item if any(block.folds for block in item.blocks[index : index + 1]) else None

    def _extend(self, reply: Item) -> bool:
        """Follows the end by laying out only the last blocks of a reply. False if rows above them may have changed."""
        document, old, new = self.document, self._last_blocks, reply.blocks
        settled = min(len(old) - 2, len(new) - 1)
        if settled < 1 or self.top is not None or reply is not document.items[-1] or old[:settled] != new[:settled]:
            return False
        if any(block.table for block in old[settled:] + new[settled:]):  # A new row can widen those above it.
            return False
        place = document.end[0] - 1, settled, 0
        rows = self.visible[: bisect_left(self.visible, (place,))]
        rows += document.rows_before(document.end, self.height, back_to=place)
        self.visible = rows[-self.height :]
        return len(rows) >= self.height

    def _settle(self) -> None:
        document = self.document
        if self.top is not None:
            self.visible = document.rows_from(self.top, self.height + 1)
            if len(self.visible) > self.height:
                self.visible.pop()
                return
        self.top, self.visible = None, document.rows_before(document.end, self.height)

    def _drop_ranges(self) -> None:
        self.selected = None
        if self.search:
            self.search.current = None

    def _ranges(self) -> list[tuple[Range, str]]:
        ranges = []
        if self.search and self.visible:
            last = self.visible[-1][0][:2]
            for found in takewhile(lambda found: found[:2] <= last, self.document.blocks_from(self.visible[0][0])):
                matches = self.search.matches(self.document, *found)
                ranges += [(match, "current" if match == self.search.current else "match") for match in matches]
        return [*ranges, (self.selected, "selected")] if self.selected else ranges


def _with_ranges(place: Place, row: Row, ranges: list[tuple[Range, str]]) -> Row:
    for found, role in ranges:
        start, end = found.within(place, row)
        if start < end:
            row = replace(row, spans=marked(row.spans, start, end, role))
    return row
