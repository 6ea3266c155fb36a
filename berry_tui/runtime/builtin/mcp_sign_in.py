"""The cards with which the person signs in to an MCP server: whether to, and then the address."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import as_text
from berry_tui.protocol.events import Answered, Noted, Purpose, Requested
from berry_tui.protocol.values import Choice
from berry_tui.runtime.limits.pausing import is_unattended
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.mcp.listing import SIGN_IN
from berry_tui.tools.mcp.servers import Server

if TYPE_CHECKING:
    from berry_tui.tools.mcp.sign_in import SignIn

MOST_SIGN_INS = 2
"""For one request: one to get in, and one for the access that it needs."""
LOOK_SECONDS = 1
"""While a card is open, how often to look whether the person has signed in elsewhere."""

_CHOICES = (Choice("yes", "Sign in"), Choice("no", "Not now"))


Result = TypeVar("Result")


async def with_sign_in(step: ToolStep, server: Server, wanted: bool, send: Callable[[], Awaitable[Result]]) -> Result:
    """Send a request, and again after a sign-in if the server wants one.

    A server that is not `wanted` by name holds up only a person who is watching, and only until they put it off.
    """
    for signed_in in range(MOST_SIGN_INS):
        try:
            return await send()
        except Failure as failure:
            if failure.code != SIGN_IN or not (signed_in or _may_ask(step, server, wanted)):
                raise
            server.sign_in_put_off = True  # Also if it fails, or the person interrupts it.
            if not await _sign_in(step, server):
                raise
    return await send()


def _may_ask(step: ToolStep, server: Server, wanted: bool) -> bool:
    run = step.run
    if wanted or step.past.request:
        return run.audience.attended or run.purpose is Purpose.CHAT
    watched = run.audience.attended and run.audience.watchers and not is_unattended(step.journal.state, step.caller.id)
    return bool(watched) and not server.sign_in_put_off


async def _sign_in(step: ToolStep, server: Server) -> bool:
    """Gives whether the person has signed in. A sign-in that fails raises."""
    asking = step.workbench.signing_in
    if (others := asking.get(server.name)) is not None:  # The calls of one session share a card.
        others.append(step.wake)
        await step.wait_until(lambda: asking.get(server.name) is not others)
    else:
        asking[server.name] = []
        try:
            if await _agrees(step, server):
                await _in_browser(step, server)
        finally:
            for wake in asking.pop(server.name):
                wake()
    return not server.wants_sign_in


async def _agrees(step: ToolStep, server: Server) -> bool:
    wish = (await server.account(step.scope.environment.variables)).wish
    prompt = f"The MCP server `{server.name}` at `{server.site}` {wish}."
    request = Requested(step.id, "Berry", prompt, choices=_CHOICES)
    restored = step.past.request
    if not (restored and restored.prompt == request.prompt):
        step.answer = None
    answer = await _ask(step, request, lambda: _signed_in_elsewhere(server))
    return bool(answer and answer.value == "yes" and server.wants_sign_in)


async def _signed_in_elsewhere(server: Server) -> None:
    while server.wants_sign_in:
        await asyncio.sleep(LOOK_SECONDS)


async def _in_browser(step: ToolStep, server: Server) -> None:
    from berry_tui.base.browser import open_in_browser

    module = await asyncio.to_thread(importlib.import_module, "berry_tui.tools.mcp.sign_in")
    attempt: SignIn
    async with module.signing_in(await server.account(step.scope.environment.variables)) as attempt:
        await attempt.try_without_browser()
        opened = not attempt.ended.done() and open_in_browser(attempt.address, step.scope.environment.for_children)
        mistake = ""

        async def over() -> None:
            while server.wants_sign_in and not attempt.ended.done():
                await asyncio.wait([attempt.ended], timeout=LOOK_SECONDS)

        while server.wants_sign_in and not attempt.ended.done():
            prompt = mistake + _directions(server, attempt.address, opened)
            request = Requested(step.id, "Berry", prompt, secret=True, link=attempt.address)
            if answer := await _ask(step, request, over):
                if answer.status != "answered":
                    return
                try:
                    await attempt.take(as_text(answer.value))
                except Failure as failure:
                    mistake = f"**{failure.message}**\n\n"
        if attempt.ended.done():
            attempt.ended.result()
    step.journal.record(Noted(f"Signed in to the MCP server {server.name}.", shown=True))


def _directions(server: Server, address: str, opened: bool) -> str:
    """The address is last, since a small screen may not have room for it."""
    start = "Your browser has opened the address below" if opened else "Open the address below in a browser"
    return (
        f"{start}, to sign in to `{server.name}`. "
        "A browser on another computer ends on a page that does not load. Paste that page's address here.\n\n"
        f"<{one_line(address, 8000)}>"
    )


async def _ask(step: ToolStep, request: Requested, until: Callable[[], Coroutine[Any, Any, None]]) -> Answered | None:
    """The answer, or None if `until` ends first."""
    journal = step.journal
    if (shown := journal.state.requests.get(step.id)) and shown.prompt != request.prompt:
        journal.withdraw(step.id)  # It is from before a restart.
    if not step.answer and step.id not in journal.state.requests:
        journal.record(request)
    other_end = step.run.activity.spawn(until())
    other_end.add_done_callback(lambda _: step.wake())
    try:
        await step.wait_until(lambda: step.answer or other_end.done())
    finally:
        other_end.cancel()
    journal.withdraw(step.id)
    answer, step.answer = step.answer, None
    return answer
