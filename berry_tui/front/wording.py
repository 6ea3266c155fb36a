"""Numbers and paths as people say them."""

import time
from pathlib import Path

from berry_tui.base.text import one_line
from berry_tui.protocol.client import Client


def clock(seconds: float) -> str:
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def ago(seconds: float) -> str:
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


def moment(when: float) -> str:
    """A future time, by the clock. A countdown would keep an idle screen drawing."""
    ahead, local = when - time.time(), time.localtime(when)
    if local[:3] == time.localtime(time.time())[:3]:
        return time.strftime("%H:%M:%S" if ahead < 120 else "%H:%M", local)
    return time.strftime("%a %H:%M" if ahead < 6 * 86400 else "%d %b %Y", local)


def period(seconds: float) -> str:
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    return next((f"{seconds / length:g} {unit}" for length, unit in units if not seconds % length), f"{seconds:g} s")


def size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.0f} MB"


def dollars(cost: float) -> str:
    return "<$0.01" if cost < 0.005 else f"${cost:,.2f}"


def short_path(folder: str) -> str:
    path, home = Path(folder), Path.home()
    return one_line(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def host_path(client: Client, path: str) -> str:
    """A path on the host's machine. Only this machine's home is known, so another's paths stay whole."""
    return one_line(path) if client.machine else short_path(path)
