"""The shipped `plan` routine's surface as an editor's own plan."""

import re

from acp import schema

from berry_tui.base.text import one_line
from berry_tui.protocol.events import Published

_STATUSES: dict[str, schema.PlanEntryStatus] = {"○": "pending", "▸": "in_progress", "✓": "completed"}
_ESCAPED = re.compile(r"(`[^`]*`)|\\([_*])")


def plan_of(surface: Published) -> list[schema.PlanEntry] | None:
    """None for a surface that is anything more or other than a list of steps, and so has to be shown as it is."""
    match surface.surface, surface.data:
        case "plan", {"steps": list(steps)} if not surface.actions:
            entries = []
            for step in steps:
                match step:
                    case {"mark": str(mark), "text": str(text)} if mark in _STATUSES:
                        content = one_line(_ESCAPED.sub(lambda found: found[1] or found[2], text), 1000)
                        entries.append(schema.PlanEntry(content=content, priority="medium", status=_STATUSES[mark]))
                    case _:
                        return None
            return entries
    return None


def finished_plan(given: object) -> list[schema.PlanEntry]:
    """The routine removes its surface when all is done. Its input then holds the steps, or none if it was cleared."""
    match given:
        case {"steps": list(steps)}:
            texts = [step["step"] for step in steps if isinstance(step, dict) and isinstance(step.get("step"), str)]
            return [
                schema.PlanEntry(content=one_line(text, 1000), priority="medium", status="completed") for text in texts
            ]
    return []
