"""Which programs a command runs: the one behind a wrapper, and those in a line that it hands to a shell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from berry_tui.tools.shell.syntax import parse
from berry_tui.tools.shell.words import best_guess

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish"})
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
MOST_NESTED_LINES = 3

_WRAPPERS = frozenset(
    {
        *("env", "sudo", "doas", "time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "caffeinate"),
        *("command", "builtin", "exec", "xargs", "busybox", "npx", "bunx", "uvx"),
    }
)
_RUNNERS = re.compile(r"(?:uv|poetry|pdm|hatch|pipenv|pipx|conda|pixi) run|(?:bundle|pnpm|npm|yarn) exec|python\S* -m")
_MOST_WRAPPERS = 16
_SET_BY_BASH = re.compile(r"_|BASH\w*|OLDPWD|PWD|SHLVL|IFS|S?RANDOM|SECONDS|LINENO|PPID|E?UID|OPTIND|PS\d|EPOCH\w+")


def name_of(word: str) -> str:
    return word.rpartition("/")[2]


def invocations(arguments: Sequence[str]) -> Iterator[Sequence[str]]:
    """Each program that a command may run, with its arguments: `nice -n 5 gh api` gives `nice …` and `gh api`."""
    wrapped, passed, count = False, 0, 0
    for at, word in enumerate(arguments):
        if at < passed or ASSIGNMENT.match(word) or (wrapped and re.match(r"-|[\d.]+[smhd]?$", word)):
            continue
        yield arguments[at:]
        runner = _RUNNERS.fullmatch(" ".join([name_of(word), *arguments[at + 1 : at + 2]]))
        # After a wrapper's option, the word may have been that option's value.
        goes_on = runner or name_of(word) in _WRAPPERS or (wrapped and arguments[at - 1].startswith("-"))
        if not goes_on or (count := count + 1) > _MOST_WRAPPERS:
            return
        wrapped, passed = True, at + 1 + bool(runner)


def inner_line(invocation: Sequence[str]) -> str | None:
    """The shell line that a program is given to run, as by `sh -c`."""
    program, arguments = name_of(invocation[0]), invocation[1:]
    if program in ("eval", "watch"):
        return " ".join(arguments)
    for at, word in enumerate(arguments):
        if program in SHELLS and re.fullmatch(r"-[A-Za-z]*c[A-Za-z]*", word):
            return " ".join(one for one in arguments[at + 1 :] if not one.startswith("-"))
        if program == "env" and (option := re.match(r"-[iv]*S|--split-string=?", word)):
            return " ".join([word[option.end() :], *arguments[at + 1 :]])
    return None


def known_variables(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The variables whose values bash will have as they are here. Any exit status is as harmless as 0."""
    inherited = {name: value for name, value in environment.items() if not _SET_BY_BASH.fullmatch(name)}
    return inherited | {"PWD": str(folder), "?": "0"}


def likely_commands(line: str, variables: Mapping[str, str], folder: Path, depth: int = 0) -> Iterator[list[str]]:
    """The arguments of every command in any line, as well as they can be guessed. No permission may rest on this."""
    variables = dict(variables)
    for command in parse(line).commands:
        for word in command.words:
            if found := ASSIGNMENT.match(word):
                variables[found[1]] = " ".join(best_guess([found[2]], variables, folder))[: len(line) + 4096]
        yield (arguments := best_guess(command.words, variables, folder))
        for invocation in invocations(arguments) if depth < MOST_NESTED_LINES else ():
            if inner := inner_line(invocation):
                yield from likely_commands(inner, variables, folder, depth + 1)
                break
