"""The pane beside the conversation that shows a session's published surfaces."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rich.cells import cell_len
from textual.message import Message

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.events import Published
from berry_tui.protocol.surfaces.catalog import INPUTS
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces.blocks import BLANK, Block, Span, block, clip, paragraph, stack
from berry_tui.tui.surfaces.board import Board
from berry_tui.tui.surfaces.layout import draw
from berry_tui.tui.surfaces.live import LiveSurface

_SLOW_SECONDS = 0.004
_REST = 6
"""After a slow update, the next waits this many times as long, which leaves most of the time to keys."""


class SurfacePane(Board):
    DEFAULT_CSS = """
    SurfacePane { height: 1fr; padding: 0 0 0 1; }
    """

    @dataclass
    class Pressed(Message):
        """Has the fields of the `Press` command."""

        surface: str
        version: int
        component: str
        data: Json
        scope: str
        on_taken: Callable[[], None]
        """To call once the host has taken the press. Until then, what was typed stays."""

    def __init__(self) -> None:
        super().__init__()
        self._session = ""
        self._put_by: dict[str, dict[str, LiveSurface]] = {}
        """Surfaces that the person had begun to fill in, by the session that they have left."""
        self._latest: dict[str, Published] = {}
        self._broken: dict[str, str] = {}
        self._due = False
        self._rest_until = 0.0

    def show(self, surfaces: Mapping[str, Published], session: str) -> None:
        """Call on every change. Changes that come faster than they can be drawn are drawn together."""
        latest = {name: surface for name, surface in surfaces.items() if not surface.removed}
        if session != self._session:
            self._switch_to(session)
        elif list(latest) == list(self._latest) and all(latest[name] is self._latest[name] for name in latest):
            return
        self._latest = latest
        if not self.is_mounted or self._due:
            return
        self._due = True
        if (rest := self._rest_until - time.monotonic()) > 0:
            self.set_timer(rest, self._catch_up)
        else:
            self.call_next(self._catch_up)

    def on_resize(self) -> None:
        self._take_latest()

    def _switch_to(self, session: str) -> None:
        if begun := {name: live for name, live in self.surfaces.items() if live.has_edits}:
            self._put_by[self._session] = begun
        self._session, self.surfaces, self.current = session, self._put_by.pop(session, {}), None
        self._rest_until = 0.0
        self.redraw()

    def _catch_up(self) -> None:
        self._due = False
        started, same_surfaces = time.thread_time(), self._latest.keys() == self.surfaces.keys()
        self._take_latest()
        self.redraw()
        if same_surfaces and (seconds := time.thread_time() - started) > _SLOW_SECONDS:
            self._rest_until = time.monotonic() + min(seconds * _REST, 1)

    def _take_latest(self) -> None:
        before, self.surfaces, self._broken = self.surfaces, {}, {}
        for published in self._latest.values():
            live = before.get(published.surface)
            try:
                if live is None or published.version < live.published.version:
                    live = LiveSurface(published)
                elif live.published is not published:
                    live.update(published)
                self.surfaces[live.name] = live
            except Failure as failure:
                self._broken[published.surface] = failure.message
        if self.current and self.current.surface not in self.surfaces:
            self.current = None

    def lay_out(self, width: int) -> Block:
        parts = []
        for live in self.surfaces.values():
            parts += [BLANK, self._heading(live.name, width), draw(live, live.tree.root, width)]
        for name, message in self._broken.items():
            parts += [BLANK, self._heading(name, width), paragraph(message, width, "removed")]
        return stack(parts[1:])

    def _heading(self, name: str, width: int) -> Block:
        title = clip(one_line(name.replace("_", " ")), width)
        rule = Span(" " + "─" * (width - cell_len(title) - 1), "rule")
        return block([[Span(title, "accent bold" if self.has_focus else "muted"), rule]])

    def pressed(self, live: LiveSurface, button: Node) -> None:
        misfits = live.misfits()
        if button.faults or misfits:
            fields = [node for node in live.tree.root.walk() if node.kind in INPUTS]
            for node in fields:
                live.touch(node)
            self.go_to_node(live, next((node for node in fields if live.fault(node)), button))
            reasons = button.faults or [f"Correct {misfits[0].properties.get('label') or 'the marked field'} first."]
            self.notify(" ".join(reasons), markup=False)
        elif "event" in button.properties:
            version, carried = live.published.version, live.carried_by(button)

            def on_taken() -> None:
                live.deliver(carried, version)
                self.redraw()

            self.post_message(self.Pressed(live.name, version, button.id, live.tree.data, button.scope, on_taken))
