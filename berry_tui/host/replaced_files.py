"""Noticing that Berry's files were replaced under a running host, by an upgrade or an edit.

The host loads modules and starts workers as it needs them, so from then on it could mix two versions. It can do so
only while it is awake. It therefore looks at its files when something wakes it, before it deals with that, and never
while it sleeps.
"""

import logging
import selectors
import subprocess
import time
from collections.abc import Callable

from berry_tui.base.home import Home
from berry_tui.base.host_process import CHECK, host_command, host_environment
from berry_tui.base.own_code import STARTING_SECONDS, installed, is_outdated

LOOK_SECONDS = 2
"""The shortest time between two looks, each of which takes a millisecond or two."""
QUIET_SECONDS = 1
"""An installer that has written nothing for this long counts as finished."""
LONGEST_INSTALL_SECONDS = 10
CHECK_SECONDS = 15
RETRY_SECONDS = 60
"""How soon code that could not start is tried again. It may have lacked only a library."""

log = logging.getLogger(__name__)


class WakingSelector(selectors.DefaultSelector):
    """Lets an event loop call `on_wake`, with the descriptors that woke it, before it runs anything else."""

    def __init__(self) -> None:
        super().__init__()
        self.on_wake: Callable[[list[int]], None] = lambda descriptors: None

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(timeout)
        if ready or timeout != 0:
            self.on_wake([key.fd for key, _ in ready])
        return ready


class ReplacedFiles:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._next_look = time.monotonic() + STARTING_SECONDS
        self._failed_code = ""
        self._next_try = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_look

    def new_code_is_ready(self) -> bool:
        """Whether the host's folder holds other code, which can serve the home.

        Finding out blocks the event loop on purpose: no work may go on meanwhile, since it could load the new files.
        """
        try:
            if not is_outdated() or (installed().digest == self._failed_code and time.monotonic() < self._next_try):
                return False
            _wait_for_installer()
            if not is_outdated():
                return False
            code = installed().digest
            if reason := self._why_it_cannot_start():
                if code != self._failed_code:
                    log.error("Berry's files have changed, but the old code goes on. The new cannot start: %s", reason)
                self._failed_code, self._next_try = code, time.monotonic() + RETRY_SECONDS
            return not reason
        finally:
            self._next_look = time.monotonic() + LOOK_SECONDS

    def _why_it_cannot_start(self) -> str:
        try:
            check = subprocess.run(
                host_command(self._home, CHECK),
                env=host_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=CHECK_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        last_line = check.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return (last_line or f"exit code {check.returncode}") if check.returncode else ""


def _wait_for_installer() -> None:
    deadline = time.monotonic() + LONGEST_INSTALL_SECONDS
    while 0 <= (quiet := time.time() - installed().changed) < QUIET_SECONDS and time.monotonic() < deadline:
        time.sleep(QUIET_SECONDS - quiet)
