"""Which addresses are private, and how rules name hosts. A subject is `HOST` or `HOST:PORT`."""

import re
from ipaddress import IPv6Address, ip_address, ip_network

READING_METHODS = ("GET", "HEAD", "OPTIONS")

_PORT = re.compile(r"(?P<host>\[.*\]|[^:]*):(?P<port>\d+)")
_AZURE_PLATFORM = "168.63.129.16"


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_localhost(host: str) -> bool:
    return host == "localhost" or host.endswith(".localhost")


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if is_address(host) else is_localhost(host)


def is_private(address: str) -> bool:
    """Whether it is anything but one machine on the public internet."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        translated = ip_address(parsed.packed[-4:]) if parsed in ip_network("64:ff9b::/96") else None
        if inner := parsed.ipv4_mapped or parsed.sixtofour or translated:
            return is_private(str(inner))
        return not (parsed.is_global and parsed in ip_network("2000::/3"))
    special = parsed in ip_network("192.0.0.0/24") or address == _AZURE_PLATFORM
    return special or parsed.is_multicast or not parsed.is_global


def subject_of(host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host else host
    return f"{name}:{port}" if port else name


def _parts(subject: str) -> tuple[str, str]:
    found = _PORT.fullmatch(subject)
    host, port = found.groups() if found else (subject, "")
    host = host.strip("[]").rstrip(".").lower()
    if is_address(host):
        parsed = ip_address(host)
        host = str(getattr(parsed, "ipv4_mapped", None) or parsed)
    return host, port


def covers_host(rule: str, subject: str) -> bool:
    """A rule without a port covers every port, and `*.example.com` the names under that one."""
    (named, named_port), (host, port) = _parts(rule), _parts(subject)
    under = named.startswith("*.") and host.endswith(named[1:]) and not is_address(host)
    return (host == named or under) and named_port in ("", port)


def touches_host(rule: str, subject: str) -> bool:
    """As `covers_host`, but denying a name denies those under it too."""
    if not _parts(subject)[1]:
        return any(touches_host(rule, f"{subject}:{port}") for port in (80, 443))
    return covers_host(rule, subject) or covers_host(f"*.{rule}", subject)
