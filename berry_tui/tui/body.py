"""The conversation and the panes beside it, which are made when they first have content and are tabs when narrow."""

from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from berry_tui.protocol.commands import Follow, Older, Press
from berry_tui.protocol.events import Published
from berry_tui.protocol.work import Work
from berry_tui.tui.internals import paint_now
from berry_tui.tui.lines import Hint, Part
from berry_tui.tui.shared import Shared
from berry_tui.tui.transcript.view import Transcript
from berry_tui.tui.welcome import welcome
from berry_tui.tui.work.rows import has_work
from berry_tui.tui.writing.outbox import new_key

if TYPE_CHECKING:
    from berry_tui.protocol.review import Selection
    from berry_tui.tui.review.view import ReviewView
    from berry_tui.tui.surfaces.pane import SurfacePane
    from berry_tui.tui.work.pane import WorkPane
    from berry_tui.tui.work.run_view import RunView
    from berry_tui.tui.work.task_view import TaskView

TABS_UNDER_COLUMNS = 100


class Side(Part):
    DEFAULT_CSS = """
    Side { height: 100%; border-left: solid $border-blurred; }
    Side.-tab { border-left: none; }
    Side > SurfacePane { width: 100%; height: 1fr; }
    Side.-both > SurfacePane { margin-top: 1; }
    """

    surfaces: "SurfacePane | None" = None

    def hints(self) -> list[Hint]:
        label = self.key_label
        return [("enter", "press"), (label("next"), "next"), (label("interrupt"), "back")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        return bool(self.surfaces and self.surfaces.take_key(event, action))

    def take_paste(self, text: str) -> bool:
        return bool(self.surfaces and self.surfaces.take_paste(text))

    def on_surface_pane_pressed(self, pressed: "SurfacePane.Pressed") -> None:
        session = self.session
        press = Press(
            session.id, pressed.surface, pressed.version, pressed.component, new_key(), pressed.data, pressed.scope
        )

        async def send() -> None:
            await session.request(press)
            pressed.on_taken()

        self.shared.jobs.spawn(send)


class Body(Part):
    def __init__(self, shared: Shared, composer: Widget) -> None:
        """`composer` gets the focus back when a task or a run is closed."""
        super().__init__(shared)
        self.transcript = Transcript(paged=True)
        self._composer = composer
        self.tab = "chat"
        self.zoomed = False
        """The surfaces have the whole of a wide window."""
        self.work: WorkPane | None = None
        self.surfaces: SurfacePane | None = None
        self.task_view: TaskView | None = None
        self._run_view: RunView | None = None
        self.review: ReviewView | None = None
        self._side: Side | None = None
        self._published: dict[str, Published] = {}

    def compose(self) -> ComposeResult:
        yield self.transcript

    @property
    def reader(self) -> "TaskView | RunView | ReviewView | None":
        """The task, the run or the review that is shown in the conversation's place."""
        return self.task_view or self._run_view or self.review

    @property
    def conversation(self) -> Transcript:
        return self.task_view.transcript if self.task_view else self.transcript

    @property
    def addressee(self) -> Work | None:
        """The task that the composer writes to, even if it has ended: the message is then refused, not rerouted."""
        return self.task_view.work if self.task_view and self.task_view.takes_messages else None

    def greet(self) -> None:
        self.transcript.set_welcome(welcome(self.session, self.palette, self.app.console, self.app.size.width))

    def on_transcript_older_wanted(self, wanted: Transcript.OlderWanted) -> None:
        older = Older(self.session.id, wanted.before)

        async def fetch() -> None:
            page = await self.session.request(older)
            if older.session == self.session.id:
                self.transcript.prepend(page, wanted.before)
                self.shared.redraw()

        self.shared.jobs.spawn(fetch)

    def open_task(self, work: Work) -> None:
        from berry_tui.tui.work.task_view import TaskView

        self.close_reader()
        self.task_view = TaskView(self.shared, work, lambda: self.side_width)
        self._open(self.task_view, self._composer)
        self.task_view.follow()

    def open_run(self, call: str) -> None:
        from berry_tui.tui.work.run_view import RunView

        self.close_reader()
        self._run_view = RunView(self.shared, call, self.close_reader)
        self._open(self._run_view, self._run_view)

    def open_review(self, wanted: "Selection", *, by_turn: bool) -> None:
        from berry_tui.tui.review.tree import Tree
        from berry_tui.tui.review.view import ReviewView

        self.close_reader()
        self.review = ReviewView(self.shared, Tree(wanted, by_turn=by_turn), self._composer, self.close_reader)
        self._open(self.review, self.review)

    def _open(self, reader: Widget, focus: Widget) -> None:
        self.mount(reader, before=0)
        self.tab = "chat"
        self.screen.set_focus(focus)
        self.shared.redraw()

    def close_reader(self) -> None:
        if reader := self.reader:
            if self.task_view and self.session.live:
                self.shared.jobs.ask(Follow(self.session.id))
            self.task_view = self._run_view = self.review = None
            self.screen.set_focus(self._composer)
            reader.display = False
            reader.remove()
            self.shared.redraw()

    def tabs(self) -> dict[str, str]:
        """The panes that have content, with their labels. The review takes the whole width."""
        if self.review:
            return {"chat": "Changes"}
        tabs = {"chat": "Task" if self.task_view else "Run" if self._run_view else "Chat"}
        if self.work and self.work.tree_rows:
            marks = {row.activity for row in self.work.tree_rows}
            total = sum(not row.branch and row.activity != "ended" for row in self.work.tree_rows)
            tabs["work"] = f"Work {total or ''}".rstrip() + (
                " !" if "unknown" in marks else " ?" if "asking" in marks else ""
            )
        if self._published:
            tabs["surfaces"] = "Surfaces"
        return tabs

    @property
    def tabbed(self) -> bool:
        return (self.zoomed or self.app.size.width < TABS_UNDER_COLUMNS) and len(self.tabs()) > 1

    @property
    def can_zoom(self) -> bool:
        return self.app.size.width >= TABS_UNDER_COLUMNS and "surfaces" in self.tabs()

    def zoom(self) -> None:
        self.zoomed, self.tab = True, "surfaces"

    @property
    def side_width(self) -> int:
        return min(60, max(40, self.app.size.width // 3)) if len(self.tabs()) > 1 and not self.tabbed else 0

    @property
    def moving(self) -> bool:
        if self.task_view and self.task_view.going and self.session.live:
            return True
        return self.work is not None and self.work.display and self.work.moving

    def tick(self) -> None:
        for part in (self.work, self.task_view):
            if part and part.display:
                part.redraw()
                paint_now(part)

    def panes(self) -> dict[str, Widget]:
        tabs = self.tabs()
        return {
            name: pane for name, pane in (("work", self.work), ("surfaces", self.surfaces)) if pane and name in tabs
        }

    def show_tab(self, name: str) -> None:
        if name != self.tab:
            self.tab = name
            self.shared.redraw()

    def update(self) -> None:
        state = self.session.state
        if not self.work and (has_work(state) or self.session.finished.kept):
            from berry_tui.tui.work.pane import WorkPane

            self.work = WorkPane(self.shared, self.open_task, self.open_run)
            self._add(self.work, before=0)
        if not self.surfaces and state.surfaces:
            from berry_tui.tui.surfaces.pane import SurfacePane

            self.surfaces = SurfacePane()
            self._add(self.surfaces).surfaces = self.surfaces
        if self.work:
            self.work.update()
        if self.surfaces:
            self._published = dict(state.surfaces)
            self.surfaces.show(self._published, state.id)
        if self._side:
            self._arrange(self._side)
        self.transcript.display = self.tab == "chat" and not self.reader
        if reader := self.reader:
            reader.display = self.tab == "chat"
            reader.redraw()

    def _add(self, pane: Widget, before: int | None = None) -> Side:
        if not self._side:
            self._side = Side(self.shared)
            self.mount(self._side)
        self._side.mount(pane, before=before if self._side.children else None)
        return self._side

    def _arrange(self, side: Side) -> None:
        self.zoomed &= self.tab == "surfaces" and self.can_zoom
        tabbed, panes = self.tabbed, self.panes()
        if self.tab not in panes or not tabbed:
            self.tab = "chat"
        shown = {name for name in panes if not tabbed or name == self.tab}
        side.display = bool(shown)
        side.styles.width = self.side_width or "100%"
        side.set_class(tabbed, "-tab")
        side.set_class(len(shown) == 2, "-both")
        if self.surfaces:
            self.surfaces.display = "surfaces" in shown
        if self.work:
            self.work.display = "work" in shown
            shared = min(self.work.natural_height, max(3, self.app.size.height // 3))
            self.work.styles.height = shared if len(shown) == 2 else "1fr"
