"""The background hosts that tests start."""

import os
import signal
from contextlib import suppress

from berry_tui.base.locks import FileLock
from tests.support.processes import eventually, is_gone


def host_pid(home):
    return FileLock(home.data / "host.lock").holder()


def stop_host(home, how=signal.SIGTERM):
    """Signal this home's host, and wait for its end."""
    if (pid := host_pid(home)) and pid != os.getpid():
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        eventually(lambda: is_gone(pid))
