"""The way into the full-screen chat."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from berry_tui.base.home import Home
from berry_tui.base.text import count, one_line
from berry_tui.front.wording import moment
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open
from berry_tui.protocol.frames import Snapshot
from berry_tui.tui.first_prompt import FirstPrompt
from berry_tui.tui.terminal import write
from berry_tui.tui.without_palette import leave_out_command_palette

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp
    from berry_tui.tui.preferences import Preferences
    from berry_tui.tui.session import ShownSession


def run_chat(client: Client, opening: Open, home: Home, prompt: FirstPrompt, *, pick_session: bool = False) -> int:
    """Show the chat until the person quits, and give the exit code. A refused `opening` is raised."""
    chat = asyncio.run(_run(client, opening, home, prompt, pick_session))
    if chat.return_value:
        raise chat.return_value
    if line := farewell(chat.session, has_draft=bool(chat.parts.composer.text.strip() or chat.parts.outbox.unsent)):
        from rich.console import Console

        Console().print(line, style="dim", markup=False, highlight=False, emoji=False, soft_wrap=True)
    return chat.return_code or 0


async def _run(client: Client, opening: Open, home: Home, prompt: FirstPrompt, pick_session: bool) -> "ChatApp":
    """The first prompt takes keys, and the host opens the session, while Textual loads."""
    asyncio.get_running_loop().add_reader(prompt, prompt.read)
    opened = asyncio.create_task(client.request(opening))
    leave_out_command_palette()
    try:
        resumes = (opening.session or opening.latest) and not pick_session
        await asyncio.to_thread(import_module, "berry_tui.tui.first_page" if resumes else "berry_tui.tui.app")
        from berry_tui.tui.preferences import Preferences

        preferences = Preferences(home)
        if resumes:
            await _show_first_page(client, preferences)
            await asyncio.to_thread(import_module, "berry_tui.tui.app")
        from berry_tui.tui.app import ChatApp
        from berry_tui.tui.internals import shorten_frames

        shorten_frames()
        chat = ChatApp(client, opening, preferences, pick_session=pick_session, opened=opened, prompt=prompt)
        await chat.run_async()
        return chat
    finally:
        opened.cancel()
        await client.close()


async def _show_first_page(client: Client, preferences: "Preferences") -> None:
    """If the host has sent the conversation by the time that it can be drawn. A host that is starting has not."""
    from berry_tui.tui.first_page import first_page

    if snapshot := next((frame for frame in client.arrived if isinstance(frame, Snapshot)), None):
        write(await asyncio.to_thread(first_page, snapshot, preferences))


def farewell(session: "ShownSession", *, has_draft: bool) -> str:
    from berry_tui.tui.work.rows import has_background_work

    state = session.state
    if not session.stored:
        return f"Your draft is kept. Run {session.client.program} in this folder to go on with it." if has_draft else ""
    if state.requests:
        lead = "A request waits for you. "
    elif state.busy or has_background_work(state):
        lead = "Work goes on in the background. "
    else:
        lead = "Your draft is kept. " if has_draft else ""
    if starts := [one.next for one in state.schedules.values() if one.status == "active" and one.next]:
        lead += f"{count(len(starts), 'schedule')} will keep running, next at {moment(min(starts))}. "
    if triggers := sum(one.status == "active" for one in state.schedules.values() if one.trigger):
        lead += f"{count(triggers, 'trigger')} will keep running. "
    return f"{lead}Come back with: {session.client.program} --resume {one_line(session.id)}"
