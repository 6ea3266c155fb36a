"""The table of /commands, and what each does with the rest of its line."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.protocol.commands import ChooseAgent, ListAgents, ListSessions, Open, Rename, Retry, SessionInfo
from berry_tui.protocol.events import Settings
from berry_tui.tui import themes
from berry_tui.tui.commands.models import choose_model, pick_model
from berry_tui.tui.keys import KEYS
from berry_tui.tui.sheets.picker import Finder, Item, Picker
from berry_tui.tui.wording import ago, count, short_path

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

FIRST_SESSIONS, ALL_SESSIONS = 200, 100_000


class SlashCommand(NamedTuple):
    argument: str
    description: str
    run: Callable[["ChatApp", str], object]


def run_command(chat: "ChatApp", line: str) -> None:
    name, *argument = line.split(maxsplit=1)
    if name not in COMMANDS:
        guess = nearest(name, COMMANDS)
        advice = f"Did you mean {guess}?" if guess else "/help lists them."
        raise Failure("command", f"There is no command {name}. {advice} Start with a space to send it as a message.")
    COMMANDS[name].run(chat, "".join(argument).strip())


def command_items() -> list[Item]:
    return [Item(name, f"{name} {command.argument}", command.description) for name, command in COMMANDS.items()]


def _help(chat: "ChatApp", _: str) -> None:
    keys = [Item("", ", ".join(chat.keymap.keys[action]), meaning) for action, (_, meaning) in KEYS.items()]
    picker = Picker("Keys and commands", lambda name: chat.composer.restore(name and f"{name} "))
    chat.open_sheet(picker)
    picker.fill([*keys, Item("", "up, down", "Go through what you wrote before"), *command_items()])


def _new(chat: "ChatApp", agent: str) -> None:
    settings = chat.session.state.settings
    _open(chat, replace(settings, agent=agent or settings.agent, grants=chat.session.opening.settings.grants), "")


def _open(chat: "ChatApp", settings: Settings, session: str) -> None:
    opening = Open(settings, session, attended=chat.session.opening.attended, trace=chat.session.opening.trace)
    chat.outbox.open(opening)


def _sessions(chat: "ChatApp", query: str) -> None:
    picker = Picker("Sessions", lambda session: _open(chat, Settings(), session))
    chat.open_sheet(picker)
    picker.set_query(query)

    async def load() -> None:
        for limit in (FIRST_SESSIONS, ALL_SESSIONS):
            sessions = await chat.session.client.request(ListSessions(limit=limit))
            here, now = chat.session.state.settings.folder, time.time()
            places = {folder: "" if folder == here else short_path(folder) for folder in {s.folder for s in sessions}}
            picker.fill([_session_item(info, chat.session.id, places[info.folder], now) for info in sessions])
            if len(sessions) < limit:
                return

    chat.spawn(load())


def _session_item(info: SessionInfo, current: str, place: str, now: float) -> Item:
    if info.requests:
        state = f"? {count(info.requests, 'request')}"
    elif info.runs:
        state = "● working" if info.live else "◌ interrupted"
    else:
        state = "this one" if info.id == current else ago(now - info.updated)
    return Item(info.id, info.title or info.id, f"{info.agent}  {place}", state, urgent=bool(info.requests))


def _rename(chat: "ChatApp", title: str) -> None:
    if not title:
        raise Failure("command", "Give the title too, as in /rename Release notes.")
    chat.when_attached(lambda session: chat.session.client.request(Rename(session, title)))


def _model(chat: "ChatApp", name: str) -> None:
    if name:
        choose_model(chat, name)
    else:
        pick_model(chat)


def _agent(chat: "ChatApp", name: str) -> None:
    if name:
        chat.when_attached(lambda session: chat.session.client.request(ChooseAgent(session, name)))
        return
    picker = Picker("Agents", lambda chosen: _agent(chat, chosen))
    chat.open_sheet(picker)

    async def load(session: str) -> None:
        agents, current = await chat.session.client.request(ListAgents(session)), chat.session.ready.agent
        picker.fill([Item(a.name, a.name, a.description, "in use" * (a.name == current)) for a in agents], current)

    chat.when_attached(load)


def _theme(chat: "ChatApp", name: str) -> None:
    if chat.preferences.colorless:
        raise Failure("theme", "NO_COLOR is set, so Berry draws without colours. Unset it to use a theme.")
    if name:
        chat.use_theme(themes.load_theme(chat.home, name))
        chat.preferences.theme_name = name
        themes.remember_theme(chat.home, name)
        return
    before, current = chat.current_theme, chat.preferences.theme_name
    items, usable = [], {}
    for title, file in themes.theme_files(chat.home).items():
        try:
            usable[title] = themes.load_theme(chat.home, title)
            items.append(Item(title, title, themes.read_theme(file).description, "in use" * (title == current)))
        except Failure:
            items.append(Item(title, title, "Choose it to see what is wrong", "broken", urgent=True))
    picker = Picker(
        "Themes",
        lambda chosen: _theme(chat, chosen),
        preview=lambda title: chat.use_theme(usable.get(title, before)),
        cancel=lambda: chat.use_theme(before),
    )
    chat.open_sheet(picker)
    picker.fill(items, current)


def _retry(chat: "ChatApp", _: str) -> None:
    chat.when_attached(lambda session: chat.session.client.request(Retry(session)))


def _copy(chat: "ChatApp", _: str) -> None:
    if not (reply := chat.transcript.last_reply()):
        raise Failure("command", "There is no reply to copy yet.")
    chat.copy(reply)


def _find(chat: "ChatApp", text: str) -> None:
    finder = Finder()
    chat.body.show_tab("chat")
    chat.open_sheet(finder)
    finder.set_query(text)


COMMANDS = {
    "/help": SlashCommand("", "Show keys and commands", _help),
    "/new": SlashCommand("[agent]", "Start a new session; this one goes on", _new),
    "/sessions": SlashCommand("[filter]", "Switch session without stopping anything", _sessions),
    "/rename": SlashCommand("title", "Give this session a title", _rename),
    "/model": SlashCommand("[name]", "Change the model", _model),
    "/agent": SlashCommand("[name]", "Change the agent, from its next run", _agent),
    "/theme": SlashCommand("[name]", "Change the colours", _theme),
    "/retry": SlashCommand("", "Ask again after a turn that failed", _retry),
    "/copy": SlashCommand("", "Copy the last reply", _copy),
    "/find": SlashCommand("[text]", "Find in the conversation", _find),
    "/quit": SlashCommand("", "Quit; work goes on in the background", lambda chat, _: chat.exit()),
}
