"""Finding the current source of what was built earlier, and which of a session's work is behind it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine
from berry_tui.language.sources import Sources
from berry_tui.protocol.events import Purpose
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Settings

NO_SOURCE = "no_source"
ADDED = "+"
"""In a revision, it stands between the digest of the source and that of the workers that were found."""


def of_source(revision: str) -> str:
    """Empty for a found worker that runs alone."""
    return revision.partition(ADDED)[0]


def is_same(settings: Settings, one: Routine, other: Routine) -> bool:
    """Whether two routines are versions of one. They then share their State."""
    return one.name == other.name and settings.as_first_named(one.scope) == settings.as_first_named(other.scope)


def current_source(sources: Sources, settings: Settings, build: Build) -> Build:
    """Build the same entry as it is on disk now. It was started by its name, or by its file."""
    entry, broken = build.routines[build.entry], None
    for name in filter(None, dict.fromkeys((entry.name, f"{entry.scope}/{entry.file}", settings.agent))):
        try:
            current = sources.build(name)
        except Failure as failure:
            broken = broken or (failure if failure.code == "build" else None)
            continue
        if is_same(settings, entry, current.routines[current.entry]):
            return current
    raise broken or Failure(NO_SOURCE, f"The source of {entry.name} is gone from {entry.scope}. Put it back first.")


async def on_old_source(state: SessionState, sources: Sources, stored: Callable[[str], Awaitable[Build]]) -> set[str]:
    """The ids of a session's schedules, and of its resident's open run, whose source has been edited since."""
    revisions = {one.id: one.revision for one in state.schedules.values() if one.revision and one.status != "done"}
    revisions |= {run.id: run.revision for run in state.runs.values() if run.purpose is Purpose.CHAT}
    current = {""}
    for revision in set(revisions.values()):
        with suppress(Failure):  # A source that no longer builds has been edited too.
            current.add(current_source(sources, state.settings, await stored(revision)).revision)
    return {work for work, revision in revisions.items() if of_source(revision) not in current}
