"""The MCP servers and deny rules that a person has given to Claude Code or Codex. Each is offered once.

A server that they adopt is read from where it is, so none of its keys is copied, and a changed one is offered again.
An adopted rule is copied, so that it holds even while its file is broken.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept, stamp
from berry_tui.base.text import one_line, spelled_out, well_formed
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.build import digest
from berry_tui.tools.foreign.places import claude_folder, codex_folder, record_of_offers
from berry_tui.tools.foreign.servers import codex_servers
from berry_tui.tools.foreign.tool_names import deny_rules
from berry_tui.tools.mcp.entries import Declared, Entry, entries_of
from berry_tui.tools.plugins import json_object, names_in

Report = Callable[[str], None]

MOST_ALTERNATIVES = 200


class Offer(NamedTuple):
    key: str
    """A digest of all that it would do."""
    name: str
    """Of the server, or the rule as it is written."""
    file: str
    folder: str
    """The workspace that it is for, or "" for every one."""
    entry: Entry | None = None
    rules: tuple[str, ...] = ()

    @property
    def about(self) -> str:
        if not self.entry:
            return spelled_out(f"Deny {self.name}, as in {self.file}").replace("\n", r"\n")
        # Its arguments and the rest of its address may hold keys.
        what = self.entry.command or re.sub(r"(?<=//)[^/]*@|(?<=[^/:])[/?].*", "", self.entry.url)
        return one_line(f"Use the MCP server {self.name} ({what}), as in {self.file}", 500)


class _Taken(Struct, frozen=True):
    folder: str
    rules: tuple[str, ...]


class Record(Struct, frozen=True):
    shown: frozenset[str] = frozenset()
    taken: dict[str, _Taken] = {}

    def deny(self, folder: Path) -> tuple[str, ...]:
        here = ("", os.path.realpath(folder))
        return tuple(dict.fromkeys(rule for one in self.taken.values() if one.folder in here for rule in one.rules))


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
        # A rule that has gone from its file goes too, unless that file may only be broken.
        keeps = adopt and any("are left out" in problem for problem in problems)
        taken = {key: one for key, one in record.taken.items() if one.folder not in here or keeps}
        taken |= {offer.key: _Taken(offer.folder, offer.rules) for offer in found if adopt}
        _write(home, record := Record(record.shown | {offer.key for offer in found}, taken))
    used, unused = ([one.about for one in found if (one.key in record.taken) is kind] for kind in (True, False))
    titled = {"In use:": used, "Not in use, until you adopt them:": unused, "Left out:": problems}
    lines = [line for title, ones in titled.items() if ones for line in (title, *(f"  {one}" for one in ones))]
    return lines or ["Claude Code and Codex have no MCP servers or deny rules for this folder."]


def offer_once(home: Home, folder: Path, variables: Mapping[str, str]) -> str:
    """Words about the offers that the person has not been told of yet. They then count as told."""
    if not (found := offers(folder, variables)):
        return ""
    record = read_record(home)
    if not (new := [offer for offer in found if offer.key not in record.shown]):
        return ""
    _write(home, Record(record.shown | {offer.key for offer in new}, record.taken))
    servers, rules = ([one.name for one in new if bool(one.entry) is kind] for kind in (True, False))
    kinds = [("MCP servers", servers), ("deny rules", rules)]
    what = " and ".join(f"{kind} ({one_line(', '.join(names), 160)})" for kind, names in kinds if names)
    return f"Your other agents have {what} that Berry does not use. /adopt shows them, and /adopt yes uses them."


def adopted_servers(record: Record, folder: Path, variables: Mapping[str, str]) -> dict[str, Entry]:
    found = _servers(folder, variables, lambda problem: None) if record.taken else ()
    return {offer.name: offer.entry for offer in found if offer.entry and offer.key in record.taken}


def offers(folder: Path, variables: Mapping[str, str], report: Report = lambda problem: None) -> list[Offer]:
    found = (*_servers(folder, variables, report), *_denials(folder, variables, report))
    return list({offer.key: offer for offer in found}.values())


class _Project(Struct, rename="camel"):
    mcp_servers: dict[str, Json] = {}


class _ClaudeState(_Project):
    projects: dict[str, _Project] = {}


@lru_cache(maxsize=2)
def _claude_state(file: str, stamp: object) -> _ClaudeState:
    """The file is often many megabytes, of which only the servers are kept."""
    try:
        return msgspec.json.decode(Path(file).read_bytes().removeprefix(b"\xef\xbb\xbf"), type=_ClaudeState)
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


def _denials(folder: Path, variables: Mapping[str, str], report: Report) -> Iterator[Offer]:
    real, claude, codex = os.path.realpath(folder), claude_folder(variables), codex_folder(variables)
    files = {f"{folder}/.claude/{name}": real for name in ("settings.json", "settings.local.json")}
    files |= {f"{claude}/settings.json": ""} if claude else {}
    for place, where in ((f"{folder}/.codex/rules", real), *[(f"{codex}/rules", "")] * bool(codex)):
        files |= {f"{place}/{name}": where for name in names_in(place) if name.endswith(".rules")}
    for file, where in files.items():
        try:
            written = read_kept(file, _forbidden if file.endswith(".rules") else _denied) or {}
        except Failure as failure:
            report(f"{failure.message} Until then its deny rules are left out.")
            continue
        for name, rules in written.items():
            if rules:
                yield Offer(digest([rules, where]), name, file, where, rules=tuple(rules))
            else:
                report(f"{file}: the rule {one_line(name)} is left out, since Berry has no such tool.")


def _denied(text: str) -> dict[str, list[str]]:
    permissions: JsonObject = json_object(text).get("permissions") or {}
    if not isinstance(permissions, dict) or not isinstance(deny := permissions.get("deny") or [], list):
        raise ValueError("permissions.deny is not a list. Make it one")
    return {rule: deny_rules(rule) for rule in map(well_formed, map(str, deny))}


def _forbidden(text: str) -> dict[str, list[str]]:
    """Codex's rules are calls in a dialect of Python. They are only read, never run."""
    import ast

    found = {}
    try:
        for call in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            if getattr(given.get("decision"), "value", "") == "forbidden":
                pattern = ast.literal_eval(given.get("pattern") or call.args[0])
                ways = product(*([word] if isinstance(word, str) else word for word in pattern))
                for line in map(shlex.join, islice(ways, MOST_ALTERNATIVES)):
                    found[well_formed(line)] = [f"process.*:{well_formed(line)}"]
    except (SyntaxError, ValueError, TypeError, IndexError, MemoryError):
        raise ValueError("it is not a list of prefix_rule calls with plain values. Write each pattern out") from None
    return found
