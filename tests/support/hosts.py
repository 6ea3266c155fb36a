"""The background hosts that tests start."""

import os
import signal
import time
from contextlib import suppress

import psutil

from berry_tui.base.locks import FileLock


def host_pid(home):
    return FileLock(home.data / "host.lock").holder()


def eventually(condition, seconds=30):
    """For what happens in another process and sends no event here."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop_host(home, how=signal.SIGTERM):
    """Signal this home's host, and wait for its end."""
    if (pid := host_pid(home)) and pid != os.getpid():
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        eventually(lambda: gone(pid))
