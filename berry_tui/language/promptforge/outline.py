"""The body of a prompt: its sections, and the Lua blocks and prose of each."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

from berry_tui.language.promptforge.prompt import Block, Section

_LUA_FENCE = re.compile(r"```lua(?: (shared|prompt))?[ \t]*")
_CLOSING_FENCE = re.compile(r" {0,3}`{3,}[ \t]*")
_ITEM = re.compile(r"(?:[-*]|[0-9]+[.)])(?:[ \t]+(.*))?")


def _html_up_to_lua(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A tag in prose would otherwise hide a Lua block that follows with no blank line. A comment is meant to."""
    fences = state.env["fences"]
    following = bisect_right(fences, start)
    if following < len(fences) and not state.src.startswith("<!--", state.bMarks[start] + state.tShift[start]):
        end = min(end, fences[following])
    return html_block(state, start, end, silent)


_BLOCKS = MarkdownIt("commonmark").disable("inline")
_BLOCKS.block.ruler.at("html_block", _html_up_to_lua, {"alt": ["paragraph", "reference", "blockquote"]})
_INLINE = MarkdownIt("commonmark")


class Outline:
    def __init__(self, body: str, first_line: int) -> None:
        self.title: Section | None = None
        self.library: Block | None = None
        self.faults: list[tuple[int, str]] = []
        self._lines = body.split("\n")
        self._first_line = first_line
        self._open: list[Section] = []
        self._named: dict[tuple[int, str], int] = {}
        """The line of each section, by its parent's line and its name."""
        self._prose_start = 0
        fences = [index for index, line in enumerate(self._lines) if _LUA_FENCE.fullmatch(line)]
        tokens = _BLOCKS.parse(body, {"fences": fences})
        for index, token in enumerate(tokens):
            if token.level == 0 and token.map:
                self._take(token, tokens[index + 1].content if token.type == "heading_open" else "", *token.map)
        self._close(len(self._lines))
        if not self.title:
            self._fault(0, "the prompt has no title (H1); add one, as in # Title")

    def blocks(self) -> Iterator[tuple[Section, Block]]:
        if self.title and self.library:
            yield self.title, self.library
        waiting = [self.title] if self.title else []
        for section in waiting:
            waiting += section.children
            yield from ((section, block) for block in section.blocks)

    def _fault(self, index: int, text: str) -> None:
        self.faults.append((self._first_line + index, text))

    def _take(self, token: Token, text: str, start: int, end: int) -> None:
        if token.type == "heading_open" and (self.title or token.tag == "h1"):
            self._close(start)
            self._enter(Section(_plain(text), int(token.tag[1]), self._first_line + start), start)
        elif self.title and token.type == "fence" and (fence := _LUA_FENCE.fullmatch(self._lines[start])):
            self._add_block(fence[1], start, end)
        elif token.type != "hr":
            return
        self._prose_start = end

    def _enter(self, section: Section, index: int) -> None:
        if not section.name:
            self._fault(index, "the heading is empty; give it a name")
        if not self.title:
            self.title, self._open = section, [section]
            return
        if section.level == 1:
            self._fault(index, f"a second title (H1) follows the one on line {self.title.line}; start it with ##")
            return
        while self._open[-1].level >= section.level:
            self._open.pop()
        parent = self._open[-1]
        if section.level > parent.level + 1:
            fix = f"start it with {'#' * (parent.level + 1)}"
            self._fault(index, f"'{section.heading}' skips a level under '{parent.heading}'; {fix}")
        if (first := self._named.setdefault((parent.line, section.name), section.line)) != section.line:
            self._fault(index, f"'{section.heading}' is on line {first} and on line {section.line}; rename one")
        parent.children.append(section)
        self._open.append(section)

    def _add_block(self, variant: str | None, start: int, end: int) -> None:
        section = self._open[-1]
        block = Block("\n".join(self._lines[start + 1 : end - 1]), self._first_line + start + 1)
        where = f"in '{section.heading}'"
        if end - start < 2 or not _CLOSING_FENCE.fullmatch(self._lines[end - 1]):
            self._fault(start, f"{where}, the Lua fence is not closed; end it with a line of ```")
        elif variant == "prompt":
            self._fault(start, f"{where}, the `lua prompt` fence is obsolete; write ```lua, or ```lua shared")
        elif not variant:
            prose = "\n".join(self._lines[self._prose_start : start]).strip()
            section.blocks.append(Block(block.code, block.line, prose))
        elif section is not self.title:
            self._fault(start, f"{where}, a `lua shared` fence is out of place; move it under the title")
        elif self.library:
            self._fault(start, f"there is a `lua shared` fence on line {self.library.line - 1} already; join the two")
        else:
            self.library = block

    def _close(self, end: int) -> None:
        """A section without Lua is a list section if all its lines are items."""
        if len(self._open) < 2 or (section := self._open[-1]).blocks:
            return
        lines = {index: text for index in range(self._prose_start, end) if (text := self._lines[index].strip())}
        items = {index: item[1] for index, text in lines.items() if (item := _ITEM.fullmatch(text))}
        if len(items) == len(lines):
            for index, text in items.items():
                if text:
                    section.items.append(text)
                else:
                    self._fault(index, f"in '{section.heading}', the list has an empty item; fill it in or remove it")


def _plain(text: str) -> str:
    parts = _INLINE.parseInline(text)[0].children or ()
    words = (" " if part.type.endswith("break") else part.content for part in parts)
    return "".join(words).strip()
