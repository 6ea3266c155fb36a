"""The tools that change files.

A change is refused unless the file is as the session last saw it and as it was when the diff was made. What it
replaces is on record before it happens.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.names import as_seen, told_apart
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.tools import disk
from berry_tui.tools.edits import MOST_DIFF_CHARACTERS, replace_once, unified_diff
from berry_tui.tools.encoding import check_fits, saved_like, text_of, with_line_ends_of
from berry_tui.tools.files import access_to, path_input
from berry_tui.tools.reversal import Reversal, reversal
from berry_tui.tools.rules import withheld
from berry_tui.tools.tool import Access, HostTool, Tool, ToolContext
from berry_tui.tools.workspace import Guard, Place, covers_path, touches_path

RESULT_DIFF_CHARACTERS = 4000


class _Target(NamedTuple):
    place: Place
    readable: bool
    """Whether the caller may be told what the file holds. Leave to change a file is not leave to read it."""
    taken_for: str
    """The name that was given, if the file's own is visibly another. Such a file is not replaced unread."""


_Rewrite = Callable[[_Target, bytes | None, JsonObject], bytes]
"""Gives a file's new content from its present content and a call's input."""


class _Plan(NamedTuple):
    place: Place
    before: bytes | None
    after: bytes
    reversal: Reversal
    result: JsonObject


def _target(guard: Guard, input: JsonObject) -> _Target:
    place = guard.find(input["path"])
    asked, found = PurePath(input["path"]).name, PurePath(place.aliases[1]).name
    doubtful = as_seen(asked) != as_seen(found) and "\\" not in asked and asked not in ("", "..", "~")
    return _Target(place, not (place.guards_reading or withheld(guard, place)), asked * doubtful)


def _path(context: ToolContext, input: JsonObject) -> Path:
    guard = Guard.of(context)
    return guard.resolve(guard.meant(input["path"]))


def _written(target: _Target, before: bytes | None, input: JsonObject) -> bytes:
    content = well_formed(input["content"])
    if before is None or (text := text_of(before)) is None:
        return content.encode()
    check_fits(text, content, target.place.subject)
    return saved_like(before, with_line_ends_of(text, content))


def _edited(target: _Target, before: bytes | None, input: JsonObject) -> bytes:
    place, old, new = target.place, well_formed(input["old"]), well_formed(input["new"])
    if before is None:
        raise disk.missing(place)
    if (text := text_of(before)) is None:
        raise Failure("binary_file", f"{place.subject} is a binary file, and only text can be edited.")
    check_fits(text, input["new"], place.subject)
    return saved_like(before, replace_once(text, old, new, place.subject, quoting=target.readable))


def _fingerprints(context: ToolContext, kind: str) -> JsonObject:
    """Fingerprints of what this session has `written`, by path, or of what a diff was `shown` against, by call."""
    memory: JsonObject = context.memory.setdefault(f"files.{kind}", {})
    return memory


def _propose(rewrite: _Rewrite, target: _Target, before: bytes | None, seen: str, input: JsonObject) -> bytes:
    place = target.place
    if seen and before is not None and seen != disk.fingerprint(before):
        raise Failure("conflict", f"{place.subject} has changed since you read it. Read it again, then change it.")
    if rewrite is _written and not seen and (asked := target.taken_for):
        name = told_apart(place.path.name, asked)
        raise Failure("conflict", f"There is a file called {name}, which looks like {asked}. Read it, or rename yours.")
    after = rewrite(target, before, input)
    disk.check_size(place, after)
    return after


def _diff(place: Place, before: bytes | None, after: bytes, most: int = MOST_DIFF_CHARACTERS) -> str:
    def shown(content: bytes) -> str:
        text = text_of(content)
        return content.decode(errors="replace") if text is None else well_formed(text)

    # The diff in a prompt is recorded, and the lines around a change to a secret file are other secrets.
    return unified_diff(None if before is None else shown(before), shown(after), place.subject, most, bare=place.secret)


def _call_key(input: JsonObject) -> str:
    return disk.fingerprint(ascii(sorted(input.items())).encode())


