"""Handing keys to a form or a surface."""

from typing import TYPE_CHECKING

from textual import events

if TYPE_CHECKING:
    from berry_tui.tui.surfaces.board import Board


def offer_key(board: "Board", event: events.Key, action: str) -> bool:
    return board.take_key(event, action)


def offer_paste(board: "Board", text: str) -> bool:
    return board.take_paste(text)
