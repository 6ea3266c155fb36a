"""One request as lines: its text, which scrolls, and its choices."""

from collections.abc import Callable

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text

from berry_tui.base.text import count, one_line
from berry_tui.protocol.events import Requested
from berry_tui.protocol.values import Choice
from berry_tui.tui.lines import clickable, clipped, wrapped
from berry_tui.tui.listing import window
from berry_tui.tui.requests.text import RequestText
from berry_tui.tui.themes import Palette
from berry_tui.tui.transcript.rows import Row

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
        self._text = RequestText(request)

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

    @property
    def picks_by_digit(self) -> bool:
        """One digit is a whole answer."""
        return 0 < len(self.options) <= 9 and not self.request.multiple

    def numbered(self, text: str) -> list[int]:
        """The options that a line names by their numbers alone, or none if it says anything else."""
        words = text.replace(",", " ").split() if self.request.multiple and text[:1] != " " else [text.rstrip()]
        if all(word.isdecimal() and len(word) < 9 and 0 < int(word) <= len(self.options) for word in words):
            return [int(word) - 1 for word in words]
        return []

    def draw(
        self,
        console: Console,
        palette: Palette,
        paint: Callable[[Row, int], Text],
        size: tuple[int, int],
        focused: bool,
    ) -> list[Text]:
        """Where not all fits, the choices share lines, and then the text scrolls."""
        (width, height), text = size, self._text
        length = text.lay_out(width, height - len(self.options))
        choices = self._choices(console, palette, width, max(2, height - min(length, height // 2)), focused)
        if length + len(self.options) > height and self.picks_by_digit:
            shared = self._choices_side_by_side(palette, width, focused)
            choices = shared if shared and len(shared) <= max(len(choices), height - 2) else choices
        self.page = max(2, height - len(choices))
        length = text.lay_out(width, self.page)
        self.scrolls = length > self.page
        self.page -= self.scrolls
        self.top = max(0, min(self.top, length - self.page))
        lines = [paint(text.row(index), width) for index in range(self.top, min(length, self.top + self.page))]
        if self.scrolls:
            below = length - self.top - self.page
            more = f"↓ {below:,} more of {length:,} lines" if below else f"↑ {count(self.top, 'line')} above"
            lines.append(Text.assemble((more, palette.warning)))
        elif choices and length < self.page and self.request.detail_language == "diff":
            lines.append(Text())  # The numbers of the lines would run into those of the choices.
        return lines + choices

    def _choices_side_by_side(self, palette: Palette, width: int, focused: bool) -> list[Text]:
        """A question gets no lines if one of its choices would be cut short."""
        lines: list[Text] = []
        for index, option in enumerate(self.options):
            chosen = focused and index == self.index
            part = Text.assemble(("❯ " if chosen else "  ", palette.primary), (f"{index + 1} ", palette.muted))
            part.append(one_line(option.label, 400), palette.heading if chosen else palette.text)
            part.append(f"  {one_line(option.description, 400)}".rstrip() + " ", palette.muted)
            part.stylize(palette.selected if chosen else Style())
            if part.cell_len > width and self.request.reason == "question":
                return []
            if not lines or option.id == "no" or lines[-1].cell_len + part.cell_len > width:
                lines.append(Text())
            lines[-1].append(clickable(clipped(part, width), index)).append(" ")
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
