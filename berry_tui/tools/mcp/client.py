"""Talking to one server, from connecting until either side ends. Importing this imports the SDK, which is slow."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import httpx
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from berry_tui import __version__
from berry_tui.base import offspring
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.mcp import translation
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.listing import FORGOTTEN, Caller, Listing, Question
from berry_tui.tools.mcp.process import ServerProcess
from berry_tui.tools.web.download import proxy_for, trust_of
from berry_tui.tools.workspace import user_folder, with_user_folder

START_SECONDS = 60
GRACE_SECONDS = 0.3
CLOSE_SECONDS = 3
SSE_SILENCE_SECONDS = 300

Result = TypeVar("Result")

_calling: ContextVar[Caller | None] = ContextVar("calling", default=None)
_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)

# They would print tracebacks over the chat, and log addresses that may hold keys. Failures reach the caller anyway.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class McpClient:
    def __init__(
        self,
        name: str,
        entry: Entry,
        home: Home,
        on_listing: Callable[[Listing], None],
        on_call_end: Callable[[], None],
    ) -> None:
        self._name = name
        self._entry = entry
        self._home = home
        self._on_listing = on_listing
        self._on_call_end = on_call_end
        self._client: Client | None = None
        self._process: ServerProcess | None = None
        self._refusal = ""
        self._forgotten = False
        """The server turned the only call in flight away, since it no longer knows this connection."""
        self._ending = asyncio.Event()
        self._changed = asyncio.Event()
        self._callers: dict[Caller, asyncio.Future[None]] = {}
        """The callers that have a call in flight, each with a future that is done when the call is."""

    @property
    def alive(self) -> bool:
        return self._client is not None and not self._ending.is_set()

    @property
    def busy(self) -> bool:
        return bool(self._callers)

    def end(self) -> None:
        self._ending.set()

    async def live(self, folder: Path, environment: Mapping[str, str], log: Path, started: Callable[[], None]) -> None:
        """Connect, and stay until the server or `end` ends it. The SDK must be entered and left in one task."""
        try:
            async with asyncio.timeout(START_SECONDS) as limit, AsyncExitStack() as stack:
                try:
                    self._client = client = await self._open(stack, folder, environment, log)
                    self._on_listing(await translation.listing_of(client))
                    limit.reschedule(None)
                    started()
                    stack.callback(asyncio.create_task(self._follow_changes(client)).cancel)
                    await self._ending.wait()
                finally:
                    self.end()
                    if not limit.expired():
                        limit.reschedule(asyncio.get_running_loop().time() + CLOSE_SECONDS)
        except Exception as error:
            raise Failure("timeout" if limit.expired() else "mcp_error", self._reason(error)) from error
        finally:
            if self._process:
                self._process.close()

    async def _open(self, stack: AsyncExitStack, folder: Path, environment: Mapping[str, str], log: Path) -> Client:
        entry = self._entry
        transport: Any
        if entry.command:
            folder /= with_user_folder(entry.cwd, user_folder(environment))
            transport = self._stdio(folder, environment, log)
        elif entry.type == "sse":
            http = self._http(environment, SSE_SILENCE_SECONDS)
            transport = sse_client(entry.url, httpx_client_factory=lambda headers=None, timeout=None, auth=None: http)
        else:
            # A call may rightly take hours; the run's deadline and the person bound it.
            http = self._http(environment, None)
            http.event_hooks["response"].append(self._saw)
            transport = streamable_http_client(entry.url, http_client=await stack.enter_async_context(http))
        streams = await stack.enter_async_context(transport)
        if process := self._process:
            process.errors.close()
            # It has a moment to leave by itself once its input is closed.
            stack.callback(asyncio.get_running_loop().call_later, GRACE_SECONDS, process.stop)
        client = Client(
            _Opened(streams),
            client_info=types.Implementation(name="berry", version=__version__),
            mode="legacy" if entry.type == "sse" else "auto",
            elicitation_callback=self._elicit,
            message_handler=self._heard,
            cache=None,
        )
        return await stack.enter_async_context(client)

    def _http(self, environment: Mapping[str, str], read_seconds: float | None) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=self._entry.headers,
            timeout=httpx2.Timeout(START_SECONDS, read=read_seconds),
            proxy=proxy_for(httpx.URL(self._entry.url), environment),
            verify=trust_of(environment),
            trust_env=False,
        )

    def _stdio(self, folder: Path, environment: Mapping[str, str], log: Path) -> Any:
        entry = self._entry
        variables = {**environment, **{name: str(value) for name, value in entry.env.items()}}
        variables[offspring.VARIABLE] = offspring.new_mark(self._home)
        self._process = process = ServerProcess(self._home, log, self.end)
        program, *arguments = process.command(entry.command, list(map(str, entry.args)), folder, variables)
        parameters = StdioServerParameters(command=program, args=arguments, env=variables, cwd=folder)
        return stdio_client(parameters, process.errors)

    async def _follow_changes(self, client: Client) -> None:
        while await self._changed.wait():
            self._changed.clear()
            # The old list serves meanwhile, and calls in flight go on.
            with suppress(Exception):
                self._on_listing(await asyncio.wait_for(translation.listing_of(client), START_SECONDS))

    async def _heard(self, message: object) -> None:
        if isinstance(message, _CHANGES):
            self._changed.set()

    async def _saw(self, response: httpx2.Response) -> None:
        request = response.request
        if request.method == "POST":
            lost = response.status_code in (400, 404) and "mcp-session-id" in request.headers
            self._forgotten = lost and len(self._callers) == 1 and b'"tools/call"' in request.content
            fix = 'Give it a valid token under "headers".' if response.status_code in (401, 403) else "Check its url."
            self._refusal = f"it answered with HTTP status {response.status_code}. {fix}" * response.is_error

    def _reason(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Failure):
            return error.message
        if isinstance(error, TimeoutError):
            reason = f"it did not answer within {START_SECONDS} seconds"
        else:
            cause = error.__cause__ if isinstance(error, ConnectionClosedError) and error.__cause__ else error
            reason = one_line(str(cause) or type(cause).__name__, 500).rstrip(".")
        return self._refusal or f"{reason}. {self._process.last_words() if self._process else ''}".strip()

    async def call(self, tool: str, arguments: JsonObject, caller: Caller) -> Json:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            caller.progress(f"{progress:g}{f' of {total:g}' if total else ''} {one_line(message or '')}".strip())

        async def send(client: Client) -> types.CallToolResult:
            try:
                return await client.call_tool(tool, arguments, progress_callback=progress)
            except MCPError as error:
                if error.code != types.URL_ELICITATION_REQUIRED:
                    raise
                for visit in types.ElicitationRequiredErrorData.model_validate(error.data).elicitations:
                    if await caller.elicit(Question(visit.message, url=visit.url)) is None:
                        raise
            return await client.call_tool(tool, arguments, progress_callback=progress)

        self._callers[caller] = asyncio.get_running_loop().create_future()
        token = _calling.set(caller)
        try:
            return translation.value_of(await self._request(send, lost="outcome_unknown"))
        finally:
            _calling.reset(token)
            self._callers.pop(caller).set_result(None)
            self._on_call_end()

    async def prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return translation.prompt_content(await self._look_up(lambda client: client.get_prompt(name, arguments)))

    async def resource(self, uri: str) -> Json:
        return translation.resource_content(await self._look_up(lambda client: client.read_resource(uri)))

    async def _look_up(self, send: Callable[[Client], Awaitable[Result]]) -> Result:
        """Ask for a prompt or a resource. That has a time limit, since the person cannot interrupt it."""
        return await self._request(lambda client: asyncio.wait_for(send(client), START_SECONDS))

    async def _request(self, send: Callable[[Client], Awaitable[Result]], lost: str = "mcp_error") -> Result:
        assert self._client
        try:
            return await send(self._client)
        except ConnectionClosedError as error:
            self.end()
            what = "was lost before it answered, so the request may or may not have taken effect"
            raise Failure(lost, f"The MCP server {self._name} {what}: {self._reason(error)}") from error
        except Exception as error:
            if self._refusal:
                self.end()
            raise Failure(
                FORGOTTEN if self._forgotten else "mcp_error",
                f"The MCP server {self._name} failed: {self._reason(error)}",
            ) from error

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        if isinstance(params, types.ElicitRequestURLParams):
            question = Question(params.message, url=params.url)
        else:
            question = Question(params.message, params.requested_schema)
        for caller in self._possible_askers():
            if caller not in self._callers:
                continue
            asking = asyncio.create_task(caller.elicit(question))
            either: list[asyncio.Future[Any]] = [asking, self._callers[caller]]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                asking.cancel()
            if asking.done():
                if (value := asking.result()) is None:
                    return types.ElicitResult(action="decline")
                return types.ElicitResult(action="accept", content=None if question.url else value)
        return types.ElicitResult(action="cancel")

    def _possible_askers(self) -> list[Caller]:
        """The callers through whom a server's question may be asked, in the order in which to try them.

        An older server does not say which call its question is for, so the newest call is tried first.
        """
        if known := _calling.get():
            return [known]
        if len({caller.session for caller in self._callers}) < 2:
            return list(reversed(self._callers))
        for caller in self._callers:
            caller.notice(
                f"The MCP server {self._name} asked a question while two sessions were calling it, and did not say "
                "for which. The question was cancelled. If this call fails, try it again."
            )
        return []


class _Opened:
    """A transport that has been entered already."""

    def __init__(self, streams: Any) -> None:
        self._streams = streams

    async def __aenter__(self) -> Any:
        return self._streams

    async def __aexit__(self, *raised: object) -> None:
        pass
