"""Searching the web through the service that the person has configured."""

import html
import re
from urllib.parse import urlsplit

import httpx
import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.web.download import download
from berry_tui.tools.web.hosts import covers_host

BRAVE_URL = "https://api.search.brave.com/res/v1"

_EMPHASIS = re.compile(r"</?strong>")
_SEARXNG_ADVICE = {403: "Add json to search.formats in its settings.yml.", 429: "Wait, or turn its limiter off."}
_FILTERS = {
    "freshness": ("time_range", {"pd": "day", "pw": "week", "pm": "month", "py": "year"}),
    "safesearch": ("safesearch", {"off": "0", "moderate": "1", "strict": "2"}),
}
"""By their names in the input, which are Brave's: SearXNG's name and values for each."""


class _Hit(Struct):
    url: str = ""
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Hits(Struct):
    results: list[_Hit] = []


class _Answer(_Hits):
    web: _Hits | None = None
    unresponsive_engines: list[list[str]] = []


def service_url(context: ToolContext) -> httpx.URL:
    settings = context.config.search
    if not settings.service:
        raise Failure(
            "not_configured",
            f'No search service is set up. Under [search] in {context.home.config_file}, set service = "searxng" '
            f'with its base_url, or service = "brave" with a key in {settings.api_key_env}.',
        )
    base = (settings.base_url or BRAVE_URL).rstrip("/")
    return httpx.URL(f"{base}/web/search" if settings.service == "brave" else f"{base}/search")


def _parameters(input: JsonObject, *, brave: bool) -> dict[str, str | int]:
    sites = " OR ".join(f"site:{domain}" for domain in input.get("include_domains", ()))
    query = f"{input['query']} {sites}".strip()
    if brave:
        return {"q": query, "count": int(input["count"]), **{name: input[name] for name in _FILTERS if name in input}}
    filters = {own: values[input[name]] for name, (own, values) in _FILTERS.items() if name in input}
    return {"q": query, "format": "json", **filters}


def _wanted(hit: _Hit, input: JsonObject) -> bool:
    """Not every engine heeds `site:`."""
    try:
        host = urlsplit(hit.url).hostname or ""
    except ValueError:
        return False
    included, excluded = (
        any(covers_host(rule, host) for domain in input.get(name, ()) for rule in (domain, f"*.{domain}"))
        for name in ("include_domains", "exclude_domains")
    )
    return bool(hit.url) and not excluded and (included or not input.get("include_domains"))


async def search(context: ToolContext, input: JsonObject) -> JsonObject:
    url, settings = service_url(context), context.config.search
    brave, headers, advice = settings.service == "brave", {"Accept": "application/json"}, _SEARXNG_ADVICE
    if brave:
        key = context.scope.environment.variables.get(settings.api_key_env, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            raise Failure("missing_key", f"{settings.api_key_env} holds no key. Set it, and open the session again.")
        headers["X-Subscription-Token"] = key
        advice = dict.fromkeys((401, 403, 422), f"Check the key in {settings.api_key_env}, and use at most 50 words.")
        advice[429] = "Its rate limit or quota is used up. Try again later."
    parameters = _parameters(input, brave=brave)
    response, body = await download(url.copy_with(params=parameters), context, headers)
    if not response.is_success:
        # The body is left out, since it may repeat the key.
        fix = advice.get(response.status_code, "Check search.base_url in config.toml, or try again later.")
        raise Failure("http_error", f"The search service at {url.host} answered {response.status_code}. {fix}")
    try:
        answer = msgspec.json.decode(body, type=_Answer)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Failure("http_error", f"{url} did not answer with search results. Check search.base_url.") from error
    hits = [hit for hit in (answer.web or answer).results if _wanted(hit, input)][: int(input["count"])]
    if not hits and answer.unresponsive_engines:
        reasons = one_line("; ".join(": ".join(engine) for engine in answer.unresponsive_engines))
        raise Failure("http_error", f"Nothing was found, and some of SearXNG's engines failed ({reasons}).")
    return {"results": [_result(hit, marked_up=brave) for hit in hits]}


def _result(hit: _Hit, *, marked_up: bool) -> JsonObject:
    def plain(text: str | None) -> str:
        return one_line(html.unescape(_EMPHASIS.sub("", text or "")) if marked_up else text or "", 600)

    return {"title": plain(hit.title), "url": hit.url, "snippet": plain(hit.content or hit.description)}
