"""Starting the background host. It imports little, so that the host can start alongside the first paint."""

import subprocess
import sys
from pathlib import Path

from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock

LARGEST_LOG_BYTES = 1 << 20


def host_lock(home: Home) -> FileLock:
    return FileLock(home.folder() / "host.lock")


def host_log(home: Home) -> Path:
    return home.folder("logs") / "host.log"


def host_command(home: Home) -> list[str]:
    return [sys.executable, "-P", "-m", "berry_tui.host", str(home.settings), str(home.data)]


def spawn_host(home: Home) -> "subprocess.Popen[bytes]":
    """In a session of its own, so that closing the terminal does not reach it."""
    log = host_log(home)
    if log.exists() and log.stat().st_size > LARGEST_LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        return subprocess.Popen(
            with_own_limit(*host_command(home)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=home.data,
            start_new_session=True,
        )


def spawn_host_early(home: Home) -> "subprocess.Popen[bytes] | None":
    """A head start, unless the host runs. If it fails, the client tries again and says what is wrong."""
    try:
        return None if host_lock(home).holder() else spawn_host(home)
    except OSError:
        return None
