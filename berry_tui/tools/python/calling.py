"""A call to a function, through an MCP server that stays for the next call.

A server takes one call at a time, so that a call's crash, cancellation and questions concern no other. Calls that
overlap each get a server. Sessions share none.
"""

import asyncio
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.listing import Listing, Question
from berry_tui.tools.mcp.results import value_for_code
from berry_tui.tools.mcp.servers import Server, Servers
from berry_tui.tools.python.placing import Placement, placement_of
from berry_tui.tools.python.program import BOOTSTRAP, Runner
from berry_tui.tools.python.runner import CODE, OUTDATED, SPENT
from berry_tui.tools.tool import ToolContext

IDLE_SECONDS = 300


class _FunctionServer(Server):
    def __init__(self, placement: Placement, home: Home) -> None:
        entry = Entry(placement.python, ("-u", *placement.options, "-c", BOOTSTRAP, str(placement.file)))
        super().__init__("python-tools", entry, entry, placement.folder, home, "")
        self.title = f"The process of {placement.file}"
        self.runner = Runner(home, placement)

    def _program(self) -> Runner:
        return self.runner

    def _idle_seconds(self) -> float:
        return IDLE_SECONDS

    def _keep(self, listing: Listing) -> None:
        """A build finds the tools in the file."""


class _Caller:
    """The runner sends nothing but results."""

    session = ""

    def notice(self, text: str) -> None:
        pass

    def progress(self, text: str) -> None:
        pass

    async def elicit(self, question: Question) -> None:
        pass


async def call_function(
    context: ToolContext, pool: Servers, session: str, file: Path, root: Path, function: str, input: JsonObject
) -> Json:
    placement = await asyncio.to_thread(placement_of, file, root, context.scope, context.home)
    # Work that is read-only or in a copy has its own servers, so that it can take turns with other work.
    purpose = session, file, placement.folder, context.scope.policy.mode
    while True:
        spare = pool.take_spare(purpose)
        server = spare if isinstance(spare, _FunctionServer) else _FunctionServer(placement, context.home)
        result, kept = None, False
        try:
            fits = server.runner.placement == placement and await server.runner.lend(context)
            if fits and (server.running or not spare):
                result = await _send(server, function, input)
                if not result.get("_meta", {}).get(SPENT):
                    await server.runner.take_back()
                    pool.keep_spare(purpose, server)
                    kept = True
        finally:
            # Nothing else can interrupt a function. What it writes until then is still on the call's record.
            if not kept and (lives := pool.stop(server)):
                await asyncio.wait(lives)
        if result and not (spare and result.get("_meta", {}).get(OUTDATED)):
            return _value(result, server.runner.note)


async def _send(server: _FunctionServer, function: str, input: JsonObject) -> JsonObject:
    try:
        client = await server.connected(lambda: server.runner.placement.variables)
        return await client.call(function, input, _Caller())
    except Failure as failure:
        raise Failure("tool_error", failure.message) from failure


def _value(result: JsonObject, note: str) -> Json:
    try:
        return value_for_code(result)["result"]
    except Failure as failure:
        code = result.get("_meta", {}).get(CODE, failure.code)
        raise Failure(code, f"{failure.message}\n{note}".rstrip()) from None
