"""Drawing a run's tree, with a timeline beside it."""

from rich.console import Console
from rich.text import Text

from berry_tui.authoring.flow import MARKS
from berry_tui.base.text import one_line
from berry_tui.protocol.call_tree import NOTES, Row, walk
from berry_tui.protocol.entries import duration_line

BAR_CELLS = 16
DURATION_CELLS = len(" 59 min 59 s")
_MARKS = {**MARKS, "call": ("▸", "bold"), "model": ("✦", "dim"), "request": ("?", "yellow")}


def spent(tokens: int, cost: float) -> str:
    return f" · {tokens:,} tokens" * bool(tokens) + f" · ${cost:.4f}" * bool(cost)


def _figures(row: Row) -> tuple[str, str]:
    return f"  {row.tokens:,} tok" * bool(row.tokens), f"  ${row.cost:.4f}" * bool(row.cost)


def draw_run(console: Console, root: Row) -> None:
    widths = list(map(len, _figures(root)))
    cells = BAR_CELLS if console.width >= 100 else BAR_CELLS // 2
    room = max(console.width - cells - DURATION_CELLS - 2 - sum(widths), 30)
    for guide, below, row in walk([root]):
        line = _label(guide, row)
        line.truncate(room, overflow="ellipsis", pad=True)
        took = "" if row.kind in NOTES else duration_line(row.seconds)
        line.append(f"{took:>{DURATION_CELLS}}  ", "dim")
        line.append_text(_bar(row, root, cells))
        line.append("".join(map(str.rjust, _figures(row), widths)), "dim")
        line.rstrip()
        console.print(line, soft_wrap=True)
        whole = row.error or (row.detail if row.kind == "log" and _label(guide, row).cell_len > room else "")
        lead = below + ("│ " if row.children else "  ")
        if whole:
            for part in Text(whole, "red" if row.error else "").wrap(console, max(console.width - len(lead), 30)):
                part.rstrip()
                console.print(Text.assemble((lead, "dim"), part), soft_wrap=True)


def _label(guide: str, row: Row) -> Text:
    mark, style = ("✗", "red") if row.error else _MARKS.get(row.kind, ("·", "dim"))
    label = Text.assemble((guide, "dim"), (f"{mark} ", style), (one_line(row.name, 80), style))
    label.append(f" ×{row.count:,}" * (row.count > 1), "bold")
    label.append(" async" * row.task + " unfinished" * (row.end is None), "yellow")
    label.append(f" ({row.hidden:,} rows inside)" * bool(row.hidden), "dim")
    if row.detail:
        last = "last: " * (row.count > 1 and row.kind != "classifier")
        label.append(f"  {last}{row.detail}", "" if row.kind in ("classifier", "log") else "dim")
    return label


def _bar(row: Row, root: Row, cells: int) -> Text:
    span = row.bar(root.start, root.seconds, cells)
    bar = (("╍" if row.count > 1 else "━") * len(span), "red" if row.error else "cyan")
    return Text.assemble(("·" * span.start, "dim"), bar, ("·" * (cells - span.stop), "dim"))
