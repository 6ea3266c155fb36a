"""The header, the hint line, and the message for a window that is too small."""

from collections.abc import Callable
from functools import lru_cache

from rich.text import Text
from textual.message import Message

from berry_tui.base.text import count, one_line
from berry_tui.front.wording import dollars, host_path
from berry_tui.protocol.client import Client
from berry_tui.tui.body import Body
from berry_tui.tui.lines import Hint, Lines, clickable, clipped, spread, wrapped
from berry_tui.tui.shared import Shared

MIN_COLUMNS, MIN_ROWS = 40, 14
METER_CELLS = 8
NEARLY_FULL = 0.7
_SHORTEST_TITLE = 12


class Header(Lines):
    class InboxWanted(Message):
        pass

    def __init__(self, shared: Shared, body: Body) -> None:
        super().__init__(shared)
        self._body = body

    def draw(self) -> list[Text]:
        session, palette, width = self.session, self.palette, self.app.size.width
        state, ready = session.state, session.readiness
        left = Text.assemble((" ● ", palette.primary), (one_line(ready.agent, 40) or "berry", palette.strong))
        model = one_line(f"{ready.model} {state.settings.effort}", 48) if ready.model else ""
        facts = [Text.assemble((model, palette.muted)), self._meter(width)]
        facts.append(Text.assemble((dollars(state.cost) if state.cost else "", palette.muted)))
        if waiting := len(session.waiting_elsewhere):
            facts.append(clickable(Text.assemble((f"? {waiting} elsewhere", palette.warning)), "inbox"))
        facts = [fact for fact in facts if fact]
        spare = width - left.cell_len - sum(fact.cell_len + 3 for fact in facts) - 4
        place = self._place(max(spare, width * 2 // 5))
        left.append(place)
        for fact in facts if place.cell_len > spare else ():
            fact.remove_suffix(" of context")
        while len(facts) > 1 and sum(fact.cell_len + 3 for fact in facts) > width - left.cell_len:
            del facts[0]
        right = clipped(Text.assemble((" · ", palette.border)).join(facts), width * 3 // 4)
        if state.title and width - left.cell_len - right.cell_len > _SHORTEST_TITLE:
            left.append(" · ", palette.muted).append(one_line(state.title), palette.text)
        return [spread(left, right, width - 1), self._rule(width)]

    def _place(self, room: int) -> Text:
        """The folder, by its last name alone if its path is long, and the branch."""
        session, palette = self.session, self.palette
        folder, branch = (
            _shown_folder(session.client, session.state.settings.folder, room // 3),
            one_line(session.branch),
        )
        if machine := session.client.machine:
            folder = f"{one_line(machine.name)}:{folder}"
        place = clipped(Text.assemble((folder, palette.text)), max(room // 2, room - len(branch)))
        place.append(branch and f" {branch}", palette.secondary)
        return Text.assemble((" · " * bool(folder), palette.muted), clipped(place, room + 1))

    def _meter(self, width: int) -> Text:
        session, palette = self.session, self.palette
        if not (tokens := session.state.context_tokens):
            return Text()
        if not session.readiness.context:
            return Text.assemble((count(tokens, "token"), palette.muted))
        share = max(0.01, session.context_share)
        style = palette.warning if share >= NEARLY_FULL else palette.muted
        filled = max(1, min(METER_CELLS, round(share * METER_CELLS)))
        bar = Text.assemble(("━" * filled, style), ("─" * (METER_CELLS - filled) + " ", palette.border))
        return Text.assemble(bar if width >= 100 else "", (f"{share:.0%} of context", style))

    def _rule(self, width: int) -> Text:
        body, palette = self._body, self.palette
        rule = Text.assemble(("─", palette.border))
        if body.tabbed:
            for name, label in body.tabs().items():
                tab = (f"[{label}]", palette.heading) if name == body.tab else (f" {label} ", palette.muted)
                rule.append(clickable(Text.assemble(tab), name)).append("─", palette.border)
        elif body.side_width:
            rule.append("─" * (width - body.side_width - 1) + "┬", palette.border)
        return rule.append("─" * (width - rule.cell_len), palette.border)

    def clicked(self, target: int | str) -> None:
        if target == "inbox":
            self.post_message(self.InboxWanted())
        else:
            self._body.show_tab(str(target))


@lru_cache(4)
def _shown_folder(client: Client, folder: str, most: int) -> str:
    path = host_path(client, folder) if folder else ""
    return path if len(path) <= most else path.rpartition("/")[2]


class Hints(Lines):
    def __init__(self, shared: Shared, wanted: Callable[[], list[Hint]]) -> None:
        """Of the hints that `wanted` gives, those that fit are shown."""
        super().__init__(shared)
        self._wanted = wanted

    def draw(self) -> list[Text]:
        line, palette = Text("  "), self.palette
        for index, (key, meaning) in enumerate(self._wanted()):
            hint = Text.assemble((" · " if index else "", palette.border), (key, palette.text))
            hint.append(f" {meaning}", palette.muted)
            if line.cell_len + hint.cell_len < self.app.size.width:
                line.append(hint)
        return [line]


class TooSmall(Lines):
    DEFAULT_CSS = "TooSmall { dock: top; height: 100%; background: $background; }"
    FITS_LINES = False

    def draw(self) -> list[Text]:
        message = f"Enlarge the window to {MIN_COLUMNS}×{MIN_ROWS} or more. Your draft is kept."
        return [Text(line) for line in wrapped(self.app.console, message, self.app.size.width)]
