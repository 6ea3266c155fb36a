"""Choosing a model, on first start or with /model, and how much it reasons."""

from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import ChooseModel, ListModels, SetEffort
from berry_tui.protocol.frames import Progress
from berry_tui.tui.sheets.picker import Item, Picker, setting_items
from berry_tui.tui.wording import size

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

_FIRST = (
    "Berry can download a model and run it on this machine. To use a provider instead, set its key, "
    "such as OPENAI_API_KEY, and start Berry again."
)
_EFFORTS = {
    "default": "As the model does by itself",
    "none": "Answer at once",
    "low": "Quick and cheap",
    "medium": "For everyday work",
    "high": "For hard problems",
    "max": "As much as it can",
}


def change_model(chat: "ChatApp", name: str) -> None:
    if name:
        choose_model(chat, name)
    else:
        pick_model(chat)


def offer_models(chat: "ChatApp", introduction: str = _FIRST) -> None:
    """Show the list unasked. An enter that is meant for a draft must not start a download."""
    if not chat.picker:
        pick_model(chat, introduction, focus=chat.focused is chat.composer and not chat.composer.text)


def pick_model(chat: "ChatApp", introduction: str = "", *, focus: bool = True) -> None:
    picker = Picker("Choose a model", lambda name: choose_model(chat, name), introduction=introduction)
    chat.open_sheet(picker, focus=focus)

    async def load(session: str) -> None:
        offers, current = await chat.session.client.request(ListModels(session)), chat.session.ready.model
        items = []
        for offer in offers:
            note = f"↓ {size(offer.download_bytes)}" if offer.download_bytes else "in use" * (offer.name == current)
            items.append(Item(offer.name, offer.name, offer.description, note))
        picker.fill(items, current)

    chat.when_attached(load)


def choose_model(chat: "ChatApp", name: str) -> None:
    async def choose(session: str) -> None:
        try:
            await chat.session.client.request(ChooseModel(session, name))
        except Failure:
            offer_models(chat, "Try again, or take another.")
            raise
        finally:
            chat.session.progress = Progress()
            chat.redraw()

    chat.tell("")
    chat.when_attached(choose)


def change_effort(chat: "ChatApp", level: str) -> None:
    async def change(session: str) -> None:
        await chat.session.client.request(SetEffort(session, "" if level == "default" else level))
        chat.tell(f"Reasoning effort: {level}.")

    if level in _EFFORTS:
        chat.when_attached(change)
    elif level:
        raise Failure("command", f"There is no effort {level!r}. The levels are {', '.join(_EFFORTS)}.")
    else:
        current = chat.session.state.settings.effort or "default"
        picker = Picker("Reasoning effort", lambda chosen: change_effort(chat, chosen))
        chat.open_sheet(picker)
        picker.fill(setting_items(_EFFORTS.items(), current), current)
