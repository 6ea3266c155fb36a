"""The deny rules that a person or a project has given to Claude Code or Codex. They only narrow, so they just hold."""

import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import product
from math import prod
from typing import NamedTuple

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.text import one_line, spelled_out, well_formed
from berry_tui.base.values import JsonObject
from berry_tui.language.build import digest
from berry_tui.tools.foreign.tool_names import deny_rules
from berry_tui.tools.plugins import json_object

MOST_ALTERNATIVES = 200

_Written = dict[str, list[str]]
"""Each rule as it is written, with what it is in Berry's terms."""


class Denial(NamedTuple):
    name: str
    file: str
    rules: list[str]

    @property
    def about(self) -> str:
        return spelled_out(f"Deny {self.name}, as in {self.file}").replace("\n", r"\n")


def denials(home: Home, files: Iterable[str], report: Callable[[str], None] = lambda problem: None) -> list[Denial]:
    found = []
    for file in files:
        for name, rules in _last_good(home, file, report).items():
            if rules:
                found.append(Denial(name, file, rules))
            else:
                report(f"{file}: the rule {one_line(name)} is left out, since Berry has no such tool.")
    return found


def _last_good(home: Home, file: str, report: Callable[[str], None]) -> _Written:
    """A copy is kept of each file's rules, so that a slip in the file switches none of them off."""
    copy = home.data / "denied" / f"{digest(well_formed(file))}.json"
    kept: _Written = {}
    with suppress(Failure):
        kept = read_kept(copy, _copied) or {}
    try:
        written = read_kept(file, _forbidden if file.endswith(".rules") else _denied) or {}
    except Failure as failure:
        report(f"{failure.message} Until then " + ("its last deny rules hold." if kept else "its rules are left out."))
        return kept
    if written != kept:
        with suppress(OSError, Failure):
            replace_file(home.folder("denied") / copy.name, msgspec.json.encode(written))
    return written


def _copied(text: str) -> _Written:
    return msgspec.json.decode(text, type=_Written)


def _denied(text: str) -> _Written:
    permissions: JsonObject = json_object(text).get("permissions") or {}
    if not isinstance(permissions, dict) or not isinstance(deny := permissions.get("deny") or [], list):
        raise ValueError("permissions.deny is not a list. Make it one")
    return {rule: deny_rules(rule) for rule in map(well_formed, map(str, deny))}


def _forbidden(text: str) -> _Written:
    """Codex's rules are calls in a dialect of Python. They are only read, never run."""
    import ast

    found = {}
    try:
        for call in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            if getattr(given.get("decision"), "value", "") == "forbidden":
                pattern = ast.literal_eval(given.get("pattern") or call.args[0])
                words = [[word] if isinstance(word, str) else word for word in pattern]
                while words[1:] and prod(map(len, words)) > MOST_ALTERNATIVES:
                    words.pop()  # A shorter prefix denies more, so no command that Codex forbids gets through.
                for line in map(shlex.join, product(*words)):
                    found[well_formed(line)] = [f"process.*:{well_formed(line)}"]
    except (SyntaxError, ValueError, TypeError, IndexError, MemoryError):
        raise ValueError("it is not a list of prefix_rule calls with plain values. Write each pattern out") from None
    return found
