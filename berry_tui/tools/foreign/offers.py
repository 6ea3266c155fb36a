"""The MCP servers that a person has given to Claude Code or Codex. Each is offered once.

A server that they adopt is read from where it is, so none of its keys is copied, and a changed one is offered again.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept, stamp
from berry_tui.base.saved_text import decoded, marked
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.language.build import digest
from berry_tui.tools.foreign.places import claude_folder, codex_folder, record_of_offers
from berry_tui.tools.foreign.servers import codex_servers
from berry_tui.tools.mcp.entries import Declared, Entry, entries_of

Report = Callable[[str], None]


class Offer(NamedTuple):
    key: str
    """A digest of all that it would do."""
    name: str
    file: str
    folder: str
    """The workspace that it is for, or "" for every one."""
    entry: Entry

    @property
    def about(self) -> str:
        # Its arguments and the rest of its address may hold keys.
        what = self.entry.command or re.sub(r"(?<=//)[^/]*@|(?<=[^/:])[/?].*", "", self.entry.url)
        return one_line(f"Use the MCP server {self.name} ({what}), as in {self.file}", 500)


class _Taken(Struct, frozen=True):
    folder: str


class Record(Struct, frozen=True):
    shown: frozenset[str] = frozenset()
    taken: dict[str, _Taken] = {}


def read_record(home: Home) -> Record:
    return read_kept(record_of_offers(home), _parse_record) or Record()


def _parse_record(text: str) -> Record:
    try:
        return msgspec.json.decode(text, type=Record)
    except msgspec.DecodeError:
        raise ValueError("it is damaged. Delete it, and run 'berry adopt' again") from None


def _write(home: Home, record: Record) -> None:
    try:
        replace_file(home.folder() / record_of_offers(home).name, msgspec.json.encode(record, order="sorted"))
    except OSError as error:
        raise Failure("home", f"Cannot write {record_of_offers(home)}: {error.strerror}. Fix that.") from error


def review(home: Home, folder: Path, variables: Mapping[str, str], adopt: bool | None) -> list[str]:
    """Use all that is on offer here, or none of it, or with None change nothing. Gives lines on how things stand."""
    problems: list[str] = []
    found, record, here = offers(folder, variables, problems.append), read_record(home), ("", os.path.realpath(folder))
    if adopt is not None:
        # A server that has gone from its file goes too, unless that file may only be broken.
        keeps = adopt and any("are left out" in problem for problem in problems)
        taken = {key: one for key, one in record.taken.items() if one.folder not in here or keeps}
        taken |= {offer.key: _Taken(offer.folder) for offer in found if adopt}
        _write(home, record := Record(record.shown | {offer.key for offer in found}, taken))
    used, unused = ([one.about for one in found if (one.key in record.taken) is kind] for kind in (True, False))
    titled = {"In use:": used, "Not in use, until you adopt them:": unused, "Left out:": problems}
    lines = [line for title, ones in titled.items() if ones for line in (title, *(f"  {one}" for one in ones))]
    return lines or ["Claude Code and Codex have no MCP servers for this folder."]


def offer_once(home: Home, folder: Path, variables: Mapping[str, str]) -> str:
    """Words about the offers that the person has not been told of yet. They then count as told."""
    if not (found := offers(folder, variables)):
        return ""
    record = read_record(home)
    if not (new := [offer for offer in found if offer.key not in record.shown]):
        return ""
    _write(home, Record(record.shown | {offer.key for offer in new}, record.taken))
    what = f"MCP servers ({one_line(', '.join(one.name for one in new), 160)})"
    return f"Your other agents have {what} that Berry does not use. /adopt shows them, and /adopt yes uses them."


def adopted_servers(record: Record, folder: Path, variables: Mapping[str, str]) -> dict[str, Entry]:
    found = _servers(folder, variables, lambda problem: None) if record.taken else ()
    return {offer.name: offer.entry for offer in found if offer.key in record.taken}


def offers(folder: Path, variables: Mapping[str, str], report: Report = lambda problem: None) -> list[Offer]:
    return list({offer.key: offer for offer in _servers(folder, variables, report)}.values())


class _Project(Struct, rename="camel"):
    mcp_servers: dict[str, Json] = {}


class _ClaudeState(_Project):
    projects: dict[str, _Project] = {}


@lru_cache(maxsize=2)
def _claude_state(file: str, stamp: object) -> _ClaudeState:
    """The file is often many megabytes, of which only the servers are kept."""
    try:
        mark, _ = marked(content := Path(file).read_bytes())
        return msgspec.json.decode(decoded(content) if mark else content, type=_ClaudeState)
    except (OSError, ValueError, RecursionError) as error:
        raise Failure("config", f"{file} cannot be read ({one_line(str(error))}). Correct it.") from None


def _servers(folder: Path, variables: Mapping[str, str], report: Report) -> Iterator[Offer]:
    def offered(declared: Declared, file: str, where: str = "") -> Iterator[Offer]:
        for problem in declared.problems:
            report(problem if problem.startswith(file) else f"{file}: {problem}")
        for name, entry in declared.entries.items():
            yield Offer(digest([name, msgspec.json.encode(entry, order="sorted"), where]), name, file, where, entry)

    if codex := codex_folder(variables):
        yield from offered(codex_servers(Path(codex, "config.toml")), f"{codex}/config.toml")
    file = f"{variables.get('CLAUDE_CONFIG_DIR') or variables.get('HOME')}/.claude.json"
    if claude_folder(variables) and os.path.isfile(file):  # noqa: PTH113 - This one never raises.
        try:
            state, real = _claude_state(file, stamp(file)), os.path.realpath(folder)
        except Failure as failure:
            report(f"{failure.message} Until then its MCP servers are left out.")
            return
        yield from offered(entries_of(state.mcp_servers.items()), file)
        if project := state.projects.get(real) or state.projects.get(str(folder)):
            yield from offered(entries_of(project.mcp_servers.items()), file, real)
