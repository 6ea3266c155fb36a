"""One request as lines: its text, which scrolls, and its choices."""

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.style import Style
from rich.text import Text

from berry_tui.base.text import one_line, spelled_out
from berry_tui.protocol.events import Requested
from berry_tui.protocol.values import Choice
from berry_tui.tui.lines import clickable, clipped, wrapped
from berry_tui.tui.listing import window
from berry_tui.tui.themes import Palette

OTHER = Choice("", "Other…")
INSTEAD = Choice("", "No, and say what to do instead…")


class RequestView:
    """Draws a request, and keeps the answer so far, so that the person can look at another and come back."""

    def __init__(self, request: Requested) -> None:
        self.request = request
        self.own_words = INSTEAD if request.reason == "permission" else OTHER
        """The option that stands for a written answer."""
        self.options = [*request.choices, *[self.own_words] * bool(request.choices and request.other)]
        self.index = 0
        self.ticked: set[int] = set()
        self.typed = ""
        self.number = ""
        self.top = 0
        self.page = 1
        self.scrolls = False
        self._text: tuple[int, list[tuple[str, str]]] = (0, [])

    @property
    def wants_text(self) -> bool:
        return self.options[self.index] is self.own_words if self.options else self.request.schema is None

    @property
    def invitation(self) -> str:
        return "What to do instead" if self.own_words is INSTEAD else "Your answer"

    @property
    def written(self) -> str:
        text = self.typed.strip()
        # A refusal whose words happen to be a choice's id, such as `always`, must not count as that choice.
        return f"{text}." if self.own_words is INSTEAD and text in (one.id for one in self.request.choices) else text

    def draw(self, console: Console, palette: Palette, width: int, height: int, *, focused: bool) -> list[Text]:
        if self._text[0] != width:
            self._text = (width, self._wrap(console, width))
        text = self._text[1]
        room = max(2, height - min(len(text), height // 2))
        choices = self._choices(console, palette, width, room, focused)
        self.page = max(2, height - len(choices))
        self.scrolls = len(text) > self.page
        self.page -= self.scrolls
        self.top = max(0, min(self.top, len(text) - self.page))
        styles = {"+": palette.success, "-": palette.error, "@": palette.accent, "$": palette.strong}
        lines = [
            Text.assemble(("│ " if kind else "", palette.warning), (line, styles.get(kind, palette.text)))
            for kind, line in text[self.top : self.top + self.page]
        ]
        if self.scrolls:
            below = len(text) - self.top - self.page
            more = f"↓ {below:,} more of {len(text):,} lines" if below else f"↑ {self.top:,} lines above"
            lines.append(Text.assemble((more, palette.warning)))
        return lines + choices

    def _wrap(self, console: Console, width: int) -> list[tuple[str, str]]:
        """Each line with its kind: none for the prompt, `$` for a command, or the first character of a diff's line."""
        request = self.request
        if request.reason == "question":
            return [("", line) for line in wrapped(console, request.prompt.strip(), width)]
        lines = [("", line) for line in wrapped(console, spelled_out(request.prompt), width)]
        for line in spelled_out(request.detail).expandtabs(4).splitlines():
            kind = line[:1] or " " if request.detail_language == "diff" else "$"
            lines += [(kind, part) for part in chop_cells(line, max(2, width - 2)) or [""]]
        return lines

    def _choices(self, console: Console, palette: Palette, width: int, height: int, focused: bool) -> list[Text]:
        if not self.options:
            return []
        total, digits = len(self.options), len(str(len(self.options)))
        indent = 3 + digits + 4 * self.request.multiple
        selected = self.options[self.index]
        whole = f"{selected.label}  {selected.description}".strip()
        overflow: list[str] = []
        if focused and height > 3 and cell_len(whole) > width - indent:
            overflow = wrapped(console, " ".join(whole.split()), width - indent, min(4, height - 2))
        rows = height - max(0, len(overflow) - 1)
        shown = window(self.index, total, max(1, rows - (total > rows)))
        lines = []
        for index in shown:
            option, chosen = self.options[index], focused and index == self.index
            style = palette.heading if chosen else palette.text
            line = Text.assemble(
                ("❯ " if chosen else "  ", palette.primary), (f"{index + 1:>{digits}} ", palette.muted)
            )
            if self.request.multiple:
                ticked = bool(self.typed) if option is self.own_words else index in self.ticked
                line.append("[x] " if ticked else "[ ] ", palette.success if ticked else palette.muted)
            if chosen and overflow:
                parts = [line.append(overflow[0], style)]
                parts += [Text.assemble(" " * indent, (rest, style)) for rest in overflow[1:]]
            else:
                line.append(one_line(option.label, 400), style)
                parts = [clipped(line.append(f"  {one_line(option.description, 400)}".rstrip(), palette.muted), width)]
            for part in parts:
                part.pad_right(width - part.cell_len)
                part.stylize(palette.selected if chosen else Style())
                lines.append(clickable(part, index))
        if len(shown) < total:
            lines.append(Text.assemble((f"  {shown.start + 1}–{shown.stop} of {total}", palette.muted)))
        return lines
