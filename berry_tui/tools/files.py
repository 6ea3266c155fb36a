"""The tools that read and change files.

A change is refused unless the file is as the session last saw it and as it was when the diff was made.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import BinaryIO, TypeVar

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.tools import disk
from berry_tui.tools.edits import replace_once, unified_diff
from berry_tui.tools.tool import Access, Tool, ToolContext
from berry_tui.tools.workspace import Place, covers_path, locate, resolve, within_path

MOST_LINES = 2000
MOST_READ_BYTES = 256 << 10
MOST_ENTRIES = 1000

_Result = TypeVar("_Result")
_Change = Callable[[Place, bytes | None, JsonObject], bytes]
"""Gives a file's new content from its present content and a call's input."""

# Sessions share files, and one must not write between another's check and its write.
_changing = threading.Lock()


def _memory(context: ToolContext, kind: str) -> JsonObject:
    """Fingerprints of content: `seen` and `written` by path, and `shown` by call."""
    memory: JsonObject = context.memory.setdefault(f"files.{kind}", {})
    return memory


async def _off_loop(
    work: Callable[[ToolContext, JsonObject], _Result], context: ToolContext, input: JsonObject
) -> _Result:
    return await asyncio.to_thread(work, context, input)


async def _may_look(verb: str, context: ToolContext, input: JsonObject) -> Access:
    place = locate(context, input.get("path", "."))
    guarded = bool(place.guards_reading)
    summary = _summary(verb, place, place.guards_reading)
    return Access(asks=guarded, guarded=guarded, subject=place.subject, summary=summary)


def _summary(verb: str, place: Place, guard: str) -> str:
    return f"{verb} {place.subject} ({guard})" if guard else f"{verb} {place.subject}"


def _read(context: ToolContext, input: JsonObject) -> JsonObject:
    place = locate(context, input["path"])
    with disk.explained("read", place), disk.open_file(place) as file:
        start = file.read(disk.MOST_FILE_BYTES + 1)
        if disk.is_binary(start):
            size = place.path.stat().st_size
            raise Failure("binary_file", f"{place.subject} is a binary file of {size:,} bytes, not UTF-8 text.")
        file.seek(0)
        source = BytesIO(start) if len(start) <= disk.MOST_FILE_BYTES else file
        page = _page(source, int(input.get("offset", 1)), int(input.get("limit", MOST_LINES)), place)
    _memory(context, "seen")[str(place.path)] = disk.fingerprint(start)
    return page


def _page(file: BinaryIO, offset: int, limit: int, place: Place) -> JsonObject:
    skipped = 0
    while skipped < offset - 1 and _next_line(file):
        skipped += 1
    lines: list[bytes] = []
    size = 0
    while (line := _next_line(file)) and len(lines) < limit and (not lines or size + len(line) <= MOST_READ_BYTES):
        lines.append(line)
        size += len(line)
    if not lines and offset > 1:
        raise Failure("invalid_input", f"{place.subject} has {skipped} lines, so `offset` {offset} is past its end.")

    content = b"".join(lines)[:MOST_READ_BYTES].decode("utf-8-sig" if offset == 1 else "utf-8", "replace")
    page: JsonObject = {"content": content.replace("\r\n", "\n"), "more": bool(line)}
    if line:
        page["next_offset"] = offset + len(lines)
    if size > MOST_READ_BYTES:
        page["note"] = f"Line {offset} is cut: only its first {MOST_READ_BYTES:,} bytes are here."
    return page


def _next_line(file: BinaryIO) -> bytes:
    """The next line, of which no more is kept than is needed to tell that it is too long."""
    line = rest = file.readline(MOST_READ_BYTES + 1)
    while rest and not rest.endswith(b"\n"):
        rest = file.readline(MOST_READ_BYTES)
    return line


def _list(context: ToolContext, input: JsonObject) -> JsonObject:
    place = locate(context, input.get("path", "."))
    with disk.explained("list", place), os.scandir(place.path) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    # Unlike an entry's own test, this one does not fail on a loop of links.
    names = [entry.name + "/" * os.path.isdir(entry) for entry in entries[:MOST_ENTRIES]]  # noqa: PTH112
    return {"entries": list(map(well_formed, names)), "omitted": len(entries) - len(names)}


def _written(place: Place, before: bytes | None, input: JsonObject) -> bytes:
    return well_formed(input["content"]).encode()


def _edited(place: Place, before: bytes | None, input: JsonObject) -> bytes:
    if before is None:
        raise disk.missing(place)
    if disk.is_binary(before):
        raise Failure("binary_file", f"{place.subject} is a binary file, and only text can be edited.")
    # Bytes that are not UTF-8 pass through untouched.
    text = before.decode(errors="surrogateescape")
    edited = replace_once(text, well_formed(input["old"]), well_formed(input["new"]), place.subject)
    return edited.encode(errors="surrogateescape")


def _propose(change: _Change, context: ToolContext, place: Place, before: bytes | None, input: JsonObject) -> bytes:
    seen = _memory(context, "seen").get(str(place.path))
    if seen and before is not None and seen != disk.fingerprint(before):
        raise Failure("conflict", f"{place.subject} has changed since you read it. Read it again, then change it.")
    after = change(place, before, input)
    disk.check_size(place, after)
    return after


def _call_key(input: JsonObject) -> str:
    return disk.fingerprint(ascii(sorted(input.items())).encode())


def _preview(change: _Change, context: ToolContext, input: JsonObject) -> Access:
    place = locate(context, input["path"])
    verb, language = "change", "diff"
    shown = _memory(context, "shown")[_call_key(input)] = [str(place.path), ""]
    try:
        with disk.explained("change", place):
            before = disk.content_of(place)
        shown[1] = disk.fingerprint(before)
        after = _propose(change, context, place, before, input)
        verb = "create" if before is None else verb
        old = None if before is None else before.decode(errors="replace")
        detail = unified_diff(old, after.decode(errors="replace"), place.subject)
    except Failure as failure:
        # Failing unasked would tell the caller about a file that it may not read.
        if not place.guards_reading:
            raise
        detail, language = failure.message, ""
    guard = place.guards_writing
    return Access(True, place.subject, bool(guard), _summary(verb, place, guard), detail, language)


def _apply(change: _Change, context: ToolContext, input: JsonObject) -> JsonObject:
    place = locate(context, input["path"])
    path = str(place.path)
    shown = _memory(context, "shown").pop(_call_key(input), None)
    with _changing, disk.explained("write", place):
        before = disk.content_of(place)
        present = disk.fingerprint(before)
        own_work = present == _memory(context, "written").get(path)
        if shown and (shown[0] != path or (shown[1] != present and not own_work)):
            raise Failure(
                "conflict", f"{place.subject} changed while this waited to be allowed. Read it again, then change it."
            )
        after = _propose(change, context, place, before, input)
        disk.replace(place.path, after)
        _memory(context, "seen")[path] = _memory(context, "written")[path] = disk.fingerprint(after)
    return {"path": place.subject, "bytes": len(after), "created": before is None}


async def _apply_whole(change: _Change, context: ToolContext, input: JsonObject) -> JsonObject:
    """A thread cannot be cancelled, so a cancelled call waits for it: nothing is written after the call has ended."""
    work = asyncio.ensure_future(asyncio.to_thread(_apply, change, context, input))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)
        raise


def _target(context: ToolContext, input: JsonObject) -> str:
    try:
        return str(resolve(context, input["path"]))
    except Failure:
        return ""


def _schema(required: list[str], **properties: JsonObject) -> JsonObject:
    path = {"type": "string", "maxLength": 4096, "description": "Relative to the workspace."}
    return {
        "type": "object",
        "properties": {"path": path, **properties},
        "required": required,
        "additionalProperties": False,
    }


def _changing_tool(name: str, description: str, change: _Change, **properties: JsonObject) -> Tool:
    return Tool(
        name=name,
        description=description,
        input=_schema(["path", *properties], **properties),
        act=partial(_apply_whole, change),
        effect="outside",
        access=partial(_off_loop, partial(_preview, change)),
        covers=covers_path,
        touches=within_path,
        writes=_target,
    )


FILE_TOOLS = (
    Tool(
        name="files.read",
        description="Read a text file. If `more` is true, read on from `next_offset`.",
        input=_schema(
            ["path"],
            offset={"type": "integer", "minimum": 1, "description": "The first line, counting from 1."},
            limit={"type": "integer", "minimum": 1, "description": f"How many lines; {MOST_LINES} if left out."},
        ),
        act=partial(_off_loop, _read),
        effect="read",
        access=partial(_may_look, "read"),
        covers=covers_path,
        touches=within_path,
    ),
    Tool(
        name="files.list",
        description="List a folder, by default the workspace. Names of folders end with /.",
        input=_schema([]),
        act=partial(_off_loop, _list),
        effect="read",
        access=partial(_may_look, "list"),
        covers=covers_path,
        touches=within_path,
    ),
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
