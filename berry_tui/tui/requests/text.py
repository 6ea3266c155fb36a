"""What a request says, as rows: a question in Markdown, or a permission with its command or its diff."""

from rich.cells import chop_cells

from berry_tui.base.text import spelled_out
from berry_tui.protocol.events import Requested
from berry_tui.tui.diffs.diff import Diff, counts
from berry_tui.tui.transcript.layout import lay_out
from berry_tui.tui.transcript.markdown import Markdown
from berry_tui.tui.transcript.rows import Row, Spans, wrap


class RequestText:
    def __init__(self, request: Requested) -> None:
        self._request = request
        self._diff = Diff(request.detail) if request.detail_language == "diff" else None
        self._width = 0
        self._rows: list[Row] = []
        self._whole: list[tuple[int, int]] = []
        """The places of the diff's rows. `_close` has fewer unchanged lines, and `_shown` is one of the two."""
        self._close = self._shown = self._whole

    def lay_out(self, width: int, height: int) -> int:
        """Gives the number of rows. A diff that is longer than `height` keeps one line around each change."""
        if width != self._width:
            self._width, self._rows = width, self._text_rows(width)
            if diff := self._diff:
                self._whole = diff.places(range(len(diff.lines)), width)
                near = set(diff.near_changes(1))
                self._close = [place for place in self._whole if place[0] in near]
        self._shown = self._whole if len(self._rows) + len(self._whole) <= height else self._close
        return len(self._rows) + len(self._shown)

    def row(self, index: int) -> Row:
        if self._diff and index >= len(self._rows):
            return self._diff.row_at(self._shown[index - len(self._rows)], self._width)
        return self._rows[index]

    def _text_rows(self, width: int) -> list[Row]:
        request = self._request
        if request.reason == "question":
            return [row for block in Markdown(()).add(request.prompt.strip()) for row in lay_out(block, width)]
        # What is being allowed is shown as it is: Markdown would hide the stars of a pattern.
        lines: list[Spans] = [((line, ""),) for line in spelled_out(request.prompt).split("\n")]
        if self._diff:
            lines += [((self._diff.path, "strong"),)] * (self._diff.path not in spelled_out(request.prompt))
            lines[-1] += (("  ", ""), *counts(self._diff.added, self._diff.removed))
        rows = [Row(spans) for line in lines for spans, _ in wrap(line, width)]
        for line in () if self._diff else spelled_out(request.detail).expandtabs(4).splitlines():
            parts = chop_cells(line, max(2, width - 2)) or [""]
            rows += [Row(((part, "strong"),), (("│ ", "warning"),)) for part in parts]
        return rows
