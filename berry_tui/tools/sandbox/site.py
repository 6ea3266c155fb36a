"""One workspace's sandbox while it is open: its box, its ports, and the commands that run in it."""

import asyncio
import os
import re
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.tools.rules import allowing
from berry_tui.tools.sandbox import seatbelt
from berry_tui.tools.sandbox.box import Box
from berry_tui.tools.sandbox.covers import Covers, covers_of
from berry_tui.tools.sandbox.denied_paths import denied_paths
from berry_tui.tools.sandbox.gate import Gate
from berry_tui.tools.sandbox.git_views import GitViews
from berry_tui.tools.sandbox.listening import socket_files, who_connected
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.obstacles import NO_SANDBOX, SEATBELT, sandbox_program
from berry_tui.tools.sandbox.permissions import NETWORK, access_to
from berry_tui.tools.sandbox.ports import Ports
from berry_tui.tools.sandbox.probes import probe
from berry_tui.tools.sandbox.settings_copies import copy_settings
from berry_tui.tools.scope import Scope
from berry_tui.tools.timeouts import awake_timeout
from berry_tui.tools.tracking.landmarks import Landmarks
from berry_tui.tools.tracking.service import Tracking

OPENING_SECONDS = 20


class Tenant(Protocol):
    """A command, as its site knows it."""

    gate: Gate
    rules: tuple[str, ...]
    """The rules that allowed anything when it started, if nobody can be asked about a port."""

    def members(self) -> list[int]: ...


class Site:
    def __init__(self, box: Box, map: Map, tracking: Tracking, others: Callable[[], Iterable["Site"]]) -> None:
        self.box = box
        self.map = map
        self.tenants: list[Tenant] = []
        self.ports = Ports(box, self._may_connect)
        self.git_views = GitViews(map)
        self.writable = map.reach(map.projects[0]) == "write"
        self._tracking = tracking
        self._others = others

    @classmethod
    async def open(
        cls, scope: Scope, map: Map, home: Home, tracking: Tracking, others: Callable[[], Iterable["Site"]]
    ) -> "Site":
        """Make the sandbox, and prove it."""
        box: Box | None = None
        try:
            async with awake_timeout(OPENING_SECONDS):
                if (program := sandbox_program(scope)) == SEATBELT:
                    box = seatbelt.Seatbelt(map)
                else:
                    from berry_tui.tools.sandbox.bubblewrap import Bubblewrap

                    box = await Bubblewrap.open(program, map, home)
                await probe(box, map)
            copy_settings(map, scope.environment.variables)
        except BaseException as error:
            if box:
                await box.close()
            if isinstance(error, OSError):
                raise Failure(NO_SANDBOX, f"it cannot be started: {error.strerror or 'it took too long'}") from error
            raise
        return cls(box, map, tracking, others)

    def landmarks(self, scope: Scope) -> dict[str, Landmarks]:
        """This and `covers` read the disk, and block."""
        variables = scope.environment.variables
        return {project: self._tracking.landmarks(Path(project), variables) for project in self.map.projects}

    def covers(self, scope: Scope, landmarks: dict[str, Landmarks] | None = None) -> Covers:
        def named(project: str, pattern: re.Pattern[str]) -> list[str]:
            return self._tracking.paths_like(Path(project), scope.environment.variables, pattern)

        landmarks = landmarks or self.landmarks(scope)
        denied = denied_paths(scope.policy.deny, self.map, named)
        return covers_of(scope, self.map, landmarks, self._sockets_outside(landmarks), denied)

    def _sockets_outside(self, landmarks: dict[str, Landmarks]) -> set[str]:
        """Sockets and pipes that a command could see. Those of the sandbox's own servers are left to it."""
        found = {f"{project}/{path}" for project, marks in landmarks.items() for path in marks.sockets}
        if not self.box.processes:
            return found
        own = (
            [f"/{os.path.normpath(path).lstrip('./')}" for path in socket_files(f"{self.box.processes}/1/net")]
            if found
            else []
        )
        found = {path for path in found if not path.endswith(tuple(own)) and _is_in_use(path)}
        return found | {path for path in socket_files("/proc/net") if self.map.reach(path) != "hidden"}

    async def follow_ports(self) -> None:
        if self.box.processes:
            published = (other for other in self._others() if other.map.projects[0] != self.map.projects[0])
            await self.ports.follow(self._wanted, {port for other in published for port in other.ports.published})

    async def closed_ports(self, tenant: Tenant) -> set[int]:
        """The ports of the person's servers that a command can neither reach nor ask for by connecting."""
        if self.box.processes:
            return {port for port in self.ports.outside if not self._wanted(port)}
        ports = await seatbelt.listening_ports() - self.ports.proxies
        if not self.writable:
            return ports
        return {port for port in ports - self._own_ports() if not _allows(tenant.rules, port)}

    async def is_own(self, port: int) -> bool:
        """Whether a port on the computer's loopback leads to a server that runs in this workspace's sandbox."""
        await self.follow_ports()
        return self.writable and port in self._own_ports()

    def _own_ports(self) -> set[int]:
        """After `/add-dir`, or with another PATH, a workspace has a second sandbox beside the first."""
        sites = {self, *(other for other in self._others() if other.map.projects[0] == self.map.projects[0])}
        if self.box.processes:
            return {port for site in sites for port in site.ports.published}
        return seatbelt.ports_of(member for site in sites for tenant in site.tenants for member in tenant.members())

    def _wanted(self, port: int) -> bool:
        may_ask = any(one.gate.context().attended or _allows(one.rules, port) for one in self.tenants)
        return self.writable and (may_ask or port in self._own_ports())

    async def _may_connect(self, port: int, from_port: int) -> bool:
        """The question goes to the session whose command has connected."""
        tenant = self.tenants[-1] if self.tenants else None
        if len(self.tenants) > 1:
            owners = {member: one for one in self.tenants for member in one.members()}
            if process := await asyncio.to_thread(who_connected, self.box.processes, from_port, owners):
                tenant = owners[process]
            elif len({id(one.gate.context().memory) for one in self.tenants}) > 1:
                return False
        with suppress(Failure):
            if tenant:
                await tenant.gate.allow("localhost", port)
                return True
        return False

    async def close(self) -> None:
        self.ports.close()
        self.git_views.close()
        await self.box.close()


def _allows(rules: tuple[str, ...], port: int) -> bool:
    return any(allowing(rules, NETWORK, access_to("localhost", port)))


def _is_in_use(path: str) -> bool:
    """A socket's file that no server is behind leads nowhere and can be removed."""
    try:
        if Path(path).is_fifo():
            return True
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as trial:
            # A socket of the wrong kind gets another error than a dead one does, and its server notices nothing.
            trial.connect(path)
    except ConnectionRefusedError:
        return not Path(path).is_socket()
    except OSError:
        pass
    return True
