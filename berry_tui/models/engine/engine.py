"""One model file, served by a child process that starts when it is needed and ends when it is long unused."""

import asyncio
import secrets
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from berry_tui.base.config import ModelSettings
from berry_tui.base.failure import Failure
from berry_tui.models.apis.dialects import LLAMA_CPP
from berry_tui.models.apis.exchange import ApiConnection
from berry_tui.models.apis.target import Target
from berry_tui.models.capabilities import with_settings
from berry_tui.models.connection import ModelFailure, ModelInfo, OnDelta, Reply, Request
from berry_tui.models.engine.process import EngineProcess
from berry_tui.models.engine.weights import KNOWN, TINY
from berry_tui.models.http.curl import Clients
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.keys import Key
from berry_tui.models.providers import discovery
from berry_tui.models.providers.presets import BASIC_PARAMETERS

IDLE_SECONDS = 1800
_OWN_CONTEXT = 16_384


class Engine:
    def __init__(self, name: str, path: Path, log: Path, clients: Clients, environment: Mapping[str, str]) -> None:
        self._path = path
        self._log = log
        self._clients = clients
        self._environment = dict(environment)
        self._settings = KNOWN[name].facts if name in KNOWN else ModelSettings(context=_OWN_CONTEXT)
        info = ModelInfo(provider="local", id=name.removeprefix("local/"), supported_parameters=BASIC_PARAMETERS)
        self.info = with_settings(structs.replace(info, tools="barely" if name == TINY.name else "yes"), self._settings)
        self._child: EngineProcess | None = None
        self._chat: ApiConnection | None = None
        self.has_served = False
        self._starting = asyncio.Lock()
        self._answering = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        # It answers one request at a time, and a long wait in its own queue would look like a broken stream.
        async with self._answering:
            chat = await self.start()
            try:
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
        self._child = await EngineProcess.start("serve", orders, self._log, self._environment)
        report = await self._child.report()
        if not report or "error" in report:
            reason = report["error"] if report else "the engine stopped, perhaps for lack of memory"
            # Only a file that has never loaded is taken to be at fault.
            code = "engine" if report and not self.has_served else "unavailable"
            raise Failure(code, f"Cannot run {name}: {reason}. The log is {self._log}.")
        endpoint = Endpoint(self._clients.of({}), name, f"{report['url']}/v1", Key(key, "Run 'berry host stop'"))
        # This also shows the endpoint that it is talking to llama.cpp, before any stream.
        told = await discovery.describe(endpoint, LLAMA_CPP, "", {})
        if name not in KNOWN:
            if told.outage:
                raise Failure("unavailable", f"{name} started, but does not answer. The log is {self._log}.")
            self.info = with_settings(self.info, told.facts)
        self.has_served = True
        return ApiConnection("openai-chat", endpoint, Target(self.info, self._settings, LLAMA_CPP))
