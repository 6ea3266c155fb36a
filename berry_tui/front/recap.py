"""What has happened in a session since the person left, in a few lines."""

import time

from berry_tui.base.text import count, one_line
from berry_tui.front.wording import ago, dollars
from berry_tui.protocol.frames import Recap
from berry_tui.protocol.review import shown_path

NAMED_FILES = 5


def recap_lines(recap: Recap) -> list[tuple[str, str]]:
    """Each line with the sign that stands before it."""
    lead = f"Since you left, {ago(time.time() - recap.at)}" if recap.after else "Since it began"
    facts = [
        count(recap.runs, "run") if recap.runs else "",
        count(recap.failures, "failure") if recap.failures else "",
        f"{recap.changes} changed" if recap.changes else "",
        dollars(recap.cost) if recap.cost else "",
    ]
    lines = [("◆", f"{lead.removesuffix(', just now')}: {' · '.join(filter(None, facts)) or 'new messages'}")]
    if recap.fault:
        lines.append(("✗", f"{'Last failure' if recap.failures > 1 else 'Failure'}: {one_line(recap.fault)}"))
    if recap.files:
        names = [*map(shown_path, recap.files[:NAMED_FILES]), *["…"] * (len(recap.files) > NAMED_FILES)]
        lines.append(("±", one_line(", ".join(names), 400)))
    return lines
