"""The port on which a home's webhooks are served. It is chosen once, so that their addresses last."""

import socket
from contextlib import suppress

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home

LOOPBACK = "127.0.0.1"
_FILE = "webhook-port"
_PORTS = range(20000, 32000)
"""Below those that the system lends to outgoing connections, one of which could take it while Berry is off."""


def webhook_port(home: Home) -> int:
    """The configured port, or else the one that was chosen, or else 0."""
    if port := load_config(home).host.webhook_port:
        return port
    with suppress(OSError, ValueError):
        return port if 0 < (port := int((home.data / _FILE).read_text())) < 65536 else 0
    return 0


def webhook_url(port: int, path: str) -> str:
    return f"http://{LOOPBACK}:{port}{path}"


def listen_for_webhooks(home: Home) -> socket.socket:
    """Take the home's port. Only the first time is another one tried."""
    from random import sample

    known, reason = webhook_port(home), ""
    for port in [known] if known else sample(_PORTS, 20):
        try:
            listening = socket.create_server((LOOPBACK, port), backlog=1024)
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            continue
        if not known:
            try:
                replace_file(home.folder() / _FILE, f"{port}\n".encode())
            except OSError as error:
                listening.close()
                raise Failure("storage", f"Cannot write in {home.data}: {error.strerror}. Fix that.") from error
        return listening
    raise Failure(
        "webhook_port",
        f"Cannot serve webhooks on port {port}: {reason}. Stop the program that has it, or set webhook_port under "
        f"[host] in {home.config_file}.",
    )
