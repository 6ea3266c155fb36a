"""A Text component's Markdown. The parser only ever yields spans, so no text is read as terminal markup."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from berry_tui.base.text import printable
from berry_tui.protocol.surfaces.functions import host_of
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces.blocks import BLANK, Block, Line, Span, Stop, block, indent, paragraph, stack, wrap
from berry_tui.tui.transcript.inline import new_parser

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKDOWN = re.compile(r"[*`]|~~|\]\(|<http|\b_|^ *(?:[#>+-]|\d+\. )", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} ")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike"}


def is_heading(node: Node) -> bool:
    return node.kind == "Text" and bool(_HEADING.match(node.properties["text"]))


def prose(surface: str, node: Node, width: int) -> Block:
    text = node.properties["text"].expandtabs(4).strip("\n")
    roles = "muted" if node.properties.get("variant") == "caption" else ""
    if not text:
        return block([])
    # A lone "-" or "***" is a value, not an empty list or a rule.
    if not _MARKDOWN.search(text) or not re.search(r"[^\W_]", text):
        return paragraph(text, width, roles)
    return _Prose(surface, node, roles).blocks(list(reversed(_tokens(text))), width, spaced=True)


@cache
def _parser() -> "MarkdownIt":
    # Link definitions would hide their line, and the others misread plain output.
    return new_parser().disable(["reference", "code", "lheading", "entity"])


@lru_cache(64)
def _tokens(text: str) -> "list[Token]":
    return _parser().parse(text)


class _Prose:
    def __init__(self, surface: str, node: Node, roles: str) -> None:
        self.surface = surface
        self.node = node
        self.roles = roles
        self.links = 0

    def blocks(self, tokens: "list[Token]", width: int, *, spaced: bool, roles: str = "") -> Block:
        """Takes tokens from the end of the list, up to the one that closes their container."""
        parts: list[Block] = []
        while tokens and (token := tokens.pop()).nesting >= 0:
            parts += [BLANK] if parts and spaced else []
            match token.type:
                case "inline":
                    parts.append(block(wrap(self.inline(token.children or [], roles), width)))
                case "fence":
                    parts.append(indent(paragraph(token.content.rstrip("\n"), width - 2, "code"), Span("  ")))
                case "hr":
                    parts.append(block([[Span("─" * width, "rule")]]))
                case "blockquote_open":
                    bar = Span("│ ", "rule")
                    parts.append(indent(self.blocks(tokens, width - 2, spaced=True, roles="muted"), bar, bar))
                case "list_item_open":
                    marker = f"{token.info}{token.markup} " if token.info else "• "
                    item = self.blocks(tokens, width - len(marker), spaced=False, roles=roles)
                    parts.append(indent(item if item.height else BLANK, Span(marker, "muted")))
                case _:
                    inner = "bold" if token.tag[0] == "h" else roles
                    inner += " accent" if token.tag in ("h1", "h2") else ""
                    parts.append(self.blocks(tokens, width, spaced=False, roles=inner))
        return stack(parts)

    def inline(self, tokens: "Sequence[Token]", outer: str) -> Line:
        spans: Line = []
        roles, link, start = [self.roles, outer], None, 0
        for token in tokens:
            if token.tag in _EMPHASIS:
                roles = [*roles, _EMPHASIS[token.tag]] if token.nesting > 0 else roles[:-1]
            elif token.type == "link_open":
                link, start = self.link(str(token.attrs["href"])), len(spans)
            elif token.type == "link_close":
                spans += _destination(link, spans[start:])
                link = None
            elif token.type == "image":
                image = self.link(str(token.attrs["src"]))
                spans += [Span(token.content or "Image", "link" if image else "", image), *_destination(image, [])]
            else:
                text = "\n" if token.type.endswith("break") else printable(token.content)
                own = "link" if link else "code" if token.type == "code_inline" else ""
                spans.append(Span(text, " ".join((*roles, own)), link))
        return spans

    def link(self, url: str) -> Stop | None:
        self.links += 1
        return Stop(self.surface, self.node, self.links, url) if host_of(url) else None


def _destination(link: Stop | None, words: Line) -> Line:
    """Says where a link leads, since its words may not."""
    if not link or "".join(span.text for span in words) == link.url:
        return []
    return [Span(f" ({host_of(link.url)})", "muted")]
