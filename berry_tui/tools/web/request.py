"""`web.request`: any HTTP method, with a secret that only its own hosts are sent."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import httpx
import msgspec

from berry_tui.base.config import HEADER_NAME
from berry_tui.base.failure import Failure
from berry_tui.base.masking import encodings_of, without, without_cut_key
from berry_tui.base.network import require_proxy
from berry_tui.base.secrets import is_credential_header
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, JsonObject, from_json, to_json
from berry_tui.language.schemas import check_payload
from berry_tui.tools.secrets import Secret
from berry_tui.tools.tool import Access, ToolContext
from berry_tui.tools.web.download import MOST_BYTES, Download, download, host_of
from berry_tui.tools.web.fetch import MOST_REDIRECTS, Fetch, Resolver, access_to, port_of, read_url
from berry_tui.tools.web.hosts import READING_METHODS, covers_host, is_loopback, subject_of
from berry_tui.tools.web.pages import decoded

SHOWN_CHARACTERS = 20_000

_OWN_HEADERS = re.compile(r"(?i)host|connection|upgrade|expect|te|proxy-.*")
"""With another Host, a shared server could pass the secret on to a site that may not have it."""


@dataclass(frozen=True)
class _Request:
    method: str
    url: httpx.URL
    headers: dict[str, str]
    """By their names in lower case."""
    content: bytes

    def redirected(self, response: httpx.Response) -> "_Request":
        """As a browser does it. Credentials that the caller gave stay with the site that they were given for."""
        url, status = read_url(response.headers["location"], self.url), response.status_code
        following = replace(self, url=url)
        if (url.scheme, url.netloc) != (self.url.scheme, self.url.netloc):
            plain = {name: value for name, value in self.headers.items() if not is_credential_header(name)}
            following = replace(following, headers=plain)
        if (status == 303 and self.method != "HEAD") or (status in (301, 302) and self.method == "POST"):
            others = {name: value for name, value in following.headers.items() if not name.startswith("content-")}
            following = _Request("GET", url, others, b"")
        return following


def _read(input: JsonObject) -> _Request:
    if "json" in input and "body" in input:
        raise Failure("invalid_input", "Give json or body, not both.")
    headers = {"accept": "application/json, */*;q=0.8"}
    if "json" in input:
        headers["content-type"] = "application/json"
    for name, value in input.get("headers", {}).items():
        if not re.fullmatch(HEADER_NAME, name) or _OWN_HEADERS.fullmatch(name):
            raise Failure("invalid_input", f"The header {one_line(name, 60)!r} cannot be set. Leave it out.")
        if not (value.isascii() and value.isprintable()):
            raise Failure("invalid_input", f"The header {name} must be one line of ASCII. Encode its value.")
        headers[name.lower()] = value.strip()
    content = to_json(input["json"]) if "json" in input else input.get("body", "")
    return _Request(input["method"].upper(), read_url(input["url"]), headers, well_formed(content).encode())


def _why_withheld(secret: Secret, url: httpx.URL) -> str:
    """Why a secret is not sent to an address, or "" if it is."""
    host, hosts = host_of(url), secret.settings.hosts
    subject = subject_of(host, port_of(url))
    if not any(covers_host(rule, subject) for rule in hosts):
        fix = f"Only the person can add a host, to `hosts` under [secrets.{secret.name}] in config.toml"
        return f"The secret {secret.name} may not be sent to {subject}. Its hosts: {', '.join(hosts) or 'none'}. {fix}."
    if url.scheme != "https" and not is_loopback(host):
        return f"The secret {secret.name} is not sent over plain HTTP, except on loopback. Use https://."
    return ""


def _secret_for(context: ToolContext, input: JsonObject, url: httpx.URL) -> Secret | None:
    if "auth" not in input:
        return None
    secret = Secret(input["auth"], context.config, context.scope.environment, context.home)
    if why := _why_withheld(secret, url):
        raise Failure("denied", why)
    secret.require()
    return secret


def _access(request: _Request, secret: Secret | None, how: str = "send") -> Access:
    carrying = f" with the secret {secret.name}" if secret and not _why_withheld(secret, request.url) else ""
    access = access_to(request.url, f"{how} a {request.method} request{carrying} to")
    body = request.content.decode()
    if len(body) > SHOWN_CHARACTERS:
        body = f"{body[:SHOWN_CHARACTERS]}\n… and {len(body) - SHOWN_CHARACTERS:,} more characters"
    lines = [f"{request.method} {request.url}", *(f"{name}: {value}" for name, value in request.headers.items())]
    denied_as = "web.fetch" if request.method in READING_METHODS else ""
    return replace(access, detail="\n".join([*lines, "", body]).rstrip(), denied_as=denied_as)


def access_for(context: ToolContext, input: JsonObject) -> Access:
    request = _read(input)
    require_proxy(str(request.url), context.scope.environment)
    return _access(request, _secret_for(context, input, request.url))


async def send(context: ToolContext, input: JsonObject, resolve: Resolver) -> Json:
    first = request = _read(input)
    secret = _secret_for(context, input, request.url)
    exchange = _Exchange(context, Fetch(context, resolve, _access(request, secret)), secret)
    page = await exchange.once(request)
    try:
        for _ in range(MOST_REDIRECTS):
            if not page.response.has_redirect_location:
                break
            request = request.redirected(page.response)
            access = _access(request, secret, "follow a redirect with")
            exchange.fetch.denied_as = access.denied_as
            await exchange.fetch.allow(access)
            page = await exchange.once(request)
        if page.response.has_redirect_location:
            raise Failure("http_error", f"{first.url} redirects more than {MOST_REDIRECTS} times. Try another address.")
        result = _result(page)
    except Failure as failure:
        made = "" if first.method in READING_METHODS else f"The {first.method} to {first.url} was made and answered. "
        raise Failure(failure.code, without(made + failure.message, *exchange.sent)) from None
    # A server may repeat what it was sent, and a short secret is not masked anywhere else.
    return without(result, *exchange.sent)


class _Exchange:
    def __init__(self, context: ToolContext, fetch: Fetch, secret: Secret | None) -> None:
        self.fetch = fetch
        self.sent: list[str] = []
        """The values of the secret that have gone out, each with its encodings."""
        self._context = context
        self._secret = secret

    async def once(self, request: _Request) -> Download:
        """One request, which follows no redirect. If a command's secret is refused, a newer one is tried."""
        if not (secret := self._secret) or _why_withheld(secret, request.url):
            return await self._reach(request, {})
        page = await self._reach(request, self._header(secret, value := await secret.value()))
        if page.response.status_code == 401 and (newer := await secret.value(afresh=True)) != value:
            page = await self._reach(request, self._header(secret, newer))
        return page

    def _header(self, secret: Secret, value: str) -> dict[str, str]:
        self.sent += [value, *encodings_of(value)]
        name = secret.settings.header.lower()
        return {name: value} if name else {"authorization": f"Bearer {value}"}

    async def _reach(self, request: _Request, credential: dict[str, str]) -> Download:
        url, headers = request.url, request.headers | credential
        get = partial(download, url, self._context, headers, method=request.method, content=request.content)
        try:
            return await self.fetch.reach(url, get, only_loopback=bool(credential) and url.scheme != "https")
        except Failure as failure:
            message = without(failure.message, *self.sent)
            if request.method in READING_METHODS or failure.code not in ("timeout", "network"):
                raise Failure(failure.code, message) from None
            cause = message.removesuffix(" Try again later.").rstrip(".")
            fix = f"The {request.method} may have taken effect. Check before you repeat it"
            raise Failure("outcome_unknown", f"{cause}. {fix}.") from None


def _result(page: Download) -> JsonObject:
    response = page.response
    # A cookie is a credential that was got with the secret.
    headers = {name: value for name, value in response.headers.items() if not is_credential_header(name)}
    result = {"status": response.status_code, "headers": headers}
    kind, text = decoded(page)
    if text is None:
        return result | {"body": None, "binary": True}
    if len(page.body) > MOST_BYTES:
        return result | {"body": without_cut_key(text, end=True), "cut": True}
    if kind.endswith(("/json", "+json")):
        with suppress(msgspec.DecodeError, RecursionError, Failure):
            check_payload(parsed := result | {"body": from_json(text)})
            return parsed
    return result | {"body": text}
