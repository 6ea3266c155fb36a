"""Where the person writes."""

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.strip import Strip
from textual.widgets import TextArea

from berry_tui.base.text import one_line, printable
from berry_tui.tui.first_prompt import INVITATION
from berry_tui.tui.internals import QuickTextArea
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import Part
from berry_tui.tui.writing.drafts import joined

_EDITS = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)} | {
    "alt+left": "cursor_word_left",
    "alt+right": "cursor_word_right",
}


class Editor(QuickTextArea, Part):
    """Text marked `›` that grows as it is written. Keys are handed to it, so that they act in the order pressed."""

    def __init__(self, invitation: str) -> None:
        super().__init__(highlight_cursor_line=False)
        self.set_reactive(TextArea.cursor_blink, False)
        self.set_reactive(TextArea.match_cursor_bracket, False)
        self.disable_messages(TextArea.Changed, TextArea.SelectionChanged)
        self.invitation = invitation

    @property
    def gutter_width(self) -> int:
        return 2

    def render_line(self, y: int) -> Strip:
        base, palette = self.rich_style, self.palette
        first = y + self.scroll_offset.y == 0
        marker = Segment("› " if first else "  ", base + (palette.heading if self.has_focus else palette.muted))
        if first and self.document.end == (0, 0):
            cursor = Segment(self.invitation[:1], base + (Style(reverse=True) if self.has_focus else palette.muted))
            line = Strip([marker, cursor, Segment(self.invitation[1:], base + palette.muted)])
        else:
            line = Strip([marker, *super().render_line(y)])
        return line.adjust_cell_length(self.size.width, base)

    def put(self, text: str) -> None:
        self.history.checkpoint()
        self.replace(printable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def write(self, text: str) -> None:
        self.replace(printable(text), *self.selection, maintain_selection_offset=False)

    async def edit_with(self, event: events.Key, action: str) -> bool:
        if action == "newline":
            self.write("\n")
        elif text := typed(event):
            self.write(text)
        elif not action and event.key in _EDITS:
            await self.app.run_action(_EDITS[event.key], self)
        else:
            return False
        return True

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_cursor_visible)


class Composer(Editor):
    def __init__(self) -> None:
        super().__init__(INVITATION)
        self._titles = ("", "")

    def redraw(self) -> None:
        """Its frame says where the draft will go when that is not the agent, and the mode."""
        task, mode = self.chat.body.addressee, self.chat.session.state.settings.mode
        title = "shell" if self.document[0].startswith("!") else f"to {one_line(task.name, 40)}" if task else ""
        if (title, mode) != self._titles:
            self._titles = title, mode
            self.border_title, self.border_subtitle = Text(title) if title else None, mode or None
            self.set_class(mode == "accept-edits", "-permissive")

    def restore(self, text: str) -> None:
        """Put text back, ahead of what has been typed since."""
        if text:
            self.put(joined(text, self.text))
            self.chat.draft_changed()

    def history_step(self, key: str) -> int:
        """-1 or 1 when this key would leave the text by its top or bottom."""
        if key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            return -1
        return int(key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location))
