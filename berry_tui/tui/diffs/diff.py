"""A diff as rows, with line numbers, syntax colour and changed words. Only the lines that are asked for are drawn."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

from berry_tui.tui.diffs.reading import CHANGED, CODE, DiffLine, read_diff
from berry_tui.tui.diffs.words import Ranges, changed_words
from berry_tui.tui.transcript.code import highlight, language_of
from berry_tui.tui.transcript.rows import Row, Spans, breaks, cells, clipped, marked, wrap

_ROLES = {"+": "added", "-": "removed"}
_PIECE_LINES = 80
"""How many lines are coloured together."""
_LONGEST_CHANGE = 200
"""A change of more lines is a rewrite, in which no words are marked."""
_LONGEST_MARKED = 5000
_NUMBERS_FROM_CELLS = 24
_LONG_TOKEN = re.compile(r'"""|/\*|\*/')


class Diff:
    def __init__(self, text: str, path: str = "") -> None:
        """The diff of one file starts at its first line: whoever shows it names the file. Others name each file."""
        lines = read_diff(text)
        names = [line.text for line in lines if line.kind == "file"]
        self.path = path
        if len(names) == 1 and lines[0].kind == "file":
            self.path, lines = path or names[0], lines[1:]
        self.lines = lines[1:] if lines and lines[0].kind == "hunk" else lines
        self._colours: dict[int, Spans] = {}
        self._words: dict[int, Ranges] = {}
        self._last_drawn: tuple[object, list[Row]] = None, []

    @cached_property
    def added(self) -> int:
        return sum(line.kind == "+" for line in self.lines)

    @cached_property
    def removed(self) -> int:
        return sum(line.kind == "-" for line in self.lines)

    def near_changes(self, context: int) -> list[int]:
        """The lines that remain when only `context` unchanged ones are kept on each side of a change."""
        lines = self.lines
        return [
            index
            for index, line in enumerate(lines)
            if line.kind != " "
            or any(near.kind in CHANGED for near in lines[max(0, index - context) : index + context + 1])
        ]

    def height(self, index: int, width: int) -> int:
        """How many `rows` a line has, without colouring it."""
        line, room = self.lines[index], self._room(width)
        if line.kind == "hunk" or cells(line.text) <= room:
            return 1
        return sum(1 for _ in breaks(line.text, room))

    def places(self, indexes: Iterable[int], width: int) -> list[tuple[int, int]]:
        """Each row that these lines take, as the index of its line and its own."""
        return [(index, row) for index in indexes for row in range(self.height(index, width))]

    def row_at(self, place: tuple[int, int], width: int) -> Row:
        return self.rows(place[0], width)[place[1]]

    def rows(self, index: int, width: int) -> list[Row]:
        """A long line wraps, since a change that is cut off cannot be judged."""
        if self._last_drawn[0] != (index, width):
            self._last_drawn = (index, width), self._draw(index, width)
        return self._last_drawn[1]

    def _draw(self, index: int, width: int) -> list[Row]:
        line, room, digits = self.lines[index], self._room(width), self._digits_at(width)
        if line.kind == "hunk":
            return [
                Row(clipped(((line.text, "comment"),), room - 1), (("⋮ ".rjust(digits) + " " * bool(digits), "faint"),))
            ]
        role = _ROLES.get(line.kind, "")
        fill = role and f"{role}-line"
        blank = ((" " * (digits + 1), fill),)
        if line.kind not in CODE:
            pieces = wrap(((line.text, "strong" if line.kind == "file" else "comment"),), room)
            return [Row(spans, blank, tail) for spans, tail in pieces]
        number = ((f"{line.number or '':>{digits - 1}} ", f"{fill} {role or 'muted'}"),) if digits else ()
        (first, tail), *rest = wrap(self._spans(index), room)
        rows = [Row(((line.kind, role), *first), number, tail, fill)]
        return rows + [Row(spans, blank, tail, fill) for spans, tail in rest]

    @cached_property
    def _digits(self) -> int:
        highest = max((line.number for line in self.lines), default=0)
        return max(2, len(str(highest))) + 2 if highest else 0

    def _digits_at(self, width: int) -> int:
        """The width of the numbers' column, with a space on each side."""
        return self._digits if width >= _NUMBERS_FROM_CELLS else 0

    def _room(self, width: int) -> int:
        return max(1, width - self._digits_at(width) - 1)

    def _spans(self, index: int) -> Spans:
        if index not in self._colours:
            self._colour_around(index)
        spans, kind = self._colours[index], self.lines[index].kind
        if kind in CHANGED and index not in self._words:
            self._compare_around(index)
        for start, end in self._words.get(index, ()):
            spans = marked(spans, start, end, f"{_ROLES[kind]}-word")
        return spans

    @cached_property
    def _pieces(self) -> list[tuple[int, str]]:
        """Where each run of lines that is coloured together starts, and its file. One ends after a blank line."""
        pieces, path, quotes = [(0, self.path)], self.path, 0
        for index, line in enumerate(self.lines):
            length = index - pieces[-1][0]
            path = line.text if line.kind == "file" else path
            at_rest = length > _PIECE_LINES // 2 and not line.text and not quotes % 2
            if line.kind in ("hunk", "file") or at_rest or length >= _PIECE_LINES * 2:
                pieces.append((index, path))
                quotes = 0
            quotes += line.text.count('"""')
        return [*pieces, (len(self.lines), "")]

    def _colour_around(self, index: int) -> None:
        """The old and the new text are each coloured whole, so that a string over several lines is seen as one."""
        position = bisect_right(self._pieces, index, key=lambda piece: piece[0])
        (start, path), (end, _) = self._pieces[position - 1 : position + 1]
        for sign in ("-", "+"):
            side = [at for at in range(start, end) if self.lines[at].kind in (sign, " ")]
            if side and (sign == "+" or any(self.lines[at].kind == sign for at in side)):
                lines = [self.lines[at] for at in side]
                opening = _opened_before(lines)
                code = "\n".join([*opening, *(line.text for line in lines)])
                coloured = highlight(code, language_of(path), growing=False)[len(opening) :]
                self._colours.update(zip(side, coloured, strict=True))

    def _compare_around(self, index: int) -> None:
        lines, start, end = self.lines, index, index
        while start and lines[start - 1].kind in (*CHANGED, "note"):
            start -= 1
        while end < len(lines) and lines[end].kind in (*CHANGED, "note"):
            end += 1
        self._words.update({at: [] for at in range(start, end)})
        if end - start <= _LONGEST_CHANGE and all(len(line.text) <= _LONGEST_MARKED for line in lines[start:end]):
            old, new = ([at for at in range(start, end) if lines[at].kind == sign] for sign in "-+")
            ranges = changed_words([lines[at].text for at in old], [lines[at].text for at in new])
            self._words.update(zip(old + new, ranges[0] + ranges[1], strict=True))


def counts(added: int, removed: int) -> Spans:
    """Such as `+3 −1`."""
    return (f"+{added:,}", "added" if added else "muted"), (f" −{removed:,}", "removed" if removed else "muted")


def _opened_before(lines: list[DiffLine]) -> list[str]:
    """A hunk may start inside a long string or a comment. This gives the line that would have opened it."""
    previous = ""
    for line in lines if lines[0].number > 1 else ():
        if found := _LONG_TOKEN.search(line.text):
            before, after = line.text[: found.start()].strip(), line.text[found.end() :].strip()
            if found[0] == "*/":
                return [] if after or '"' in before else ["/*"]
            opens = after.strip("),") or before.endswith(("=", "(", "= f", "= r")) or previous.endswith((":", "("))
            return [] if found[0] == "/*" or opens else ['"""']
        previous = line.text
    return []
