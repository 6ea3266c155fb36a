"""The end of a resumed conversation, drawn above the first prompt while the rest of Textual loads.

The rows are the transcript's own, in its place. Their layout is cached, so the chat does not do this work again.
"""

from rich.console import Console
from textual.color import Color
from textual.constants import COLOR_SYSTEM
from textual.filter import NoColor

from berry_tui.protocol.frames import Snapshot
from berry_tui.tui.preferences import Preferences
from berry_tui.tui.terminal import size
from berry_tui.tui.transcript.document import Document
from berry_tui.tui.transcript.palette import Palette, margin_of, role_styles

_ROWS_ABOVE, _ROWS_BELOW = 2, 5
"""The header with its rule; and the status line, the composer and the hints."""


def first_page(snapshot: Snapshot, preferences: Preferences) -> str:
    """What to write to the terminal."""
    columns, lines = size()
    document, margin = Document(), margin_of(columns)
    document.width = columns - 2 * margin
    document.apply(snapshot.page.events)
    document.resume(snapshot.state.streams)
    theme, coloured = preferences.theme, not preferences.colorless
    background = Color.parse(theme.background or "ansi_default")
    styles = role_styles(vars(theme) | theme.variables, background, coloured=coloured)
    palette = Palette(styles, [] if coloured else [NoColor()], background)
    console = Console(force_terminal=True, color_system=COLOR_SYSTEM)  # type: ignore[arg-type]
    rows = document.rows_before(document.end, max(0, lines - _ROWS_ABOVE - _ROWS_BELOW))
    return "".join(
        f"\x1b[{y};1H{palette.strip(row, columns, margin).render(console)}"
        for y, (_, row) in enumerate(rows, _ROWS_ABOVE + 1)
    )
