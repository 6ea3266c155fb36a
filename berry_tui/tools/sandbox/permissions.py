"""How rules and questions name the hosts that a sandboxed command connects to."""

from berry_tui.tools.tool import Access, permission
from berry_tui.tools.web.hosts import covers_host, is_address, is_localhost, is_private, subject_of, touches_host

_THIS_COMPUTER = ("127.0.0.1", "::1", "0.0.0.0", "::")


def _as_localhost(rule: str) -> str:
    for address in (subject_of(address, None) for address in _THIS_COMPUTER):
        if rule == address or rule.startswith(f"{address}:"):
            return "localhost" + rule.removeprefix(address)
    return rule


NETWORK = permission(
    "process.network",
    lambda rule, subject: covers_host(_as_localhost(rule), subject),
    lambda rule, subject: touches_host(_as_localhost(rule), subject),
)


def is_local(host: str) -> bool:
    return is_localhost(host) or host in _THIS_COMPUTER


def access_to(host: str, port: int, command: str = "") -> Access:
    """Only a rule that names it allows a private address."""
    if is_local(host):
        subject, remark = f"localhost:{port}", f" (127.0.0.1:{port}, a server on this computer)"
    elif is_address(host) and is_private(host):
        subject, remark = subject_of(host, port), " (a private address)"
    else:
        subject, remark = subject_of(host, None if port in (80, 443) else port), ""
    return Access(True, subject, bool(remark), f"connect to {subject}{remark}", command, "bash", judged_as=NETWORK)
