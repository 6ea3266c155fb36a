"""The tools that read files and folders."""

import asyncio
import os
from functools import partial
from io import BytesIO
from typing import BinaryIO

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject, fields
from berry_tui.tools import disk, pdf
from berry_tui.tools.encoding import as_image, text_of
from berry_tui.tools.tool import Access, Tool, ToolContext
from berry_tui.tools.workspace import Guard, Place, covers_path, touches_path

MOST_LINES = 2000
MOST_READ_BYTES = 256 << 10
MOST_ENTRIES = 1000


async def may_look(verb: str, context: ToolContext, input: JsonObject) -> Access:
    guard = Guard.of(context)
    place = guard.find(input.get("path", "."))
    return access_to(guard, place, verb, place.guards_reading)


def access_to(guard: Guard, place: Place, verb: str, reason: str) -> Access:
    """Asks only if there is a `reason` for which the place is guarded."""
    summary = f"{verb} {place.subject} ({reason})" if reason else f"{verb} {place.subject}"
    guarded = bool(reason)
    return Access(guarded, place.subject, guarded, summary, aliases=place.aliases, user_folder=guard.user_folder)


async def _read(context: ToolContext, input: JsonObject) -> JsonObject:
    place = Guard.of(context).find(input["path"])
    with disk.explained("read", place), await asyncio.to_thread(disk.open_file, place) as file:
        start, extracted = await asyncio.to_thread(file.read, disk.MOST_FILE_BYTES + 1), None
        if start.startswith(pdf.MARK):
            extracted = await pdf.pdf_text(file, place.subject)
        result, fingerprint = await asyncio.to_thread(_read_file, place, file, start, extracted, input, context.facts)
    context.saw(place.path, fingerprint)
    return result


def _read_file(
    place: Place, file: BinaryIO, start: bytes, extracted: str | None, input: JsonObject, facts: JsonObject
) -> tuple[JsonObject, str]:
    if image := as_image(start, place.subject):
        return image, disk.fingerprint(start)
    if (text := extracted or text_of(start)) is None:
        size = place.path.stat().st_size
        raise Failure("binary_file", f"{place.subject} is a binary file of {size:,} bytes, not UTF-8 text.")
    file.seek(0)
    if extracted or len(start) <= disk.MOST_FILE_BYTES:
        file, facts["total"] = BytesIO(well_formed(text).encode()), text.count("\n") + (not text.endswith("\n"))
    facts["first"] = int(input.get("offset", 1))
    return _page(file, facts["first"], int(input.get("limit", MOST_LINES)), place), disk.fingerprint(start)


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
    place = Guard.of(context).find(input.get("path", "."))
    with disk.explained("list", place), os.scandir(place.path) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    # Unlike an entry's own test, this one does not fail on a loop of links.
    names = [entry.name + "/" * os.path.isdir(entry) for entry in entries[:MOST_ENTRIES]]  # noqa: PTH112
    return {"entries": list(map(well_formed, names)), "omitted": len(entries) - len(names)}


def path_input(required: list[str], **properties: JsonObject) -> JsonObject:
    return fields(required, path={"type": "string", "maxLength": 4096}, **properties)


READING_TOOLS = (
    Tool(
        name="files.read",
        description="Read a text file, a PDF or an image. Each line comes after its number and a tab.",
        input=path_input(
            ["path"],
            offset={"type": "integer", "minimum": 1, "description": "The first line, counting from 1."},
            limit={"type": "integer", "minimum": 1, "description": f"How many lines; {MOST_LINES} if left out."},
        ),
        act=_read,
        effect="read",
        access=partial(may_look, "read"),
        covers=covers_path,
        touches=touches_path,
    ),
    Tool(
        name="files.list",
        description="List a folder, by default the workspace. Names of folders end with /.",
        input=path_input([]),
        act=lambda context, input: asyncio.to_thread(_list, context, input),
        effect="read",
        access=partial(may_look, "list"),
        covers=covers_path,
        touches=touches_path,
    ),
)
