"""Styled text, and how it is cut into screen rows by display cells."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec import Struct
from rich.cells import cell_len, split_graphemes

TAB = "    "
_STRAY_JOINER = re.compile(r"\u200d(?![^\x00-\x7f])")

Span = tuple[str, str]
"""Text, and its roles in the palette, separated by spaces. A role that starts with `@` is a link's address."""

Spans = tuple[Span, ...]


class Row(Struct, frozen=True, cache_hash=True):
    spans: Spans = ()
    lead: Spans = ()
    """The gutter, which is neither copied nor searched."""
    tail: str = "\n"
    """What stands between this row and the next in the unwrapped text."""
    fill: str = ""
    """The role of the background, from the end of the gutter to the right margin."""
    edge: str = ""
    """A half block, which makes the row half a line of `fill`."""

    @property
    def text(self) -> str:
        return text_of(self.spans)


def text_of(spans: Iterable[Span]) -> str:
    return "".join([text for text, _ in spans])


def drawn(text: str, tab: str = TAB) -> str:
    """`text` as Rich and a terminal both measure it. Rich gives no width to a tab, or to whatever follows a joiner."""
    text = text.replace("\t", tab)
    return _STRAY_JOINER.sub("\u200b", text) if "\u200d" in text else text


def cells(text: str) -> int:
    return len(text) if text.isascii() and "\t" not in text else cell_len(drawn(text))


def graphemes(text: str) -> tuple[list[int], list[int]]:
    """Each place where `text` may be cut, from 0 to its end: as offsets, and as cells."""
    offsets, widths, half_flag = [0], [0], False
    for start, end, width in split_graphemes(drawn(text, " "))[0]:
        is_flag = "\U0001f1e6" <= text[start] <= "\U0001f1ff"
        if is_flag and half_flag:
            offsets[-1] = end
            widths[-1] += width
        else:
            offsets.append(end)
            widths.append(len(TAB) if text[start] == "\t" else width)
        half_flag = is_flag and not half_flag
    return offsets, list(accumulate(widths))


def offset_at(text: str, cell: int) -> tuple[int, int]:
    """The start and end of the grapheme that covers this cell; an empty range if it lies outside `text`."""
    if cell < 0:
        return 0, 0
    offsets, columns = graphemes(text)
    index = bisect_right(columns, cell) - 1
    return offsets[index], offsets[min(index + 1, len(offsets) - 1)]


def cut(spans: Spans, start: int, end: int) -> Spans:
    part, offset = [], 0
    for text, roles in spans:
        if offset >= end:
            break
        if piece := text[max(0, start - offset) : end - offset]:
            part.append((piece, roles))
        offset += len(text)
    return tuple(part)


def with_role(spans: Iterable[Span], role: str) -> Spans:
    """`spans` over a base role, which their own roles override."""
    return tuple((text, f"{role} {roles}") for text, roles in spans) if role else tuple(spans)


def marked(spans: Spans, start: int, end: int, role: str) -> Spans:
    """`spans` with a role laid over a range."""
    middle = tuple((text, f"{roles} {role}") for text, roles in cut(spans, start, end))
    return (*cut(spans, 0, start), *middle, *cut(spans, end, len(text_of(spans))))


def clipped(spans: Spans, width: int) -> Spans:
    text = text_of(spans)
    if cells(text) <= width:
        return spans
    return (*cut(spans, 0, offset_at(text, width - 1)[0]), ("…", "muted")) if width > 0 else ()


def spread(left: Spans, right: Spans, width: int) -> Spans:
    """One line with `right` at its end. `left` is cut if both do not fit."""
    room = width - cells(text_of(right))
    start = clipped(left, room - 1)
    return (*start, (" " * (room - cells(text_of(start))), ""), *right)


def split_lines(spans: Iterable[Span]) -> list[Spans]:
    lines: list[list[Span]] = [[]]
    for text, roles in spans:
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if piece:
                lines[-1].append((piece, roles))
    return [tuple(line) for line in lines]


def wrap(spans: Spans, width: int) -> list[tuple[Spans, str]]:
    """One line as rows of at most `width` cells, each with the text that its break took away."""
    text = text_of(spans)
    if cells(text) <= width:
        return [(spans, "\n")]
    return [
        (cut(spans, start, end), text[end:resume] if end < len(text) else "\n")
        for start, end, resume in breaks(text, max(1, width))
    ]


def breaks(text: str, width: int) -> Iterator[tuple[int, int, int]]:
    """Where each row of one line starts and ends, and where the next starts."""
    offsets, columns = ([], []) if text.isascii() and "\t" not in text else graphemes(text)
    start = 0
    while True:
        limit, beside_wide = start + width, False
        if offsets:
            first = bisect_right(offsets, start) - 1
            last = max(first + 1, bisect_right(columns, columns[first] + width) - 1)
            limit = offsets[last] if last < len(offsets) else len(text)
            beside_wide = limit < len(text) and text[limit] != " " and cell_len(text[limit]) == 2
        if limit >= len(text):
            yield start, len(text), len(text)
            return
        space = -1 if beside_wide else text.rfind(" ", start, limit + 1)
        end, resume = (space, space + 1) if space > start and not text[start:space].isspace() else (limit, limit)
        yield start, end, resume
        start = resume
