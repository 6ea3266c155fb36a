"""Looking at the workspace for a small model. It sees only what `files.read` and `files.search` show unasked."""

import asyncio
from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.runtime.coaching.clues import Clues, pattern_of
from berry_tui.runtime.coaching.rewriting import WHOLE_CHARACTERS, fenced, passage
from berry_tui.runtime.coaching.syntax import syntax_fault
from berry_tui.tools import disk
from berry_tui.tools.encoding import text_of
from berry_tui.tools.rules import withheld
from berry_tui.tools.search import MOST_RESULTS, SEARCH_TOOL
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.workspace import Guard

LISTING_CHARACTERS = 300
ALL_CHARACTERS = 4000
MOST_FILES = 6
MOST_LINES = 12
FEW_FILES = 40
"""Among more files than this, ordinary words match too much to be searched for."""
SEARCH_SECONDS = 2


async def glance(context: ToolContext, request: str) -> JsonObject:
    """A `listing` of the folder, the `files` that a request concerns, those `named`, and a count of its `terms`."""
    paths = sorted((await _search(context)).get("files", []), key=lambda path: (path.count("/"), path))
    clues = Clues(request, paths)
    found = {term: await _matches(context, pattern_of(term)) for term in clues.terms}
    wanted = [*clues.named, *(match["path"] for matches in found.values() for match in matches)]
    if not wanted and clues.words:
        matches = await _matches(context, "|".join(clues.words), ignore_case=True) if len(paths) <= FEW_FILES else []
        wanted = clues.likeliest((match["path"], match["text"]) for match in matches)
    wanted, room = list(dict.fromkeys(wanted)), ALL_CHARACTERS
    files: dict[str, str] = {}
    for path in wanted:
        if len(files) == MOST_FILES or room < 0:
            break
        if (text := await _text(context, path)) is None:
            continue
        if len(text) <= min(WHOLE_CHARACTERS, room):
            files[path] = f"{path}:\n{fenced(text)}"
            wanted += [one for one in clues.imported_by(text) if one not in wanted]
        else:
            files[path] = _excerpt(path, text, clues)
        room -= len(files[path])
    # A figure can stand for something else in another file, as a name seldom does.
    counted = (term for term in found if found[term] and not (clues.named and term[0].isdigit()))
    terms = {term: len(found[term]) for term in counted}
    return {"listing": _listing(paths), "files": files, "named": clues.named[:MOST_FILES], "terms": terms}


async def inspect(context: ToolContext, path: str, terms: dict[str, int]) -> JsonObject:
    """The `faults` that a file's change may have left, with their `paths`. `terms` and `files` are as in `glance`."""
    faults, paths = [], []
    if (text := await _text(context, path)) and (fault := await asyncio.to_thread(syntax_fault, path, text)):
        faults, paths = [f"{path} does not parse: {fault}"], [path]
    elif text is not None and not text.strip():
        faults, paths = [f"{path} is empty."], [path]
    for term, before in terms.items():
        if 0 < len(left := await _matches(context, pattern_of(term))) < before:
            lines = (f"{match['path']}: {match['text'].strip()}" for match in left[:MOST_LINES])
            faults.append("\n".join([f"{term} is still in these lines:", *lines]))
            paths += [match["path"] for match in left[:MOST_LINES]]
    files = {path: f"{path}:\n{fenced(text)}"} if text and len(text) <= WHOLE_CHARACTERS else {}
    return {"faults": faults, "paths": paths, "files": files}


async def _search(context: ToolContext, **input: object) -> JsonObject:
    with suppress(Failure, TimeoutError):
        async with asyncio.timeout(SEARCH_SECONDS):
            return dict(await SEARCH_TOOL.act(context, {"limit": MOST_RESULTS, **input}))
    return {}


async def _matches(context: ToolContext, pattern: str, **more: object) -> list[JsonObject]:
    return list((await _search(context, pattern=pattern, **more)).get("matches", []))


async def _text(context: ToolContext, path: str) -> str | None:
    """A file's text, if a model may read it unasked."""
    with suppress(Failure, OSError):
        guard = Guard.of(context)
        place = guard.find(path)
        if not (place.guards_reading or withheld(guard, place)):
            content = await asyncio.to_thread(disk.content_of, place)
            if content is not None and (text := text_of(content)) is not None:
                return well_formed(text).removeprefix("\ufeff").replace("\r\n", "\n")
    return None


def _listing(paths: list[str]) -> str:
    if len(", ".join(paths)) <= LISTING_CHARACTERS:
        return f"The files here: {', '.join(paths) or 'none'}"
    top = list(dict.fromkeys("".join(path.partition("/")[:2]) for path in paths))
    names = ", ".join(sorted(top, key=lambda name: (name.startswith("."), not name.endswith("/"))))
    cut = names if len(names) <= LISTING_CHARACTERS else names[:LISTING_CHARACTERS].rpartition(", ")[0] + " and more"
    return f"The folders and files here: {cut}"


def _excerpt(path: str, text: str, clues: Clues) -> str:
    lines = text.splitlines()
    shown = (passage(lines, clues.terms, []) or range(min(len(lines), 4)))[:MOST_LINES]
    head = f"{path} has {len(lines)} lines. These are only lines {shown.start + 1} to {shown.stop}:"
    return "\n".join([head, fenced("\n".join(lines[at][:200] for at in shown))])
