"""The stored build of a library, which is all that its consumers ever read."""

import shlex
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from berry_tui.language.build import revision_of
from berry_tui.language.routine import LOAD, Routine, Selection


class Text(msgspec.Struct, frozen=True):
    """What a reference to a routine, and an inclusion of it, expand to."""

    address: str
    parts: tuple[str | Selection, ...]


class Library(msgspec.Struct, frozen=True):
    routines: dict[str, Routine]
    """Scopes are relative: empty for its own routines, and `#ALIAS` for those that it imports."""
    exports: dict[str, tuple[str, Text]]
    """Each public name's id and text."""

    @property
    def revision(self) -> str:
        return revision_of(self.routines, sorted(self.exports.items()))


def library_file(libraries: Path, revision: str) -> Path:
    return libraries / f"{revision}.json"


def stored_library(libraries: Path, revision: str) -> Library | None:
    """None if it is missing or damaged."""
    try:
        library = msgspec.json.decode(library_file(libraries, revision).read_bytes(), type=Library)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return library if library.revision == revision else None


def source_of(pin: dict[str, str], folder: Path) -> str:
    """What to give `berry add` for a pin in the manifest of `folder`."""
    return pin.get("git") or str((folder / pin.get("path", "")).resolve())


def missing_library(alias: str, pin: dict[str, str], folder: Path) -> str:
    command = shlex.join(["berry", "add", source_of(pin, folder), "--path", str(folder), "--as", alias])
    return (
        f"revision {pin['revision'][:12]} of '{alias}' is not on this machine, and a build fetches nothing; "
        f"run `{command}`, which restores it if the source still builds to it and otherwise pins what is there now"
    )


def with_ids(routine: Routine, new_id: Callable[[str], str]) -> Routine:
    def moved(id: str) -> str:
        return new_id(id) if id and id != LOAD else id

    after, configure = routine.next, routine.configure
    if after:
        after = replace(after, to=moved(after.to), cases={label: id and moved(id) for label, id in after.cases.items()})
    return replace(
        routine,
        id=moved(routine.id),
        tools=tuple(replace(tool, routine=moved(tool.routine)) for tool in routine.tools),
        references={address: moved(id) for address, id in routine.references.items()},
        next=after,
        configure=configure and replace(configure, routine=moved(configure.routine)),
    )
