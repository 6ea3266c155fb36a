"""Calling the person back: the bell, a desktop notification, and the terminal's title."""

import asyncio
import fcntl
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from textual.app import App

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.front.titles import terminal_title
from berry_tui.protocol.events import Event, Noted
from berry_tui.protocol.frames import Waiting
from berry_tui.tui.internals import write_to_terminal
from berry_tui.tui.shared import Shared

LONG_TURN_SECONDS = 10
UNFOCUSED_DELAY_SECONDS = 0.1
"""So that of several windows, the one that the person is at alerts."""
_KEPT_CLAIMS = 2000


class _News(NamedTuple):
    title: str
    body: str
    request: Json = None

    @classmethod
    def of(cls, waiting: Waiting) -> "_News":
        return cls(f"{waiting.request.asker} needs you", waiting.request.prompt, waiting.for_programs())


class Alerts:
    def __init__(self, app: App[Any], shared: Shared) -> None:
        self._app = app
        self._session, self._home, self._jobs = shared.session, shared.preferences.home, shared.jobs
        self._known: set[str] | None = None
        """The requests of the last inbox. It is None until the first, whose requests are no news."""
        self._turn: tuple[str, float] | None = None
        """The session whose turn is going on, and when that began."""
        self._title = ""
        self._notifying = False

    def inbox_changed(self, waiting: list[Waiting]) -> None:
        requests = {one.key: one for one in waiting}
        known, self._known = self._known, set(requests)
        if known is None:
            return
        in_view = self._session.id if self._app.app_focus else ""
        news = {cause: one for cause, one in requests.items() if cause not in known and one.session != in_view}
        self._alert({cause: _News.of(one) for cause, one in news.items()})

    def heard(self, happened: Sequence[Event]) -> None:
        session, agent = self._session, self._session.readiness.agent or "Berry"
        for event in happened:
            if isinstance(event, Noted) and event.code == "notification":
                # The host has told its own desktop, which is the person's unless they are far from it.
                self._alert({_cause(session.id, event): _News(agent, event.text)}, desktop=_is_remote())
        if not happened:
            return
        began = self._turn[1] if self._turn and self._turn[0] == session.id else happened[0].at
        self._turn = (session.id, began) if session.state.busy else None
        if not session.state.busy and not self._app.app_focus and happened[-1].at - began >= LONG_TURN_SECONDS:
            outcome = "failed" if session.state.failed else "has finished"
            self._alert({_cause(session.id, happened[-1]): _News(f"{agent} {outcome}", session.state.title)})

    def entitle(self) -> None:
        title = terminal_title(self._session.state)
        if title != self._title:
            self._title = title
            write_to_terminal(self._app, f"\x1b]2;{title}\x07")

    def entitle_again(self) -> None:
        """The terminal had its own title while the shell or an editor was using it."""
        self._title = ""
        self.entitle()

    def _alert(self, causes: dict[str, _News], *, desktop: bool = True) -> None:
        """Alert once, with the title and body of the first of these causes that no other window has taken."""

        async def alert() -> None:
            if not self._app.app_focus:
                await asyncio.sleep(UNFOCUSED_DELAY_SECONDS)
            if (won := claim(self._home, list(causes))) and not self._notifying:
                write_to_terminal(self._app, "\a")
                if desktop:
                    title, body, request = causes[won[0]]
                    await self._notify(one_line(title, 100), one_line(body), request)

        if causes:
            self._jobs.spawn(alert)

    async def _notify(self, title: str, body: str, request: Json) -> None:
        from berry_tui.base.desktop import notify_desktop

        chosen, self._notifying = "BERRY_NOTIFY" in os.environ, True
        shown = (chosen or not _is_remote()) and await notify_desktop(title, body, os.environ, request)
        self._notifying = False
        if not shown and not chosen:
            knows_777 = "VTE_VERSION" in os.environ or os.environ.get("TERM", "").startswith(("foot", "rxvt"))
            lead = "777;notify;Berry;" if knows_777 else "9;Berry: "
            write_to_terminal(self._app, f"\x1b]{lead}{title}: {body}\x07")


def claim(home: Home, causes: list[str]) -> list[str]:
    """The causes that no window of this home had claimed, and that are now this one's.

    Every window hears of the same events. If the claims cannot be kept, each alerts, which is better than none.
    """
    try:
        with os.fdopen(
            os.open(home.folder() / "alerted", os.O_RDWR | os.O_CREAT, 0o600), "r+", errors="replace"
        ) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            claimed = dict.fromkeys(file.read().splitlines())
            won = [cause for cause in causes if cause not in claimed]
            file.seek(0)
            file.write("".join(f"{cause}\n" for cause in [*claimed, *won][-_KEPT_CLAIMS:]))
            file.truncate()
    except (OSError, Failure):
        return causes
    return won


def _cause(session: str, event: Event) -> str:
    """Names an event in every window alike. The time tells it from one of a deleted session that had the same id."""
    return f"{session} {event.seq} {event.at}"


def _is_remote() -> bool:
    return "SSH_CONNECTION" in os.environ
