"""What an empty conversation shows."""

from rich.console import Console
from rich.text import Text

from berry_tui import __version__
from berry_tui.base.text import one_line
from berry_tui.front.wording import host_path
from berry_tui.tui.lines import clipped, wrapped
from berry_tui.tui.session import ShownSession
from berry_tui.tui.themes import Palette


def welcome(session: ShownSession, palette: Palette, console: Console, width: int) -> list[Text]:
    ready, width = session.readiness, min(width - 6, 76)
    lines = [
        Text(),
        Text.assemble(("  ╲│╱", palette.success)),
        Text.assemble((" ● ● ●", palette.primary), ("    Berry ", palette.strong), (__version__, palette.muted)),
        Text.assemble(("  ● ●", palette.primary), ("     Agents that stay.", palette.text)),
        Text.assemble(
            ("   ●", palette.secondary),
            (f"      {host_path(session.client, session.state.settings.folder)}", palette.muted),
        ),
        Text(),
    ]
    about = f"{one_line(ready.agent, 40)}: {one_line(ready.description, 400)}" if ready.description else ""
    for text, style in ((about, palette.text), (ready.why, palette.warning)):
        if text:
            lines += [*(Text.assemble(" ", (line, style)) for line in wrapped(console, text, width - 1, 3)), Text()]
    tips = (
        ("/agent", "talk to another agent"),
        ("/model", "change the model"),
        ("/sessions", "pick up where you left off"),
    )
    lines += [Text.assemble((f" {name:<11}", palette.secondary), (tip, palette.muted)) for name, tip in tips]
    return [clipped(line, width) for line in lines]
