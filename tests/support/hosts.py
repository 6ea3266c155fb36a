"""The background hosts that tests start."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from berry_tui.base.locks import FileLock
from tests.support.processes import eventually, is_gone


def host_pid(home):
    return FileLock(home.data / "host.lock").holder()


@contextmanager
def host_after(home, statements):
    """A host that has run these Python statements first."""
    with subprocess.Popen(
        [sys.executable, "-c", f"{statements}\nfrom berry_tui.cli import main; main()", "host", "serve"]
    ) as host:
        try:
            eventually((home.data / "host.sock").exists)
            yield
            assert host.poll() is None
        finally:
            host.kill()


def stop_host(home, how=signal.SIGTERM):
    """Signal this home's host, and wait for its end."""
    if (pid := host_pid(home)) and pid != os.getpid():
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        eventually(lambda: is_gone(pid))
