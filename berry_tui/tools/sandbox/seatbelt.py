"""The sandbox on macOS: each command runs under `sandbox-exec`, with a profile made from the map.

In a profile the last rule that matches decides. Commands share the computer's loopback, so the person's own servers
are denied port by port.
"""

import asyncio
import re
import socket
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress

from berry_tui.base.paths import above
from berry_tui.tools.launch import Launch
from berry_tui.tools.process_group import ProcessGroup
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.obstacles import SEATBELT
from berry_tui.tools.tool import ToolContext

_SERVICES = (
    *("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "system.notification_center"),
    *("system.logger", "logd", "bsd.dirhelper", "trustd.agent", "FSEvents", "PowerManagement.control"),
)
"""What programs need to look up a user, check a certificate or watch files. The keychain is not among them."""
_ALWAYS = (
    "(version 1)",
    "(deny default)",
    "(allow process-fork process-exec sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)",
    "(allow signal process-info* (target same-sandbox))",
    '(allow file-read* (literal "/") (literal "/dev") (literal "/dev/random") (literal "/dev/urandom"))',
    '(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty")'
    ' (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd"))',
    "(allow file-read* file-write-data file-ioctl"
    ' (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))',
    '(allow file-ioctl (regex #"^/dev/ttys"))',
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_LISTENER = re.compile(r"^tcp\S*\s+\d+\s+\d+\s+\S+\.(\d+)\s.*\bLISTEN", re.MULTILINE)


def profile(map: Map, covers: Covers, closed_ports: Collection[int]) -> str:
    lines = [*_ALWAYS, *_rule("allow mach-lookup", "global-name", (f"com.apple.{name}" for name in _SERVICES))]
    on_the_way = {folder for path in (*map.zones, *map.links) for folder in above(path)}
    for path, reach in sorted(map.zones.items(), key=lambda zone: zone[0].split("/")):
        lines += _rule("deny file-read* file-write*", "subpath", [path])
        if reach != "hidden":
            lines += _rule("allow file-read*" + " file-write*" * (reach == "write"), "subpath", [path])
    lines += _rule("allow file-read-metadata", "literal", (*on_the_way, *map.links, "/tmp"))
    own = (map.own.scratch, *(path for path in map.projects if map.reach(path) == "write"))
    lines += _rule("allow network-bind network-inbound network-outbound", "subpath", own)
    lines += _rule("deny file-write*", "subpath", (*covers.read_only, *covers.absent))
    lines += _rule("deny file-write-unlink", "literal", (*covers.pinned, *map.projects))
    lines += _rule("deny file-read-data file-read-xattr file-write* network-outbound", "subpath", covers.hidden)
    lines += _rule("deny network-outbound", "remote ip", (f"localhost:{port}" for port in closed_ports))
    return "\n".join(lines)


def _rule(verdict: str, kind: str, values: Iterable[str]) -> list[str]:
    quoted = sorted('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"' for value in values)
    # A rule with no filter would concern everything.
    return [f"({verdict} {' '.join(f'({kind} {value})' for value in quoted)})"] if quoted else []


async def listening_ports() -> set[int]:
    netstat = await asyncio.create_subprocess_exec("/usr/sbin/netstat", "-an", "-p", "tcp", stdout=subprocess.PIPE)
    listed = (await netstat.communicate())[0].decode(errors="replace")
    if netstat.returncode:
        raise OSError(0, "netstat cannot list this computer's servers")
    return set(map(int, _LISTENER.findall(listed)))


def ports_of(processes: Iterable[int]) -> set[int]:
    import psutil

    ports = set()
    for process in processes:
        with suppress(psutil.Error):
            connections = psutil.Process(process).net_connections("tcp")
            ports |= {one.laddr[1] for one in connections if one.laddr and one.status == psutil.CONN_LISTEN}
    return ports


class Seatbelt:
    alive = True
    processes = ""

    def __init__(self, map: Map) -> None:
        self._map = map

    async def new_socket(self, family: int, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
        return socket.socket(family, kind, protocol)

    async def start(
        self, context: ToolContext | None, launch: Launch, covers: Covers, closed_ports: Collection[int]
    ) -> "_Command":
        arguments = [SEATBELT, "-p", profile(self._map, covers, closed_ports), *launch.arguments]
        return await _Command.start(context, launch._replace(arguments=arguments))

    async def close(self) -> None:
        pass


class _Command(ProcessGroup):
    async def cover(self, read_only: list[str], hidden: list[str]) -> None:
        """A profile cannot be changed. It goes by paths, so a file that is replaced stays covered."""
