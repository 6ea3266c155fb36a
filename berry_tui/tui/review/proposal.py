"""An undo or a redo that the person has yet to confirm, and the preview of what it will do."""

from berry_tui.base.text import count, printable
from berry_tui.protocol.review import Hunk, Selection, UndoPlan
from berry_tui.tui.lines import Hint
from berry_tui.tui.transcript.rows import Row, clipped, wrap

WITH_UNSURE = "A"
"""A capital, so that a word which starts with `ua` or `ra` changes nothing."""


class Proposal:
    def __init__(self, selection: Selection, question: str, hunk: Hunk | None = None) -> None:
        self.hunk = hunk
        self.selection = selection
        self.question = question
        self.plan: UndoPlan | None = None
        """Nothing can be confirmed until this has come."""
        self.top = 0
        self._rows: tuple[object, list[Row]] = None, []

    @property
    def has_sure_part(self) -> bool:
        return bool(self.plan and any(one.verb != "leave" and not one.unsure for one in self.plan.actions))

    def hints(self, back: str) -> list[Hint]:
        if not self.plan or not (self.has_sure_part or self.plan.unsure):
            return [(back, "back")]
        if not self.plan.unsure:
            return [("enter", "do it"), (back, "cancel")]
        sure = [("enter", "all but what may be yours")] * self.has_sure_part
        return [*sure, (WITH_UNSURE, "all of it" if sure else "undo it all the same"), (back, "cancel")]

    def draw(self, width: int, most: int) -> list[Row]:
        title = clipped(((f" {self.question} ", "warning strong"),), width - 2)
        rows, room = self._lines(width - 3), max(2, most - 1)
        room -= len(rows) > room
        self.top = max(0, min(self.top, len(rows) - room))
        shown = rows[self.top : self.top + room]
        if len(rows) > room:
            below = len(rows) - self.top - room
            more = f"↓ {count(below, 'more line')}" if below else f"↑ {count(self.top, 'line')} above"
            shown.append(Row(((more, "warning"),), (("  ", ""),)))
        return [Row((("━", "warning"), *title, ("━" * width, "warning"))), *shown]

    def _sentences(self) -> list[str]:
        """What needs attention comes last, so a long list before it is cut short."""
        if not (plan := self.plan):
            return ["Working out what that would do…"]
        warns = plan.notes or any(one.unsure or one.verb == "leave" for one in plan.actions)
        if self.hunk and {one.verb for one in plan.actions} in ({"restore"}, {"merge"}):
            added, removed = (sum(line[0] == sign for line in self.hunk.lines) for sign in "+-")
            effect = f"Take out {count(added, 'line')} and put back {removed:,}. The rest of the file stays."
            return [effect, *["This change may be your own."] * plan.unsure, *plan.notes]
        return plan.lines(most=2 if warns else None) or ["There is nothing to undo."]

    def _lines(self, width: int) -> list[Row]:
        if self._rows[0] != (key := (width, self.plan and self.plan.id)):
            lines = self._sentences()
            rows = [
                Row(spans, (("    " if index else "  ", ""),))
                for line in printable("\n".join(lines)).split("\n")
                for index, (spans, _) in enumerate(wrap(((line, ""),), width - 2))
            ]
            self._rows = key, rows
        return self._rows[1]
