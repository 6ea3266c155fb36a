"""Markdown's block structure, read one line at a time.

markdown-it reads the inline marks. Its block parser needs the whole text, which would make a stream quadratic.
"""

import re

from msgspec.structs import replace

from berry_tui.tui.transcript import tables
from berry_tui.tui.transcript.blocks import Block, Table
from berry_tui.tui.transcript.feed import BLOCK_CHARACTERS, Container, Feed
from berry_tui.tui.transcript.rows import TAB, Span, Spans

_DEEPEST = 16
_BULLETS = "•◦▪"
_QUOTE = re.compile(r" {0,3}> ?")
_ITEM = re.compile(r"( *)(?:[-+*]|(\d{1,9})([.)]))( {1,4}(?! )|[ \t]|$)(?:\[([ xX])\] )?")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,}) *$")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+|$)")
_FENCE = re.compile(r"( {0,3})(`{3,}(?!.*`)|~{3,})[ \t]*([\w+#.-]{0,30})")


class Markdown(Feed):
    def __init__(self, margin: Spans) -> None:
        super().__init__(Block("prose", hang=margin))

    def _line(self, line: str) -> None:
        state = self._state
        if state.joined:
            self._resume(line)
            return
        rest, matched = self._match(line)
        inside = matched == len(state.containers)
        if state.code and inside:
            self._in_fence(line, rest, state.code)
            return
        if state.code:
            self._close_fence(None)
        if inside and state.paragraph and self._recast_paragraph(line, rest):
            return
        rest, opened = self._open(rest, matched)
        if state.paragraph and not opened and _is_prose(rest):
            self._continue_paragraph(line, rest.strip())
            return
        if opened or not inside:
            state.table = None
        state.containers, state.paragraph = (*state.containers[:matched], *opened), False
        if rest.strip() or any(container.marker for container in opened):
            self._leaf(line, rest)
        else:
            state.gap, state.table = Block("gap", source=line), None

    def _match(self, rest: str) -> tuple[str, int]:
        """The line without the prefixes of the open containers that it continues, and how many those are."""
        state = self._state
        for matched, container in enumerate(state.containers):
            if not container.marker:
                if not (quote := _QUOTE.match(rest)):
                    return rest, matched
                rest = rest[quote.end() :]
                continue
            if "\t" in rest:
                rest = _without_leading_tabs(rest, in_code=bool(state.code))
            indent = len(rest) - len(rest.lstrip(" "))
            if indent < container.indent and rest.strip():
                # Models often indent bullets under a numbered item by two spaces, fewer than CommonMark asks for.
                if indent < 2 or not rest.startswith(("- ", "* "), indent) or container.number is None or state.code:
                    return rest, matched
                narrowed = replace(container, indent=indent)
                state.containers = (*state.containers[:matched], narrowed, *state.containers[matched + 1 :])
            rest = rest[min(indent, container.indent) :]
        return rest, len(state.containers)

    def _open(self, rest: str, matched: int) -> tuple[str, list[Container]]:
        known = self._state.containers
        opened: list[Container] = []
        while matched + len(opened) < _DEEPEST and not _RULE.match(rest):
            if quote := _QUOTE.match(rest):
                opened.append(Container())
                rest = rest[quote.end() :]
            elif (item := _ITEM.match(rest)) and (len(item[1]) < 4 or matched):
                sibling = known[matched] if not opened and matched < len(known) else None
                depth = sum(bool(container.marker) for container in (*known[:matched], *opened))
                opened.append(_item(item, sibling, depth))
                rest = rest[item.end() :]
            else:
                break
        return rest, opened

    def _leaf(self, line: str, rest: str) -> None:
        state = self._state
        if state.table and "|" in rest and _is_prose(rest):
            state.table_rows += 1
            state.table.columns = tables.widened(state.table.columns, rest, exactly=state.table_rows < 100)
            self._append(Block("cells", rest, line, table=state.table))
            return
        if state.table:
            state.table, state.gap = None, Block("gap")
        if fence := _FENCE.match(rest):
            state.fence, state.fence_indent = fence[2], len(fence[1])
            self._append(Block("opening", rest[fence.end(2) :].strip(), line, fill="panel"))
            lead = (*self._gutter(), (" ", "panel"))
            state.code = Block("verbatim", lead=lead, hang=lead, fill="panel", language=fence[3].lower())
        elif heading := _HEADING.match(rest):
            title = rest[heading.end() :].rstrip()
            bare = title.rstrip("#")
            state.gap = state.gap or Block("gap")
            self._append(Block("prose", bare.rstrip() if bare.endswith(" ") else title, line, role=_level(heading[1])))
        elif _RULE.match(rest):
            self._append(Block("rule", source=line))
        elif rest.startswith((TAB, "\t")) and not state.containers:
            self._append(Block("verbatim", rest, line))
        else:
            self._append(Block("prose", rest.lstrip(), line))
            state.paragraph = bool(rest.strip())

    def _resume(self, line: str) -> None:
        if self._state.code:
            self._add_verbatim(line, self._state.code)
        elif line:
            self._append(Block("prose", line, line, joined=True))
            self._state.paragraph = self._state.table is None

    def _continue_paragraph(self, line: str, rest: str) -> None:
        last = self.blocks[-1]
        if len(last.text) + len(rest) > BLOCK_CHARACTERS or last.text.count("\n") >= 50:
            self._append(Block("prose", rest, line))
        else:
            self.blocks[-1] = replace(last, text=f"{last.text}\n{rest}", source=f"{last.source}\n{line}")

    def _recast_paragraph(self, line: str, rest: str) -> bool:
        """Makes the paragraph a heading, or its last line a table's head, if this line says so."""
        state, last = self._state, self.blocks[-1]
        before, _, titles = last.text.rpartition("\n")
        if underline := _UNDERLINE.match(rest):
            role = _level("#" if underline[1][0] == "=" else "##")
            self.blocks[-1] = replace(last, role=role, source=f"{last.source}\n{line}")
        elif columns := tables.columns_of(titles, rest):
            source_before, _, source = (last.source or "").rpartition("\n")
            state.table, state.table_rows = Table(columns), 0
            head = replace(last, kind="head", text=titles, source=f"{source}\n{line}", table=state.table)
            self.blocks[-1] = replace(last, text=before, source=source_before) if before else head
            if before:
                state.gap = Block("gap")
                self._append(replace(head, joined=False))
        else:
            return False
        state.paragraph = False
        return True

    def _in_fence(self, line: str, rest: str, code: Block) -> None:
        state, marks = self._state, rest.strip()
        indent = len(rest) - len(rest.lstrip(" "))
        if indent < 4 and marks.startswith(state.fence) and not marks.strip(state.fence[0]):
            self._close_fence(line)
        else:
            self._add_verbatim(rest[min(indent, state.fence_indent) :], code)

    def _close_fence(self, line: str | None) -> None:
        self._settle()
        self._state.code = None
        self._append(Block("closing", source=line, fill="panel"))

    def _append(self, block: Block) -> None:
        state = self._state
        if state.gap and self.blocks:
            settled = next((index for index, container in enumerate(state.containers) if container.fresh), None)
            self.blocks.append(replace(state.gap, lead=self._gutter(settled)))
        state.gap = None
        lead = hang = self._gutter()
        if any(container.fresh for container in state.containers):
            state.containers = tuple(replace(container, fresh=False) for container in state.containers)
            hang = self._gutter()
        quoted = not block.role and any(not container.marker for container in state.containers)
        self.blocks.append(replace(block, lead=lead, hang=hang, role="quote" if quoted else block.role))

    def _gutter(self, depth: int | None = None) -> Spans:
        return (*self._pattern.hang, *map(_prefix, self._state.containers[:depth]))


