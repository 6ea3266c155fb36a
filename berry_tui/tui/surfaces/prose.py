"""Draws a Text component. Its Markdown only ever becomes spans, so no text is read as terminal markup."""

import re
from collections.abc import Iterator
from itertools import count, groupby

from rich.cells import cell_len

from berry_tui.protocol.surfaces.functions import host_of
from berry_tui.protocol.surfaces.markdown import Paragraph, paragraphs
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces.blocks import Block, Line, Span, Stop, block, hang, padded, text_size, width_of
from berry_tui.tui.surfaces.flex import Size, widest

_HEADING = re.compile(r"\s*#{1,6}\s")


def is_heading(node: Node) -> bool:
    return node.kind == "Text" and bool(_HEADING.match(node.properties["text"]))


def prose_size(node: Node) -> Size:
    links = count(1)
    return widest(
        padded(text_size("".join([span.text for span in _spans("", node, one, links)])), cell_len(one.lead))
        for one in paragraphs(node.properties["text"])
    )


def prose(surface: str, node: Node, width: int, lean: int) -> Block:
    """With `lean`, each line is moved that many halves of its spare room to the right, unless it is in a list."""
    found, links = paragraphs(node.properties["text"]), count(1)
    lines: list[Line] = []
    for one in found:
        if one.kind == "rule":
            spans = [Span("─" * max(width - cell_len(one.lead), 1), "rule")]
        else:
            spans = _spans(surface, node, one, links)
        lines += hang(Span(one.lead, "muted"), spans, width, Span(one.hang, "muted"))
    # Lines that their author broke or indented keep their places among each other.
    if lean and not any(one.lead or "\n" in one.text for one in found):
        return block([[Span(" " * ((width - width_of(line)) * lean // 2)), *line] for line in lines])._replace(
            width=width
        )
    return block(lines)


def _spans(surface: str, node: Node, paragraph: Paragraph, links: Iterator[int]) -> Line:
    base = "muted " if node.properties.get("variant") == "caption" else ""
    if len(paragraph.phrases) == 1 and not (one := paragraph.phrases[0]).url:
        return [Span(one.text, base + one.roles)]
    spans: Line = []
    for url, group in groupby(paragraph.phrases, lambda one: one.url):
        phrases = list(group)
        link = Stop(surface, node, next(links), url) if url and host_of(url) else None
        spans += [Span(one.text, f"{base}{one.roles} link" if link else base + one.roles, link) for one in phrases]
        if link and "".join(one.text for one in phrases) != url:  # A link's words may not say where it leads.
            spans.append(Span(f" ({host_of(url)})", "muted"))
    return spans
