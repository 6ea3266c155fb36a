"""The one table of /commands, for the full screen, line mode and editors.

To add a command, write a function of the front end and the rest of the line, and give it a row here and in
docs/chat.md.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.front import changes, conversation, memory, sessions, settings, work, workspace
from berry_tui.front.front_end import AS_MESSAGE, Choices, FrontEnd


class SlashCommand(NamedTuple):
    arguments: str
    """As help writes them. They are in brackets if they can be left out."""
    description: str
    run: Callable[[FrontEnd, str], Awaitable[None]] | None = None
    """None if the command is only its list, or if it is about the terminal and each front end does it its own way."""
    choices: Choices | None = None
    """What it offers when it is given no arguments."""
    slow: bool = False
    """It can take minutes, so the full screen does not hold back what is entered after it."""


async def _help(front: FrontEnd, _: str) -> None:
    rows = {f"{name} {command.arguments}": command.description for name, command in available(front).items()}
    front.show("Commands", [f"{usage:<41}{description}" for usage, description in rows.items()])


COMMANDS: dict[str, SlashCommand] = {
    "/help": SlashCommand("", "Show the commands, and the keys of the full screen", _help),
    "/new": SlashCommand("[agent]", "Start a new session; this one goes on", sessions.new),
    "/sessions": SlashCommand(
        "[words]", "Show how every session is, search them, and go to one", sessions.find_sessions
    ),
    "/inbox": SlashCommand(
        "", "Answer what waits in any session", choices=Choices("Inbox", sessions.list_inbox, sessions.EMPTY_INBOX)
    ),
    "/job": SlashCommand("text", "Start a job in a session of its own, and stay here", sessions.start_job),
    "/stop": SlashCommand("[id]", "Stop all of a session's work, and pause its schedules", sessions.stop),
    "/model": SlashCommand(
        "[name]", "Change the model", settings.choose_model, Choices("Choose a model", settings.list_models), slow=True
    ),
    "/effort": SlashCommand(
        "[level]",
        "Change how much the model reasons",
        settings.choose_effort,
        Choices("Reasoning effort", settings.list_efforts),
    ),
    "/agent": SlashCommand(
        "[name]", "Change the agent, from its next run", settings.choose_agent, Choices("Agents", settings.list_agents)
    ),
    "/mode": SlashCommand(
        "[name]", "Change what needs your permission", settings.choose_mode, Choices("Mode", settings.list_modes)
    ),
    "/add-dir": SlashCommand("[path]", "Let the agent work in another folder too", settings.add_folder),
    "/plan": SlashCommand("[job]", "Investigate read-only, and end in a plan to approve", workspace.plan),
    "/permissions": SlashCommand("[allow|always|revoke rule]", "List, add and revoke grants", settings.permissions),
    "/trust": SlashCommand("[yes|no]", "Trust this folder's agents, servers and settings", settings.trust),
    "/adopt": SlashCommand("[yes|no]", "Use your other agents' MCP servers", settings.adopt),
    "/init": SlashCommand("[instructions]", "Have the agent write an AGENTS.md for this folder", workspace.init),
    "/memory": SlashCommand(
        "[folder|everywhere]", "Read and edit the agent's notes", memory.edit, Choices("Memory", memory.list_notes)
    ),
    "/mcp": SlashCommand("[server]", "List the MCP servers, or the tools of one", workspace.mcp, slow=True),
    "/diff": SlashCommand("[what]", "Review what the agent has changed in files", changes.diff),
    "/undo": SlashCommand("[what]", "Take back the last turn's changes to files, or others", changes.undo),
    "/redo": SlashCommand("[yes]", "Take back the last undo", changes.redo),
    "/edit": SlashCommand(
        "[id]",
        "Edit one of your messages and send it again, in a fork",
        sessions.edit,
        sessions.message_choices("/edit", "Edit a message and send it again"),
    ),
    "/rewind": SlashCommand(
        "[id]",
        "Go back to a message, and take back the work since",
        sessions.rewind,
        sessions.message_choices("/rewind", "Rewind to before a message, and undo the file edits since"),
    ),
    "/fork": SlashCommand("", "Go on in a copy of this session", sessions.fork),
    "/retry": SlashCommand("", "Ask again after a turn that failed", conversation.retry),
    "/compact": SlashCommand(
        "[instructions]", "Summarise the conversation to free context", conversation.compact, slow=True
    ),
    "/context": SlashCommand("", "Show what fills the model's window", workspace.context, slow=True),
    "/usage": SlashCommand("", "Show context and cost", conversation.usage),
    "/runs": SlashCommand(
        "[id]",
        "Show a run's path, choices and requests",
        conversation.show_run,
        Choices("Runs", conversation.list_runs),
    ),
    "/find": SlashCommand("[text]", "Find in the conversation", conversation.find),
    "/copy": SlashCommand("", "Copy the last reply"),
    "/rename": SlashCommand("title", "Give this session a title", sessions.rename),
    "/folder": SlashCommand("path", "Point this session at its folder, which has moved", sessions.move),
    "/export": SlashCommand("[file]", "Save the session as Markdown, or as .json", sessions.export),
    "/delete": SlashCommand(
        "[yes]",
        "Delete this session and all its text",
        sessions.delete,
        Choices("Delete this session?", sessions.confirm_deletion),
    ),
    "/theme": SlashCommand("[name]", "Change the colours"),
    "/quit": SlashCommand("", "Quit; work goes on in the background"),
    "/open": SlashCommand("id", "Go to the session that has this id", sessions.open_session),
    "/requests": SlashCommand("", "List this session's open requests", work.list_requests),
    "/answer": SlashCommand("number value", "Answer one of the open requests", work.answer),
    "/decline": SlashCommand("[number]", "Decline a request; the oldest unless you give its number", work.decline),
    "/say": SlashCommand("text", "Send a message, even while a request is open", conversation.say),
    "/tasks": SlashCommand("", "List the work in progress", work.list_tasks),
    "/tell": SlashCommand("id text", "Send a message to a task", work.tell),
    "/cancel": SlashCommand("id", "Cancel a task", work.cancel),
    "/background": SlashCommand("[id]", "Let a slow command go on in the background", work.background),
    "/restart": SlashCommand("", "Move the agent and its schedules to the current source", work.restart),
    "/schedules": SlashCommand("[pause|resume|delete id]", "List the schedules, or change one", work.schedules),
    "/press": SlashCommand("id", "Press a published button", work.press),
    "/set": SlashCommand("id value", "Fill in a published input, for the next /press", work.fill),
    "/snippets": SlashCommand(
        "",
        "List skills, and MCP prompts and resources",
        lambda front, text: conversation.snippets(COMMANDS, front, text),
        slow=True,
    ),
}

ALIASES = {"/clear": "/new", "/resume": "/sessions", "/overview": "/sessions", "/exit": "/quit", "/cost": "/usage"}
"""Other names that people try. A skill of such a name comes first."""


def available(front: FrontEnd) -> dict[str, SlashCommand]:
    return {name: one for name, one in COMMANDS.items() if one.run or one.choices or name in front.own}


def split_line(line: str) -> tuple[str, str]:
    """The first word of a line that is not blank, and the rest."""
    name, *rest = line.split(maxsplit=1)
    return name, "".join(rest).strip()


def begin(front: FrontEnd, name: str, argument: str) -> SlashCommand | None:
    """Checks a command's arguments, and lets the front end do it its own way. Gives it if it is still to be done."""
    command = COMMANDS[name]
    if name not in available(front):
        raise Failure("usage", f"{name} is about the terminal's screen, and does nothing here.")
    if argument and not command.arguments:
        raise Failure("usage", f"{name} takes nothing after it. {AS_MESSAGE}")
    if not argument and command.arguments[:1] not in ("", "["):
        raise Failure("usage", f"Give the {command.arguments.replace(' ', ' and ')} too: {name} {command.arguments}")
    return None if name in front.own and front.own[name](argument) else command


async def finish(front: FrontEnd, command: SlashCommand, argument: str) -> None:
    if command.choices and not argument:
        await front.offer(command.choices)
    elif command.run:
        await command.run(front, argument)
