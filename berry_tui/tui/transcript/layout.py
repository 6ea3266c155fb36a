"""Blocks as rows of a given width."""

from functools import lru_cache

from msgspec.structs import replace

from berry_tui.tui.transcript.blocks import Block, Column
from berry_tui.tui.transcript.code import DIFF_LANGUAGES, highlight
from berry_tui.tui.transcript.inline import inline
from berry_tui.tui.transcript.rows import Row, Spans, cells, clipped, split_lines, spread, text_of, with_role, wrap
from berry_tui.tui.transcript.tables import table_rows


def lay_out(block: Block, width: int) -> list[Row]:
    """The rows of a block, at least one. The list is cached, and must not be changed."""
    return _lay_out(block, block.table.columns if block.table else (), width)


@lru_cache(256)
def _lay_out(block: Block, columns: tuple[Column, ...], width: int) -> list[Row]:
    lead, hang = block.lead, block.hang
    while (indent := cells(text_of(lead))) > width // 2:
        lead, hang = lead[1:], hang[1:]
    room = max(1, width - indent)
    if block.kind in ("prose", "verbatim", "line"):
        return [
            row
            for index, line in enumerate(_lines(block))
            for row in _wrapped(line, hang if index else lead, hang, room, _fill(block, line))
        ]
    if diff := block.diff:
        return [replace(row, lead=lead + row.lead) for index in block.lines for row in diff.rows(index, room)]
    rows = table_rows(block.text, columns, room, is_head=block.kind == "head") if columns else [_single(block, room)]
    return [replace(row, lead=(hang if index else lead) + row.lead) for index, row in enumerate(rows)]


def _lines(block: Block) -> list[Spans]:
    if block.kind == "verbatim" and block.language:
        return highlight(block.text, block.language, growing=block.growing)
    if block.kind == "verbatim":
        return split_lines([(block.text, block.role)])
    return split_lines(with_role(block.spans or inline(block.text), block.role))


def _fill(block: Block, line: Spans) -> str:
    role = line[0][1] if block.language in DIFF_LANGUAGES else ""
    return f"{role}-line" if role in ("added", "removed") else block.fill


@lru_cache(128)
def _wrapped(line: Spans, lead: Spans, hang: Spans, room: int, fill: str) -> list[Row]:
    pieces = wrap(line, room - 1 if fill and room > 8 else room)
    return [Row(spans, hang if index else lead, tail, fill) for index, (spans, tail) in enumerate(pieces)]


def _single(block: Block, room: int) -> Row:
    match block.kind:
        case "label":
            return Row(_label(block, room))
        case "rule":
            return Row(lead=((block.text.ljust(room, "─")[:room], block.role or "faint"),))
        case "opening" if block.text:
            return Row(
                lead=with_role(clipped(((f" {block.text} ", "muted"),), room), "panel"), tail="", fill=block.fill
            )
        case "opening" | "closing" | "edge":
            edge = {"opening": "▄", "closing": "▀"}.get(block.kind, block.text)
            return Row(tail="", fill=block.fill, edge=edge)
        case _:
            return Row()


def _label(block: Block, room: int) -> Spans:
    if block.ending:
        return clipped(block.spans, room - cells(text_of(block.ending))) + block.ending
    # Where the status would crowd out the name, its first facts go, and at last all but the tick or the cross.
    parts = block.status
    starts = [0, *(index + 1 for index, (text, _) in enumerate(parts) if text == " · "), len(parts) - 1, len(parts)]
    most = max(room // 2, room - cells(text_of(block.spans)) - 2)
    status = next(parts[start:] for start in starts if cells(text_of(parts[start:])) <= most)
    return spread(block.spans, status, room) if status else clipped(block.spans, room)
