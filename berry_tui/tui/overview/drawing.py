"""The overview's rows and totals as styled lines."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Text

from berry_tui.base.text import one_line
from berry_tui.front.wording import ago, dollars, host_path, moment
from berry_tui.protocol.client import Client
from berry_tui.protocol.overview import EARLIER
from berry_tui.protocol.standing import MARKS, State, state_words
from berry_tui.tui.lines import clipped, spread
from berry_tui.tui.overview.rows import FOUND, Entry, Rows
from berry_tui.tui.themes import Palette

UNREAD = "•"
STATES = list(MARKS)
"""The states in the order of the list. An entry's `group` is an index into this."""
_LONGEST_PATH = 16
"""A longer folder is shown by its last name."""
_NARROWEST_WITH_PLACE = 70


class Cells(NamedTuple):
    """The texts of a row."""

    title: str
    agent: str
    folder: str
    doing: str
    cost: str
    when: str


def state_style(state: State, palette: Palette) -> Style:
    styles = palette.warning, palette.error, palette.primary, palette.secondary, palette.success
    return styles[STATES.index(state)]


def cells_of(entry: Entry, client: Client, *, roomy: bool) -> Cells:
    info = entry.info
    folder = host_path(client, info.folder)
    if not roomy or cell_len(folder) > _LONGEST_PATH:
        folder = folder.rpartition("/")[2] or folder
    if info.next:
        when = f"{'next ' if roomy else '→'}{moment(info.next)}"
    else:
        when = ago(time.time() - info.since) if roomy else ""
    doing = one_line(entry.hit.snippet if entry.hit else info.doing)
    cost = dollars(info.cost_today) if info.cost_today else ""
    return Cells(one_line(info.title or info.id), one_line(info.agent), folder, doing, cost, when)


def column_widths(rows: Sequence[Cells], width: int, *, roomy: bool) -> dict[str, int]:
    """A column is as wide as its longest text, within its share. An empty one takes no room."""
    share = width // 5 if roomy else width // 8 * (width >= _NARROWEST_WITH_PLACE)
    most = {"title": max(width * 3 // 10, 14), "agent": share, "folder": share, "cost": width // 5}
    longest = {name: max(cell_len(getattr(row, name)) for row in rows) for name in most}
    longest["title"] += 1 + len(UNREAD)
    return {name: min(limit, longest[name]) for name, limit in most.items()}


def row_lines(
    entry: Entry, cells: Cells, widths: dict[str, int], width: int, palette: Palette, *, selected: bool, roomy: bool
) -> list[Text]:
    """Two lines where the list is `roomy`, or else one."""
    info = entry.info
    colour = palette.muted if entry.group == EARLIER else state_style(info.state, palette)
    is_urgent = entry.group in (0, 1)
    lead = [("❯ " if selected else "  ", palette.primary), ("↳ " if entry.hit else f"{MARKS[info.state]} ", colour)]

    def title(room: int) -> list[tuple[str, Style]]:
        mark = f" {UNREAD}" * info.unread
        name = _fitted(cells.title, room - len(mark)).rstrip()
        style = palette.heading if selected else palette.strong if info.unread else palette.text
        return [(name, style), (mark.ljust(room - cell_len(name)), palette.accent)]

    def column(name: str, style: Style) -> list[tuple[str, Style]]:
        text, room = getattr(cells, name), widths[name]
        text = text.rjust(room) if name == "cost" else text
        return [(f"{' ' * (1 + roomy)}{_fitted(text, room)}", style)] if room else []

    place = [*column("agent", palette.secondary), *column("folder", palette.muted)]
    cost, edge = column("cost", palette.text), (" ", palette.muted)
    room = width - 5 - sum(cell_len(text) for text, _ in (*place, *cost))

    def doing(room: int) -> list[tuple[str, Style]]:
        when = f"  {cells.when}" if cells.when and room > 2 * len(cells.when) else ""
        said = _fitted(cells.doing, room - cell_len(when))
        return [(said, colour if is_urgent else palette.muted), (when, palette.text if info.next else palette.muted)]

    if roomy:
        parts = [[*lead, *title(room), *place, *cost, edge], [("    ", palette.muted), *doing(width - 5), edge]]
    else:
        parts = [[*lead, *title(widths["title"]), *place, edge, *doing(room - widths["title"] - 1), *cost, edge]]
    lines = [Text.assemble(*line) for line in parts]
    for line in lines if selected else ():
        line.stylize(palette.selected)
    return lines


def heading(group: int, palette: Palette) -> Text:
    if group in (FOUND, EARLIER):
        name, style = "In messages" if group == FOUND else "Earlier", palette.muted
    else:
        name, style = state_words(STATES[group]).capitalize(), state_style(STATES[group], palette)
    return Text.assemble((f"  {name}", style + Style(bold=True)))


def totals(rows: Rows, client: Client, width: int, palette: Palette) -> Text:
    """The machine, how many sessions are in each state, and what they have cost today."""
    left = Text.assemble((" ● ", palette.primary), ("Overview", palette.strong))
    if client.machine:
        left.append(" · ", palette.muted).append(one_line(client.machine.name, 24), palette.text)
    facts = [("paused", palette.warning)] if rows.cursor and rows.cursor.paused else []
    facts += [(f"{dollars(rows.cost_today)} today", palette.text)] if rows.cost_today and rows.is_whole else []
    right = Text.assemble((" · ", palette.border)).join(Text.assemble(fact) for fact in facts)
    counted = [(state, rows.counts[group]) for group, state in enumerate(STATES) if rows.counts[group]]
    counts = Text()
    for named in range(len(counted), -1, -1):  # The least urgent lose their words first.
        counts = Text(" ")
        for place, (state, number) in enumerate(counted if rows.is_whole else ()):
            words = "need you" if state == "needs_you" and number > 1 else state_words(state)
            counts.append(f"  {MARKS[state]} {number:,}", state_style(state, palette))
            counts.append(f" {words}" * (place < named), palette.muted)
        if left.cell_len + counts.cell_len + right.cell_len + 3 <= width:
            break
    return spread(left.append(counts), clipped(right, width // 2), width - 1)


def _fitted(text: str, width: int) -> str:
    if width < 1:
        return ""
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
