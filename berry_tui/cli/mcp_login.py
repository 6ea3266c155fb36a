"""`berry mcp login` and `berry mcp logout`."""

import asyncio
import os
import sys
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from berry_tui.base.browser import open_in_browser
from berry_tui.base.exit_codes import FAILED
from berry_tui.base.failure import Failure
from berry_tui.base.text import count, printable
from berry_tui.tools.mcp.servers import Server

if TYPE_CHECKING:
    from berry_tui.tools.mcp.sign_in import SignIn


async def log_in(server: Server, scopes: list[str]) -> int:
    from berry_tui.tools.mcp.sign_in import signing_in

    if not server.may_sign_in:
        why = "its entry brings its own credentials, or has turned it off" if server.url else "it is a program"
        raise Failure("usage", f"The MCP server {server.name} has no sign-in: {why}.")
    account = await server.account(os.environ)
    attempt = None
    try:
        if not account.unattended:
            async with signing_in(account, scopes) as attempt:
                opened = open_in_browser(attempt.address, os.environ)
                start = "Your browser has opened this address" if opened else "Open this address in a browser"
                print(f"{start}, to sign in to {server.name}:\n\n{printable(attempt.address)}\n")
                print(
                    "A browser on another computer ends on a page that does not load. Paste that page's address here."
                )
                sys.stdout.flush()
                await _finish(attempt)
            where = "the system's keyring" if account.tokens.in_keyring else account.tokens.file
            print(printable(f"Signed in to {server.name}. Its tokens are in {where}."))
        await server.connected(lambda: os.environ)
        print(f"It has {count(len(server.listing.tools) if server.listing else 0, 'tool')}.")
        return 0
    except Failure as failure:
        print(printable(f"error: {failure.message}"), file=sys.stderr)
        if not (attempt or account.unattended or account.tokens.file.exists()):
            with suppress(Failure):
                await server.connected(lambda: os.environ)
                print(f"{server.name} works without a sign-in.", file=sys.stderr)
        return FAILED
    finally:
        await asyncio.gather(*server.stop(), return_exceptions=True)


async def _finish(attempt: "SignIn") -> None:
    """Wait for the browser, or for a pasted address. With no input, the browser can still finish it."""
    lines: asyncio.Queue[str] = asyncio.Queue()

    async def take_lines() -> None:
        while True:
            try:
                await attempt.take(await lines.get())
            except Failure as failure:
                print(failure.message, file=sys.stderr)

    taking = asyncio.create_task(take_lines())
    try:
        with _long_lines():
            threading.Thread(target=_read_lines, args=(asyncio.get_running_loop(), lines), daemon=True).start()
            await attempt.ended
    finally:
        taking.cancel()


def _read_lines(loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[str]) -> None:
    # Through a file of its own, since Python cannot exit while a thread is reading `sys.stdin`.
    with suppress(OSError, RuntimeError), open(os.dup(0), "rb", buffering=0) as input:  # noqa: PTH123
        for line in input:
            if line.strip():
                loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace"))


@contextmanager
def _long_lines() -> Iterator[None]:
    """A terminal's own line editing cuts a line at 1,024 bytes on macOS, and some addresses are longer."""
    if not os.isatty(0):
        yield
        return
    before, mode = termios.tcgetattr(0), termios.tcgetattr(0)
    mode[3] &= ~termios.ICANON
    mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSANOW, mode)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, before)


async def log_out(server: Server) -> None:
    account = await server.account(os.environ) if server.url else None
    if not (account and account.tokens.file.exists()):
        print(f"You are not signed in to {server.name}.")
        return
    revoked, gone = await account.sign_out()
    note = "" if revoked else " It did not revoke the tokens. To be sure, do so in your account there."
    print(f"Signed out of {server.name}.{note}")
    if not gone:
        print("The keyring is locked, so its entry for berry-mcp is still there. Berry no longer uses it.")
