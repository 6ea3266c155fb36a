"""Working out, for each command of a line, how much of it a rule must name to allow it.

A rule that names a command's first words allows the rest only if that rest reaches no guarded or denied path, holds no
secret, and can be known before the line runs.
"""

import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.programs import find_program
from berry_tui.base.repository import repository_of
from berry_tui.base.secrets import secret_parts
from berry_tui.base.text import one_line
from berry_tui.tools.rules import denies_any_use
from berry_tui.tools.scope import Scope
from berry_tui.tools.shell import arguments as reading
from berry_tui.tools.shell import programs
from berry_tui.tools.shell.syntax import Command, parse
from berry_tui.tools.shell.words import Unknown, best_guess, expand, matches, unquoted
from berry_tui.tools.tool import Part
from berry_tui.tools.workspace import Guard, Place

MOST_PATHS = 20_000
"""How many paths are looked at for one line. A line that may reach more is not known."""

_MOST_SECONDS = 2
_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_CHANGE_FOLDER = frozenset({"cd", "pushd", "popd", "eval"})
_CHANGE_SHELL = frozenset(
    {
        *("source", ".", "export", "declare", "typeset", "readonly", "local", "unset", "let", "read", "readarray"),
        *("mapfile", "getopts", "set", "shopt", "alias", "enable", "hash", "trap", "wait"),
    }
)


class Judgement(NamedTuple):
    parts: tuple[Part, ...] = ()
    """There are none if the line is not plain."""
    remark: str = ""
    """For the person: the first guarded or denied path that the line names."""


def judge(line: str, variables: Mapping[str, str], guard: Guard, folder: Path) -> Judgement:
    """It reads the disk, and may take a moment. A secret variable counts as unknown, so no first words allow it."""
    shell = _Shell(guard, {name: value for name, value in variables.items() if not secret_parts(name, value)})
    return Judgement(shell.parts(line, {folder}), shell.remark)


