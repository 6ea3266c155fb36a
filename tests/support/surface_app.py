"""A composer above one surface widget, to press keys at."""

from textual import events
from textual.app import App
from textual.widgets import Input

ACTIONS = {"tab": "next", "shift+tab": "previous", "pageup": "page_up", "pagedown": "page_down"}


class Stage(App):
    def __init__(self, widget):
        super().__init__()
        self.widget = widget
        self.messages = []
        self.urls = []
        self.takes_presses = True

    def compose(self):
        yield Input(compact=True)
        yield self.widget

    async def on_event(self, event):
        """Hands keys over as the chat does."""
        taken = False
        if self.widget.has_focus and isinstance(event, events.Key) and not event.is_forwarded:
            taken = self.widget.take_key(event, ACTIONS.get(event.key, ""))
        elif self.widget.has_focus and isinstance(event, events.Paste):
            taken = self.widget.take_paste(event.text)
        if not taken:
            await super().on_event(event)

    def open_url(self, url, **_):
        self.urls.append(url)

    def on_surface_pane_pressed(self, message):
        self.messages.append(message)
        if self.takes_presses:
            message.on_taken()

    def on_schema_form_submitted(self, message):
        self.messages.append(message.value)

    def on_schema_form_cancelled(self):
        self.messages.append("cancelled")

    @property
    def lines(self):
        """What the widget has on screen."""
        return [strip.text.rstrip() for strip in self.widget.render_lines(self.widget.outer_size.region)]

    @property
    def text(self):
        return "\n".join(self.lines)


async def click(pilot, words, *, along=0, times=1):
    y, line = next((y, line) for y, line in enumerate(pilot.app.lines) if words in line)
    await pilot.click(pilot.app.widget, offset=(line.index(words) + along, y), times=times)
    await pilot.pause()
