"""What the overview shows of the selected session: its last lines, its surfaces, its request, and a composer."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.front.front_end import Option
from berry_tui.front.wording import host_path
from berry_tui.protocol.commands import AgentInfo, Command, ListAgents, Peek, Result
from berry_tui.protocol.frames import Page
from berry_tui.protocol.overview import Glance, SessionInfo
from berry_tui.protocol.standing import MARKS, state_words
from berry_tui.protocol.state import SessionState
from berry_tui.tui.body import Side
from berry_tui.tui.lines import Part, spread
from berry_tui.tui.overview.drawing import state_style
from berry_tui.tui.overview.table import Drawn
from berry_tui.tui.overview.writer import Writer
from berry_tui.tui.requests.card import Card
from berry_tui.tui.session import ShownSession
from berry_tui.tui.shared import Shared
from berry_tui.tui.sheets.picker import item_lines
from berry_tui.tui.transcript.view import Transcript

STREAM_SECONDS = 1.0
"""How often a reply that is being written is looked at again."""
ROOMY_ROWS = 20
"""With fewer rows, the composer shows only while it is used, and surfaces only in the place of the last lines."""


class Glimpsed(ShownSession):
    """The selected session, as the card and the surfaces see it. The window's own session takes all frames."""

    def __init__(self, own: ShownSession) -> None:
        super().__init__(own.client, own.opening)
        self._own = own

    async def request(self, command: Command[Result], *, mends: bool = False) -> Result:
        return await self._own.request(command)


