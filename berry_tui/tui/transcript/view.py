"""The transcript as a widget."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from time import monotonic

from rich.text import Text
from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import SELECT_ALL, Selection
from textual.strip import Strip
from textual.timer import Timer

from berry_tui.base.text import printable
from berry_tui.protocol.entries import Notice
from berry_tui.protocol.events import Event
from berry_tui.protocol.frames import Page, Recap
from berry_tui.protocol.work import Stream
from berry_tui.tui.internals import Painter
from berry_tui.tui.transcript import code, inline, marks
from berry_tui.tui.transcript.document import Document
from berry_tui.tui.transcript.items import Item
from berry_tui.tui.transcript.palette import Palette, margin_of, styles_on
from berry_tui.tui.transcript.rows import Row, clipped
from berry_tui.tui.transcript.viewport import Viewport

_FRAME_SECONDS = 0.004
"""The least time between two frames. It is less than the host leaves between deltas, so no delta waits here too."""
_KEPT_ENTRIES = 1000
_WHEEL_ROWS = 3
_HINT = " ↓ more below "
_BLANK = Row()


class Transcript(ScrollView, can_focus=False):
    """A conversation. Its position is a place in the text (see `document`), so `scroll_y` stays at zero."""

    DEFAULT_CSS = "Transcript { width: 1fr; height: 1fr; overflow: hidden hidden; }"
    ALLOW_SELECT = False  # Textual's own selection counts rows from the top.

    class OlderWanted(Message):
        """Answer with `prepend` and the page before event `before`."""

        def __init__(self, before: int) -> None:
            super().__init__()
            self.before = before

    class Found(Message):
        """A search that went on into older pages has reached a match."""

    def __init__(self, *, paged: bool = False) -> None:
        """A `paged` transcript drops its oldest entries, and asks for them again if they are wanted."""
        super().__init__()
        self._paged = paged
        self._viewport = Viewport()
        self._painter = Painter(self)
        self._palette: Palette | None = None
        self._restyled = True
        self._strips: list[Strip] = []
        self._drawn_size = Size()
        self._welcome: list[Text] = []
        self._older_before: int | None = None
        """The event before which there are more to load, if there are."""
        self._asked_for_older = False
        self._seeking = False
        """A search has reached the oldest loaded entry, and goes on in each page that comes."""
        self._sought: tuple[int, str] | None = None
        """An event to show once its page has come, and the word to mark."""
        self._frame: asyncio.TimerHandle | None = None
        self._next_frame_at = 0.0
        self._grip: marks.Range | None = None
        """The character on which a drag began."""
        self._pointer = Offset()
        self._drag_timer: Timer | None = None
        self._copies_source = True

    @staticmethod
    def warm() -> None:
        """Loads what the first reply will need. Call it after the first paint."""
        inline.parser()
        code.languages()

    @property
    def is_empty(self) -> bool:
        return not any(item.blocks for item in reversed(self._viewport.document.items))

    @property
    def is_following(self) -> bool:
        return self._viewport.top is None

    @property
    def has_match(self) -> bool:
        return bool(self._viewport.search and self._viewport.search.current)

    @property
    def is_seeking(self) -> bool:
        return self._seeking and self._older_before is not None

    def load(self, page: Page, streams: Mapping[str, Stream]) -> None:
        """Replaces everything, and shows the end."""
        before, document = self._viewport.document, Document()
        document.unfolded = before.unfolded
        document.apply(page.events)
        document.resume(streams)
        self._viewport, self._grip, self._seeking, self._sought = Viewport(), None, False, None
        self._viewport.document = document
        self._note_older(page)

    def prepend(self, page: Page, before: int) -> None:
        """Adds older entries without moving the view. A page that was asked for before a `load` may no longer fit."""
        if before != self._older_before:
            return
        viewport = self._viewport
        searched_to = viewport.document.start, 0
        viewport.document.prepend(page.events)
        if self._seeking and viewport.find_from(searched_to, backwards=True, wraps=not page.more):
            self._seeking = False
            self.post_message(self.Found())
        if self._sought and (viewport.reveal(*self._sought) or not page.events or page.events[0].seq < self._sought[0]):
            self._sought = None
        self._note_older(page)

    def apply(self, events: Iterable[Event]) -> None:
        if self._viewport.document.apply(events):
            self._forget_oldest()
            self._draw()

    def add_delta(self, call: str, text: str, reasoning: str) -> None:
        item = self._viewport.document.add_delta(call, text, reasoning)
        if not item or self._frame:
            return
        if (wait := self._next_frame_at - monotonic()) > 0:
            self._frame = asyncio.get_running_loop().call_later(wait, self._draw)
        else:
            self._draw(grown=item)

    def show_recap(self, recap: Recap) -> None:
        from berry_tui.front.recap import recap_lines

        self._viewport.document.mark_left_off(recap.after)
        self._viewport.document.add_notices(Notice(line, mark) for mark, line in recap_lines(recap))
        self._draw()

    def show_tail(self, call: str, tail: str) -> None:
        if self._viewport.document.show_tail(call, tail):
            self._draw()

    def reveal(self, seq: int, word: str) -> None:
        """Goes to an event, however far back it is."""
        self._sought = None if self._viewport.reveal(seq, word) else (seq, word)
        self._draw()
        self._want_older()

    def set_welcome(self, lines: Sequence[Text]) -> None:
        """What to show while there is nothing else."""
        self._welcome = [line if printable(line.plain) == line.plain else Text(printable(line.plain)) for line in lines]
        self._draw()

    def follow(self) -> None:
        self._viewport.top = self._sought = None
        self._draw()

    def page_up(self) -> None:
        self._scroll_rows(-max(1, self.size.height - 2))

    def page_down(self) -> None:
        self._scroll_rows(max(1, self.size.height - 2))

    def toggle_details(self) -> None:
        """Unfolds or folds all reasoning and tool calls."""
        self._viewport.toggle_all()
        self._draw()

    def last_reply(self) -> str:
        texts = (item.reply_text for item in reversed(self._viewport.document.items))
        return printable(next(filter(str.strip, texts), ""))

    def search(self, text: str, *, backwards: bool = False) -> bool:
        """Shows the next match in what is not folded, whatever its case. An empty text ends the search.

        Says whether a match is known now. One in a page that has yet to load is reported by `Found`.
        """
        has_older = self._older_before is not None
        moved = self._viewport.find(text, backwards=backwards, wraps=not (backwards and has_older))
        self._seeking = bool(text) and not moved and has_older
        self._draw()
        self._want_older()
        return self.has_match

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._catch_up():
            self._strips = self._compose_strips()
        if self.styles.gutter.totals != (0, 0) or crop.bottom > len(self._strips):
            return super().render_lines(crop)
        return [strip.crop(crop.x, crop.right) for strip in self._strips[crop.y : crop.bottom]]

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._restyled = True

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        viewport = self._viewport
        if viewport.selected is None:
            return None
        return marks.copied(viewport.document, viewport.selected, as_source=self._copies_source), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        if self.text_selection is None and self._viewport.selected:
            self._viewport.selected = None
            self._draw()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())

    def on_unmount(self) -> None:
        if self._frame:
            self._frame.cancel()

    def on_resize(self) -> None:
        self._draw()
        self._want_older()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._scroll_rows(_WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1:
            self._grip = self._viewport.range_at(*self._cell(event))
            self._pointer = self._cell(event)
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._grip and self._cell(event) != self._pointer:
            self._pointer = self._cell(event)
            self._drag()
        # A link's label need not say where it leads.
        address = self._viewport.address_at(*self._cell(event))
        self.tooltip = Text(address) if address else None

    def on_mouse_up(self) -> None:
        self.release_mouse()
        if self._grip and self.text_selection:
            # The screen posts this too, but maybe before the last moves of the drag have been handled.
            self.post_message(events.TextSelected())
        self._grip = None

    def on_click(self, event: events.Click) -> None:
        cell, viewport = self._cell(event), self._viewport
        if event.button != 1 or cell != self._pointer or (viewport.selected and self.text_selection):
            return
        if not self.is_following and cell.y == viewport.height - 1:
            self.follow()
        elif item := viewport.fold_at(cell.y):
            viewport.toggle(item)
            self._draw()
        elif event.chain == 1 and (address := viewport.address_at(*cell)):
            self.app.open_url(address)
        elif event.chain > 1 and (found := viewport.range_at(*cell)):
            self._select(marks.word_at(viewport.document, found.start), as_source=False)
            self.post_message(events.TextSelected())

    def _cell(self, event: events.MouseEvent) -> Offset:
        return event.screen_offset - self.content_region.offset - Offset(margin_of(self.size.width), 0)

    def _drag(self) -> None:
        """Extends the selection to the pointer, and keeps scrolling for as long as that is held beyond an edge."""
        if self._drag_timer:
            self._drag_timer.stop()
        if self._grip is None or self.app.mouse_captured is not self:
            return
        y, viewport = self._pointer.y, self._viewport
        if beyond := min(y, 0) or max(y - viewport.height + 1, 0):
            self._scroll_rows(beyond)
            self._drag_timer = self.set_timer(0.05, self._drag)
        if here := viewport.range_at(*self._pointer):
            self._select(marks.Range(min(here.start, self._grip.start), max(here.end, self._grip.end)), as_source=True)

    def _select(self, selected: marks.Range | None, *, as_source: bool) -> None:
        self._viewport.selected, self._copies_source = selected, as_source
        # This tells the screen whom to ask for the text; `get_selection` ignores the value.
        self.screen.selections = {self: SELECT_ALL} if selected else {}
        self._draw()

    def _scroll_rows(self, rows: int) -> None:
        self._viewport.scroll(rows)
        self._draw()
        self._want_older()

    def _note_older(self, page: Page) -> None:
        self._older_before = page.events[0].seq if page.more and page.events else None
        self._asked_for_older = False
        self._draw()
        self._want_older()

    def _forget_oldest(self) -> None:
        viewport = self._viewport
        in_use = viewport.top or viewport.selected or viewport.search or self._grip or self._sought
        is_long = self._paged and len(viewport.document.items) > 2 * _KEPT_ENTRIES
        if is_long and not in_use and (before := viewport.document.forget_oldest(_KEPT_ENTRIES)):
            self._older_before, self._asked_for_older = before, False

    def _want_older(self) -> None:
        viewport = self._viewport
        if self._older_before is None or self._asked_for_older or not viewport.height:
            return
        has_room = len(viewport.visible) < viewport.height
        if self._seeking or self._sought or has_room or (not self.is_following and viewport.is_near_start()):
            self.post_message(self.OlderWanted(self._older_before))
            self._asked_for_older = True

    def _restyle(self) -> None:
        self._restyled = True
        self.refresh()

    def _catch_up(self) -> bool:
        """Takes up a new size or theme, and says whether there was one."""
        size = self.size
        changed, self._drawn_size = size != self._drawn_size, size
        if self._restyled:
            self._restyled = False
            background, filters = self.background_colors[1], self.get_line_filters()
            styles = styles_on(self)
            if self._palette is None or (styles, filters) != (self._palette.styles, self._palette.filters):
                self._palette, changed = Palette(styles, filters, background), True
        if changed:
            self._painter.forget()
        return changed

    def _draw(self, grown: Item | None = None) -> None:
        """`grown` says that nothing has changed since the last frame but this reply, by a delta."""
        if self._frame:
            self._frame.cancel()
            self._frame = None
        if not self.is_mounted or not self.is_attached:
            return
        began = monotonic()
        grown = grown if self._strips else None  # A first frame has nothing to build on.
        changed = not grown and self._catch_up()
        old, self._strips = self._strips, self._compose_strips(grown)
        if changed:
            self.refresh()
        elif self._strips:
            self._painter.paint(old, self._strips)
        # A slow frame earns a longer rest, so that keys always get most of the time.
        self._next_frame_at = began + max(_FRAME_SECONDS, min(0.1, 3 * (monotonic() - began)))

    def _compose_strips(self, grown: Item | None = None) -> list[Strip]:
        (width, height), palette, viewport = self._drawn_size, self._palette, self._viewport
        if not width or not height or palette is None:
            return []
        margin = margin_of(width)
        room = width - 2 * margin
        viewport.resize(room, height)
        rows = viewport.rows(grown)
        if viewport.top is not None and height > 2:
            rows[-1] = Row(clipped(((_HINT, "hint"),), room), ((" " * ((room - len(_HINT)) // 2), ""),))
        strips = [palette.strip(row, width, margin) for row in rows] or self._welcome_strips(palette, width, margin)
        return (strips + [palette.strip(_BLANK, width, margin)] * (height - len(strips)))[:height]

    def _welcome_strips(self, palette: Palette, width: int, margin: int) -> list[Strip]:
        console = self.app.console
        lines = [piece for line in self._welcome for piece in line.wrap(console, width - 2 * margin)]
        return [palette.finish(list((Text(" " * margin, end="") + line).render(console)), width) for line in lines]
