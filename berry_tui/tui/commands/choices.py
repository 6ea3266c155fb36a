"""Choosing an agent or a theme."""

from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import ChooseAgent, ListAgents
from berry_tui.tui import themes
from berry_tui.tui.sheets.picker import Item, Picker, setting_items

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp


def agent(chat: "ChatApp", name: str) -> None:
    if name:
        chat.when_attached(lambda session: chat.session.client.request(ChooseAgent(session, name)))
        return
    picker = Picker("Agents", lambda chosen: agent(chat, chosen))
    chat.open_sheet(picker)

    async def load(session: str) -> None:
        agents, current = await chat.session.client.request(ListAgents(session)), chat.session.ready.agent
        picker.fill(setting_items(((one.name, one.description) for one in agents), current), current)

    chat.when_attached(load)


def theme(chat: "ChatApp", name: str) -> None:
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
        lambda chosen: theme(chat, chosen),
        preview=lambda title: chat.use_theme(usable.get(title, before)),
        cancel=lambda: chat.use_theme(before),
    )
    chat.open_sheet(picker)
    picker.fill(items, current)
