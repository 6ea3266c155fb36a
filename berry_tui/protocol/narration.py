"""What the front ends that can only append text have in common: line mode, and editors."""

from berry_tui.base.text import one_line
from berry_tui.protocol.events import Ended, Published
from berry_tui.protocol.state import SessionState

LOST_HOST = "Lost the host; starting it again."


def turn_is_over(state: SessionState) -> bool:
    """The agent is idle, and no message waits to give it a turn."""
    unread = (mail for mail in state.mail.values() if mail.source != "completion")
    return not state.busy and not any(not mail.to or state.is_main(mail.to) for mail in unread)


def unknown_outcome(ended: Ended) -> str:
    return f"The outcome of {ended.name} ({ended.call}) is unknown. Check it before repeating it."


def rest_of(whole: str, sent: str) -> str | None:
    """What a reply adds to the text that was streamed, or None if it differs from that and must be shown afresh."""
    start = sent.lstrip()
    if whole.lstrip().startswith(start):
        return whole.lstrip()[len(start) :] if start else whole
    return "" if start.startswith(whole.strip()) else None


class ShownSurfaces:
    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}

    def change(self, surface: Published) -> str:
        """The surface as framed text, or "" if it looks as it did."""
        from berry_tui.protocol.surfaces.text import surface_lines

        before, lines = self._lines.pop(surface.surface, []), surface_lines(surface)
        if lines:
            self._lines[surface.surface] = lines
        title = f"┌ {one_line(surface.surface)}" + " was removed" * surface.removed
        return "" if lines == before else "\n".join([title, *(f"│ {line}" for line in lines)])
