"""Tool calls as an editor draws them: a card each, with its kind, its file and its diff or output."""

import os
import re
from pathlib import Path
from typing import Any

from acp import schema
from msgspec.structs import replace

from berry_tui.acp.markdown import escaped, in_full, verbatim
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.content import content_text, subject_line
from berry_tui.protocol.entries import Answer, ToolUse
from berry_tui.protocol.events import Requested
from berry_tui.protocol.state import SessionState

KINDS: dict[str, schema.ToolKind] = {
    "files.read": "read",
    "files.list": "search",
    "files.search": "search",
    "files.write": "edit",
    "files.edit": "edit",
    "files.move": "move",
    "files.delete": "delete",
    "process.run": "execute",
    "web.fetch": "fetch",
    "web.search": "search",
    "process.start": "execute",
    "process.write": "execute",
    "plan": "think",
}
_WHOLE_DIFF = re.compile(r"--- (?P<before>.+)\n\+\+\+ b/(?P<path>.+)\n(?P<hunks>@@.*\n(?:[-+ @\\].*\n)*)")
_NO_LINE_END = "\n\\ No newline at end of file\n"

Card = schema.ToolCallStart | schema.ToolCallProgress


class ToolCalls:
    def __init__(self) -> None:
        self.folder = Path()
        self._prefix = ""
        """Keeps the ids of cards apart from those of a session that the editor's thread showed before."""
        self._running: dict[str, ToolUse] = {}
        """The calls and tasks that have not ended."""
        self._diffs: dict[str, list[Any]] = {}
        """The diff that a call's permission showed, which says more than its input does."""
        self._requests: set[str] = set()
        """The requests that have a card of their own, since no call that is shown made them."""

    def is_open(self, call: str) -> bool:
        return call in self._running or call in self._requests

    def input_of_running(self, name: str) -> Json:
        return next((use.input for use in reversed(self._running.values()) if use.name == name), None)

    def used(self, use: ToolUse) -> Card:
        begun, going = self._running.pop(use.call, None), use.status in ("running", "background")
        if going:
            self._running[use.call] = use
        fields: dict[str, Any] = {
            "tool_call_id": self._prefix + use.call,
            "title": _title(use),
            "status": "in_progress" if going else "failed" if use.error else "completed",
            "content": self._content(use),
        }
        if begun:
            return schema.ToolCallProgress(**fields, raw_output=_object("result", use.value))
        kind, locations = KINDS.get(use.name, "other"), self._locations(use.name, use.input)
        return schema.ToolCallStart(**fields, kind=kind, raw_input=_object("input", use.input), locations=locations)

    def task_ended(self, call: str, value: Json, error: Problem | None) -> Card | None:
        """The last update of a task's card, unless it has had that."""
        if not (begun := self._running.get(call)):
            return None
        return self.used(replace(begun, value=value, error=error, status="failed" if error else "done"))

    def tasks_gone_from(self, state: SessionState) -> list[Card]:
        """Closes the cards of tasks that ended unseen: their result waits to be read, or their caller ended first."""
        results = {mail.sender: (mail.content, mail.error) for mail in state.mail.values()}
        gone = [call for call, use in self._running.items() if use.status == "background" and call not in state.work]
        stopped = None, Problem("cancelled", "It was stopped.")
        return [card for call in gone if (card := self.task_ended(call, *results.get(call, stopped)))]

    def start_afresh(self) -> list[Card]:
        """Closes the open cards, since the editor's thread goes on with another session."""
        left: list[Any] = [_text("This thread has left its session. /sessions leads back.")]
        cards: list[Card] = [
            schema.ToolCallProgress(tool_call_id=self._prefix + call, status="failed", content=left)
            for call in (*self._running, *self._requests)
        ]
        self._prefix, self._running, self._diffs, self._requests = f"{os.urandom(4).hex()}/", {}, {}, set()
        return cards

    def printed(self, call: str, tail: str) -> Card:
        return schema.ToolCallProgress(tool_call_id=self._prefix + call, content=[_text(verbatim(tail))])

    def asked(self, request: Requested, title: str) -> Card:
        """The card that a request is put on."""
        content = [_text(in_full(request.detail, request.detail_language))] if request.detail else []
        if request.detail_language == "diff" and (diffs := self._hunks(request.detail)):
            content = self._diffs[request.call] = diffs
        if one_line(title) != title:
            content = [_text(escaped(title)), *content]
        card = self._prefix + request.call
        fields: dict[str, Any] = {"tool_call_id": card, "title": one_line(title), "content": content}
        if self.is_open(request.call):
            return schema.ToolCallProgress(**fields, status="pending")
        self._requests.add(request.call)
        return schema.ToolCallStart(**fields, status="pending", kind="other")

    def answered(self, call: str, answer: Answer) -> Card:
        card = self._prefix + call
        if use := self._running.get(call):
            return schema.ToolCallProgress(tool_call_id=card, title=_title(use), status="in_progress")
        self._requests.remove(call)
        content = [*self._diffs.pop(call, []), _text(escaped(answer.answer))]
        return schema.ToolCallProgress(
            tool_call_id=card, status="completed" if answer.given else "failed", content=content
        )

    def _content(self, use: ToolUse) -> list[Any]:
        if use.status == "running":
            return []
        diffs = self._diffs.pop(use.call, None)
        if use.status == "background":
            return [_text("Working in the background.")]
        if use.error:
            return [_text(escaped(use.error.message))]
        if diffs:
            return diffs
        match use.name, use.input, use.value:
            case "files.edit", {"path": str(path), "edits": [_, *_] as edits}, _:
                listed = [use.input] * bool(use.input.get("old")) + edits
                return [self._diff(path, one["old"], one["new"]) for one in listed]
            case "files.edit", {"path": str(path), "old": str(old), "new": str(new)}, _:
                return [self._diff(path, old, new)]
            case "files.write", {"path": str(path), "content": str(text)}, {"created": True}:
                return [self._diff(path, None, text)]
            case ("files.write", {"content": str(text)}, _) | ("files.read", _, {"content": str(text)}):
                return [_text(verbatim(text))]
            case "process.run", _, {"output": str(text), "exit": int(status)}:
                return [_text(verbatim(text) + f"\nExit status {status}" * bool(status))]
        text = content_text(use.value)
        return [_text(verbatim(text))] if text else []

    def _locations(self, name: str, input: Json) -> list[schema.ToolCallLocation]:
        if name.startswith("files.") and isinstance(input, dict) and isinstance(input.get("path"), str):
            line = input.get("offset")
            line = line if type(line) is int and 0 < line < 1 << 32 else None
            return [schema.ToolCallLocation(path=str(self.folder / input["path"]), line=line)]
        return []

    def _diff(self, path: str, old: str | None, new: str) -> schema.FileEditToolCallContent:
        return schema.FileEditToolCallContent(path=str(self.folder / path), old_text=old, new_text=new)

    def _hunks(self, diff: str) -> list[Any]:
        """Each hunk's two sides, or nothing for a diff that is cut short or not of one file."""
        found = _WHOLE_DIFF.fullmatch(diff)
        if not found or "\n+++ b/" in found["hunks"]:
            return []
        created = found["before"] == "/dev/null"
        hunks = re.split(r"^@@.*\n", found["hunks"], flags=re.MULTILINE)[1:]
        return [self._diff(found["path"], None if created else _side(one, "-"), _side(one, "+")) for one in hunks]


def _object(name: str, value: Json) -> Json:
    """The protocol allows any raw value, but Toad drops an update whose value is not an object."""
    return value if value is None or isinstance(value, dict) else {name: value}


def _title(use: ToolUse) -> str:
    return f"{use.name} {subject_line(use.input)}".rstrip()


def _side(hunk: str, sign: str) -> str:
    lines = re.findall(rf"^[ {sign}](.*)({re.escape(_NO_LINE_END)})?", hunk, flags=re.MULTILINE)
    return "".join(line + "\n" * (not unended) for line, unended in lines)


def _text(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))
