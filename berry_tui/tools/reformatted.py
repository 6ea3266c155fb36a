"""Keeping the agent's edits working when a hook, such as a formatter, changes the files that it has seen.

The changed file counts as seen. The model may have written its next edit for the text from before the hook, so that
text is kept too. An edit that fits only there is made there, and the hook then formats the file again.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.tools import disk
from berry_tui.tools.edits import unified_diff
from berry_tui.tools.encoding import text_of
from berry_tui.tools.rules import withheld
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.workspace import Guard

FOLLOWED_FILES = 100
"""How many of the files that the session saw last are looked at around each hook."""
KEPT_TEXTS = 16
DIFF_CHARACTERS = 4000

_SEEN, _EARLIER = "files.seen", "files.unformatted"


def follow(context: ToolContext, path: Path) -> None:
    _keep(context.memory.setdefault(_SEEN, {}), path, None, FOLLOWED_FILES)


def _keep(kept: dict[object, object], key: object, value: object, most: int) -> None:
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > most:
        kept.pop(next(iter(kept)), None)


def with_earlier_text(context: ToolContext, path: Path, present: bytes, edit: Callable[[bytes], bytes]) -> bytes:
    """Edit a file's present content or, if the edit fits only that, its content from before a hook."""
    kept = context.memory.get(_EARLIER)
    if not kept or (earlier := kept.get((path, disk.fingerprint(present)))) is None:
        return edit(present)
    edited = None
    with suppress(Failure):
        edited = edit(earlier)
    try:
        after = edit(present)
    except Failure as failure:
        if failure.code != "no_match" or edited is None:
            raise
        return edited
    if edited is not None:
        _keep(kept, (path, disk.fingerprint(after)), edited, KEPT_TEXTS)
    return after


@asynccontextmanager
async def noticing_changes(context: ToolContext, edited: Collection[str]) -> AsyncIterator[list[str]]:
    """Gives a list that, after the block, tells the model how the files which it knew have changed meanwhile.

    `edited` are those that it has just changed itself. Only of these is it shown the difference.
    """
    paths, notes = list(dict.fromkeys([*map(Path, edited), *context.memory.get(_SEEN, ())])), list[str]()
    seen = {path: await context.last_seen(path) for path in paths}
    before = await asyncio.to_thread(_contents, seen)
    try:
        yield notes
    finally:
        task = asyncio.current_task()
        if not (task and task.cancelling()):
            for path, after in (await asyncio.to_thread(_changed, before)).items():
                if await context.last_seen(path) == seen[path]:
                    context.saw(path, disk.fingerprint(after))
                    notes += filter(None, [_taken_in(context, path, before[path], after, str(path) in edited)])


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return disk.small_content(path)
    return None


def _contents(seen: dict[Path, str]) -> dict[Path, bytes]:
    """Only of the files that are as they were seen. What someone else has changed must still be read first."""
    read = ((path, _content(path)) for path in seen)
    return {path: content for path, content in read if content is not None and disk.fingerprint(content) == seen[path]}


def _changed(before: dict[Path, bytes]) -> dict[Path, bytes]:
    return {path: after for path, content in before.items() if (after := _content(path)) not in (None, content)}


def _taken_in(context: ToolContext, path: Path, before: bytes, after: bytes, is_edited: bool) -> str:
    kept = context.memory.setdefault(_EARLIER, {})
    _keep(kept, (path, disk.fingerprint(after)), kept.get((path, disk.fingerprint(before)), before), KEPT_TEXTS)
    place = (guard := Guard.of(context)).find(str(path))
    old, new = text_of(before), text_of(after)
    if not is_edited or old is None or new is None or place.guards_reading or withheld(guard, place):
        return f"It changed {place.subject}."
    diff = unified_diff(well_formed(old), well_formed(new), place.subject, DIFF_CHARACTERS)
    return f"It changed {place.subject}:\n{diff.split(chr(10), 2)[2].rstrip()}"
