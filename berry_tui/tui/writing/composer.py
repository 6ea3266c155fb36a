"""Where the person writes."""

from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from berry_tui.base.text import printable
from berry_tui.front.pastes import Folds
from berry_tui.front.shell_lines import Written, joined, rewritten, starts_with_image
from berry_tui.tui.first_prompt import INVITATION
from berry_tui.tui.internals import QuickTextArea
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import QuickWidget
from berry_tui.tui.preferences import Preferences

EDITS = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)} | {
    "alt+left": "cursor_word_left",
    "alt+right": "cursor_word_right",
    "ctrl+underscore": "undo",
}
"""TextArea's action for each key that edits."""
_START = (0, 0)


class TextBox(QuickTextArea, QuickWidget):
    """Text marked `›` that grows as it is written. Keys are handed to it, so that they act in the order pressed."""

    def __init__(self, preferences: Preferences, invitation: str) -> None:
        super().__init__(highlight_cursor_line=False)
        self.set_reactive(TextArea.cursor_blink, False)
        self.set_reactive(TextArea.match_cursor_bracket, False)
        self.disable_messages(TextArea.Changed, TextArea.SelectionChanged)
        self._preferences = preferences
        self.invitation = invitation
        self.folds = Folds()

    @property
    def whole_text(self) -> str:
        """`text`, which is what is shown, with the middles of long pastes put back."""
        return self.folds.unfold(self.text)

    @property
    def gutter_width(self) -> int:
        return 2

    def render_line(self, y: int) -> Strip:
        base, palette = self.rich_style, self._preferences.palette
        first = y + self.scroll_offset.y == 0
        marker = Segment("› " if first else "  ", base + (palette.heading if self.has_focus else palette.muted))
        if first and self.document.end == _START:
            cursor = Segment(self.invitation[:1], base + (Style(reverse=True) if self.has_focus else palette.muted))
            line = Strip([marker, cursor, Segment(self.invitation[1:], base + palette.muted)])
        else:
            line = Strip([marker, *super().render_line(y)])
        return line.adjust_cell_length(self.size.width, base)

    def put(self, text: str) -> None:
        """Replace all of the text."""
        had_folds, self.folds = self.folds.hidden, Folds()
        self.history.checkpoint()
        self.replace(self.folds.fold(printable(text)), _START, self.document.end)
        self.move_cursor(self.document.end)
        if had_folds:  # An undo would bring back labels that stand for nothing.
            self.history.clear()

    def write(self, text: str) -> None:
        """Add text at the cursor."""
        self.replace(self.folds.fold(printable(text)), *self.selection, maintain_selection_offset=False)

    def edit(self, edit: Edit) -> EditResult:
        """An edit takes or leaves the whole label of a fold."""
        if self.folds.hidden:
            (top, first), (bottom, last) = edit.top, edit.bottom
            end = (bottom, self.folds.label_around(self.document[bottom], last)[1])
            start = end if edit.top == edit.bottom else (top, self.folds.label_around(self.document[top], first)[0])
            edit = Edit(edit.text, start, end, edit.maintain_selection_offset)
        return super().edit(edit)

    def type(self, text: str) -> None:
        self.write(text)

    async def edit_with(self, event: events.Key, action: str) -> bool:
        if action == "newline":
            self.write("\n")
        elif text := typed(event):
            self.echo(text)
            self.type(text)
        elif not action and event.key in EDITS:
            await self.app.run_action(EDITS[event.key], self)
        else:
            return False
        return True

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_cursor_visible)


class Composer(TextBox):
    def __init__(self, preferences: Preferences, on_change: Callable[[], None]) -> None:
        """`on_change` is for changes that no key made."""
        super().__init__(preferences, INVITATION)
        self.on_change = on_change
        self.shell = False
        """The draft starts with a `!` that was typed."""
        self._titles = ("", "")

    @property
    def written(self) -> Written:
        return Written(self.whole_text, self.shell)

    @written.setter
    def written(self, written: Written) -> None:
        self.put(written.text)
        self.shell = written.shell

    def type(self, text: str) -> None:
        at_start = min(self.selection) == _START
        self.write(text)
        self.shell |= at_start and text.startswith("!")
        self.shell = self.shell and not starts_with_image(self.document[0])

    def edit(self, edit: Edit) -> EditResult:
        if edit.top == _START and (edit.text or edit.bottom != _START):
            self.shell = False
        return super().edit(edit)

    def undo(self) -> None:
        before = Written(self.text, self.shell)
        super().undo()
        self.shell = rewritten(before, self.text).shell

    def redo(self) -> None:
        before = Written(self.text, self.shell)
        super().redo()
        self.shell = rewritten(before, self.text).shell

    def entitle(self, purpose: str, mode: str) -> None:
        """The frame says where the draft will go when that is not the agent, and the mode."""
        title = "shell" if self.shell else purpose
        if (title, mode) != self._titles:
            self._titles = title, mode
            self.border_title, self.border_subtitle = Text(title) if title else None, mode or None
            self.set_class(mode == "accept-edits", "-permissive")

    def restore(self, text: str, *, shell: bool = False) -> None:
        """Put text back, ahead of what has been typed since."""
        if text:
            self.written = joined(Written(text, shell), self.written)
            self.on_change()

    def history_step(self, key: str) -> int:
        """-1 or 1 when this key would leave the text by its top or bottom."""
        if key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            return -1
        return int(key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location))
