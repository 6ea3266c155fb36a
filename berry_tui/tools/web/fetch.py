"""Fetching a page.

A name is looked up only once it is allowed, and only once: the address that was checked is the one connected to.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from ipaddress import ip_address

import httpx

from berry_tui.base.failure import Failure
from berry_tui.base.network import proxy_for, require_proxy
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.tools.tool import Access, ToolContext
from berry_tui.tools.web.download import Download, download, host_of
from berry_tui.tools.web.hosts import is_address, is_localhost, is_loopback, is_private, subject_of
from berry_tui.tools.web.pages import readable

MOST_REDIRECTS = 10

Resolver = Callable[[str], Awaitable[list[str]]]

_HOST = re.compile(r"[\w.:-]+")
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


def read_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(text) if base else httpx.URL(text.strip())
        usable = (
            url.scheme in _PORTS and _HOST.fullmatch(host_of(url)) and 0 < port_of(url) < 65536 and not url.userinfo
        )
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        what = f"{base} redirects to an address that" if base else "That address"
        raise Failure("invalid_input", f"{what} cannot be fetched. It must be http(s)://HOST/…, with no password.")
    return url.copy_with(fragment=None)


def port_of(url: httpx.URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


def access_to(url: httpx.URL, verb: str = "fetch from") -> Access:
    host = host_of(url)
    if is_localhost(host) or (is_address(host) and is_private(host)):
        subject = subject_of(host, port_of(url))
        return Access(True, subject, True, f"{verb} {subject} (a private address)", str(url))
    subject = subject_of(host, url.port)
    return Access(True, subject, False, f"{verb} {subject}", str(url))


class Fetch:
    def __init__(self, context: ToolContext, resolve: Resolver, first: Access) -> None:
        """`first` has been allowed."""
        self._context = context
        self._resolve = resolve
        self._allowed = {(first.subject, first.guarded)}
        self.denied_as = first.denied_as
        """It holds for each further host and address."""

    async def page(self, url: httpx.URL) -> Json:
        first = url
        for _ in range(MOST_REDIRECTS + 1):
            page = await self.reach(url, partial(download, url, self._context, _HEADERS))
            if not page.response.has_redirect_location:
                if not page.response.is_success:
                    raise await _refusal(url, page)
                return await readable(url, page)
            url = read_url(page.response.headers["location"], url)
            await self.allow(access_to(url, "follow a redirect to"))
        raise Failure("http_error", f"{first} redirects more than {MOST_REDIRECTS} times. Try another address.")

    async def allow(self, access: Access) -> None:
        if (access.subject, access.guarded) not in self._allowed:
            await self._context.authorize(replace(access, denied_as=self.denied_as))
            self._allowed.add((access.subject, access.guarded))

    async def reach(
        self, url: httpx.URL, get: Callable[[str], Awaitable[Download]], *, only_loopback: bool = False
    ) -> Download:
        """Have `get` connect to an allowed address of the URL's host. It is given "" if a proxy looks that up."""
        host, environment = host_of(url), self._context.scope.environment
        require_proxy(str(url), environment)  # A redirect may lead to an address that needs another.
        addresses = [one for one in await self._addresses(host) if is_loopback(one) or not only_loopback]
        if proxy_for(str(url), environment.variables):
            # The proxy looks the name up for itself, and may find any of these, or what is unknown here.
            for address in filter(is_private, addresses):
                await self._allow_private(url, address)
            if not addresses:
                subject = subject_of(host, port_of(url))
                summary = f"fetch from {subject} (only the proxy knows its address, which may be private)"
                await self.allow(Access(True, subject, True, summary, str(url)))
            return await get("")

        failure = Failure("unreachable", f"Cannot find {host}. Check its spelling, and the network.")
        for address in [one for one in addresses if not is_private(one)] or addresses:
            if is_private(address):
                await self._allow_private(url, address)
            try:
                return await get(address)
            except Failure as error:
                if error.code != "unreachable":
                    raise
                failure = error
        raise failure

    async def _addresses(self, host: str) -> list[str]:
        try:
            found = [host] if is_address(host) else await self._resolve(host)
        except (OSError, ValueError):
            return []
        # One of each family is enough, and keeps a long list from taking long.
        families = {ip_address(address).version: address for address in sorted(found, key=is_private)[::-1]}
        return [families[version] for version in sorted(families)]

    async def _allow_private(self, url: httpx.URL, address: str) -> None:
        """The rule must name the address, since whoever owns a name can point it anywhere."""
        host, subject = host_of(url), subject_of(address, port_of(url))
        if not (is_localhost(host) and is_loopback(address)):
            summary = f"fetch from {subject} (a private address, which {host} stands for)"
            await self.allow(Access(True, subject, True, summary, str(url)))


async def _refusal(url: httpx.URL, page: Download) -> Failure:
    try:
        said = one_line(await readable(url, page._replace(body=page.body[: 64 << 10])), 500)
    except Failure:
        said = ""
    status = f"{page.response.status_code} {httpx.codes.get_reason_phrase(page.response.status_code)}".strip()
    return Failure("http_error", f"{url} answered {status}. {said}".strip())
