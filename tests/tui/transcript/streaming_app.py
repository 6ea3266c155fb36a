"""Streams into a transcript in a real terminal. After each step it sends what Textual would draw, and waits."""

import asyncio
import json
import sys

from textual.app import App
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Static

from berry_tui.tui.transcript.view import Transcript
from tests.tui.transcript.rig import asked


class Dialog(ModalScreen):
    def compose(self):
        yield Static("A dialog", classes="box")


class Streaming(App):
    CSS = """
    Screen { layers: base above; }
    Horizontal { height: 1fr; }
    #side { width: 20; height: 100%; display: none; }
    .box { width: 30; height: 5; offset: 4 6; border: round red; layer: above; }
    """

    def compose(self):
        yield Static("Header")
        yield Horizontal(Transcript(), Static("\n".join(f"side {number}" for number in range(30)), id="side"))
        yield Static("Footer")

    def on_mount(self):
        self.count = 0
        self.keys = asyncio.Queue()
        self.run_worker(self.play())

    def on_key(self, event):
        self.keys.put_nowait(event.key)

    async def play(self):
        transcript, side, overlay = self.query_one(Transcript), self.query_one("#side"), Static("Menu", classes="box")
        transcript.apply([asked()])
        steps = {
            "alone": lambda: None,
            "paged up": lambda: transcript._scroll_rows(-3),
            "following": transcript.follow,
            "side pane": lambda: side.set_styles("display: block;"),
            "side pane changed": lambda: side.update("\n".join("side 9" if n % 5 else "" for n in range(12))),
            "side pane gone": lambda: side.set_styles("display: none;"),
            "overlay": lambda: self.mount(overlay),
            "overlay gone": overlay.remove,
            "toast": lambda: self.notify("A toast", timeout=600),
            "toast gone": self.clear_notifications,
            "dialog": lambda: self.push_screen(Dialog()),
            "dialog gone": self.pop_screen,
            "padded": lambda: transcript.set_styles("padding: 1 2;"),
        }
        for name, change in steps.items():
            await self.stream(transcript, 4)
            change()
            await self.stream(transcript, 8)
            await self.report(name, transcript)
        self.exit()

    async def stream(self, transcript, count):
        for _ in range(count):
            self.count += 1
            transcript.add_delta("1.1", f"- item {self.count} {'word ' * (self.count % 23)}\n", "")
            await asyncio.sleep(0.007)

    async def report(self, name, transcript):
        """Reports again for as long as the test asks: behind a dialog, rows take several frames to arrive."""
        key = ""
        while key != "n":
            await asyncio.sleep(0.02)
            await transcript.wait_for_refresh()
            update = self.screen._compositor.render_update(full=True, screen_stack=self._background_screens)
            rows = ["".join(strip.text for strip in line) for line in update.strips]
            self._driver.write(f"\0{json.dumps([name, self.count, rows])}\0")
            key = await self.keys.get()


if __name__ == "__main__":
    app = Streaming()
    app.run()
    sys.exit(app.return_code)
