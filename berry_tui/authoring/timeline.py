"""Drawing a run's tree, with a timeline beside it."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from berry_tui.authoring.call_tree import Row
from berry_tui.authoring.flow import MARKS
from berry_tui.base.text import one_line

BAR_CELLS = 16
DEEPEST_INDENT = 12
_MARKS = {**MARKS, "call": ("▸", "bold"), "model": ("✦", "dim"), "request": ("?", "yellow")}


def duration(seconds: float) -> str:
    for least, unit, size in ((172_800, "d", 86_400), (7200, "h", 3600), (120, "min", 60), (1, "s", 1)):
        if seconds >= least:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


def spent(tokens: int, cost: float) -> str:
    return f" · {tokens:,} tokens" * bool(tokens) + f" · ${cost:.4f}" * bool(cost)


def _figures(row: Row) -> tuple[str, str]:
    return f"  {row.tokens:,} tok" * bool(row.tokens), f"  ${row.cost:.4f}" * bool(row.cost)


def draw_run(console: Console, root: Row) -> None:
    widths = list(map(len, _figures(root)))
    cells = BAR_CELLS if console.width >= 100 else BAR_CELLS // 2
    room = max(console.width - cells - 11 - sum(widths), 30)
    for guide, below, row in _walk(root):
        line = _label(guide, row)
        line.truncate(room, overflow="ellipsis", pad=True)
        timed = row.kind not in ("log", "emit", "message", "request")
        line.append(f"{duration(row.seconds) if timed else '':>9}  ", "dim")
        line.append_text(_bar(row, root, cells))
        line.append("".join(map(str.rjust, _figures(row), widths)), "dim")
        line.rstrip()
        console.print(line, soft_wrap=True)
        whole = row.error or (row.detail if row.kind == "log" and _label(guide, row).cell_len > room else "")
        lead = below + ("│ " if row.children else "  ")
        for part in Text(whole, "red" if row.error else "").wrap(console, max(console.width - len(lead), 30)):
            if whole:
                part.rstrip()
                console.print(Text.assemble((lead, "dim"), part), soft_wrap=True)


def _walk(root: Row) -> Iterator[tuple[str, str, Row]]:
    """Each row, with the guide lines before it and before what is below it."""
    pending = [("", "", root)]
    while pending:
        _, below, row = found = pending.pop()
        yield found
        if len(below) > 3 * DEEPEST_INDENT:
            below = "…" + below[4:]
        for number, child in enumerate(reversed(row.rows())):
            pending.append((below + ("├─ " if number else "└─ "), below + ("│  " if number else "   "), child))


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
    scale = cells / (root.seconds or 1)
    end = root.start + root.seconds if row.end is None else row.end
    first = min(max(int((row.start - root.start) * scale), 0), cells - 1)
    length = min(max(round((end - root.start) * scale) - first, 1), cells - first)
    bar = (("╍" if row.count > 1 else "━") * length, "red" if row.error else "cyan")
    return Text.assemble(("·" * first, "dim"), bar, ("·" * (cells - first - length), "dim"))
