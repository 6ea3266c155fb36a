"""The tools that change files.

A change is refused unless the file is as the session last saw it and as it was when the diff was made.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.names import as_seen, told_apart
from berry_tui.base.saved_text import saved_like, with_line_ends_of
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject, fields
from berry_tui.tools import disk
from berry_tui.tools.edits import MOST_DIFF_CHARACTERS, unified_diff
from berry_tui.tools.encoding import check_fits, text_of
from berry_tui.tools.files import access_to, path_input
from berry_tui.tools.matching import Edit, apply_edits
from berry_tui.tools.reformatted import with_earlier_text
from berry_tui.tools.rules import withheld
from berry_tui.tools.tool import Access, HostTool, Tool, ToolContext
from berry_tui.tools.workspace import Guard, Place, covers_path, touches_path

RESULT_DIFF_CHARACTERS = 4000
MOST_EDITS = 100

_NAMED_LINES = 10


class _Target(NamedTuple):
    place: Place
    readable: bool
    """Whether the caller may be told what the file holds. Leave to change a file is not leave to read it."""
    taken_for: str
    """The name that was given, if the file's own is visibly another. Such a file is not replaced unread."""
    context: ToolContext


_Rewrite = Callable[[_Target, bytes | None, JsonObject], bytes]
"""Gives a file's new content from its present content and a call's input."""


class _Plan(NamedTuple):
    place: Place
    before: bytes | None
    after: bytes
    result: JsonObject


def _target(context: ToolContext, input: JsonObject) -> _Target:
    place = (guard := Guard.of(context)).find(input["path"])
    asked, found = PurePath(input["path"]).name, PurePath(place.aliases[1]).name
    doubtful = as_seen(asked) != as_seen(found) and "\\" not in asked and asked not in ("", "..", "~")
    return _Target(place, not (place.guards_reading or withheld(guard, place)), asked * doubtful, context)


def _path(context: ToolContext, input: JsonObject) -> Path:
    guard = Guard.of(context)
    return guard.resolve(guard.meant(input["path"]))


def _written(target: _Target, before: bytes | None, input: JsonObject) -> bytes:
    content = well_formed(input["content"])
    if before is None or (text := text_of(before)) is None:
        return content.encode()
    check_fits(text, content, target.place.subject)
    return saved_like(before, with_line_ends_of(text, content))


def _edits(input: JsonObject) -> list[Edit]:
    listed = input.get("edits", [])
    # A model that must fill in every field leaves `old` and `new` empty beside `edits`.
    if not listed or input.get("old") or input.get("new"):
        if not {"old", "new"} <= input.keys():
            raise Failure("invalid_input", "Give both `old`, the text to replace, and `new`; or a list of `edits`.")
        first = {name: input[name] for name in ("old", "new")}
        listed = listed if any(first.items() <= one.items() for one in listed) else [first, *listed]
    everywhere = input.get("replace_all", False)
    return [
        Edit(well_formed(one["old"]), well_formed(one["new"]), one.get("replace_all", everywhere)) for one in listed
    ]


def _edited(target: _Target, before: bytes | None, input: JsonObject) -> bytes:
    place, edits = target.place, _edits(input)
    if before is None:
        raise disk.missing(place)
    return with_earlier_text(target.context, place.path, before, partial(_with_edits, target, edits))


def _with_edits(target: _Target, edits: list[Edit], before: bytes) -> bytes:
    place = target.place
    if (text := text_of(before)) is None:
        raise Failure("binary_file", f"{place.subject} is a binary file, and only text can be edited.")
    check_fits(text, "".join(edit.new for edit in edits), place.subject)
    edited = apply_edits(text, edits, place.subject, quoting=target.readable)
    if edited.text == text:
        raise Failure("invalid_input", f"That would leave {place.subject} as it is, so there is nothing to change.")
    if target.readable:
        lines = list(dict.fromkeys(edited.lines))[:_NAMED_LINES]
        target.context.facts.update(count=len(edited.lines), lines=lines, forgiven=edited.forgiven)
    return saved_like(before, edited.text)


def fingerprints(context: ToolContext, kind: str) -> JsonObject:
    """Fingerprints of what this session has `written`, by path, or of what a diff was `shown` against, by call."""
    memory: JsonObject = context.memory.setdefault(f"files.{kind}", {})
    return memory


def check_unchanged(place: Place, content: bytes | None, seen: str) -> None:
    if seen and content is not None and seen != disk.fingerprint(content):
        raise Failure("conflict", f"{place.subject} has changed since you read it. Read it again, then change it.")


def _propose(rewrite: _Rewrite, target: _Target, before: bytes | None, seen: str, input: JsonObject) -> bytes:
    place = target.place
    check_unchanged(place, before, seen)
    if rewrite is _written and not seen and (asked := target.taken_for):
        name = told_apart(place.path.name, asked)
        raise Failure("conflict", f"There is a file called {name}, which looks like {asked}. Read it, or rename yours.")
    if rewrite is _written and not seen and before and target.context.by_model:
        fix = "Delete it first" if text_of(before) is None else "Read it first, or change a part with files.edit"
        raise Failure("unread", f"{place.subject} exists, and you have not read it. {fix}.")
    after = rewrite(target, before, input)
    disk.check_size(place, after)
    return after


