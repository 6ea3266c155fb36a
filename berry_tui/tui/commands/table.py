"""The table of /commands, and what each does with the rest of its line."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.base.values import Json
from berry_tui.protocol.commands import ExpandSnippet, ListSnippets, Snippet
from berry_tui.tui.commands import choices, conversation, models, permissions, runs, sessions
from berry_tui.tui.keys import KEYS
from berry_tui.tui.requests.inbox import InboxList
from berry_tui.tui.session import Session
from berry_tui.tui.sheets.picker import Item, Picker

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

_SHORT_SNIPPET_CHARACTERS = 500
"""A longer one is attached to what was typed, so that it does not fill the transcript."""
_ALIASES = {"/clear": "/new", "/resume": "/sessions", "/exit": "/quit", "/cost": "/usage", "/undo": "/rewind"}
"""What other clients call them. A skill of such a name comes first."""
_AS_MESSAGE = "Start with a space to send it as a message."
_TYPED = {
    "up, down": "Go through what you wrote before",
    "esc esc": "Edit one of your messages and send it again",
    "@file": "Attach a file or an image",
    "!command": "Run a shell line, and share its output with the agent",
}


class SlashCommand(NamedTuple):
    argument: str
    description: str
    run: Callable[["ChatApp", str], object]


def run_command(chat: "ChatApp", line: str) -> None:
    name, *argument = line.split(maxsplit=1)
    is_snippet = any(snippet.name == name[1:] for snippet in chat.session.snippets)
    command = COMMANDS.get(name if is_snippet else _ALIASES.get(name, name))
    if not command:
        chat.outbox.send(line.strip(), kind="snippet")
    elif argument and not command.argument:
        raise Failure("command", f"{name} takes nothing after it. {_AS_MESSAGE}")
    else:
        command.run(chat, "".join(argument).strip())


async def expand_snippet(session: Session, line: str) -> Json:
    name, *argument = line.split(maxsplit=1)
    if name[1:] not in (snippet.name for snippet in session.snippets):
        session.snippets = await session.client.request(ListSnippets(session.id))
    if name not in (names := [item.value for item in command_items(session.snippets)]):
        advice = f"Did you mean {guess}?" if (guess := nearest(name, names)) else "/help lists them."
        raise Failure("command", f"There is no command {name}. {advice} {_AS_MESSAGE}")
    content = await session.client.request(ExpandSnippet(session.id, name[1:], "".join(argument)))
    if isinstance(content, str) and len(content) > _SHORT_SNIPPET_CHARACTERS:
        return {"parts": [{"text": line}, {"text": content, "name": name[1:]}]}
    return content


def command_items(snippets: Iterable[Snippet] = ()) -> list[Item]:
    """A snippet's note says that it takes more text, so choosing it does not send it yet."""
    items = [Item(name, f"{name} {command.argument}", command.description) for name, command in COMMANDS.items()]
    return items + [
        Item(f"/{one.name}", f"/{one.name}", one.description, " ".join(one.arguments)[:24] or "[text]")
        for one in snippets
        if f"/{one.name}" not in COMMANDS
    ]


def _help(chat: "ChatApp", _: str) -> None:
    keys = {", ".join(chat.keymap.keys[action]): meaning for action, (_, meaning) in KEYS.items()} | _TYPED
    picker = Picker("Keys and commands", lambda name: chat.composer.restore(name and f"{name} "))
    chat.open_sheet(picker)
    picker.fill([*(Item("", key, meaning) for key, meaning in keys.items()), *command_items()])


COMMANDS = {
    "/help": SlashCommand("", "Show keys and commands", _help),
    "/new": SlashCommand("[agent]", "Start a new session; this one goes on", sessions.new),
    "/sessions": SlashCommand("[words]", "Switch, search, rename or delete sessions", sessions.switch),
    "/inbox": SlashCommand("", "Answer what waits in any session", lambda chat, _: chat.open_sheet(InboxList())),
    "/model": SlashCommand("[name]", "Change the model", models.change_model),
    "/effort": SlashCommand("[level]", "Change how much the model reasons", models.change_effort),
    "/agent": SlashCommand("[name]", "Change the agent, from its next run", choices.agent),
    "/mode": SlashCommand("[name]", "Change what needs your permission", permissions.mode),
    "/permissions": SlashCommand("[rule]", "List, add and revoke grants", permissions.permissions),
    "/trust": SlashCommand("[off]", "Trust this folder's agents, servers and settings", permissions.trust),
    "/edit": SlashCommand("", "Edit one of your messages and send it again, in a fork", conversation.edit),
    "/rewind": SlashCommand("", "Go back to a message, and undo the file edits since", conversation.rewind),
    "/fork": SlashCommand("", "Go on in a copy of this session", conversation.fork),
    "/retry": SlashCommand("", "Ask again after a turn that failed", conversation.retry),
    "/compact": SlashCommand("", "Summarise the conversation to free context", conversation.compact),
    "/usage": SlashCommand("", "Show context and cost", conversation.usage),
    "/runs": SlashCommand("", "Open a run: its path, choices and requests", runs.pick_run),
    "/find": SlashCommand("[text]", "Find in the conversation", conversation.find),
    "/copy": SlashCommand("", "Copy the last reply", conversation.copy),
    "/rename": SlashCommand("title", "Give this session a title", sessions.rename),
    "/export": SlashCommand("[file]", "Save the session as Markdown, or as .json", sessions.export),
    "/delete": SlashCommand("", "Delete this session and all its text", sessions.delete),
    "/theme": SlashCommand("[name]", "Change the colours", choices.theme),
    "/quit": SlashCommand("", "Quit; work goes on in the background", lambda chat, _: chat.exit()),
}