async def _access(rewrite: _Rewrite, context: ToolContext, input: JsonObject) -> Access:
    seen = await context.last_seen(_path(context, input))
    return await asyncio.to_thread(_preview, rewrite, context, input, seen)


def _preview(rewrite: _Rewrite, context: ToolContext, input: JsonObject, seen: str) -> Access:
    target = _target(guard := Guard.of(context), input)
    place, verb, language = target.place, "change", "diff"
    shown = _fingerprints(context, "shown")[_call_key(input)] = [str(place.path), ""]
    try:
        with disk.explained("change", place):
            before = disk.content_of(place)
        shown[1] = disk.fingerprint(before)
        detail = _diff(place, before, _propose(rewrite, target, before, seen, input))
        verb = "create" if before is None else verb
    except Failure as failure:
        # Failing unasked would tell the caller about a file that it may not read.
        if target.readable:
            raise
        detail, language = failure.message, ""
    access = access_to(guard, place, verb, place.guards_writing)
    return replace(access, asks=True, detail=detail, detail_language=language)


def _plan(rewrite: _Rewrite, context: ToolContext, input: JsonObject, seen: str, shown: list[str] | None) -> _Plan:
    target = _target(Guard.of(context), input)
    place, path = target.place, str(target.place.path)
    with disk.changing, disk.explained("write", place):
        before = disk.content_of(place)
        present = disk.fingerprint(before)
        own_work = present == _fingerprints(context, "written").get(path)
        if shown and (shown[0] != path or (shown[1] != present and not own_work)):
            raise Failure(
                "conflict", f"{place.subject} changed while this waited to be allowed. Read it again, then change it."
            )
        after = _propose(rewrite, target, before, seen, input)
        undoing = reversal(place, before, after)
    result: JsonObject = {"path": place.subject, "bytes": len(after), "created": before is None}
    if before is None or target.readable:
        result["diff"] = _diff(place, before, after, RESULT_DIFF_CHARACTERS)
    return _Plan(place, before, after, undoing, result)


def _carry_out(context: ToolContext, plan: _Plan) -> bool:
    """Write the file, unless it has changed since the plan was made. Says whether it did."""
    path = plan.place.path
    with disk.changing, disk.explained("write", plan.place):
        if Guard.of(context).resolve(str(path)) != path or disk.content_of(plan.place) != plan.before:
            return False
        disk.replace(path, plan.after)
        _fingerprints(context, "written")[str(path)] = plan.reversal.change.after
    return True


async def _apply(rewrite: _Rewrite, context: ToolContext, input: JsonObject) -> JsonObject:
    shown = _fingerprints(context, "shown").pop(_call_key(input), None)
    seen = await context.last_seen(_path(context, input))
    while True:
        plan = await asyncio.to_thread(_plan, rewrite, context, input, seen, shown)
        await context.note({"change": msgspec.to_builtins(plan.reversal.change)}, plan.reversal.replaced)
        work = asyncio.ensure_future(asyncio.to_thread(_carry_out, context, plan))
        try:
            if await asyncio.shield(work):
                context.saw(plan.place.path, plan.reversal.change.after)
                return plan.result
        except asyncio.CancelledError:
            # A thread cannot be cancelled, and nothing may be written after the call has ended.
            await asyncio.gather(work, return_exceptions=True)
            raise


def _written_path(context: ToolContext, input: JsonObject) -> str:
    try:
        return str(_path(context, input))
    except Failure:
        return ""


def _changing_tool(name: str, description: str, rewrite: _Rewrite, **properties: JsonObject) -> HostTool:
    return Tool(
        name=name,
        description=description,
        input=path_input(["path", *properties], **properties),
        act=partial(_apply, rewrite),
        effect="outside",
        access=partial(_access, rewrite),
        covers=covers_path,
        touches=touches_path,
        writes=_written_path,
    )


CHANGING_TOOLS = (
    _changing_tool(
        "files.write",
        "Create a file, and its folders, or replace all of its content.",
        _written,
        content={"type": "string"},
    ),
    _changing_tool(
        "files.edit",
        "Replace one piece of text in a file.",
        _edited,
        old={"type": "string", "minLength": 1, "description": "Exact text that occurs once in the file."},
        new={"type": "string"},
    ),
)
