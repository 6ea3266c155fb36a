"""Calling the person back: the bell, a desktop notification, and the terminal's title."""

import os
from collections.abc import Sequence
from typing import Any

from textual.app import App

from berry_tui.base.text import one_line
from berry_tui.protocol.events import Event, Noted
from berry_tui.protocol.frames import Waiting
from berry_tui.tui.internals import write_to_terminal
from berry_tui.tui.shared import Shared

LONG_TURN_SECONDS = 10


class Alerts:
    def __init__(self, app: App[Any], shared: Shared) -> None:
        self._app = app
        self._session = shared.session
        self._known: set[tuple[str, str]] | None = None
        """What waited at the start is no news."""
        self._turn: tuple[str, float] | None = None
        self._title = ""
        self._notifying = False

    def inbox_changed(self, waiting: list[Waiting]) -> None:
        known = self._known
        self._known = {(one.session, one.request.call) for one in waiting}
        if known is None:
            return
        for one in waiting:
            unseen = one.session != self._session.id or not self._app.app_focus
            if unseen and (one.session, one.request.call) not in known:
                self._alert(f"{one.request.asker} needs you", one.request.prompt)
                return

    def heard(self, happened: Sequence[Event]) -> None:
        session = self._session
        for event in happened:
            if isinstance(event, Noted) and event.code == "notification":
                # The host has told its own desktop, which is the person's unless they are far from it.
                self._alert(session.readiness.agent or "Berry", event.text, desktop=_is_remote())
        if not happened:
            return
        began = self._turn[1] if self._turn and self._turn[0] == session.id else happened[0].at
        self._turn = (session.id, began) if session.state.busy else None
        if not session.state.busy and not self._app.app_focus and happened[-1].at - began >= LONG_TURN_SECONDS:
            outcome = "failed" if session.state.failed else "has finished"
            self._alert(f"{session.readiness.agent or 'Berry'} {outcome}", session.state.title)

    def entitle(self) -> None:
        session = self._session
        waiting = len(session.state.requests) + len(session.waiting_elsewhere)
        mark = f"({waiting}) " if waiting else "● " if session.state.busy else ""
        title = mark + " · ".join(filter(None, (one_line(session.state.title, 60), "Berry")))
        if title != self._title:
            self._title = title
            write_to_terminal(self._app, f"\x1b]2;{title}\x07")

    def _alert(self, title: str, body: str, *, desktop: bool = True) -> None:
        if not self._notifying:
            write_to_terminal(self._app, "\a")
            if desktop:
                self._notifying = True
                self._app.run_worker(self._notify(one_line(title, 100), one_line(body)))

    async def _notify(self, title: str, body: str) -> None:
        from berry_tui.base.desktop import notify_desktop

        chosen = "BERRY_NOTIFY" in os.environ
        shown = (chosen or not _is_remote()) and await notify_desktop(title, body, os.environ)
        self._notifying = False
        if not shown and not chosen:
            knows_777 = "VTE_VERSION" in os.environ or os.environ.get("TERM", "").startswith(("foot", "rxvt"))
            lead = "777;notify;Berry;" if knows_777 else "9;Berry: "
            write_to_terminal(self._app, f"\x1b]{lead}{title}: {body}\x07")


def _is_remote() -> bool:
    return "SSH_CONNECTION" in os.environ