class _Shell:
    """Follows a line from command to command, keeping what is known of the shell's variables."""

    def __init__(self, guard: Guard, variables: Mapping[str, str]) -> None:
        self.remark = ""
        self._guard = guard
        self._variables = variables
        self._changed = False
        """An earlier command may have changed variables or options, so only literal words are known."""
        self._paths_left = MOST_PATHS
        self._deadline = time.thread_time() + _MOST_SECONDS
        self._depth = 0

    def parts(self, line: str, folders: set[Path]) -> tuple[Part, ...]:
        """`folders` are those in which the line may start."""
        commands, plain = parse(line)
        parts, visited = [], set(folders)
        for at, command in enumerate(commands if plain else ()):
            following = commands[at + 1].operator if at + 1 < len(commands) else ""
            # Only `&&` promises that an earlier `cd` has run and worked.
            folders = folders if command.operator in ("&&", "|", "|&") else set(visited)
            part = self._part(command, folders)
            try:
                targets = self._folders_after(command, folders)
            except Unknown:
                if following:
                    return ()
                targets = None
            if not (following and targets == folders == {self._guard.workspace}):
                parts.append(part)
            if targets:
                visited |= targets
                self._variables = {name: value for name, value in self._variables.items() if name != "PWD"}
                folders = targets if command.operator in (";", "&", "&&") and following == "&&" else folders | targets
        return tuple(parts)

    def _folders_after(self, command: Command, folders: set[Path]) -> set[Path] | None:
        """Where a `cd` leads, or None for another command. It also notes a command that changes the shell."""
        words = best_guess(command.words, self._variables, self._guard.workspace)
        names = {invocation[0] for invocation in programs.invocations(words)}
        self._changed |= not names or bool(names & _CHANGE_SHELL) or ("printf" in names and "-v" in words)
        if not names & _CHANGE_FOLDER:
            return None
        if command.words[0] != "cd" or len(command.words) > 2 or self._changed:
            raise Unknown
        targets = set()
        for folder in folders:
            given = expand(command.words[1] if command.words[1:] else "~", self._variables, folder)
            if len(given) != 1 or given[0][:1] == "-" or (self._variables.get("CDPATH") and given[0][:1] not in "./"):
                raise Unknown
            # Bash takes `link/..` for the link's own folder, and a program takes it for the target's.
            targets |= {folder / os.path.normpath(given[0]), Path(os.path.realpath(folder / given[0]))}
        if len(targets := {Path(os.path.normpath(target)) for target in targets}) > 16:
            raise Unknown
        return targets

    def _part(self, command: Command, folders: set[Path]) -> Part:
        written = [unquoted(word) for word in command.words]
        usual = folders == {self._guard.workspace} and not self._changed
        try:
            count = max(self._words_to_name(command, folder) for folder in folders)
        except Unknown:
            count = len(written) + 1
        # A rule names a path as it is seen from the workspace, so elsewhere it names none.
        least = shlex.join(written[:count]) if count <= (len(written) if usual else 1) else None
        alone = usual and not command.operator.startswith("|")
        return Part(shlex.join(written), least, " ".join(command.words) if alone else None)

    def _words_to_name(self, command: Command, folder: Path) -> int:
        """How many first words a rule must name. It raises `Unknown` if no number is enough."""
        if folder != self._guard.workspace and self._is_barred(self._locate(".", folder), ""):
            raise Unknown
        words = [self._expanded(word, folder) for word in command.words]
        arguments = [argument for word in words for argument in word]
        invocations, piped = list(programs.invocations(arguments)), command.operator.startswith("|")
        bases = [folder]
        for entered in islice(reading.folders_entered(arguments), 4):
            bases += [base / self._guard.expanded(entered) for base in bases]
        for invocation in invocations:
            self._check_hidden_arguments(invocation, bases, piped=piped)

        texts = {text for invocation in invocations for text in reading.likely_texts(invocation)}
        git = any(programs.name_of(invocation[0]) == "git" for invocation in invocations)
        in_repository = all(map(repository_of, bases))
        insides = {reading.reads_folders(invocation, in_repository=in_repository) for invocation in invocations}
        inside: reading.Inside = "all" if "all" in insides else "unignored" if "unignored" in insides else ""
        count = 1
        for number, word in enumerate(words[1:], 2):
            for argument in word:
                places = self._places(argument, bases, text=argument in texts, git=git)
                if reading.OTHER_PURPOSE.match(argument) or any(self._is_barred(place, inside) for place in places):
                    count = number
                    break
        own_folder = inside and any(reading.reads_own_folder(invocation, piped=piped) for invocation in invocations)
        if own_folder and any(self._is_barred(self._locate(".", base), inside) for base in bases):
            raise Unknown
        return count

    def _expanded(self, word: str, folder: Path) -> list[str]:
        self._look_at(0)
        arguments = expand(word, {} if self._changed else self._variables, folder)
        if self._changed and any(wildcard in word for wildcard in "*?["):
            raise Unknown
        self._look_at(len(arguments))
        return arguments

    def _check_hidden_arguments(self, invocation: Sequence[str], bases: list[Path], *, piped: bool) -> None:
        """Raises `Unknown` for a program that takes arguments or commands which are not plainly harmless."""
        program, inner = programs.name_of(invocation[0]), programs.inner_line(invocation)
        if program in ("xargs", "parallel") or (program in programs.SHELLS and piped):
            raise Unknown
        if inner is None:
            return
        if self._depth >= programs.MOST_NESTED_LINES:
            raise Unknown
        # The wrappers in between may have set any variable.
        variables, self._variables, self._depth = self._variables, {}, self._depth + 1
        parts = self.parts(inner, set(bases))
        self._variables, self._depth = variables, self._depth - 1
        if not parts or any(part.least is None or len(shlex.split(part.least)) > 1 for part in parts):
            raise Unknown

    def _places(self, argument: str, bases: list[Path], *, text: bool, git: bool) -> Iterator[Place]:
        for base in bases:
            paths = {(path, base) for path in reading.paths_in(argument, base)}
            if git and not text:
                # Git expands globs by itself, and reads `REV:PATH` from the top of the repository.
                paths |= {(path, base) for path in matches(argument, base)}
                if ":" in argument and not (path := argument.rpartition(":")[2]).startswith(("./", "../")):
                    paths.add((path.lstrip("/"), repository_of(base) or base))
            for path, start in sorted(paths):
                whole = os.path.join(start, os.path.expanduser(self._guard.expanded(path)))  # noqa: PTH111, PTH118
                # `/api/users` and `//example.com` are no paths here, and neither is most of a message.
                top = "/" + whole.lstrip("/").partition("/")[0]
                if whole not in _STREAMS and os.path.lexists(whole if text else top):
                    yield self._locate(whole, start)

    def _locate(self, path: str, base: Path) -> Place:
        self._look_at(1)
        try:
            return self._guard.locate(str(base / path))
        except Failure:
            raise Unknown from None

    def _look_at(self, count: int) -> None:
        self._paths_left -= count
        if self._paths_left < 0 or time.thread_time() > self._deadline:
            raise Unknown

    def _is_barred(self, place: Place, inside: reading.Inside) -> bool:
        """Whether the place is guarded or denied, or is a folder in which the program would read such a file."""
        reason = place.guards_writing or "a rule denies it" * denies_any_use(self._guard, place)
        if reason:
            self.remark = self.remark or f"{one_line(place.subject, 80)}: {reason}"
            return True
        for path in self._files_under(place.path, inside) if inside and os.path.isdir(place.path) else ():  # noqa: PTH112
            inner = self._locate(path, place.path)
            if inner.guards_reading or denies_any_use(self._guard, inner):
                return self._is_barred(inner, "")
        return False

    def _files_under(self, folder: Path, inside: reading.Inside) -> Iterator[str]:
        if inside == "unignored":
            yield from _seen_by_ripgrep(folder, self._guard.scope)
            return
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            yield from (f"{parent}/{name}" for name in (*files, *folders))


def _seen_by_ripgrep(folder: Path, scope: Scope) -> list[str]:
    """The files that `rg` searches in a folder, under the person's own settings for it."""
    environment = scope.environment.for_children
    if not (program := find_program("rg", environment, outside=scope.writable)):
        raise Unknown
    command = [program, "--files", "--null", "."]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=_MOST_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        raise Unknown from None
    return os.fsdecode(done.stdout).split("\0")[:-1]
