"""What the review knows of the session's changes. It asks the host again when they may have changed."""

import asyncio
import time

from berry_tui.base.failure import Failure
from berry_tui.protocol import events, frames
from berry_tui.protocol.commands import ListChanges, ReadDiff
from berry_tui.protocol.review import FileDiff
from berry_tui.tui.review.page import Page
from berry_tui.tui.review.tree import Node, Tree
from berry_tui.tui.shared import Shared

GATHER_SECONDS = 0.3


class Changes:
    def __init__(self, shared: Shared, tree: Tree) -> None:
        self.tree = tree
        self.problem = ""
        self.lands_on_last_hunk = False
        """The next file is being entered from below."""
        self._session, self._notices, self._on_change = shared.session, shared.notices, shared.redraw
        self._page: tuple[object, Page] | None = None
        self._is_current = False
        self._stale, self._moved = asyncio.Event(), asyncio.Event()

    @property
    def page(self) -> Page | None:
        """The diff of the selected file, once it has come."""
        node = self.tree.node
        return self._page[1] if self._page and node and node.key == self._page[0] else None

    def follow_cursor(self) -> None:
        self._moved.set()

    def take(self, frame: frames.AnyFrame) -> None:
        happened = frame.events if isinstance(frame, frames.Update) else ()
        if isinstance(frame, frames.Snapshot) or any(isinstance(one, events.Ended | events.Noted) for one in happened):
            self._stale.set()

    async def keep_list_current(self) -> None:
        while True:
            self._stale.clear()
            began = time.monotonic()
            await self.read_list()
            await asyncio.sleep(GATHER_SECONDS + 4 * (time.monotonic() - began))
            await self._stale.wait()

    async def read_list(self) -> None:
        try:
            review, self.problem = await self._session.request(ListChanges(self._session.id)), ""
        except Failure as failure:
            self.problem = failure.message
        else:
            is_first = self.tree.review is None
            self.tree.show(review)
            if is_first and not self.tree.go_to(self.tree.wanted) and review.files:
                self._notices.tell("No change stands there. These are all the others.")
            self._is_current = False
            self._moved.set()
        self._on_change()

    async def keep_page_current(self) -> None:
        """One diff is read at a time, so a cursor that runs down the list asks only for where it stops."""
        while True:
            await self._moved.wait()
            self._moved.clear()
            if (node := self.tree.node) and node.kind == "file" and not (self.page and self._is_current):
                self._is_current = True
                try:
                    await self._read_page(node)
                except Failure as failure:
                    self._page, self.problem = None, failure.message
                self._on_change()

    async def _read_page(self, node: Node) -> None:
        diffs = await self._session.request(ReadDiff(self._session.id, node.selection))
        found = next((one for one in diffs if one.file.path == node.selection.path), FileDiff(node.files[0], []))
        earlier = self._page[1] if self._page and self._page[0] == node.key else None
        if earlier and earlier.source == found:
            return
        page = await asyncio.to_thread(Page, found)
        if earlier:
            page.take_place_of(earlier)
        elif self.lands_on_last_hunk:
            page.go_to_hunk(len(found.hunks) - 1)
        self._page, self.problem, self.lands_on_last_hunk = (node.key, page), "", False
