"""A flow as lines for a terminal. Shapes and words carry the meaning, and colour only repeats it."""

from collections import deque
from collections.abc import Iterator

from rich.text import Text

from berry_tui.authoring.flow import MARKS, Edge, edges, starting_points
from berry_tui.base.text import one_line
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine

WIDEST_GUIDE = 40
"""A routine that would start further right is drawn below instead."""


class FlowDrawing:
    def __init__(self, build: Build) -> None:
        self._routines = build.routines
        self._pending = deque(starting_points(build))
        self._drawn: set[str] = set()
        self._around: set[str] = set()
        """The routines that lead to the one being drawn."""

    def lines(self) -> Iterator[Text]:
        while self._pending:
            if (routine := self._pending.popleft()).id not in self._drawn:
                yield from self._chain(routine, Text(), "")
                yield Text()
        yield Text("  ").join(Text.assemble(mark, (f" {kind}", "dim")) for kind, mark in MARKS.items())
        yield Text("━▶ next  ┄▷ call  ↺ loop", "dim")

    def _chain(self, routine: Routine, lead: Text, guide: str) -> Iterator[Text]:
        """A plain `next` goes straight down, so that a long pipeline does not drift to the right."""
        chain = []
        while True:
            chain.append(routine.id)
            self._drawn.add(routine.id)
            self._around.add(routine.id)
            yield lead + _heading(routine)
            leaving = edges(routine)
            after = self._routines.get(routine.next.to) if routine.next else None
            straight = after is not None and after.id not in self._drawn
            if straight:
                self._drawn.add(leaving.pop().routine)
            for number, edge in enumerate(leaving, 1):
                yield from self._edge(edge, guide, last=number == len(leaving) and not straight)
            if not (straight and after):
                break
            yield Text(f"{guide}▼", "dim")
            routine, lead = after, Text.assemble((guide, "dim"))
        self._around.difference_update(chain)

    def _edge(self, edge: Edge, guide: str, *, last: bool) -> Iterator[Text]:
        line, head = ("━", "▶") if edge.kind == "next" else ("┄", "▷")
        corner = {"━": "┝┕", "┄": "├└"}[line][last]
        label = (f" {edge.label} " * bool(edge.label), "bold" if edge.kind == "next" else "dim")
        lead = Text.assemble((f"{guide}{corner}{line}", "dim"), label, (f"{line}{head} ", "dim"))
        target = self._routines.get(edge.routine)
        if target is None:
            yield lead + (_name("tool", edge.tool) if edge.tool else Text("end", "italic"))
        elif target.id in self._around:
            yield lead + _name(target.kind, target.name) + Text(" ↺ loop", "yellow")
        elif target.id in self._drawn:
            yield lead + _name(target.kind, target.name) + Text(" (drawn elsewhere)", "dim")
        elif lead.cell_len > WIDEST_GUIDE and edges(target):
            self._pending.appendleft(target)
            yield lead + _name(target.kind, target.name) + Text(" (drawn below)", "dim")
        else:
            yield from self._chain(target, lead, (guide + " │"[not last]).ljust(lead.cell_len))


def _name(kind: str, name: str) -> Text:
    mark, style = MARKS[kind]
    return Text.assemble((f"{mark} ", style), (one_line(name), style if kind == "tool" else f"bold {style}"))


def _heading(routine: Routine) -> Text:
    notes = ["resident"] * (routine.port.input and routine.port.output)
    notes += [f"by {one_line(routine.next.select, 60)}"] if routine.next and routine.next.select else []
    about = f" ({', '.join(notes)})" * bool(notes) + f"  {one_line(routine.description)}" * bool(routine.description)
    return _name(routine.kind, routine.name) + Text(about, "dim")
