"""The least that a Textual chat could be: the floor for Berry's start."""

from textual.app import App, ComposeResult
from textual.widgets import TextArea


class Bare(App[None]):
    def compose(self) -> ComposeResult:
        yield TextArea(placeholder="›")


if __name__ == "__main__":
    Bare().run()
