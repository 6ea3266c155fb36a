"""One task's own transcript as it streams, in the place of the conversation."""

from collections.abc import Callable

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult

from berry_tui.base.text import one_line
from berry_tui.protocol import events, frames
from berry_tui.protocol.commands import Cancel, Follow, Older
from berry_tui.protocol.following import seen_from
from berry_tui.protocol.work import Work
from berry_tui.tui.lines import Hint, Lines, Part, spinner, spread
from berry_tui.tui.shared import Shared
from berry_tui.tui.transcript.view import Transcript
from berry_tui.tui.work.rows import work_facts


class TaskHeading(Lines):
    def __init__(self, view: "TaskView", side_width: Callable[[], int]) -> None:
        super().__init__(view.shared)
        self._view, self._side_width = view, side_width

    def draw(self) -> list[Text]:
        view, palette, session = self._view, self.palette, self.session
        work = session.state.work.get(view.work.id)
        mark = (spinner() if session.live else "◌") if work else "■"
        left = Text.assemble((f" {mark} ", palette.primary), (one_line(view.work.title), palette.strong))
        left.append(f"  {view.work.subject}", palette.muted)
        facts = ("  ".join(work_facts(work)) if work else "ended", palette.muted)
        right = Text.assemble(("cancel it?", palette.error) if view.confirming else facts, " ")
        line = spread(left, right, self.app.size.width - self._side_width())
        line.stylize(palette.selected)
        return [line]


class TaskView(Part):
    DEFAULT_CSS = "TaskView { width: 1fr; height: 100%; }"

    def __init__(self, shared: Shared, work: Work, side_width: Callable[[], int]) -> None:
        super().__init__(shared)
        self.work = work
        self.transcript = Transcript(paged=True)
        self.confirming = False
        self._heading = TaskHeading(self, side_width)
        self._seq: int | None = None
        self._early: list[events.AnyEvent] = []
        """What came while the host was reading the task's past."""

    @property
    def going(self) -> bool:
        return self.work.id in self.session.state.work

    @property
    def takes_messages(self) -> bool:
        return bool(self.work.position and self.work.task)

    @property
    def _is_tool(self) -> bool:
        return not self.work.position and bool(events.parent_of(self.work.id))

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.transcript)

    def follow(self) -> None:
        session, self._seq = self.session, None
        self.work = session.state.work.get(self.work.id, self.work)
        self.shared.jobs.ask(Follow(session.id, self.work.id))

    def on_transcript_older_wanted(self, wanted: Transcript.OlderWanted) -> None:
        wanted.stop()
        older = Older(self.session.id, wanted.before, self.work.id)

        async def fetch() -> None:
            self.transcript.prepend(await self.session.request(older), wanted.before)
            self.shared.redraw()

        self.shared.jobs.spawn(fetch)

    def redraw(self) -> None:
        self._heading.redraw()

    def take(self, frame: frames.AnyFrame) -> None:
        match frame:
            case frames.Snapshot():
                self.follow()
            case frames.Followed() if frame.call == self.work.id:
                self._seq, work = frame.seq, self.work
                own = [events.Started(work.id, work.name, input=work.subject, shown=True)] if self._is_tool else []
                page, self._early = [*own, *frame.page.events, *self._seen(self._early)], []
                self.transcript.load(frames.Page(page, frame.page.more), frame.streams)
                for call, tail in self.session.tails.items():
                    self.transcript.show_tail(call, tail)
            case frames.Update() if self._seq is None:
                self._early += frame.events
            case frames.Update():
                self.transcript.apply(self._seen(frame.events))
            case frames.Delta():
                self.transcript.add_delta(frame.call, frame.text, frame.reasoning)
            case frames.Printed():
                self.transcript.show_tail(frame.call, frame.tail)

    def _seen(self, happened: list[events.AnyEvent]) -> list[events.AnyEvent]:
        seen: list[events.AnyEvent] = []
        for event in happened:
            if event.seq <= (self._seq or 0):
                continue
            if isinstance(event, events.Ended) and event.call == self.work.id and self._is_tool:
                seen.append(replace(event, task=False, shown=True))
            elif isinstance(event, events.Requested):
                seen.append(event)
            elif found := seen_from(self.work.id, event):
                seen.append(found)
        return seen

    def cancel(self) -> None:
        if self.confirming:
            self.shared.jobs.ask(Cancel(self.session.id, self.work.id))
        self.confirming = self.going and not self.confirming

    def keys(self) -> list[Hint]:
        label = self.key_label
        if self.confirming:
            return [(label("decline"), "again to cancel it and all it owns"), ("any other key", "to keep it")]
        hints = [(label("interrupt"), "back"), (label("run"), "path")]
        return [*hints, (label("decline"), "cancel")] if self.going else hints
