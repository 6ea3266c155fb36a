"""The web tools as the runtime knows them. What they need is imported when they are called."""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable

from berry_tui.base.config import Config
from berry_tui.base.environment import Environment
from berry_tui.base.network import require_proxy
from berry_tui.base.text import well_formed
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.tools.tool import Access, HostTool, Tool, ToolContext
from berry_tui.tools.web.hosts import READING_METHODS, covers_host, subject_of, touches_host

USUAL_RESULTS = 10

_METHODS = (*READING_METHODS, "POST", "PUT", "PATCH", "DELETE")
_DOMAINS: JsonObject = {"type": "array", "items": {"type": "string"}}

# httpx loads its command line whenever click, rich and pygments are installed: 40 ms and several MiB.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


async def _look_up(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _may_fetch(context: ToolContext, input: JsonObject) -> Access:
    from berry_tui.tools.web.fetch import access_to, read_url

    url = read_url(input["url"])
    require_proxy(str(url), context.scope.environment)
    return access_to(url)


def fetch_tool(resolve: Callable[[str], Awaitable[list[str]]] = _look_up) -> HostTool:
    async def act(context: ToolContext, input: JsonObject) -> Json:
        from berry_tui.tools.web.fetch import Fetch, access_to, read_url

        url = read_url(input["url"])
        return await Fetch(context, resolve, access_to(url)).page(url)

    return Tool(
        name="web.fetch",
        description="Get a web page as Markdown. Other text, JSON and images come as they are.",
        input=fields(["url"], url={"type": "string", "maxLength": 8192}),
        act=act,
        effect="read",
        access=_may_fetch,
        covers=covers_host,
        touches=touches_host,
    )


def _can_search(config: Config, environment: Environment) -> bool:
    key = config.search.api_key_env
    has_key = bool(environment.variables.get(key)) or key in environment.missing
    return config.search.service == "searxng" or (config.search.service == "brave" and has_key)


async def _may_request(context: ToolContext, input: JsonObject) -> Access:
    from berry_tui.tools.web.request import access_for

    return access_for(context, input)


async def _request(context: ToolContext, input: JsonObject) -> Json:
    from berry_tui.tools.web.request import send

    return await send(context, input, _look_up)


async def _may_search(context: ToolContext, input: JsonObject) -> Access:
    from berry_tui.tools.web.services import service_url

    url, settings = service_url(context), context.config.search
    context.scope.environment.require([settings.api_key_env] * (settings.service == "brave"))
    require_proxy(str(url), context.scope.environment)
    subject = subject_of(url.host, url.port)
    return Access(asks=True, subject=subject, summary=f"search the web through {subject}", detail=input["query"])


async def _search(context: ToolContext, input: JsonObject) -> Json:
    from berry_tui.tools.web.services import search

    return await search(context, {"count": USUAL_RESULTS, **input, "query": well_formed(input["query"])})


WEB_TOOLS = (
    fetch_tool(),
    Tool(
        name="web.request",
        description="Send an HTTP request, and get its status, headers and body. An error status is no failure.",
        input=fields(
            ["method", "url"],
            method={"enum": [*_METHODS, *map(str.lower, _METHODS)]},
            url={"type": "string", "maxLength": 8192},
            headers={"type": "object", "additionalProperties": {"type": "string"}},
            json={"description": "Sent as JSON."},
            body={"type": "string", "description": "Or text to send."},
            auth={"type": "string", "description": "The name of one of the person's secrets, to be sent with it."},
        ),
        act=_request,
        effect="outside",
        only_reads=lambda input: input["method"].upper() in READING_METHODS,
        access=_may_request,
        covers=covers_host,
        touches=touches_host,
    ),
    Tool(
        name="web.search",
        description="Search the web, and get titles, URLs and snippets.",
        input=fields(
            ["query"],
            query={"type": "string", "minLength": 1, "maxLength": 400},
            count={"type": "integer", "minimum": 1, "maximum": 20, "description": f"{USUAL_RESULTS} if left out."},
            freshness={"enum": ["pd", "pw", "pm", "py"], "description": "The past day, week, month or year."},
            include_domains=_DOMAINS,
            exclude_domains=_DOMAINS,
            safesearch={"enum": ["off", "moderate", "strict"]},
        ),
        act=_search,
        effect="read",
        access=_may_search,
        is_set_up=_can_search,
        covers=covers_host,
        touches=touches_host,
    ),
)
