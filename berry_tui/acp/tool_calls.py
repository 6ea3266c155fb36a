"""Tool calls as an editor draws them: a card each, with its kind, its file and its diff or output."""

import re
from pathlib import Path
from typing import Any

from acp import schema

from berry_tui.acp.markdown import escaped, in_full, verbatim
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.content import content_text, subject_line
from berry_tui.protocol.entries import Answer, ToolUse
from berry_tui.protocol.events import Requested

KINDS: dict[str, schema.ToolKind] = {
    "files.read": "read",
    "files.list": "search",
    "files.search": "search",
    "files.write": "edit",
    "files.edit": "edit",
    "process.run": "execute",
    "web.fetch": "fetch",
    "web.search": "search",
}
_WHOLE_DIFF = re.compile(r"--- (?P<before>.+)\n\+\+\+ b/(?P<path>.+)\n(?P<hunks>@@.*\n(?:[-+ @\\].*\n)*)")
_NO_LINE_END = "\n\\ No newline at end of file\n"

Card = schema.ToolCallStart | schema.ToolCallProgress


class ToolCalls:
    def __init__(self) -> None:
        self.folder = Path()
        self._running: dict[str, ToolUse] = {}
        self._diffs: dict[str, list[Any]] = {}
        """What the person was shown when asked, which says more than a call's input does."""
        self._requests: set[str] = set()
        """Those with a card of their own, since no call that is shown made them."""

    def is_open(self, call: str) -> bool:
        return call in self._running or call in self._requests

    def used(self, use: ToolUse) -> Card:
        begun = self._running.pop(use.call, None)
        if use.status == "running":
            self._running[use.call] = use
        input = (begun or use).input
        fields: dict[str, Any] = {
            "tool_call_id": use.call,
            "title": f"{use.name} {subject_line(input)}".rstrip(),
            "status": "in_progress" if use.status == "running" else "failed" if use.error else "completed",
            "content": self._content(use, input),
        }
        if begun:
            return schema.ToolCallProgress(**fields, raw_output=use.value)
        kind = KINDS.get(use.name, "other")
        return schema.ToolCallStart(**fields, kind=kind, raw_input=input, locations=self._locations(use.name, input))

    def printed(self, call: str, tail: str) -> Card:
        return schema.ToolCallProgress(tool_call_id=call, content=[_text(verbatim(tail))])

    def asked(self, request: Requested, title: str) -> Card:
        """The card that a request is put on."""
        content = [_text(in_full(request.detail, request.detail_language))] if request.detail else []
        if request.detail_language == "diff" and (diffs := self._hunks(request.detail)):
            content = self._diffs[request.call] = diffs
        if one_line(title) != title:
            content = [_text(escaped(title)), *content]
        fields: dict[str, Any] = {"tool_call_id": request.call, "title": one_line(title), "content": content}
        if self.is_open(request.call):
            return schema.ToolCallProgress(**fields, status="pending")
        self._requests.add(request.call)
        return schema.ToolCallStart(**fields, status="pending", kind="other")

    def answered(self, call: str, answer: Answer) -> Card:
        if call in self._running:
            return schema.ToolCallProgress(tool_call_id=call, status="in_progress")
        self._requests.remove(call)
        content = [*self._diffs.pop(call, []), _text(escaped(answer.answer))]
        return schema.ToolCallProgress(
            tool_call_id=call, status="completed" if answer.given else "failed", content=content
        )

    def _content(self, use: ToolUse, input: Json) -> list[Any]:
        if use.status == "running":
            return []
        diffs = self._diffs.pop(use.call, None)
        if use.status == "background":
            return [_text("Started in the background.")]
        if use.error:
            return [_text(escaped(use.error.message))]
        if diffs:
            return diffs
        match use.name, input, use.value:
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


def _side(hunk: str, sign: str) -> str:
    lines = re.findall(rf"^[ {sign}](.*)({re.escape(_NO_LINE_END)})?", hunk, flags=re.MULTILINE)
    return "".join(line + "\n" * (not unended) for line, unended in lines)


def _text(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))
