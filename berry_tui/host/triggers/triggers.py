"""The triggers of a home, as the host that fires schedules keeps them going. The database says which there are."""

import asyncio
import logging
import time
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from berry_tui.base.config import load_config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import secret_names
from berry_tui.base.paused import is_paused
from berry_tui.host.ownership import Owned
from berry_tui.host.scheduler import report
from berry_tui.host.triggers.intake import Intake
from berry_tui.host.triggers.pumps import Pumps
from berry_tui.protocol.events import Configured, Event, Scheduled
from berry_tui.runtime.clock import SystemClock
from berry_tui.runtime.services import Services
from berry_tui.store.deliveries import waiting_queues
from berry_tui.store.environments import StoredEnvironment, kept_environment
from berry_tui.store.listing import StandingTrigger, list_triggers

if TYPE_CHECKING:
    from berry_tui.host.triggers.watcher import Watcher
    from berry_tui.host.triggers.webhooks import WebhookServer
    from berry_tui.tools.secrets import Secret

RETRY_SECONDS = 5
_SEEK_SECONDS = 0.5
RERUN_SECONDS = 10
"""Wrong guesses at a webhook's secret have its command run again at most this often."""

log = logging.getLogger(__name__)


class Triggers:
    def __init__(self, services: Services, owned: Owned) -> None:
        self.standing: dict[str, StandingTrigger] = {}
        """By their queues."""
        self.is_real = isinstance(services.clock, SystemClock)
        """A rehearsal's triggers take no port, and watch no files."""
        self._services = services
        self._database = services.database
        self._owned = owned
        self._pumps = Pumps(services.database, owned, self.standing, lambda: is_paused(services.home))
        self.intake = Intake(services.database, services.clock.now, self._pumps.stir)
        self._server: WebhookServer | None = None
        self._port = 0
        self._sought = 0.0
        self._listening = asyncio.Lock()
        self._watcher: Watcher | None = None
        self._stale = self._closed = False
        self._reading: asyncio.Task[None] | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._told: set[str] = set()
        """The sessions that were told that their webhooks fail. It holds "" once a fault has been logged."""
        self.wake()

    @property
    def waiting(self) -> bool:
        """Whether the host must stay. A webhook that is paused still takes deliveries."""
        stays = (one.trigger.webhook or one.schedule.status == "active" for one in self.standing.values())
        return bool(self._reading or self._retry) or any(stays)

    def heard(self, event: Event) -> None:
        if isinstance(event, Configured) and self._watcher:
            self.wake()  # Its folder may have moved.
        elif isinstance(event, Scheduled):
            now = event.schedule
            known = self.standing.get(now.trigger.queue) if now.trigger else None
            same = known and (known.schedule.version, known.schedule.status) == (now.version, now.status)
            if (now.trigger and not same) or (event.created and now.claim and (now.trigger or self.standing)):
                self.wake()

    def wake(self) -> None:
        """Read the triggers afresh."""
        self._stale = True
        if not (self._reading or self._closed):
            self._reading = asyncio.create_task(self._read_while_stale())

    async def current(self) -> None:
        """Wait until the triggers that are stored now are being served."""
        self.wake()
        if self._reading:
            await asyncio.wait([self._reading])

    async def close(self) -> None:
        self._closed = True
        for pending in (self._reading, self._retry):
            if pending:
                pending.cancel()
        self.standing.clear()
        tasks = [*self._pumps.close(), *(self._watcher.close() if self._watcher else ())]
        await asyncio.gather(*tasks, *filter(None, [self._reading]), self._stop_listening(), return_exceptions=True)

    async def _read_while_stale(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None
        try:
            while self._stale:
                self._stale = False
                await self._read()
            self._told.discard("")
        except Exception as error:  # noqa: BLE001 - Nothing may end the triggers.
            if "" not in self._told:
                self._told.add("")
                report("Triggers wait", error)
            self._retry = asyncio.get_running_loop().call_later(RETRY_SECONDS, self.wake)
        self._reading = None
        self._owned.on_change()

    async def _read(self) -> None:
        await self._database.flush()
        found, had_webhooks = await list_triggers(self._database), self._has_webhooks
        for queue, old in list(self.standing.items()):
            if queue not in found or not found[queue].is_same(old):
                self._pumps.stop(queue)
                self.intake.forget(queue)
                del self.standing[queue]
        self.standing |= found
        if found:
            await self._database.flush()  # A pump that was stopped may have taken a delivery just before.
            running = {queue for queue, one in found.items() if one.schedule.running}
            for queue in running | await waiting_queues(self._database, found):
                self._pumps.stir(queue)
            self._pumps.hurry()
        if self.is_real:
            self._watch_files()
            if self._has_webhooks:
                await self._listen_or_tell()
            elif had_webhooks:
                await self._stop_listening()

    @property
    def _has_webhooks(self) -> bool:
        return any(one.trigger.webhook for one in self.standing.values())

    def _watch_files(self) -> None:
        watched = {
            queue: one for queue, one in self.standing.items() if one.trigger.files and one.schedule.status == "active"
        }
        if watched and not self._watcher:
            from berry_tui.host.triggers.watcher import Watcher

            self._watcher = Watcher(self._services, self._owned, self._pumps)
            self._pumps.on_idle = self._watcher.stir
        if self._watcher:
            self._watcher.follow(watched)

    async def listen(self) -> int:
        """Serve webhooks, and give the port."""
        from berry_tui.base.webhook_port import listen_for_webhooks, webhook_port

        if self._server and webhook_port(self._services.home) not in (0, self._port):
            await self._stop_listening()
        async with self._listening:
            if not self._server:
                # The import is slow enough to be noticed in a chat.
                await asyncio.to_thread(import_module, "aiohttp.web")
                from berry_tui.host.triggers.webhooks import WebhookServer

                listening = listen_for_webhooks(self._services.home)
                self._server = WebhookServer(self.intake, self._webhook_at, self._secret_of)
                self._port = listening.getsockname()[1]
                await self._server.start(listening)
            return self._port

    async def _listen_or_tell(self) -> None:
        try:
            await self.listen()
        except Failure as failure:
            if not self._server:
                for standing in [one for one in self.standing.values() if one.trigger.webhook]:
                    await self._tell(standing, failure)
            raise

    async def _stop_listening(self) -> None:
        async with self._listening:
            server, self._server = self._server, None
            if server:
                await server.close()

    async def _webhook_at(self, path: str) -> StandingTrigger | None:
        queue = path.removeprefix("/hooks/").partition("/")[0]
        # Another process may have made it just now. A stranger who tries many paths must not keep the reading going.
        if queue not in self.standing and time.monotonic() - self._sought > _SEEK_SECONDS:
            self._sought = time.monotonic()
            self.wake()
        if self._reading:
            await asyncio.wait([self._reading])
        if self._closed:
            raise Failure("closed", "The host is stopping.")
        found = self.standing.get(queue)
        return found if found and found.trigger.webhook and found.trigger.address == path else None

    async def _secret_of(self, standing: StandingTrigger) -> "Secret":
        """A webhook's secret, ready for use. Its session is not needed for that, and may be another process's."""
        from berry_tui.tools.secrets import Secret

        home = self._services.home
        try:
            if session := self._owned.sessions.get(standing.session):
                config, environment = session.setup.config, session.setup.scope().environment
            else:
                config = load_config(home)
                environment = await self._stored_environment(standing.session, secret_names(config))
            secret = Secret(standing.trigger.secret, config, environment, home, RERUN_SECONDS)
            await secret.value()
        except Failure as failure:
            await self._tell(standing, failure)
            raise
        self._told.discard(standing.session)
        return secret

    async def _stored_environment(self, session: str, keys: frozenset[str]) -> Environment:
        stored = await kept_environment(self._database, session)
        return self._services.vault.open(stored or StoredEnvironment({}, {}), keys)

    async def _tell(self, standing: StandingTrigger, failure: Failure) -> None:
        """Tell the person, once, that calls are being turned away."""
        if standing.session not in self._told:
            self._told.add(standing.session)
            text = f"Calls to the {standing.trigger.origin} are turned away. {failure.message}"
            log.error("%s", text)
            with suppress(Failure):
                async with self._owned.holding(standing.session) as home:
                    home.schedules.alert(text)
