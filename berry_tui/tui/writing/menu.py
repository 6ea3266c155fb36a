"""The list that completes a /command or an @file. The composer keeps the focus."""

import re
from collections.abc import Callable
from contextlib import suppress

from rich.text import Text
from textual import events
from textual.message import Message

from berry_tui.base.failure import Failure
from berry_tui.front.front_end import Option
from berry_tui.protocol.commands import ListSnippets
from berry_tui.tui.lines import Hint, Lines, clipped
from berry_tui.tui.shared import Shared
from berry_tui.tui.sheets.picker import item_lines
from berry_tui.tui.writing.composer import Composer
from berry_tui.tui.writing.file_index import FileIndex
from berry_tui.tui.writing.mentions import AT, mention
from berry_tui.tui.writing.snippets import command_options

ROWS = 10
_MENTION = re.compile(AT + r'(?:"[^"]{0,200}|[^ \t"]{0,200})$')


class Menu(Lines):
    class CommandChosen(Message):
        """A click has completed a command, which can now be run."""

    def __init__(self, shared: Shared, composer: Composer, rows: Callable[[], int]) -> None:
        """`rows` gives how many lines a framed list has room for."""
        super().__init__(shared)
        self._composer, self._rows = composer, rows
        self.matches: list[Option] = []
        self._word = ""
        """What is being completed, with its / or @."""
        self._matched = ""
        self._closed = False
        self._index = 0
        self._files = FileIndex("")
        self._pending: set[str] = set()

    def follow(self) -> None:
        composer = self._composer
        row, column = composer.cursor_location
        line = composer.document[row][:column]
        found = None if composer.shell else _MENTION.search(line, max(0, column - 203))
        word = f"@{found[0][1:]}" if found else composer.text if re.fullmatch(r"/\S*", composer.text) else ""
        if word == self._word:
            return
        opened, self._word, self._closed = word[:1] != self._word[:1], word, False
        if opened:
            self.matches = []
        if word.startswith("@"):
            if opened:
                self._list_files()
            self._search_files()
        else:
            if word and opened:
                self._list_snippets()
            self._match_commands()
        self.redraw()

    def _offer(self, word: str, matches: list[Option]) -> None:
        if word == self._word and not self._closed:
            kept = self.matches[self._index] if self.matches and word == self._matched else None
            self.matches, self._matched = matches, word
            self._index = matches.index(kept) if kept in matches else 0
            self.shared.redraw()

    def _match_commands(self) -> None:
        word = self._word
        items = command_options(self.session.snippets) if word.startswith("/") else []
        starting = sorted((item for item in items if item.value.startswith(word)), key=lambda item: item.value != word)
        self._offer(word, starting)

    def _list_snippets(self) -> None:
        async def load() -> None:
            # The commands work without them. Using one says what is wrong.
            with suppress(Failure):
                self.session.snippets = await self.session.request(ListSnippets(self.session.id))
            self._pending.discard("snippets")
            if self._word.startswith("/"):
                self._match_commands()

        if "snippets" not in self._pending:
            self._pending.add("snippets")
            self.shared.jobs.after_earlier(load)

    def _list_files(self) -> None:
        async def load() -> None:
            try:
                await self._files.refresh(self._search_files)
            finally:
                self._pending.discard("files")
            self._search_files()

        if "files" not in self._pending:
            if (folder := self.session.state.settings.folder) != self._files.folder:
                self._files = FileIndex(folder, self.session.client)
            self._pending.add("files")
            self.shared.jobs.spawn(load)

    def _search_files(self) -> None:
        async def search() -> None:
            try:
                while (word := self._word).startswith("@"):
                    paths = await self._files.search(word[1:].removeprefix('"'), ROWS)
                    self._offer(word, [Option(mention(path), path) for path in paths])
                    if word == self._word and "again" not in self._pending:
                        return
                    self._pending.discard("again")
            finally:
                self._pending -= {"search", "again"}

        if "search" in self._pending:
            self._pending.add("again")
        else:
            self._pending.add("search")
            self.shared.jobs.spawn(search)

    def hints(self) -> list[Hint]:
        label = self.key_label
        if self._word.startswith("@"):
            return [("↑↓", "choose"), (label("next"), "attach"), (label("interrupt"), "close")]
        return [("↑↓", "choose"), (label("send"), "run"), (label("next"), "complete"), (label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if not self._is_open():
            return False
        if event.key in ("up", "down"):
            self._index = (self._index + (1 if event.key == "down" else -1)) % len(self.matches)
        elif action == "next":
            self._complete()
        elif action == "send" and self._matched == self._word != self.matches[self._index].value:
            return not self._choose()
        elif action == "interrupt":
            self.matches, self._closed = [], True
        else:
            return False
        self.redraw()
        return True

    def _is_open(self) -> bool:
        if self.matches:
            self.follow()  # The mouse may have moved the cursor.
        return bool(self.matches)

    def _complete(self) -> None:
        composer = self._composer
        row, column = composer.cursor_location
        span = ((row, column - len(self._word)), (row, column))
        if self._word.startswith("/"):
            span = ((0, 0), composer.document.end)
        composer.replace(f"{self.matches[self._index].value} ", *span, maintain_selection_offset=False)

    def draw(self) -> list[Text]:
        width, rows = self.app.size.width, max(1, min(ROWS, self._rows() + 2))
        lines = item_lines(self.matches, self._index, rows, width - 4, self.palette)
        return [clipped(Text.assemble("  ", line), width) for line in lines]

    def clicked(self, target: int | str) -> None:
        if self._is_open():
            self._index = int(target)
            if self._choose():
                self.post_message(self.CommandChosen())

    def _choose(self) -> bool:
        """Complete the word, and say whether it is a command that can be run as it is."""
        runs = self._word.startswith("/") and not self.matches[self._index].note
        self._complete()
        self._composer.on_change()
        return runs
