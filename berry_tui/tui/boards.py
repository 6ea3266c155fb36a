"""Handing keys to a form or a surface at once, so that they keep their order with all other keys."""

from typing import TYPE_CHECKING

from textual import events

if TYPE_CHECKING:
    from berry_tui.tui.surfaces.board import Board


class _Offer(events.Key):
    taken = False

    def stop(self, stop: bool = True) -> "_Offer":
        self.taken = stop
        return self


def offer_key(board: "Board", event: events.Key, action: str) -> bool:
    if action in ("page_up", "page_down"):
        (board.scroll_page_up if action == "page_up" else board.scroll_page_down)(animate=False)
        return True
    offer = _Offer({"next": "tab", "previous": "shift+tab"}.get(action, event.key), event.character)
    board.on_key(offer)
    return offer.taken


def offer_paste(board: "Board", text: str) -> bool:
    if not board.check_consume_key("a", "a"):
        return False
    board.on_paste(events.Paste(text))
    return True
