"""Which proxy a request goes through. Model requests, the web tools and MCP servers all follow these rules."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, unquote, urlsplit

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure

PROXY_VARIABLES = tuple(
    spell(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for spell in (str.lower, str.upper)
)
CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
CA_VARIABLES = (*CA_FILE_VARIABLES, "SSL_CERT_DIR")
NETWORK_VARIABLES = (*PROXY_VARIABLES, *CA_VARIABLES)

_PORTS = {"http": 80, "https": 443, "socks5h": 1080, "socks4": 1080, "socks4a": 1080}
_SAME_AS = {"socks": "socks5h", "socks5": "socks5h"}
"""With `socks5h` the proxy looks names up, as an HTTP proxy does."""
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


def proxy_for(url: str, variables: Mapping[str, str]) -> str | None:
    """The proxy for an address, as `SCHEME://[USER:PASSWORD@]HOST:PORT`, or None to connect directly."""
    if not (name := _proxy_variable(url, variables)):
        return None
    try:
        return _in_full(variables[name].strip())
    except (KeyError, ValueError):
        # The cause would repeat the value, and any password in it.
        fix = "Write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT"
        raise Failure("unreachable", f"{name} is not the address of a proxy. {fix}.") from None


def require_proxy(url: str, environment: Environment) -> None:
    """Fail if the proxy for an address is a missing secret, so that no request goes round it."""
    if environment.missing:
        known = {**environment.variables, **dict.fromkeys(environment.missing, "unknown")}
        environment.require([_proxy_variable(url, known)])


def _proxy_variable(url: str, variables: Mapping[str, str]) -> str:
    """The name of the variable that holds the proxy for an address, or "" if it has none."""

    def first_set(*kinds: str) -> str:
        names = (spell(f"{kind}_proxy") for kind in kinds for spell in (str.lower, str.upper))
        return next((name for name in names if variables.get(name, "").strip()), "")

    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip("."), parts.port or _PORTS.get(parts.scheme)
    except ValueError:  # No request can be made, and whoever tries says why.
        return ""
    if not (name := first_set(parts.scheme, "all")) or is_this_computer(host):
        return ""
    exceptions = re.findall(r"[^\s,;]+", variables.get(first_set("no"), "").lower())
    return "" if any(_names(exception, host, port) for exception in exceptions) else name


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(host)
        return getattr(address, "ipv4_mapped", None) or address
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))  # A short form, such as 127.1.
    return None


def is_this_computer(host: str) -> bool:
    if address := _address(host):
        return address.is_loopback or address.is_unspecified
    return f".{host}".endswith(".localhost")


def _names(exception: str, host: str, port: int | None) -> bool:
    """Whether one entry of NO_PROXY names a host."""
    exception = exception.rpartition("://")[2].rstrip("/")
    if found := _WITH_PORT.fullmatch(exception):
        if int(found[2]) != port:
            return False
        exception = found[1]
    pattern = re.sub(r"^\*?\.|[][]|\.$", "", exception)
    if not (address := _address(host)):
        # A pattern such as 10.* is meant for addresses, and not for 10.example.com.
        return not re.fullmatch(r"[0-9][0-9.*]*", pattern) and fnmatchcase(f".{host}", f"*.{pattern}")
    with suppress(ValueError):
        return address in ip_network(pattern, strict=False)
    return fnmatchcase(str(address), pattern)


def _in_full(proxy: str) -> str:
    """A proxy's address in a form that every HTTP library reads alike."""
    scheme, _, rest = proxy.partition("://") if "://" in proxy else ("http", "", proxy)
    scheme = _SAME_AS.get(scheme.lower(), scheme.lower())
    login, at, place = rest.rpartition("@")
    parts, usual_port = urlsplit(f"//{place}"), _PORTS[scheme]
    if not re.fullmatch(r"[\w.:%-]+", host := (parts.hostname or "").encode("idna").decode()):
        raise ValueError
    login = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1))
    return f"{scheme}://{login}{at}{f'[{host}]' if ':' in host else host}:{parts.port or usual_port}"
