"""Peers are other people's programs, so they run only where there is no network."""

import os
import shutil
import socket
import subprocess
import sys

_INSIDE = "BERRY_BENCHMARK_NAMESPACE"


def isolate(*, required: bool) -> None:
    """Start this command again in a namespace with only loopback. Berry alone may go on where there can be none."""
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return
    entering = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if _INSIDE not in os.environ and shutil.which("unshare") and _succeeds([*entering, "true"]):
        os.execvpe("unshare", [*entering, sys.executable, *sys.orig_argv[1:]], os.environ | {_INSIDE: "1"})
    if required:
        sys.exit("Peers need a network namespace with only loopback. Make 'unshare -rn ip link set lo up' work.")


def _succeeds(command: list[str]) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
