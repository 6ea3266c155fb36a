"""One model file, served by a child process that starts when it is needed and ends when it is long unused."""

import asyncio
import logging
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from berry_tui.base.config import ModelSettings
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.models.apis.dialects import LLAMA_CPP
from berry_tui.models.apis.exchange import ApiConnection
from berry_tui.models.apis.target import Target
from berry_tui.models.capabilities import with_settings
from berry_tui.models.connection import ModelFailure, ModelInfo, OnDelta, Reply, Request
from berry_tui.models.engine.process import HARDWARE_VARIABLES, EngineProcess
from berry_tui.models.engine.reading_ahead import ReadingAhead
from berry_tui.models.engine.saved_prompts import SavedPrompts
from berry_tui.models.engine.weights import KNOWN, TINY
from berry_tui.models.http.curl import Clients
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.keys import Key
from berry_tui.models.providers import discovery
from berry_tui.models.providers.presets import BASIC_PARAMETERS

IDLE_SECONDS = 1800
_OWN_CONTEXT = 16_384

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, name: str, path: Path, home: Home, clients: Clients, environment: Mapping[str, str]) -> None:
        self._path = path
        self._home = home
        self._log = home.folder("logs") / "engine.log"
        self._clients = clients
        self._environment = dict(environment)
        self._settings = KNOWN[name].facts if name in KNOWN else ModelSettings(context=_OWN_CONTEXT)
        info = ModelInfo(provider="local", id=name.removeprefix("local/"), supported_parameters=BASIC_PARAMETERS)
        self.info = with_settings(structs.replace(info, tools="barely" if name == TINY.name else "yes"), self._settings)
        self._child: EngineProcess | None = None
        self._chat: ApiConnection | None = None
        self._ahead: ReadingAhead | None = None
        self._is_fresh = False
        """Whether its process has read nothing yet."""
        self.has_served = False
        self._starting = asyncio.Lock()
        self._answering = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        # It answers one request at a time, and a long wait in its own queue would look like a broken stream.
        async with self._answering:
            chat = await self.start()
            try:
                if self._is_fresh:
                    await self._read_ahead(request)
                return await chat.complete(request, on_delta)
            except ModelFailure as failure:
                if failure.code not in ("unreachable", "connection"):
                    raise
                # Its exit may not have been noticed yet, and the next request must start a new one.
                if self._chat is chat:
                    await self.stop()
                message = f"{self.info.name} stopped, perhaps for lack of memory. The log is {self._log}."
                raise ModelFailure("unreachable", message, retryable=True, usage=failure.usage) from failure
            finally:
                self._note_use()

    async def read_ahead(self, request: Request) -> None:
        async with self._answering:
            await self.start()
            await self._read_ahead(request)

    async def _read_ahead(self, request: Request) -> None:
        is_fresh, self._is_fresh = self._is_fresh, False
        try:
            if self._ahead:
                await self._ahead.read(request, is_fresh=is_fresh)
        except (ModelFailure, OSError) as error:
            # The request itself then reads them, or says what is wrong.
            log.info("%s did not read its instructions ahead: %s", self.info.name, error)

    async def start(self) -> ApiConnection:
        async with self._starting:
            if not (self._chat and self._child and self._child.running):
                await self.stop()
                try:
                    self._chat = await self._serve()
                except Failure as failure:
                    raise ModelFailure(failure.code, failure.message) from failure
                finally:
                    if self._chat is None:
                        await self.stop()
            self._note_use()
            return self._chat

    async def stop(self) -> None:
        child, self._child, self._chat = self._child, None, None
        if child:
            await child.stop()

    def _note_use(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._free_memory)

    def _free_memory(self) -> None:
        if self._child and not (self._answering.locked() or self._starting.locked()):
            self._chat = None
            self._child.dismiss()

    async def _serve(self) -> ApiConnection:
        name, key = self.info.name, secrets.token_urlsafe(24)
        template = Path(__file__).with_name("tiny.jinja").read_text("utf-8") if name == TINY.name else ""
        orders = {"path": str(self._path), "key": key, "context": self._settings.context, "template": template}
        saved, folder = None, ""
        with suppress(Failure, OSError):
            folder = f"{self._home.folder('prompts')}/"
            hardware = sorted(one for one in self._environment.items() if one[0].startswith(HARDWARE_VARIABLES))
            saved = SavedPrompts(Path(folder), self._path, (self._settings.context, hardware))
        self._child = await EngineProcess.start("serve", orders | {"prompts": folder}, self._log, self._environment)
        report = await self._child.report()
        if not report or "error" in report:
            reason = report["error"] if report else "the engine stopped, perhaps for lack of memory"
            # Only a file that has never loaded is taken to be at fault.
            code = "engine" if report and not self.has_served else "unavailable"
            raise Failure(code, f"Cannot run {name}: {reason}. The log is {self._log}.")
        endpoint = Endpoint(self._clients.of({}), name, f"{report['url']}/v1", Key(key, "Run 'berry host stop'"))
        # This also shows the endpoint that it is talking to llama.cpp, before any stream.
        told = await discovery.describe_only_model(endpoint)
        if name not in KNOWN:
            if told.outage:
                raise Failure("unavailable", f"{name} started, but does not answer. The log is {self._log}.")
            self.info = with_settings(self.info, told.facts)
        self.has_served = True
        chat = ApiConnection("openai-chat", endpoint, Target(self.info, self._settings, LLAMA_CPP))
        self._ahead, self._is_fresh = ReadingAhead(endpoint, chat, saved) if saved else None, True
        return chat
