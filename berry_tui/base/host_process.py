"""The background host as a process. This imports little, so that the host can start alongside the first paint."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock

LARGEST_LOG_BYTES = 1 << 20
ANOTHER_HOST = 75
"""The exit code of a host that found the home taken."""

# The options of `python -m berry_tui.host`. A host passes them to the version that replaces it, so they never change.
CHECK = "--check"
"""Only find out whether this code could serve the home."""
SUCCEED = "--succeed"
"""Have a host that runs other code make way, and take its place."""
STAY = "--stay"
"""Do not leave when idle."""
LOCK = "--lock"
"""The next word is a descriptor by which this process holds the host's lock already."""


def host_lock(home: Home) -> FileLock:
    return FileLock(home.folder() / "host.lock")


def successor_lock(home: Home) -> FileLock:
    """Held by the process that waits to take the host's place. No other host is started meanwhile."""
    return FileLock(home.folder() / "successor.lock")


def host_log(home: Home) -> Path:
    return home.folder("logs") / "host.log"


def host_command(home: Home, *options: str) -> list[str]:
    return [sys.executable, "-P", "-m", "berry_tui.host", str(home.settings), str(home.data), *options]


def host_environment(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables, but for Python's own, which are set so that the host loads the same Berry as this process."""
    environment = {name: value for name, value in variables.items() if not name.startswith("PYTHON")}
    environment |= {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    # The host has another working folder, and `python -m berry_tui` finds Berry in this one.
    paths = [str(Path(path).absolute()) for path in environment.get("PYTHONPATH", "").split(os.pathsep) if path]
    if (root := str(Path(__file__).parents[2])) == sys.path[0] and root not in paths:
        paths.insert(0, root)
    return environment | ({"PYTHONPATH": os.pathsep.join(paths)} if paths else {})


def spawn_host(home: Home, *options: str, variables: Mapping[str, str] = os.environ) -> "subprocess.Popen[bytes]":
    """Start a host in a session of its own, so that closing the terminal does not reach it."""
    log = host_log(home)
    if log.exists() and log.stat().st_size > LARGEST_LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        return subprocess.Popen(
            with_own_limit(*host_command(home, *options)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=home.data,
            env=host_environment(variables),
            start_new_session=True,
        )


def spawn_host_early(home: Home) -> "subprocess.Popen[bytes] | None":
    """Start a host before the client needs it, unless one runs. If this fails, the client tries again and says why."""
    try:
        return None if host_lock(home).holder() else spawn_host(home)
    except OSError:
        return None


def spawn_successor(home: Home, old_host: int) -> "subprocess.Popen[bytes]":
    """Start the host that replaces another.

    It gets the old host's environment, so that work which relies on that does not depend on who came first after
    an upgrade.
    """
    import psutil

    try:
        variables = psutil.Process(old_host).environ()
    except psutil.Error:
        variables = {}
    return spawn_host(home, SUCCEED, variables=variables or os.environ)


def is_suspended(pid: int) -> bool:
    """Whether the process was stopped by a signal or a debugger."""
    import psutil

    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False
