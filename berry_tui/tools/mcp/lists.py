"""Keeping a connected server's lists current. Each is fetched by itself, so none can hold up another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import get_args

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError
from msgspec.structs import replace

from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.mcp import offers
from berry_tui.tools.mcp.listing import Kind, LeftOut, Listing
from berry_tui.tools.mcp.messages import refused_tools, unread

EXTRAS_SECONDS = 3
"""How long a start waits for the prompts and resources once it has the tools. Slower ones join later."""

_CHANGES: dict[type, tuple[Kind, ...]] = {
    types.ToolListChangedNotification: ("tools",),
    types.PromptListChangedNotification: ("prompts",),
    types.ResourceListChangedNotification: ("resources", "templates"),
}


class Lists:
    def __init__(self, on_listing: Callable[[Listing], None], explain: Callable[[Exception], str]) -> None:
        self._on_listing = on_listing
        self._explain = explain
        self._listing = Listing()
        self._started = False
        self._changed = {kind: asyncio.Event() for kind in get_args(Kind)}
        self._tasks: list[asyncio.Task[None]] = []

    async def heard(self, message: object) -> None:
        for kind in _CHANGES.get(type(message), ()):
            self._changed[kind].set()

    async def start(self, client: Client, renewal_seconds: float) -> None:
        """Fetch the lists, and again whenever the server says that one has changed, until `stop`."""
        offered = client.server_capabilities
        kinds = [kind for kind in get_args(Kind) if getattr(offered, "resources" if kind == "templates" else kind)]
        first = {kind: asyncio.create_task(self._fetch(client, kind)) for kind in kinds}
        self._tasks += first.values()
        if "tools" in first:
            await first["tools"]
        if first:
            await asyncio.wait(first.values(), timeout=EXTRAS_SECONDS if "tools" in first else None)
        self._started = True
        self._on_listing(self._listing)
        self._tasks += (asyncio.create_task(self._renew(client, kind, renewal_seconds)) for kind in kinds)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _renew(self, client: Client, kind: Kind, seconds: float) -> None:
        while await self._changed[kind].wait():
            self._changed[kind].clear()
            with suppress(Exception):  # The old list serves on.
                await asyncio.wait_for(self._fetch(client, kind), seconds)

    async def _fetch(self, client: Client, kind: Kind) -> None:
        items: list[Json] = []
        refused: set[str] = set()
        failed: list[LeftOut] = []
        try:
            await _pages(client, kind, items, refused)
        except Exception as error:
            if kind == "tools" and not items:
                raise
            if isinstance(error, ConnectionClosedError) or (self._started and getattr(self._listing, kind)):
                return
            if getattr(error, "code", 0) != types.METHOD_NOT_FOUND:
                failed.append(LeftOut("", self._explain(error).rstrip(".")))
        if len(items) > offers.MOST_LISTED:
            failed.append(LeftOut("", f"it has more than {offers.MOST_LISTED:,}"))
        readers: dict[Kind, Callable[[JsonObject], object]] = {
            "tools": partial(offers.tool_of, refused=refused),
            "prompts": offers.prompt_of,
            "resources": offers.resource_of,
            "templates": offers.template_of,
        }
        found, left_out = offers.read_list(items[: offers.MOST_LISTED], readers[kind])
        reasons = self._listing.left_out | {kind: left_out + failed}
        self._listing = replace(self._listing, left_out=reasons, **{kind: found})
        if self._started:
            self._on_listing(self._listing)


async def _pages(client: Client, kind: Kind, items: list[Json], refused: set[str]) -> None:
    """Adds each page to `items`, so that a page which fails leaves those before it."""
    fetch = {
        "tools": client.list_tools,
        "prompts": client.list_prompts,
        "resources": client.list_resources,
        "templates": client.list_resource_templates,
    }[kind]
    cursors: list[str | None] = [None]
    while max(len(items), len(cursors)) <= offers.MOST_LISTED:
        result = await fetch(cursor=cursors[-1])
        page = unread(result)
        if not isinstance(listed := page.get("resourceTemplates" if kind == "templates" else kind) or [], list):
            raise ValueError(f"its {kind} are not a list")
        items += listed
        if isinstance(result, types.ListToolsResult):
            refused |= refused_tools(result)
        if not isinstance(cursor := page.get("nextCursor"), str) or not cursor or cursor in cursors:
            return
        cursors.append(cursor)
