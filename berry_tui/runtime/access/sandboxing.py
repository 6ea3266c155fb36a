"""Whether a session may rely on the sandbox. If not, the mode `auto` becomes `ask`, and the person is told why."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.protocol.events import Configured, Noted
from berry_tui.protocol.frames import Page, Snapshot
from berry_tui.protocol.state import SessionState
from berry_tui.runtime.ledger import Ledger
from berry_tui.tools.launch import Launch, Running
from berry_tui.tools.sandbox.obstacles import NO_SANDBOX, check_possible
from berry_tui.tools.sandbox.service import Sandboxes
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import ToolContext

UNTRUSTED = "The mode is ask, since the agent is this folder's own and you have not trusted it. /trust shows more."


class Sandboxing:
    def __init__(self, home: Home, journal: Ledger, sandboxes: Sandboxes) -> None:
        self.sandboxes = sandboxes
        self._home = home
        self._journal = journal
        self._state = journal.state
        self._verdicts: dict[Path, str] = {}
        """For each folder that has been tried: why it has no sandbox, or nothing if it has one."""
        self._untold = ""
        """Why the mode is `ask`, if that was found before the session was stored."""

    def is_proven(self, folder: Path) -> bool:
        return self._verdicts.get(folder) == ""

    def look_again(self) -> None:
        self._verdicts.clear()

    def look(self, scope: Scope, *, untrusted: bool = False) -> None:
        """Leave `auto` for any reason that is plain without a trial."""
        if self._state.settings.mode == "auto":
            try:
                check_possible(scope, self._home)
            except Failure as failure:
                self.fall_back(_without_sandbox(failure))
            if untrusted:
                self.fall_back(UNTRUSTED)

    async def settle(self, scope: Scope, *, untrusted: bool) -> str:
        """Leave `auto` unless the sandbox works. Gives why it was left, if the session is not stored yet."""
        self.look(scope, untrusted=untrusted)
        if not untrusted and (why := await self.prove(scope)):
            self.fall_back(why)
        return self._untold

    async def prove(self, scope: Scope) -> str:
        """Open and try the scope's sandbox, unless that has been done. Gives why there is none, or ""."""
        if scope.real_folder in self._verdicts:
            return self._verdicts[scope.real_folder]
        why = ""
        try:
            await self.sandboxes.prove(scope)
        except Failure as failure:
            if failure.code != NO_SANDBOX:
                raise
            why = _without_sandbox(failure)
        self._verdicts[scope.real_folder] = why
        return why

    async def start(self, context: Callable[[], ToolContext], launch: Launch) -> Running:
        try:
            return await self.sandboxes.start(context, launch)
        except Failure as failure:
            if failure.code == NO_SANDBOX:
                self.look_again()  # The next call finds the same, and asks.
            raise

    def take_untold(self) -> str:
        untold, self._untold = self._untold, ""
        return untold

    def fall_back(self, why: str) -> None:
        state = self._state
        if state.settings.mode != "auto":
            return
        if state.seq:
            self._journal.record(Configured(replace(state.settings, mode="ask")))
            self._journal.record(Noted(why, shown=True))
        else:
            state.settings, self._untold = replace(state.settings, mode="ask"), why
            self._journal.tell(Snapshot(SessionState(state.id, settings=state.settings), Page()))


def _without_sandbox(failure: Failure) -> str:
    return f"The mode is ask, since there is no sandbox: {failure.message}. 'berry doctor' gives the fix."
