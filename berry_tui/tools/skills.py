"""Agent Skills: folders with a SKILL.md, listed by name and description and read on demand."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.markdown_file import split_frontmatter
from berry_tui.base.text import nearest, one_line, well_formed
from berry_tui.base.values import Json, as_text, to_json
from berry_tui.base.yaml_values import YamlFailure, parse_yaml
from berry_tui.tools.guidance import Report, check_link
from berry_tui.tools.plugins import names_in, plugins
from berry_tui.tools.rules import withheld
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

FILE = "SKILL.md"
LOAD_TOOL = "runtime.skills.load"
DESCRIPTION_CHARACTERS = 1024
LISTED_FILES = 100

_PLAIN_VALUE = re.compile(r"""^(?!name:)([\w-]+):[ \t]+([^\s"'|>].*(?:\n[ \t]+\S.*)*)""", re.MULTILINE)
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: str = ""


def find_skills(
    home: Home, project: list[Path], user: str, report: Report, scope: Scope | None = None
) -> dict[str, Skill]:
    """Every skill, by name. Of two with one name, the project's wins, then the person's, then a plugin's."""
    places = [
        *(f"{plugin}/skills" for plugin in plugins(home)),
        *([f"{user}/.agents/skills"] if user else []),
        f"{home.settings}/skills",
    ]
    skills = {}
    for place in (*places, *(f"{folder}/.agents/skills" for folder in project)):
        for name in names_in(place):
            try:
                if skill := read_kept(file := f"{place}/{name}/{FILE}", _parse):
                    if place not in places and Path(file).resolve().name != FILE:
                        check_link(Path(file), project[0], Guard(scope or Scope(project[-1]), home))
                    skill = skill._replace(name=skill.name or one_line(name), folder=f"{place}/{name}")
                    skills[skill.name] = skill
            except Failure as failure:
                report(f"{failure.message} Until then that skill is left out.")
    return dict(sorted(skills.items()))


def _parse(text: str) -> Skill:
    if not (file := split_frontmatter(text)):
        raise ValueError("line 1: it has no frontmatter. Put name and description between two lines of ---")
    header = _header(file.head, file.head_line)
    if not isinstance(header, dict) or not header.get("description"):
        raise ValueError("line 2: it has no description. Add one that says when to use the skill")
    name = as_text(header.get("name") or "").strip()
    if name and not _NAME.fullmatch(name := name.replace(" ", "-")):
        raise ValueError("its name must be up to 64 letters, digits and hyphens. Rename it")
    return Skill(name, one_line(as_text(header["description"]), DESCRIPTION_CHARACTERS), file.body)


def _header(text: str, line: int) -> Json:
    """Authors leave `: ` and ` #` unquoted in a description, so plain values are read as the text that they are."""
    quoted = _PLAIN_VALUE.sub(lambda plain: f"{plain[1]}: {to_json(plain[2])}" + "\n" * plain[2].count("\n"), text)
    try:
        return parse_yaml(quoted, FILE, first_line=line).value
    except YamlFailure as failure:
        raise ValueError(f"line {failure.line}: {failure.text.rstrip('.')}") from None


def listing(skills: dict[str, Skill]) -> str:
    lead = f"Skills. When one fits the task, first read it with {LOAD_TOOL}, then follow it:"
    return "\n".join([lead, *(f"- {skill.name}: {skill.description}" for skill in skills.values())]) if skills else ""


def skill_named(skills: dict[str, Skill], name: str) -> Skill:
    if name not in skills:
        near = nearest(name[:100], skills)
        fix = f"Did you mean {near}?" if near else f"There are: {', '.join(skills) or 'none'}."
        raise Failure("no_skill", f"There is no skill {one_line(name, 80)!r}. {fix}")
    return skills[name]


def skill_text(skill: Skill) -> str:
    if not (files := list(islice(_bundled(skill.folder), LISTED_FILES))):
        return skill.body
    where = f"This skill's files are in {skill.folder}. Give one as `file` to {LOAD_TOOL} to read it:"
    return well_formed("\n".join([skill.body, "", where, *(f"- {file}" for file in files)]))


def _bundled(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__"))
        paths = (str(Path(folder, name).relative_to(root)) for name in sorted(files) if name[0] != ".")
        yield from (path for path in paths if path != FILE)


def bundled_text(home: Home, skill: Skill, file: str, scope: Scope | None = None) -> str:
    """The text of one of a skill's files. It must lie in the skill's folder, and be neither secret nor denied."""
    guard = Guard(scope or Scope(Path(skill.folder)), home)
    place = guard.locate(str(Path(skill.folder, file)))
    readable = place.path.is_relative_to(guard.resolve(skill.folder)) and not withheld(guard, place)
    text = read_kept(place.path, str) if readable else None
    if text is None:
        raise Failure("file_error", f"The skill {skill.name} has no file {file!r} to read. Load it to see its files.")
    return text
