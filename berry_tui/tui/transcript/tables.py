"""Tables that fit the width: columns shrink and wrap, and become a list of fields when even that fails."""

import re
from functools import lru_cache
from itertools import zip_longest

from msgspec.structs import replace

from berry_tui.tui.transcript.blocks import Column
from berry_tui.tui.transcript.inline import inline
from berry_tui.tui.transcript.rows import Row, Span, Spans, cells, split_lines, text_of, with_role, wrap

_DIVIDER = re.compile(r"(?<!\\)\|")
_DASHES = re.compile(r":?-+:?")
_BETWEEN = " │ "
_NARROWEST = 8
_LONGEST_WHOLE_WORD = 24


def columns_of(titles: str, dashes: str) -> tuple[Column, ...]:
    """The columns of the table that these two lines begin, if they begin one."""
    if "|" not in dashes or "|" not in titles:
        return ()
    names, rules = _split(titles), _split(dashes)
    if len(names) != len(rules) or not all(map(_DASHES.fullmatch, rules)):
        return ()
    columns = tuple(
        Column(name, "left" if rule[-1] != ":" else "center" if rule[0] == ":" else "right")
        for name, rule in zip(names, rules, strict=True)
    )
    return widened(columns, titles, exactly=True)


def widened(columns: tuple[Column, ...], line: str, *, exactly: bool) -> tuple[Column, ...]:
    """`columns` with room for one more row. Unless `exactly`, marks count as text, which is quicker and no narrower."""
    result = []
    for column, cell in zip(columns, _cells_of(line, len(columns)), strict=True):
        if cells(cell) > column.longest_word:
            text = text_of(inline(cell)) if exactly else cell
            column = replace(
                column,
                widest=max(column.widest, *map(cells, text.split("\n"))),
                longest_word=max(column.longest_word, max(map(cells, text.split()), default=0)),
            )
        result.append(column)
    return tuple(result)


def table_rows(line: str, columns: tuple[Column, ...], width: int, *, is_head: bool) -> list[Row]:
    widths = _fit(columns, width)
    texts = [with_role(inline(cell), "strong" if is_head else "") for cell in _cells_of(line, len(columns))]
    if not widths:
        return _fields(texts, columns, width, is_head=is_head)
    wrapped = [
        [piece for part in split_lines(text) for piece, _ in wrap(part, room)]
        for text, room in zip(texts, widths, strict=True)
    ]
    rows = [Row(_across(pieces, columns, widths)) for pieces in zip_longest(*wrapped, fillvalue=())]
    if is_head or any(room < column.widest for room, column in zip(widths, columns, strict=True)):
        return [*rows, Row(lead=(("─┼─".join("─" * room for room in widths), "faint"),), tail="")]
    return rows


def _split(line: str) -> list[str]:
    pieces = _DIVIDER.split(line.strip().removeprefix("|"))
    return [piece.strip().replace("\\|", "|") for piece in (pieces if pieces[-1] else pieces[:-1])]


def _cells_of(line: str, count: int) -> list[str]:
    """Exactly `count` cells. Any beyond those stay in the last, where they can still be read."""
    found = _split(line)
    return [*found[: count - 1], " | ".join(found[count - 1 :]), *[""] * count][:count]


@lru_cache(16)
def _fit(columns: tuple[Column, ...], width: int) -> list[int]:
    room = width - len(_BETWEEN) * (len(columns) - 1)
    widths = [min(column.widest, max(_NARROWEST, min(column.longest_word, _LONGEST_WHOLE_WORD))) for column in columns]
    if sum(widths) > room:
        widths = [min(column.widest, _NARROWEST) for column in columns]
    if sum(widths) > room:
        return []
    for _ in range(room - sum(widths)):
        short = [index for index, column in enumerate(columns) if widths[index] < column.widest]
        if not short:
            break
        widths[min(short, key=widths.__getitem__)] += 1
    return widths


def _across(pieces: tuple[Spans, ...], columns: tuple[Column, ...], widths: list[int]) -> Spans:
    spans: list[Span] = []
    for piece, column, room in zip(pieces, columns, widths, strict=True):
        spare = room - cells(text_of(piece))
        before = {"left": 0, "center": spare // 2, "right": spare}[column.align]
        spans += [(" " * before, ""), *piece, (" " * (spare - before), ""), (_BETWEEN, "faint")]
    return tuple(spans[:-2])


def _fields(texts: list[Spans], columns: tuple[Column, ...], width: int, *, is_head: bool) -> list[Row]:
    if is_head:
        lines = [tuple(span for text in texts for span in (*text, (" · ", "faint")))[:-1]]
    else:
        titles = [with_role((*inline(column.title), (": ", "")), "muted") for column in columns]
        lines = [(*title, *text) for title, text in zip(titles, texts, strict=True)]
    rows = [Row(spans, tail=tail) for line in lines for part in split_lines(line) for spans, tail in wrap(part, width)]
    return [*rows, Row(lead=(("─" * width, "faint"),), tail="")]
