"""Desktop notifications."""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress

from berry_tui.base.programs import find_program
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, to_json

WAIT_SECONDS = 10
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def _command(title: str, body: str, environment: Mapping[str, str]) -> list[str]:
    if "BERRY_NOTIFY" in environment:
        return [environment["BERRY_NOTIFY"], title, body]
    if sys.platform == "darwin":
        return ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), "--", title, body]
    from html import escape

    return ["notify-send", "--app-name=Berry", "--", title, escape(body, quote=False)]


async def notify_desktop(title: str, body: str, environment: Mapping[str, str], request: Json = None) -> bool:
    """Whether it was shown. BERRY_NOTIFY names another program, or is empty for none.

    That program gets the title and the body as arguments, and a `request`, if that is the news, as JSON on its input.
    """
    program, *arguments = _command(one_line(title, 100), one_line(body, 500), environment)
    if not (found := find_program(program, environment)):
        return False
    nowhere = asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            found, *arguments, stdin=asyncio.subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment
        )
    except OSError:
        return False
    try:
        given = b"" if request is None else f"{to_json(request)}\n".encode()
        await asyncio.wait_for(process.communicate(given), WAIT_SECONDS)
        return process.returncode == 0
    except TimeoutError:
        return False
    finally:
        with suppress(ProcessLookupError):
            process.kill()