def _without_leading_tabs(line: str, *, in_code: bool) -> str:
    """The line with its leading tabs as spaces. In code, only the tab that indents the list item is changed."""
    if in_code:
        return TAB + line[1:] if line.startswith("\t") else line
    text = line.lstrip(" \t")
    return line[: len(line) - len(text)].expandtabs(len(TAB)) + text


def _prefix(container: Container) -> Span:
    if not container.marker:
        return "▎ ", "faint"
    if not container.fresh:
        return " " * (len(container.marker) + 1), ""
    return f"{container.marker} ", "success" if container.marker == "✓" else "marker"


def _item(item: re.Match[str], sibling: Container | None, depth: int) -> Container:
    indent, number = max(item.end(4), item.start(4) + 1), int(item[2]) if item[2] else None
    counted = number == 1
    if number and sibling and sibling.number and sibling.counted and number <= sibling.number:
        number, counted = sibling.number + 1, True
    marker = _BULLETS[depth % len(_BULLETS)] if number is None else f"{number}{item[3]}"
    if item[5]:
        box = "☐" if item[5] == " " else "✓"
        marker = box if number is None else f"{marker} {box}"
    return Container(indent, marker, number, counted)


def _level(marks: str) -> str:
    return f"heading{min(len(marks), 3)}"


def _is_prose(rest: str) -> bool:
    return bool(rest.strip()) and not (_FENCE.match(rest) or _HEADING.match(rest) or _RULE.match(rest))
