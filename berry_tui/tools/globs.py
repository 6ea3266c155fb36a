"""Matching a path against a glob, in time that no glob can blow up."""

import re
from fnmatch import fnmatchcase

from berry_tui.base.failure import Failure
from berry_tui.base.names import as_typed

MOST_ALTERNATIVES = 64

_PLAIN = re.compile(r"[A-Za-z0-9_.*/@+]+")
"""A glob that ripgrep reads as this module does. A hyphen is left out, since it stands for other dashes too."""
_BRACES = re.compile(r"\{([^{}]*)\}")


class Glob:
    """As in .gitignore, one without a slash matches a name at any depth. A leading `!` turns it round."""

    def __init__(self, text: str) -> None:
        self._wanted = not text.startswith("!")
        self._patterns = [_parts(pattern) for pattern in _alternatives(text.removeprefix("!"))]

    @property
    def ignore_rules(self) -> str:
        """Rules in .gitignore's form that spare a walk the files which cannot match. An unusual glob has none."""
        patterns = ["/".join(parts) for parts in self._patterns]
        if self._wanted and patterns != ["**/*"] and all(map(_PLAIN.fullmatch, patterns)):
            return "*\n!*/\n" + "".join(f"!/{pattern}\n" for pattern in patterns)
        return ""

    def matches(self, path: str) -> bool:
        names = path.split("/")
        return any(_fits(parts, names) for parts in self._patterns) == self._wanted


def _alternatives(text: str) -> list[str]:
    done, waiting = [], [text]
    while waiting:
        if found := _BRACES.search(pattern := waiting.pop()):
            waiting += (pattern[: found.start()] + option + pattern[found.end() :] for option in found[1].split(","))
        else:
            done.append(pattern)
        if len(done) + len(waiting) > MOST_ALTERNATIVES:
            raise Failure("invalid_input", f"The glob has more than {MOST_ALTERNATIVES} alternatives. Give fewer.")
    return done


def _parts(pattern: str) -> list[str]:
    anchored = "/" in pattern.rstrip("/")
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return (
        ["**"] * (not anchored or not parts)
        + parts
        + ["**", "*"] * pattern.endswith("/")
        + ["*"] * (parts[-1:] == ["**"])
    )


def _name_fits(name: str, part: str) -> bool:
    """A folder that is really called `[id]` is matched by that name too."""
    return name == part or fnmatchcase(name, part) or fnmatchcase(as_typed(name), as_typed(part))


def _fits(parts: list[str], names: list[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(names) and _name_fits(names[at], part)}):
            return False
    return len(names) in reached
