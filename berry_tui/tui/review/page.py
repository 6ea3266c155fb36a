"""One file's diff in the review, with a cursor. Nothing here depends on the length of the diff, once it is read."""

from bisect import bisect_right
from functools import lru_cache

from msgspec.structs import replace

from berry_tui.base.text import count, fenced
from berry_tui.protocol.review import FileDiff, Hunk
from berry_tui.tui.diffs.diff import Diff
from berry_tui.tui.diffs.reading import CHANGED, CODE
from berry_tui.tui.transcript.rows import Row

Place = tuple[int, int]
"""The index of a line, and that of one of its rows."""

LONGEST_LINE_CHARACTERS = 10_000
_QUOTED_CHARACTERS = 300
_MARGIN_ROWS = 3
"""How many rows stay in view beyond the cursor."""


class Page:
    def __init__(self, found: FileDiff) -> None:
        """This takes a while for a huge diff, and may be done in another thread."""
        self.source = found
        self.diff = Diff("".join(map(_text, found.hunks)), found.file.path)
        self._starts = [0, *(index for index, line in enumerate(self.diff.lines) if line.kind == "hunk")]
        self.cursor: Place = (0, 0)
        self.top: Place = (0, 0)
        self._width, self._height = 80, 20
        self._rows = lru_cache(256)(self.diff.rows)
        if self.diff.lines:
            self._rows(0, self._width)  # Loads the file's lexer.
            self.go_to_hunk(0)

    @property
    def hunk(self) -> int:
        """The index of the hunk that the cursor is in."""
        return bisect_right(self._starts, self.cursor[0]) - 1

    @property
    def number(self) -> int:
        return self.diff.lines[self._code_line].number if self.diff.lines else 0

    @property
    def _code_line(self) -> int:
        """The cursor's line or, between hunks and on a note, the nearest line of the file."""
        index, lines = self.cursor[0], self.diff.lines
        return index if lines[index].kind in CODE else index + (1 if lines[index].kind == "hunk" else -1)

    def quote(self) -> str:
        """What goes before a comment on the cursor's line."""
        line = self.diff.lines[self._code_line]
        place = f"the line that was removed from {self.diff.path}:" if line.kind == "-" else f"{self.diff.path}:"
        return f"About {place}{line.number}\n{fenced(line.text[:_QUOTED_CHARACTERS])}\n"

    def move(self, rows: int) -> None:
        if self.diff.lines:
            self.cursor = self._step(self.cursor, rows)

    def scroll(self, rows: int) -> None:
        if self.diff.lines:
            self.cursor, self.top = self._step(self.cursor, rows), self._step(self.top, rows)

    def go_to_end(self, *, last: bool) -> None:
        self.cursor = (max(0, len(self.diff.lines) - 1) if last else 0, 0)

    def go_to_hunk(self, hunk: int) -> bool:
        """Puts the cursor on a hunk's first change, and says whether there is such a hunk."""
        if not 0 <= hunk < len(self.source.hunks):
            return False
        lines, start = self.diff.lines, self._starts[hunk]
        self.cursor = next((at for at in range(start, len(lines)) if lines[at].kind in CHANGED), start), 0
        self.top = start, 0
        return True

    def take_place_of(self, earlier: "Page") -> None:
        """After an undo, the cursor is on the hunk that followed."""
        self._width, self._height = earlier._width, earlier._height
        if earlier.source.hunks == self.source.hunks:
            self.cursor, self.top = earlier.cursor, earlier.top
        else:
            self.go_to_hunk(min(earlier.hunk, len(self.source.hunks) - 1))

    def draw(self, width: int, height: int, *, focused: bool) -> list[tuple[Place, Row]]:
        if not self.diff.lines or height < 1:
            return []
        if width - 2 != self._width:
            self.cursor, self.top = (self.cursor[0], 0), (self.top[0], 0)
        self._width, self._height = width - 2, height
        margin = min(_MARGIN_ROWS, (height - 1) // 2)
        end = self._step((len(self.diff.lines) - 1, 0), LONGEST_LINE_CHARACTERS)
        highest, lowest = self._step(self.cursor, margin + 1 - height), self._step(self.cursor, -margin)
        self.top = min(max(self.top, highest), lowest, self._step(end, 1 - height))
        places = [self.top]
        while len(places) < height and places[-1] != end:
            places.append(self._step(places[-1], 1))
        return [(place, self._row(place, focused)) for place in places]

    def _row(self, place: Place, focused: bool) -> Row:
        row = self._rows(place[0], self._width)[place[1]]
        mark = "  ", ""
        if focused and place == self.cursor:
            mark = " ❯", "prompt"
            row = replace(row, lead=tuple((text, f"{roles} prompt") for text, roles in row.lead))
        elif (
            focused
            and bisect_right(self._starts, place[0]) - 1 == self.hunk
            and self.diff.lines[place[0]].kind != "hunk"
        ):
            mark = " │", "marker"
        return replace(row, lead=(mark, *row.lead))

    def _step(self, place: Place, rows: int) -> Place:
        index, row = place[0], place[1] + rows
        while row < 0 < index:
            index -= 1
            row += self._rows_of(index)
        while row >= (height := self._rows_of(index)) and index < len(self.diff.lines) - 1:
            index, row = index + 1, row - height
        return index, max(0, min(row, height - 1))

    def _rows_of(self, index: int) -> int:
        """Counting the rows of a long line is slow, so its rows are kept."""
        is_short = len(self.diff.lines[index].text) < self._width
        return self.diff.height(index, self._width) if is_short else len(self._rows(index, self._width))


def _text(hunk: Hunk) -> str:
    old, new = (sum(line[0] != sign for line in hunk.lines) for sign in "+-")
    lines = [f"@@ -{hunk.old_start},{old} +{hunk.new_start},{new} @@\n"]
    for line in hunk.lines:
        if (rest := len(line) - LONGEST_LINE_CHARACTERS) > 0:
            lines.append(f"{line[:LONGEST_LINE_CHARACTERS]}\n… and {count(rest, 'more character')} on that line\n")
        else:
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)
