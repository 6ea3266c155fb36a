"""Talking to one server, from connecting until either side ends. Importing this imports the SDK, which is slow."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, types
from mcp.client import Transport
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.mcp import offers, results
from berry_tui.tools.mcp.account import Account
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.listing import FORGOTTEN, SIGN_IN, Caller, Listing, McpTemplate, Question
from berry_tui.tools.mcp.lists import Lists
from berry_tui.tools.mcp.messages import pass_unread, unread
from berry_tui.tools.mcp.process import running
from berry_tui.tools.mcp.program import Program
from berry_tui.tools.mcp.remote import http_client

START_SECONDS = 60
CLOSE_SECONDS = 3
SSE_SILENCE_SECONDS = 300

_FIXES = {**dict.fromkeys((401, 403), 'Give it a valid token under "headers".'), 429: "Try again later."}

Result = TypeVar("Result")

_calling: ContextVar[Caller | None] = ContextVar("calling", default=None)

# They would print tracebacks over the chat, and log addresses that may hold keys. Failures reach the caller anyway.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


class McpClient:
    def __init__(
        self,
        title: str,
        entry: Entry,
        program: Program,
        home: Home,
        account: Account | None,
        on_listing: Callable[[Listing], None],
        on_call_end: Callable[[], None],
    ) -> None:
        """`title` names the server at the start of a sentence."""
        self._title = title
        self._entry = entry
        self._home = home
        self._account = account
        self._lists = Lists(on_listing, self._reason)
        self._on_call_end = on_call_end
        self._client: Client | None = None
        self._program = program
        self._refusal = ""
        self._forgotten = False
        """The server turned the only call in flight away, since it no longer knows this connection."""
        self._requests = 0
        self._in_doubt = False
        """The connection may be dead. It is ended once no request is in flight, and the next one makes another."""
        self._ending = asyncio.Event()
        self._callers: dict[Caller, asyncio.Future[None]] = {}
        """The callers that have a call in flight, each with a future that is done when the call is."""
        self._accepted: set[Caller] = set()
        """Those of them whose call the server has taken, so that it may not be sent again after a sign-in."""

    @property
    def alive(self) -> bool:
        return self._client is not None and not self._ending.is_set()

    @property
    def busy(self) -> bool:
        return bool(self._callers)

    def end(self) -> None:
        self._ending.set()

    async def live(self, folder: Path, environment: Mapping[str, str], started: Callable[[], None]) -> None:
        """Connect, and stay until the server or `end` ends it. The SDK must be entered and left in one task."""
        try:
            async with asyncio.timeout(START_SECONDS) as limit, AsyncExitStack() as stack:
                try:
                    client = await stack.enter_async_context(self._sdk_client(stack, folder, environment))
                    self._client = client
                    stack.callback(self._lists.stop)
                    await self._lists.start(client, START_SECONDS)
                    limit.reschedule(None)
                    started()
                    await self._ending.wait()
                finally:
                    self.end()
                    if not limit.expired():
                        limit.reschedule(asyncio.get_running_loop().time() + CLOSE_SECONDS)
        except Exception as error:
            if refusal := await self._refusal_of(error):
                raise refusal from error
            raise Failure("timeout" if limit.expired() else "mcp_error", self._reason(error)) from error

    def _sdk_client(self, stack: AsyncExitStack, folder: Path, environment: Mapping[str, str]) -> Client:
        return Client(
            self._transport(stack, folder, environment),
            client_info=types.Implementation(name="berry", version=__version__),
            mode="legacy" if self._entry.type == "sse" else "auto",
            elicitation_callback=self._elicit,
            message_handler=self._lists.heard,
            middleware=[pass_unread],
            validate_tool_results=False,  # The tool has acted by then, and its result must not be lost.
            cache=None,
        )

    def _transport(self, stack: AsyncExitStack, folder: Path, environment: Mapping[str, str]) -> Transport:
        entry = self._entry
        if entry.command:
            return running(entry, folder, environment, self._program, self._ending)
        # A call may rightly take hours; the run's deadline and the person bound it.
        timeout = httpx2.Timeout(START_SECONDS, read=SSE_SILENCE_SECONDS if entry.type == "sse" else None)
        http = http_client(entry, environment, self._home, timeout)
        if self._account:
            http.auth = self._account.auth()
        if entry.type == "sse":
            return sse_client(entry.url, httpx_client_factory=lambda headers=None, timeout=None, auth=None: http)
        stack.push_async_callback(http.aclose)
        http.event_hooks["response"].append(self._saw)
        return streamable_http_client(entry.url, http_client=http, keep_open_on_network_error=True)

    async def _saw(self, response: httpx2.Response) -> None:
        request = response.request
        if request.method == "POST":
            lost = response.status_code in (400, 404) and "mcp-session-id" in request.headers
            self._forgotten = lost and len(self._callers) == 1 and b'"tools/call"' in request.content
            if response.is_success and (caller := _calling.get()) in self._callers and caller:
                self._accepted.add(caller)
            fix = _FIXES.get(response.status_code, "Try again later." if response.is_server_error else "Check its url.")
            self._refusal = f"it answered with HTTP status {response.status_code}. {fix}" * response.is_error

    async def _refusal_of(self, error: BaseException) -> Failure | None:
        return await self._account.refusal(_first(error)) if self._account else None

    def _reason(self, error: BaseException) -> str:
        if isinstance(error := _first(error), Failure):
            return error.message
        if isinstance(error, AuthorizationRequiredError):
            return self._refusal or f"it answered with HTTP status 401. {_FIXES[401]}"
        if isinstance(error, TimeoutError):
            reason = f"it did not answer within {START_SECONDS} seconds"
        elif isinstance(error, ValidationError):
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            reason = one_line(f"its answer does not follow the protocol at {place}: {first['msg']}", 500)
        else:
            cause = error.__cause__ if isinstance(error, ConnectionClosedError) and error.__cause__ else error
            reason = one_line(str(cause) or type(cause).__name__, 500).rstrip(".")
        return self._refusal or f"{reason}. {self._program.log.last_words()}".strip()

    async def call(self, tool: str, arguments: JsonObject, caller: Caller) -> JsonObject:
        """Gives the result as the server sent it, for `results` to read."""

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
            return unread(await self._request(send, lost="outcome_unknown"))
        finally:
            _calling.reset(token)
            self._accepted.discard(caller)
            self._callers.pop(caller).set_result(None)
            self._on_call_end()

    async def prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return await self._look_up(lambda client: client.get_prompt(name, arguments), results.prompt_content)

    async def resource(self, uri: str) -> Json:
        return await self._look_up(lambda client: client.read_resource(uri), results.resource_content)

    async def template(self, template: McpTemplate, arguments: dict[str, str]) -> Json:
        return await self.resource(offers.uri_of(template, arguments))

    async def _look_up(
        self, send: Callable[[Client], Awaitable[types.Result]], read: Callable[[JsonObject], Json]
    ) -> Json:
        """Ask for a prompt or a resource. That has a time limit, since the person cannot interrupt it."""

        async def content(client: Client) -> Json:
            return read(unread(await asyncio.wait_for(send(client), START_SECONDS)))

        return await self._request(content)

    async def _request(self, send: Callable[[Client], Awaitable[Result]], lost: str = "mcp_error") -> Result:
        assert self._client
        self._requests += 1
        try:
            return await send(self._client)
        except ConnectionClosedError as error:
            self._in_doubt = True
            what = "was lost before it answered, so the request may or may not have taken effect"
            raise Failure(lost, f"{self._title} {what}: {self._reason(error)}") from error
        except Exception as error:
            self._in_doubt |= bool(self._refusal)
            code = FORGOTTEN if self._forgotten else "mcp_error"
            failure = await self._refusal_of(error) or Failure(code, self._reason(error))
            if failure.code != SIGN_IN:
                raise Failure(failure.code, f"{self._title} failed: {failure.message}") from error
            if _calling.get() in self._accepted:
                raise Failure(lost, f"The call was cut off, and may have taken effect. {failure.message}") from error
            raise failure from error
        finally:
            self._requests -= 1
            if self._in_doubt and not self._requests:
                self.end()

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
                f"{self._title} asked a question while two sessions were calling it, and did not say "
                "for which. The question was cancelled. If this call fails, try it again."
            )
        return []
