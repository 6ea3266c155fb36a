"""Finding skills: folders with a SKILL.md, and other clients' commands, which are skills of one file."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import KEPT_FILES, read_kept
from berry_tui.base.markdown_file import split_frontmatter
from berry_tui.base.text import one_line
from berry_tui.tools.foreign.header import is_on, read_header, text_of, words_of
from berry_tui.tools.foreign.places import claude_folder, codex_folder, markdown_files, their_folders
from berry_tui.tools.guidance import Report, check_links, project_folders
from berry_tui.tools.plugins import names_in, parts_of, plugins
from berry_tui.tools.scope import Scope
from berry_tui.tools.skills import DESCRIPTION_CHARACTERS, FILE, Skill
from berry_tui.tools.workspace import Guard

_NAME = re.compile(r"\w[\w.-]{0,63}")
_NOT_IN_A_NAME = re.compile(r"[^\w.:-]+")
_ONLY_WHEN_TYPED = re.compile(r"""^[^#\n]*?\ballow_implicit_invocation["']?\s*:\s*["']?(?i:false|no|off)\b""", re.M)


class Place(NamedTuple):
    path: str
    family: str = ""
    """What goes before a colon in the second name of each of its skills: their plugin, `project` or `user`."""
    commands: bool = False
    strict: bool = False
    """It keeps to the Agent Skills standard, in which a name has rules and a description is required."""
    in_project: bool = False
    plugin: Path | None = None


def find_skills(home: Home, scope: Scope, report: Report, passed_over: Report | None = None) -> dict[str, Skill]:
    """Every skill, under each of its names. `report` is told of files that cannot be used."""
    project = project_folders(scope.real_folder)
    places = [*(place for plugin in plugins(home) for place in places_in(plugin)), *_own_places(home, scope, project)]
    guard = Guard(scope, home)
    found = [skill for place in places for skill in skills_in(place, report, guard, project[0])]
    return _by_name(found, passed_over)


def places_in(plugin: Path) -> list[Place]:
    commands, skills = parts_of(plugin, "commands"), parts_of(plugin, "skills")
    if not skills and os.path.isfile(plugin / FILE):  # noqa: PTH113 - This one never raises.
        skills = [plugin]
    return [
        Place(str(path), plugin.name, commands=paths is commands, plugin=plugin)
        for paths in (commands, skills)
        for path in paths
        if isinstance(path, Path)
    ]


def _own_places(home: Home, scope: Scope, project: list[Path]) -> Iterator[Place]:
    """The person's and then the project's. Of two skills with one name, the later wins."""
    variables = scope.environment.variables
    if codex := codex_folder(variables):
        yield Place(f"{codex}/prompts", "prompts", commands=True)
    if claude := claude_folder(variables):
        yield Place(f"{claude}/commands", "user", commands=True)
    yield from (Place(f"{folder}/skills", "user") for folder in their_folders(variables))
    if user := variables.get("HOME"):
        yield Place(f"{user}/.agents/skills", strict=True)
    yield Place(f"{home.settings}/skills", strict=True)
    for folder in project:
        if f"{folder}/.claude" != claude:
            yield Place(f"{folder}/.claude/commands", "project", commands=True, in_project=True)
            yield from (Place(f"{folder}/{one}/skills", "project", in_project=True) for one in (".codex", ".claude"))
        yield Place(f"{folder}/.agents/skills", strict=True, in_project=True)


def skills_in(place: Place, report: Report, guard: Guard | None = None, root: Path = Path()) -> Iterator[Skill]:
    """`guard` and `root` judge the links of a place that is in the project."""
    files = markdown_files(place.path) if place.commands else _skill_files(place.path, 0 if place.strict else 2)
    for file, names in files:
        try:
            if skill := read_kept(file, _parse_strictly if place.strict else _parse):
                if guard and place.in_project and (place.commands or _leads_to_another_name(file)):
                    check_links(Path(file), root, guard)
                policy = f"{file.removesuffix(FILE)}agents/openai.yaml"
                typed_only = not place.commands and read_kept(policy, _says_only_when_typed)
                yield _placed(skill, place, file, tuple(names), typed_only=bool(typed_only))
        except Failure as failure:
            report(f"{failure.message} Until then that {'command' if place.commands else 'skill'} is left out.")


def _leads_to_another_name(file: str) -> bool:
    return os.path.islink(file) and Path(file).resolve().name != FILE  # noqa: PTH114 - A Path for each is slow.


def _skill_files(place: str, deeper: int) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Other clients' skills may be sorted into folders, and a plugin may name one skill's own folder."""
    if deeper == 2 and os.path.lexists(f"{place}/{FILE}"):
        yield f"{place}/{FILE}", (Path(place).name,)
    for name in names_in(place):
        if os.path.lexists(file := f"{place}/{name}/{FILE}"):
            yield file, (name,)
        elif deeper and name != "node_modules":
            yield from _skill_files(f"{place}/{name}", deeper - 1)


@lru_cache(KEPT_FILES)
def _placed(skill: Skill, place: Place, file: str, path: tuple[str, ...], *, typed_only: bool) -> Skill:
    names = [_NOT_IN_A_NAME.sub("-", name) for name in path]
    written = skill.name.replace(" ", "-")
    name = ":".join(names) if place.commands or not _NAME.fullmatch(written) else written
    others = [f"{place.family}:{name}"] * bool(place.family)
    if not place.strict:
        others += [names[-1], *[f"{place.family}:{names[-1]}"] * bool(place.plugin)]
        others += [written] * bool(written and not _NOT_IN_A_NAME.search(written))
    folder = "" if place.commands else str(Path(file).parent)
    typed_only |= place.family == "prompts" and not place.plugin
    return skill._replace(
        name=name,
        folder=folder,
        file=file,
        other_names=tuple(others),
        plugin=place.plugin,
        for_model=skill.for_model and not typed_only,
        is_template=not place.strict or "$ARGUMENTS" in skill.body,
    )


def _says_only_when_typed(text: str) -> bool:
    return bool(_ONLY_WHEN_TYPED.search(text))


def _by_name(found: list[Skill], passed_over: Report | None) -> dict[str, Skill]:
    """The last skill of a name has it. An earlier one goes by its second name, if it is a plugin's."""
    skills: dict[str, Skill] = {}
    for skill in reversed(found):
        winner = skills.get(skill.name)
        if winner and skill.plugin and skill.plugin != winner.plugin:
            skill = skill._replace(name=skill.other_names[0])
        winner = skills.setdefault(skill.name, skill)
        if passed_over and winner is not skill and os.path.realpath(winner.file) != os.path.realpath(skill.file):
            passed_over(f"{skill.file} is left out, since {winner.file} is called {skill.name} too. Rename one.")
    for skill in list(skills.values()):
        for name in skill.other_names:
            skills.setdefault(name, skill)
    return dict(sorted(skills.items()))


def _parse(text: str) -> Skill:
    file = split_frontmatter(text)
    header, body = (read_header(file), file.body) if file else ({}, text.strip())
    if "\0" in text or not (body or header):
        raise ValueError("it holds no text. Write its instructions in it")
    first_line = next(filter(None, (line.strip("# \t") for line in body[:2000].splitlines())), "")
    description = f"{text_of(header, 'description') or first_line} {text_of(header, 'when_to_use')}"
    hidden = is_on(header, "disable-model-invocation") or is_on(header, "hide-from-slash-command-tool")
    return Skill(
        text_of(header, "name"),
        one_line(description, DESCRIPTION_CHARACTERS),
        body,
        for_model=not hidden,
        for_person=is_on(header, "user-invocable", default=True),
        hint=one_line(text_of(header, "argument-hint"), 80),
        arguments=tuple(words_of(header.get("arguments"))),
    )


def _parse_strictly(text: str) -> Skill:
    if not (file := split_frontmatter(text)):
        raise ValueError("line 1: it has no frontmatter. Put name and description between two lines of ---")
    if not read_header(file).get("description"):
        raise ValueError("line 2: it has no description. Add one that says when to use the skill")
    skill = _parse(text)
    if skill.name and not _NAME.fullmatch(skill.name.replace(" ", "-")):
        raise ValueError("its name must be up to 64 letters, digits and hyphens. Rename it")
    return skill
