"""Telling the model what the sandbox has stopped.

The system does not report what it refuses. So this goes by the errors that a command has printed and the paths that
it names, and by what the proxy knows.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from berry_tui.base.paths import above, lies_in, real_path
from berry_tui.base.text import one_line
from berry_tui.tools.sandbox.covers import SOCKET, Covers
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.workspace import with_user_folder

MOST_REASONS = 6

_UNWRITABLE = re.compile(r"read-only file ?system|EROFS", re.IGNORECASE)
_BUSY = re.compile(r"resource busy|EBUSY", re.IGNORECASE)
_REFUSED = re.compile(r"permission denied|not permitted|EACCES|EPERM", re.IGNORECASE)
_MISSING = re.compile(r"no such file|not found|ENOENT|not exist|cannot connect|nonexistent|not a git", re.IGNORECASE)
_NO_NETWORK = re.compile(
    r"resolve host|failure in name resolution|name or service not known|nodename nor servname|network is unreachable"
    r"|EAI_AGAIN|\bENOTFOUND|ENETUNREACH|no such host|UnknownHost|failed to lookup address|translate host name",
    re.IGNORECASE,
)
_NO_CONNECTION = re.compile(r"connection refused|ECONNREFUSED|n.t connect", re.IGNORECASE)
_NO_ROOT = re.compile(r"^sudo: ", re.MULTILINE)
_STASH = re.compile(r"(?:^|[;&|(])\s*git(?: -[Cc] \S+)* stash\b(?! (?:list|show))", re.MULTILINE)
_STASHED = re.compile(r"Saved working directory|No local changes to save")
_WORD = re.compile(r"""[^\s'"`‘’“”:;,=()<>|&\[\]]+""")
_MOST_WORDS = 200


@dataclass
class Ending:
    """How a command has ended, and what it ran under."""

    line: str
    cwd: str
    status: int
    output: str
    map: Map
    covers: Covers
    connections: Mapping[str, str]
    """Those that failed at the proxy, each with why."""
    closed_ports: Collection[int]
    secret_variables: Collection[str]
    set_aside: Mapping[str, str]

    @cached_property
    def complaints(self) -> list[str]:
        """The lines that may be errors. A command that has succeeded may only be showing a log, or source code."""
        lines = [line[:1000] for line in self.output.splitlines()]
        if self.status:
            return lines
        speakers = {"bash", "sh", "fatal", "error", *(os.path.basename(word) for word in _WORD.findall(self.line))}
        named = ((line, os.path.basename(line.partition(": ")[0])) for line in lines if ": " in line)
        return [line for line, speaker in named if speaker in speakers or speaker.endswith("Error")]


def explain(ending: Ending, *, read_only: bool) -> str:
    reasons = list(dict.fromkeys((*_certain(ending), *_about_paths(ending, read_only), *_about_the_rest(ending))))
    if not reasons:
        return ""
    more = [f"There are {len(reasons) - MOST_REASONS} more."] * (len(reasons) > MOST_REASONS)
    advice = (
        "This work is read-only. Do not try another way: say what you would do."
        if read_only
        else "Do not work around it. If it is needed, run it again with `outside: true`, which asks the person."
    )
    return " ".join(["The sandbox stopped something.", *reasons[:MOST_REASONS], *more, advice])


def _short(path: str, ending: Ending) -> str:
    return one_line(path.removeprefix(f"{ending.map.projects[0]}/"), 200)


def _certain(ending: Ending) -> Iterator[str]:
    for path, place in ending.set_aside.items():
        yield f"{_short(path, ending)} would be run outside the sandbox, so what was written is now in {place}."
    for host, why in ending.connections.items():
        yield f"No connection to {host}: {why.rstrip('.')}."


def _about_paths(ending: Ending, read_only: bool) -> Iterator[str]:
    lines = ending.complaints
    unwritable, busy, refused, missing = (
        list(filter(pattern.search, lines))[:50] for pattern in (_UNWRITABLE, _BUSY, _REFUSED, _MISSING)
    )
    if not (ending.status or unwritable or busy or refused or missing):
        return
    covers, map, told = ending.covers, ending.map, False
    quiet = ending.line if ending.status and not ending.output.strip() else ""
    for path in _paths_in([*unwritable, *busy, *refused, *missing, quiet], ending):
        hidden, guarded = (_covering(path, covered) for covered in (covers.hidden, covers.read_only))
        if hidden:
            yield f"{_short(hidden, ending)} is hidden: it {covers.hidden[hidden]}."
        elif guarded and (unwritable or busy or refused or quiet):
            yield f"{_short(guarded, ending)} is read-only: it {covers.read_only[guarded]}."
        elif path in covers.pinned and (busy or refused):
            yield f"{_short(path, ending)} cannot be moved or removed: something in it is hidden or read-only."
        elif map.reach(path) == "hidden" and _is_outside(path, map):
            yield f"{_short(path, ending)} is outside the workspace, so commands can neither see nor write it."
        else:
            continue
        told = True
    if unwritable and not told:
        yield "Only $TMPDIR can be written." if read_only else "Only the workspace and $TMPDIR can be written."


def _paths_in(lines: list[str], ending: Ending) -> Iterator[str]:
    user = ending.map.user_folder
    for word in list(dict.fromkeys(_WORD.findall("\n".join(lines))))[:_MOST_WORDS]:
        word = re.sub(r"^//+", "/", word.rstrip(".")) or word
        if "\0" not in word:
            yield real_path(os.path.join(ending.cwd, with_user_folder(word.replace("$HOME", "~"), user)))


def _covering(path: str, covered: Mapping[str, str]) -> str:
    return next((one for one in (path, *above(path)) if one in covered), "")


def _is_outside(path: str, map: Map) -> bool:
    """Whether it lies in a real folder that the sandbox leaves out. `/api/users` is only text."""
    top = "/".join(path.split("/")[:2])
    if map.outside_name(path) != path or lies_in(path, "/proc", "/dev") or path in ("/", "/tmp"):
        return False
    return os.path.lexists(top) and not map.has_visible_under(path)


def _about_the_rest(ending: Ending) -> Iterator[str]:
    output, words = "\n".join(ending.complaints), set(re.findall(r"\$\{?(\w+)", ending.line))
    if _NO_NETWORK.search(output) and not ending.connections:
        yield (
            "The only way to the network is the HTTP proxy in $HTTPS_PROXY, and this program did not use it. "
            "Give it that proxy, or use an https:// address."
        )
    if _NO_CONNECTION.search(output):
        for path in _paths_in([ending.line], ending):
            if ending.covers.hidden.get(path) == SOCKET:
                yield f"{_short(path, ending)} is hidden: it {SOCKET}."
    if _STASH.search(ending.line) and not _STASHED.search(ending.output):  # Git prints no error for this.
        yield ".git is read-only, so `git stash` has changed nothing."
    if _NO_ROOT.search(output):
        yield "Nothing in it can run as root."
    if ending.status or _NO_CONNECTION.search(output):
        words |= set(re.findall(r"\w+", f"{ending.line} {output}"))
        for port in ending.closed_ports:
            if str(port) in words and f"localhost:{port}" not in ending.connections:
                yield f"Port {port} is a server of the person's. The rule process.network:localhost:{port} allows it."
    if names := sorted(words.intersection(ending.secret_variables)):
        yield f"It leaves out the secret variable{'s' * (len(names) > 1)} {', '.join(names)}."
