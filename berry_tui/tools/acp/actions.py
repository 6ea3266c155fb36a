"""What another agent says that it does, or asks to do, in Berry's terms."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.tools.edits import unified_diff
from berry_tui.tools.tool import Access, AnyTool, permission
from berry_tui.tools.workspace import Guard, Place

if TYPE_CHECKING:
    from acp.schema import ToolCallProgress, ToolCallStart, ToolCallUpdate

KEPT_CHARACTERS = 4000
"""Of an action's output."""

KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")

_WRITING = ("edit", "delete", "move")


@dataclass(eq=False)
class Action:
    """One tool call of the agent's, as its updates so far describe it."""

    kind: str = "other"
    title: str = ""
    status: str = "pending"
    input: Json = None
    paths: list[str] = field(default_factory=list)
    diffs: list[tuple[str, str, str]] = field(default_factory=list)
    """Each a path, its old text and its new text."""
    output: str = ""

    def update(self, news: "ToolCallStart | ToolCallProgress | ToolCallUpdate") -> None:
        self.kind = news.kind if news.kind in KINDS else self.kind
        self.title, self.status = news.title or self.title, news.status or self.status
        self.input = news.raw_input or self.input
        content = news.content or ()
        diffs = [(one.path, one.old_text or "", one.new_text) for one in content if one.type == "diff"]
        self.diffs = diffs or self.diffs
        texts = [one.content.text for one in content if one.type == "content" and one.content.type == "text"]
        self.output = "\n".join(texts)[-KEPT_CHARACTERS:] or self.output
        paths = (*self.paths, *(one.path for one in news.locations or ()), *(diff[0] for diff in self.diffs))
        self.paths = list(dict.fromkeys(path for path in paths if path and "\0" not in path))

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def writes(self) -> bool:
        return self.kind in _WRITING

    @property
    def command(self) -> str:
        given = self.input.get("command") if self.kind == "execute" and isinstance(self.input, dict) else None
        if isinstance(given, list):
            # Some agents give the shell that they run the line with.
            return str(given[2]) if len(given) == 3 and given[1] in ("-c", "-lc") else shlex.join(map(str, given))
        return given if isinstance(given, str) else ""


def access_for(agent: str, action: Action, places: list[Place], guard: Guard) -> Access:
    """What the person is asked when the routine `agent` wants to act. Rules name it as `acp.NAME.KIND`."""
    subject = action.command or (", ".join(place.subject for place in places) if action.kind != "execute" else "")
    reasons = (place.guards_writing if action.writes else place.guards_reading for place in places)
    why = next(filter(None, reasons), "")
    title = one_line(action.title or action.kind, 200)
    if action.command:
        summary, detail, language = "run a command", action.command, "bash"
    else:
        summary = f"{action.kind} {one_line(subject, 200)}" if subject and action.kind != "other" else f"do “{title}”"
        detail, language = "".join(_diffs(action, guard)), "diff"
    if not detail:
        given = json.dumps(action.input, ensure_ascii=False, indent=2) if action.input else ""
        detail, language = given or action.output, "json" * bool(given)
    summary += f" ({why})" * bool(why)
    judged_as = _permission(f"{agent}.{action.kind}")
    return Access(True, subject, bool(why), summary, detail, language, judged_as=judged_as, unconfined=True)


def _permission(name: str) -> AnyTool:
    return replace(permission(name, str.__eq__, lambda rule, subject: rule in subject), by_name_only=False)


def _diffs(action: Action, guard: Guard) -> Iterator[str]:
    for path, old, new in action.diffs:
        place = guard.locate(path) if path in action.paths else None
        # An agent may give only the part of a file that changes, which need not end with its line.
        old, new = (text.removesuffix("\n") + "\n" * bool(text) for text in (old, new))
        if old != new:
            yield unified_diff(old, new, place.subject if place else "?", bare=bool(place and place.secret))
