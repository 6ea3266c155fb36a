"""Agent Skills: folders with a SKILL.md, listed by name and description and read on demand."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.text import nearest, one_line, well_formed
from berry_tui.base.values import fields
from berry_tui.tools.rules import withheld
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

FILE = "SKILL.md"
SKILL_ADDRESS = "berry://skill/"
LOAD_TOOL = "runtime.skills.load"
DESCRIPTION_CHARACTERS = 1024
LISTED_FILES = 100
LISTING_CHARACTERS = 16_000
"""The most that the list of skills in an instruction takes, however large the model's window."""
FOUND_CHARACTERS = 4000
LOAD_INPUT = fields(
    name={"type": "string"},
    file={"type": "string"},
    search={"type": "string", "description": "Instead of `name`: words to find skills by, or nothing to list all."},
    offset={"type": "integer", "minimum": 0, "description": "How many of the skills found to pass over."},
)

_SHORTEST_DESCRIPTION = 50


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: str = ""
    """Empty for a command, which is one file."""
    file: str = ""
    other_names: tuple[str, ...] = ()
    """Such as `plugin:name`. It has each unless another skill is called that."""
    plugin: Path | None = None
    for_model: bool = True
    for_person: bool = True
    is_template: bool = False
    """Its text may have places for arguments, and quote commands and files."""
    hint: str = ""
    """What to type after its name."""
    arguments: tuple[str, ...] = ()


def for_models(skills: dict[str, Skill]) -> dict[str, Skill]:
    """Those that a model may find, each under its first name only."""
    return {name: skill for name, skill in skills.items() if skill.for_model and name == skill.name}


def listing(skills: dict[str, Skill], most_characters: int = LISTING_CHARACTERS) -> str:
    """The skills for an instruction. To fit, descriptions are cut, then left out, and then the last names are.

    Even the shortest form says how to find every skill. That takes about 200 characters, whatever is asked for.
    """
    return _listing(tuple(skills.values()), min(most_characters, LISTING_CHARACTERS))


@lru_cache(16)
def _listing(skills: tuple[Skill, ...], most: int) -> str:
    lead = f"Skills. When one fits the task, first read it with {LOAD_TOOL}, then follow it"

    def described(length: int) -> str:
        return "\n".join([f"{lead}:", *(_entry(skill, length) for skill in skills)])

    def named(count: int) -> str:
        names = [skill.name for skill in skills[:count]] + [f"and {len(skills) - count} more"] * (count < len(skills))
        return f"{lead}. To find one by what it does, or to list them all, give that tool `search`.\n{', '.join(names)}"

    lengths = range(_SHORTEST_DESCRIPTION, DESCRIPTION_CHARACTERS + 1)
    if not skills or len(whole := described(DESCRIPTION_CHARACTERS)) <= most:
        return whole if skills else ""
    return _longest(described, lengths, most) or _longest(named, range(len(skills) + 1), most) or named(0)


def _entry(skill: Skill, length: int = DESCRIPTION_CHARACTERS) -> str:
    return f"- {skill.name}: {one_line(skill.description, length)}"


def _longest(text_of: Callable[[int], str], sizes: range, most: int) -> str:
    """The text for the largest size at which it has at most `most` characters, or ""."""
    fitting = bisect_right(sizes, most, key=lambda size: len(text_of(size)))
    return text_of(sizes[fitting - 1]) if fitting else ""


def found_skills(skills: dict[str, Skill], search: str, offset: int = 0) -> str:
    """One page of the skills that have any of the words, those with the most first. No words find them all."""
    words = set(re.findall(r"\w+", search.casefold()))

    def score(skill: Skill) -> int:
        return sum(2 * (word in skill.name.casefold()) + (word in skill.description.casefold()) for word in words)

    found = sorted((skill for skill in skills.values() if score(skill) or not words), key=score, reverse=True)[offset:]
    page = _longest(lambda count: "\n".join(map(_entry, found[:count])), range(1, len(found) + 1), FOUND_CHARACTERS)
    if (shown := page.count("\n") + 1) < len(found):
        return f"{page}\nThere are {len(found) - shown} more. For those, give `offset` {offset + shown}."
    return page or "No skill was found. An empty `search` lists them all."


def skill_named(skills: dict[str, Skill], name: str) -> Skill:
    """For a model."""
    if name in skills and not skills[name].for_model:
        raise Failure("no_skill", f"Only the person can use the skill {name}, by typing /{name}.")
    if name not in skills:
        near = nearest(name, skills := for_models(skills))
        fix = (
            f"Did you mean {near}?"
            if near
            else f"There are: {one_line(', '.join(skills), FOUND_CHARACTERS) or 'none'}."
        )
        raise Failure("no_skill", f"There is no skill {one_line(name, 80)!r}. {fix}")
    return skills[name]


def skill_text(skill: Skill, body: str) -> str:
    """`body` is its own, filled in. A list of its files follows that."""
    if not (skill.folder and (files := list(islice(_bundled(skill.folder), LISTED_FILES)))):
        return well_formed(body)
    where = f"This skill's files are in {skill.folder}. Give one as `file` to {LOAD_TOOL} to read it:"
    return well_formed("\n".join([body, "", where, *(f"- {file}" for file in files)]))


def _bundled(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__"))
        paths = (str(Path(folder, name).relative_to(root)) for name in sorted(files) if name[0] != ".")
        yield from (path for path in paths if path != FILE)


def bundled_text(home: Home, skill: Skill, file: str, scope: Scope | None = None) -> str:
    """The text of one of a skill's files. It must lie in the skill's folder, and be neither secret nor denied."""
    guard = Guard(scope or Scope(Path(skill.folder)), home)
    place = guard.find(str(Path(skill.folder, file)))
    readable = skill.folder and place.path.is_relative_to(guard.resolve(skill.folder)) and not withheld(guard, place)
    text = read_kept(place.path, str) if readable else None
    if text is None:
        raise Failure("file_error", f"The skill {skill.name} has no file {file!r} to read. Load it to see its files.")
    return text
