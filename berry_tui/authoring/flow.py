"""How the routines of a build connect, and the same as Mermaid."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from berry_tui.base.text import one_line
from berry_tui.language.build import Build
from berry_tui.language.routine import LOAD, Routine

MARKS = {
    "generator": ("●", "green"),
    "classifier": ("◆", "magenta"),
    "code": ("■", "blue"),
    "prompt": ("◈", "bright_blue"),
    "acp": ("◎", "green"),
    "content": ("≡", "yellow"),
    "tool": ("○", "cyan"),
}
_SHAPES = {
    "generator": "({})",
    "classifier": "{{{}}}",
    "code": "[[{}]]",
    "content": ">{}]",
    "prompt": "([{}])",
    "acp": "(({}))",
    "tool": "[/{}/]",
}


class Edge(NamedTuple):
    kind: Literal["configure", "call", "reference", "next"]
    label: str
    routine: str = ""
    tool: str = ""
    """With neither `routine` nor this, the call ends."""


def edges(routine: Routine) -> list[Edge]:
    """In the order in which they can happen."""
    found = []
    if routine.configure:
        found.append(Edge("configure", f"configure {', '.join(routine.configure.fields)}", routine.configure.routine))
    for use in routine.tools:
        if use.name != LOAD:
            label = ("async" if use.is_async else "call") + " +output" * use.output + " deferred" * bool(use.address)
            found.append(Edge("call", label, use.routine, "" if use.routine else use.name))
    called = {edge.routine for edge in found}
    found += [Edge("reference", "refers to", id) for id in routine.references.values() if id not in called]
    if next := routine.next:
        for label, target in (next.cases or {"": next.to}).items():
            shown = one_line(label, 60) or '""' * bool(next.cases)
            found.append(Edge("next", shown, tool=LOAD) if target == LOAD else Edge("next", shown, target or ""))
    return found


def starting_points(build: Build) -> list[Routine]:
    """The entry or, for a whole folder, all but content, beginning with those that nothing leads to."""
    if build.entry:
        return [build.routines[build.entry]]
    reached = {edge.routine for one in build.routines.values() for edge in edges(one) if edge.routine != one.id}
    runnable = (routine for routine in build.routines.values() if routine.kind != "content")
    return sorted(runnable, key=lambda routine: (routine.id in reached, routine.kind == "classifier", routine.name))


def mermaid(build: Build) -> Iterator[str]:
    names: dict[tuple[str, str], str] = {}
    lines: list[str] = []
    pending: list[Routine] = []

    def node(key: str, kind: str, label: str) -> str:
        if (kind, key) not in names:
            names[kind, key] = f"n{len(names)}"
            lines.append(names[kind, key] + _SHAPES.get(kind, "(({}))").format(_quoted(label)))
            if kind not in ("tool", "end"):
                pending.append(build.routines[key])
        return names[kind, key]

    for routine in starting_points(build):
        node(routine.id, routine.kind, routine.name)
    for routine in pending:
        for edge in edges(routine):
            if target := build.routines.get(edge.routine):
                to = node(target.id, target.kind, target.name)
            else:
                to = node(edge.tool, "tool", edge.tool) if edge.tool else node(routine.id, "end", "end")
            arrow = ("==>" if edge.kind == "next" else "-.->") + f"|{_quoted(edge.label)}|" * bool(edge.label)
            lines.append(f"{names[routine.kind, routine.id]} {arrow} {to}")
    yield "flowchart TD"
    yield from (f"    {line}" for line in lines)


def _quoted(text: str) -> str:
    # Mermaid reads a label as Markdown and HTML, so only what is plain in both stays as it is.
    special = r"[^\w .,+-]|^[_+-]|_$|(?<=\W)_|_(?=\W)|(?<=\d)\.(?= )"
    return '"' + re.sub(special, lambda found: f"#{ord(found[0])};", text) + '"'
