"""Where other clients keep a person's files."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from berry_tui.base.home import Home
from berry_tui.tools.plugins import names_in

MOST_DEPTH = 4
"""Of the folders inside one of commands, agents or rules."""


def claude_folder(variables: Mapping[str, str]) -> str:
    """Empty in an environment that has no home folder."""
    return _folder(variables, "CLAUDE_CONFIG_DIR", ".claude")


def codex_folder(variables: Mapping[str, str]) -> str:
    return _folder(variables, "CODEX_HOME", ".codex")


def their_folders(variables: Mapping[str, str]) -> list[str]:
    return list(filter(None, (codex_folder(variables), claude_folder(variables))))


def record_of_offers(home: Home) -> Path:
    """Which of their servers the person has been offered, and has adopted."""
    return home.data / "adopted.json"


def may_have_offers(variables: Mapping[str, str]) -> bool:
    """False for a person who has never used another client, without reading anything."""
    return any(map(os.path.lexists, (*their_folders(variables), f"{variables.get('HOME')}/.claude.json")))


def places_of_rules(folder: Path, variables: Mapping[str, str]) -> list[str]:
    """The files that may hold deny rules, whether or not they exist, and the folders in which more may appear."""
    claude, codex = claude_folder(variables), codex_folder(variables)
    places = [f"{folder}/.claude/{name}" for name in ("settings.json", "settings.local.json")]
    places += [f"{claude}/settings.json"] * bool(claude)
    for place in (f"{folder}/.codex/rules", *[f"{codex}/rules"] * bool(codex)):
        places += [place, *(f"{place}/{name}" for name in names_in(place) if name.endswith(".rules"))]
    return list(dict.fromkeys(places))


def _folder(variables: Mapping[str, str], moved_by: str, name: str) -> str:
    folder = variables.get(moved_by) or (variables.get("HOME") and f"{variables['HOME']}/{name}") or ""
    return os.path.normpath(folder) if folder.startswith("/") else ""


def markdown_files(place: str | Path, inside: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each Markdown file in or at a place, with the names that lead to it from there. The last has no `.md`."""
    if not inside and str(place).lower().endswith(".md") and not os.path.isdir(place):  # noqa: PTH112 - It never raises.
        yield str(place), (Path(place).stem,)
    for name in names_in(place):
        if not name.lower().endswith(".md"):
            if len(inside) < MOST_DEPTH and name != "node_modules":
                yield from markdown_files(f"{place}/{name}", (*inside, name))
        elif name.lower() != "readme.md":
            yield f"{place}/{name}", (*inside, name[: -len(".md")])