class Detail(Part):
    DEFAULT_CSS = """
    Detail { width: 1fr; height: 1fr; }
    Detail.-beside { border-left: solid $border-blurred; }
    Detail > Transcript { height: 1fr; }
    Detail > Side { width: 100%; border-left: none; }
    """

    def __init__(self, shared: Shared, table: Widget) -> None:
        """The `table` gets the focus back from an answered request."""
        super().__init__(shared)
        self._glimpsed = Glimpsed(shared.session)
        self._its = shared._replace(session=self._glimpsed)
        self.writer = Writer(shared)
        self.composer = self.writer.composer
        self.transcript = Transcript()
        self.card = Card(
            self._its,
            self.composer,
            lambda value: None,
            lambda: self._height - 3 - self._composer_rows,
            lambda: self.zoomed,
            columns=lambda: self._width,
            home=table,
        )
        self.side = Side(self._its)
        self.info: SessionInfo | None = None
        self.zoomed = False
        """The surfaces have the whole screen."""
        self.agents: list[AgentInfo] | None = None
        """While a new job is being written, the agents that could do it."""
        self.agent = ""
        self._width = self._height = 0
        self._is_beside = False
        self._title = Drawn(shared, self._title_lines)
        self._stale = asyncio.Event()
        self._drawn_from: object = None
        self._on_old_source = False

    def compose(self) -> ComposeResult:
        yield from (self._title, self.transcript, self.side, self.card, self.composer)

    def on_mount(self) -> None:
        self.keep_doing(self._keep_current)

    def on_unmount(self) -> None:
        self.writer.release()

    @property
    def has_surfaces(self) -> bool:
        return bool(self._glimpsed.state.surfaces)

    @property
    def _composer_rows(self) -> int:
        return min(self.composer.wrapped_document.height, 6) + 2 if self.composer.display else 0

    def show(self, info: SessionInfo | None) -> None:
        if info is not self.info and self.agents is None:
            if not (info and self.info and info.id == self.info.id):
                self._turn_to(info.id if info else "")
            self.info = info
            self._stale.set()

    def begin_job(self) -> None:
        async def load() -> None:
            agents = await self.session.request(ListAgents(self.session.id))
            if self.agents is not None:
                self.agents = agents
                self.shared.redraw()

        self._turn_to(self.writer.job_place)
        self.info, self.agents, self.agent = None, [], self.session.readiness.agent
        self.shared.jobs.after_earlier(load)

    def end_job(self) -> None:
        self.agents = None
        self._turn_to("")

    def choose_agent(self, step: int) -> None:
        if names := [one.name for one in self.agents or ()]:
            self.agent = names[(names.index(self.agent) + step) % len(names) if self.agent in names else 0]

    def release_draft(self) -> None:
        self.card.hand_back_answers()
        self.writer.release()

    def _turn_to(self, place: str) -> None:
        self._glimpsed.state, self.zoomed, self._drawn_from = SessionState(""), False, None
        self._on_old_source = False
        self.card.hand_back_answers()
        self.writer.address(place)
        self.transcript.set_welcome([])
        self.transcript.load(Page(), {})

    async def _keep_current(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(STREAM_SECONDS if self._is_streaming else None):
                    await self._stale.wait()
            self._stale.clear()
            if not (info := self.info):
                continue
            try:
                glance = await self.session.request(Peek(info.id, thorough=info.state != "working"))
            except Failure as failure:
                self.transcript.set_welcome([Text(one_line(failure.message, 1000))])
                continue
            if self.info and self.info.id == info.id:
                self._take(glance)

    @property
    def _is_streaming(self) -> bool:
        return bool(self.info and self.info.state == "working" and self._glimpsed.state.streams)

    def _take(self, glance: Glance) -> None:
        state, before = glance.state, self._glimpsed.state
        for name, surface in state.surfaces.items():
            if surface == before.surfaces.get(name):  # The pane draws a surface again unless it is the same object.
                state.surfaces[name] = before.surfaces[name]
        self._glimpsed.state, self._on_old_source = state, glance.old_source
        drawn_from = glance.page.events[-1:], state.streams, glance.recap
        if drawn_from != self._drawn_from and self.transcript.is_following:
            self._drawn_from = drawn_from
            self.transcript.set_welcome([])
            self.transcript.load(Page(glance.page.events), state.streams)
            if glance.recap and glance.recap.after and not state.busy:
                self.transcript.show_recap(replace(glance.recap, fault="") if state.failed else glance.recap)
        self.shared.redraw()

    def fit(self, width: int, height: int, *, beside: bool) -> None:
        self._width, self._height, self._is_beside = width - beside, height, beside
        self.set_class(beside, "-beside")
        state, composer, is_job = self._glimpsed.state, self.composer, self.agents is not None
        self.zoomed &= self.has_surfaces
        roomy = height >= ROOMY_ROWS
        is_used = self.app.focused is composer or bool(composer.text)
        composer.display = is_job or (bool(self.info) and (is_used or (roomy and not self.zoomed)))
        composer.styles.max_height = 8
        to = "" if not self.info else one_line(self.info.title or self.info.id, 30)
        composer.entitle(f"new job for {one_line(self.agent, 30)}" if is_job else f"to {to}", state.settings.mode)
        self.card.update()
        if self.has_surfaces and not self.side.surfaces:
            from berry_tui.tui.surfaces.pane import SurfacePane

            self.side.surfaces = SurfacePane()
            self.side.mount(self.side.surfaces)
        if self.side.surfaces:
            self.side.surfaces.show(dict(state.surfaces), state.id)
            self.side.surfaces.styles.height = self.side.styles.height = "1fr" if self.zoomed else "auto"
            self.side.surfaces.styles.max_height = height if self.zoomed else height // 2 - 4 * bool(state.requests)
        self.side.display = self.has_surfaces and (roomy or self.zoomed)
        self.transcript.display = not (self.zoomed or is_job)
        self._title.redraw()

    def _title_lines(self) -> list[Text]:
        if self.agents is not None:
            return self._job_lines(self.agents)
        if not (info := self.info):
            return []
        palette, colour = self.palette, state_style(info.state, self.palette)
        left = Text.assemble((one_line(info.title or info.id), palette.strong))
        left.append(f"  {host_path(self.session.client, info.folder)}", palette.muted)
        right = Text.assemble((f"{MARKS[info.state]} {state_words(info.state)}", colour))
        if self.has_surfaces and not self.side.display:
            right = Text.assemble((f"{self.key_label('tabs')} surfaces  ", palette.muted), right)
        lines = [self._heading(left, right)]
        if info.interrupted:
            lines.append(Text.assemble((f" It was interrupted. {self.key_label('run')} goes on with it.", colour)))
        elif self._on_old_source:
            advice = f" Its source has been edited. {self.key_label('run')} moves it to the new one."
            lines.append(Text.assemble((advice, palette.warning)))
        return lines

    def _job_lines(self, agents: list[AgentInfo]) -> list[Text]:
        palette, folder = self.palette, host_path(self.session.client, self.session.state.settings.folder)
        title = self._heading(Text.assemble(("New job", palette.strong), (f"  {folder}", palette.muted)), Text())
        chosen = next((index for index, one in enumerate(agents) if one.name == self.agent), -1)
        options = [Option(one.name, one.name, one.description) for one in agents]
        rows = max(0, self._height - 1 - self._composer_rows)
        lines = item_lines(options, chosen, rows, self._width - 1, palette)
        return [title, *lines, *[Text()] * (rows - len(lines))]

    def _heading(self, left: Text, right: Text) -> Text:
        """Where this is shown under the list, the heading is drawn as a line that divides the two."""
        if self._is_beside or self.zoomed:
            return Text.assemble(" ", spread(left, right, self._width - 2))
        border = self.palette.border
        right = Text.assemble(" ", right, (" ─", border)) if right else right
        left.truncate(max(1, self._width - right.cell_len - 4), overflow="ellipsis")
        fill = "─" * (self._width - left.cell_len - right.cell_len - 3)
        return Text.assemble(("─ ", border), left, (f" {fill}", border), right)
