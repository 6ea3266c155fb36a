"""One command in a sandbox, from its start to what is said of it at its end.

A command that serves one call after another can `rest` between them, and `resume` if it would be started alike now.
"""

import asyncio
import os
import re
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.tools.launch import Launch
from berry_tui.tools.rules import allowing
from berry_tui.tools.sandbox import variables
from berry_tui.tools.sandbox.box import Confined
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.sandbox.explaining import Ending, explain
from berry_tui.tools.sandbox.gate import Gate
from berry_tui.tools.sandbox.permissions import NETWORK
from berry_tui.tools.sandbox.site import Site
from berry_tui.tools.sandbox.sockets import Connection, Listener
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import ToolContext

_FIRST_LOOKS_SECONDS, _LATER_LOOKS_SECONDS = 0.03, 0.25
"""How often a running command's ports and covers are brought up to date: in its first half minute, and later."""
_CLOCK_SLACK_SECONDS = 0.05
_WRITES = r"""(?:>|\s-(?:o|f|out|keyout)\s|\b(?:cp|mv|tee|touch)\s[^;&|]*)\s*["']?(?:\S*/)?"""


class Command:
    def __init__(
        self,
        site: Site,
        context: Callable[[], ToolContext],
        launch: Launch,
        allowed_writes: Callable[[], int],
        site_of: Callable[[Scope], Awaitable[Site]],
    ) -> None:
        """`allowed_writes` counts the calls that the person has allowed, and that may write a guarded path."""
        self._site = site
        self._context = context
        self._launch = launch
        self._allowed_writes = allowed_writes
        self._site_of = site_of
        self._line = launch.arguments[-1]
        self.gate = Gate(context, self._line, site.is_own)
        self.rules: tuple[str, ...] = ()
        self._started = 0.0
        self._writes_before = 0
        self._status = 0
        self._stopping = False
        self._covers = Covers()
        self._covered: dict[str, tuple[int, int]] = {}
        self._hidden_later: dict[str, str] = {}
        self._closed_ports: set[int] = set()
        self._proxy: Listener | None = None
        self._process: Confined | None = None
        self._following: asyncio.Task[None] | None = None

    async def start(self) -> None:
        site, context, launch = self._site, self._context(), self._launch
        self._enter()
        try:
            if not (context.attended and site.box.processes):
                self.rules = await context.allow_rules()
            await site.follow_ports()
            self._proxy = Listener(await site.box.new_socket(socket.AF_INET), "127.0.0.1", 0, self._serve)
            site.ports.proxies.add(self._proxy.port)
            self._closed_ports = await site.closed_ports(self)
            self._covers, self._covered = await self._covers_now()
            launch = launch._replace(variables=variables.inside(launch.variables, site.map, self._proxy.port))
            self._process = await site.box.start(context, launch, self._covers, self._closed_ports)
        except BaseException:
            self._leave()
            self._close_proxy()
            raise
        self._begin_following()

    async def resume(self) -> bool:
        """Take up another call after `rest`. If that gives False, it has rights that it would not get now."""
        site, context = self._site, self._context()
        if await self._site_of(context.scope) is not site or await self._covers_now() != (self._covers, self._covered):
            return False
        rules = await context.allow_rules()
        # It may hold a connection open that was allowed once, or by a grant that has gone.
        if self._stopping or not all(any(allowing(rules, NETWORK, access)) for access in self.gate.allowed):
            return False
        allowed, self.gate, self.rules = self.gate.allowed, Gate(self._context, self._line, site.is_own), rules
        self.gate.allowed = list({access.subject: access for access in allowed}.values())
        self._enter()
        self._begin_following()
        await site.follow_ports()
        before, self._closed_ports = self._closed_ports, await site.closed_ports(self)
        return bool(site.box.processes) or before == self._closed_ports

    def _enter(self) -> None:
        self._started, self._writes_before = time.time() - _CLOCK_SLACK_SECONDS, self._allowed_writes()
        self._site.tenants.append(self)

    def _begin_following(self) -> None:
        if self._site.box.processes:
            self._following = asyncio.create_task(self._follow())

    async def _covers_now(self) -> tuple[Covers, dict[str, tuple[int, int]]]:
        """Also which file each covered path is, since one that is saved anew loses its cover."""
        site, scope = self._site, self._context().scope
        covers = await asyncio.to_thread(site.covers, scope)
        covers.replaced = await site.git_views.replacements(scope, covers)
        return covers, _identities([*covers.read_only, *covers.hidden, *covers.replaced])

    async def _serve(self, connection: Connection) -> None:
        from berry_tui.tools.sandbox.proxy import serve

        if self in self._site.tenants:
            await serve(self.gate, connection)

    async def _follow(self) -> None:
        """Publish its servers, and hide the secrets that appear. A file that is saved anew has lost its cover too."""
        site, seen, took = self._site, None, 0.0
        while self._process:
            pause = _FIRST_LOOKS_SECONDS if time.time() - self._started < 30 else _LATER_LOOKS_SECONDS
            await asyncio.sleep(max(pause, min(10 * took, 1)))
            began = time.monotonic()
            with suppress(OSError, Failure):  # The next look tries again.
                await site.follow_ports()
                landmarks = await asyncio.to_thread(site.landmarks, scope := self._context().scope)
                guarded = list(self._covers.read_only)
                if (now := (landmarks, _identities([*guarded, *self._covers.hidden, *self._hidden_later]))) != seen:
                    hidden = (await asyncio.to_thread(site.covers, scope, landmarks)).hidden
                    hidden = {path: why for path, why in hidden.items() if not self._is_writing(path)}
                    self._hidden_later |= hidden
                    await self._process.cover(guarded, list(hidden))
                    seen = now
            took = time.monotonic() - began

    def _is_writing(self, path: str) -> bool:
        """Whether this is a new file that the line itself makes, as `openssl -out key.pem` does."""
        return path not in self._covers.hidden and bool(
            re.search(_WRITES + re.escape(os.path.basename(path)), self._line)
        )

    @property
    def asking(self) -> bool:
        return self.gate.asking

    def members(self) -> list[int]:
        return self._process.members() if self._process else []

    async def wait(self) -> int:
        assert self._process
        self._status = await self._process.wait()
        if self._status and self.gate.asking and not (self._launch.lasting or self._stopping):
            await self.gate.outlast()
        return self._status

    def signal(self, number: int) -> None:
        self._stopping = True
        if self._process:
            self._process.signal(number)

    async def close(self, output: str) -> str:
        assert self._process
        self._close_proxy()
        await self._process.close(output)
        return await self.rest(output)

    async def rest(self, output: str) -> str:
        """End the call as `close` does, but keep the process. Nothing watches it meanwhile, so it must only wait."""
        if self not in self._site.tenants:
            return ""
        site, context = self._site, self._context()
        self._leave()
        await self.gate.close()
        if site.ports.published:
            with suppress(OSError):
                await site.follow_ports()
        set_aside = await self._set_aside() if site.writable else {}
        self._covers.hidden |= self._hidden_later
        secrets = variables.withheld_secrets(self._launch.variables) | context.scope.environment.missing
        places = site.map, self._covers, self.gate.stopped, self._closed_ports
        ending = Ending(self._line, str(self._launch.cwd), self._status, output, *places, secrets, set_aside)
        return explain(ending, read_only=not site.writable)

    def _leave(self) -> None:
        self._site.tenants.remove(self)
        if self._following:
            self._following.cancel()

    def _close_proxy(self) -> None:
        if self._proxy:
            self._proxy.close()
            self._site.ports.proxies.discard(self._proxy.port)

    async def _set_aside(self) -> dict[str, str]:
        """While a server runs, the person may make such a path themselves. Then only what the line names counts."""
        landmarks = await asyncio.to_thread(self._site.landmarks, self._context().scope)
        alone = self._allowed_writes() == self._writes_before and not self._launch.lasting
        guarded = {f"{project}/{path}" for project, marks in landmarks.items() for path in marks.guarded}
        new = [path for path in guarded - self._covers.repositories if path.endswith("/.git")]
        new = new if alone or "git" in self._line else []
        made = filter(os.path.lexists, self._covers.absent)
        made_here = [path for path in made if alone or os.path.basename(path) in self._line]
        if not (new or made_here):
            return {}
        from berry_tui.tools.sandbox.aftermath import set_aside

        return await asyncio.to_thread(set_aside, self._site.map, made_here, new, self._started)


def _identities(paths: list[str]) -> dict[str, tuple[int, int]]:
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = (status := os.lstat(path)).st_ino, status.st_ctime_ns
    return found
