"""Finding text in a transcript."""

from rich.text import Text
from textual import events

from berry_tui.tui.lines import Hint
from berry_tui.tui.sheets.sheet import Sheet, Sheets, edited
from berry_tui.tui.transcript.view import Transcript


class Finder(Sheet):
    def __init__(self, sheets: Sheets, transcript: Transcript) -> None:
        super().__init__(sheets, "Find")
        self._transcript = transcript

    def set_query(self, query: str, *, backwards: bool = True) -> None:
        self.query_text = query
        self._transcript.search(query, backwards=backwards)
        self.redraw()

    def draw(self) -> list[Text]:
        missing = self.query_text and not self._transcript.has_match
        note = ("searching…" if self._transcript.is_seeking else "not found") if missing else ""
        return [self.query_line("Text in this conversation", note)]

    def hints(self) -> list[Hint]:
        return [("enter ↑", "earlier"), ("↓", "later"), (self.key_label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if event.key in ("enter", "up", "down"):
            self.set_query(self.query_text, backwards=event.key != "down")
        elif (query := edited(self.query_text, event)) is not None:
            self.set_query(query)
        else:
            return False
        return True

    def dismissed(self) -> None:
        self._transcript.search("")