def file_diff(place: Place, before: bytes | None, after: bytes | None, most: int = MOST_DIFF_CHARACTERS) -> str:
    def shown(content: bytes | None) -> str | None:
        if content is None:
            return None
        text = text_of(content)
        return content.decode(errors="replace") if text is None else well_formed(text)

    # The diff in a prompt is recorded, and the lines around a change to a secret file are other secrets.
    return unified_diff(shown(before), shown(after), place.subject, most, bare=place.secret)


def call_key(input: JsonObject) -> str:
    return disk.fingerprint(ascii(sorted(input.items())).encode())


async def _access(rewrite: _Rewrite, context: ToolContext, input: JsonObject) -> Access:
    seen = await context.last_seen(_path(context, input))
    return await asyncio.to_thread(_preview, rewrite, context, input, seen)


def _preview(rewrite: _Rewrite, context: ToolContext, input: JsonObject, seen: str) -> Access:
    target = _target(context, input)
    place, verb, language = target.place, "change", "diff"
    shown = fingerprints(context, "shown")[call_key(input)] = [str(place.path), ""]
    try:
        with disk.explained("change", place):
            before = disk.content_of(place)
        shown[1] = disk.fingerprint(before)
        detail = file_diff(place, before, _propose(rewrite, target, before, seen, input))
        verb = "create" if before is None else verb
    except Failure as failure:
        # Failing unasked would tell the caller about a file that it may not read.
        if target.readable:
            raise
        detail, language = failure.message, ""
    access = access_to(Guard.of(context), place, verb, place.guards_writing)
    return replace(access, asks=True, detail=detail, detail_language=language)


def _plan(rewrite: _Rewrite, context: ToolContext, input: JsonObject, seen: str, shown: list[str] | None) -> _Plan:
    target = _target(context, input)
    place, path = target.place, str(target.place.path)
    with disk.changing, disk.explained("write", place):
        before = disk.content_of(place)
        present = disk.fingerprint(before)
        own_work = present == fingerprints(context, "written").get(path)
        if shown and (shown[0] != path or (shown[1] != present and not own_work)):
            raise Failure(
                "conflict", f"{place.subject} changed while this waited to be allowed. Read it again, then change it."
            )
        after = _propose(rewrite, target, before, seen, input)
    result: JsonObject = {"path": place.subject, "bytes": len(after), "created": before is None}
    if before is None or target.readable:
        result["diff"] = file_diff(place, before, after, RESULT_DIFF_CHARACTERS)
    return _Plan(place, before, after, result)


def _carry_out(context: ToolContext, plan: _Plan) -> bool:
    """Write the file, unless it has changed since the plan was made. Says whether it did."""
    path = plan.place.path
    with disk.changing, disk.explained("write", plan.place):
        if Guard.of(context).resolve(str(path)) != path or disk.content_of(plan.place) != plan.before:
            return False
        disk.replace(path, plan.after)
        fingerprints(context, "written")[str(path)] = disk.fingerprint(plan.after)
    return True


async def _apply(rewrite: _Rewrite, context: ToolContext, input: JsonObject) -> JsonObject:
    shown = fingerprints(context, "shown").pop(call_key(input), None)
    seen = await context.last_seen(_path(context, input))
    while True:
        plan = await asyncio.to_thread(_plan, rewrite, context, input, seen, shown)
        if await disk.to_its_end(partial(_carry_out, context, plan)):
            context.saw(plan.place.path, disk.fingerprint(plan.after))
            return plan.result


def _written_path(context: ToolContext, input: JsonObject) -> tuple[str, ...]:
    try:
        return (str(_path(context, input)),)
    except Failure:
        return ()


def _changing_tool(name: str, description: str, rewrite: _Rewrite, input: JsonObject) -> HostTool:
    return Tool(
        name=name,
        description=description,
        input=input,
        act=partial(_apply, rewrite),
        effect="outside",
        access=partial(_access, rewrite),
        covers=covers_path,
        touches=touches_path,
        writes=_written_path,
    )


_TEXT: JsonObject = {"type": "string"}
_SWITCH: JsonObject = {"type": "boolean"}

CHANGING_TOOLS = (
    _changing_tool(
        "files.write",
        "Create a file, and its folders, or replace all of one that you have read.",
        _written,
        path_input(["path", "content"], content=_TEXT),
    ),
    _changing_tool(
        "files.edit",
        "Replace `old` with `new` in a file. For several changes, give `edits`.",
        _edited,
        path_input(
            ["path"],
            old=_TEXT | {"description": "Exact text, without line numbers. It must occur once, unless `replace_all`."},
            new=_TEXT,
            replace_all=_SWITCH,
            edits={
                "type": "array",
                "maxItems": MOST_EDITS,
                "items": fields(["old", "new"], old=_TEXT, new=_TEXT, replace_all=_SWITCH),
            },
        ),
    ),
)
