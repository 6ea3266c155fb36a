"""What a command or a skill leaves open: its arguments, its folders, and the commands and files that it quotes."""

import os
import re
from collections.abc import Mapping

from berry_tui.base.home import Home
from berry_tui.base.text import fenced
from berry_tui.base.values import JsonObject
from berry_tui.tools.foreign.imports import mentions
from berry_tui.tools.plugins import plugin_variables
from berry_tui.tools.scope import Scope
from berry_tui.tools.skills import Skill
from berry_tui.tools.workspace import Guard

MOST_CALLS = 30

_COMMAND = re.compile(r"(?<![^\s(\"'*])!`([^`\n]+)`|^[ \t]*```![ \t]*\n((?s:.*?))(?:\n[ \t]*```|\Z)", re.MULTILINE)
_FOLDER = re.compile(r"\$\{(CLAUDE_\w+|PLUGIN_\w+)\}|\$(CLAUDE_\w+)")
_SLOT = re.compile(r"\$(?:ARGUMENTS\[(\d{1,3})\]|(\d)(?![.,]?\d)|([A-Za-z_]\w*)|\{(ARGUMENTS)\})")
_WORD = re.compile(r"""(?:([A-Z][A-Z0-9_]*)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))""")


def with_folders(text: str, variables: Mapping[str, str]) -> str:
    return _FOLDER.sub(lambda found: variables.get(found[1] or found[2], found[0]), text)


def folders_of(home: Home, scope: Scope, skill: Skill, session: str) -> dict[str, str]:
    own = {"CLAUDE_PROJECT_DIR": str(scope.folder), "CLAUDE_SESSION_ID": session}
    own["CLAUDE_SKILL_DIR"] = skill.folder or os.path.dirname(skill.file)  # noqa: PTH120
    return own | (plugin_variables(home, skill.plugin) if skill.plugin else {})


def for_model(skill: Skill, folders: Mapping[str, str]) -> str:
    """The text of a skill that a model has loaded. Nothing in it is run: the model is asked to do that."""

    def to_run(found: re.Match[str]) -> str:
        return f"(run `{found[1]}` for this)" if found[1] else f"Run this first:\n{fenced(found[2])}"

    text = with_folders(skill.body, folders)
    note = "\n\n$ARGUMENTS stands for what the skill is being used on." * ("$ARGUMENTS" in text)
    return _COMMAND.sub(to_run, text) + note if skill.is_template else text


def as_typed(skill: Skill, folders: Mapping[str, str], typed: str, guard: Guard) -> tuple[str, str, list[JsonObject]]:
    """The text of a skill that the person has typed, their words if it lacks any, and the calls to make first."""
    text = with_folders(skill.body, folders)
    if not skill.is_template:
        return text, typed, []
    arguments, commands, pieces, end = _Arguments(skill, typed), [], [], 0
    # Commands are found before the arguments are filled in, so that an argument cannot add one.
    for found in _COMMAND.finditer(text):
        commands.append(command := arguments.fill(found[1] or found[2]))
        quoted = f"`{command}`" if found[1] else f"this command:\n{fenced(command)}\n"
        pieces += [arguments.fill(text[end : found.start()]), f"the output of {quoted}"]
        end = found.end()
    text = "".join([*pieces, arguments.fill(text[end:])])
    files = (path for path in mentions(text) if os.path.isfile(guard.scope.folder / guard.expanded(path)))  # noqa: PTH113
    calls = [
        *({"name": "process.run", "input": {"command": one}} for one in dict.fromkeys(commands) if one.strip()),
        *({"name": "files.read", "input": {"path": path}} for path in files),
    ]
    return text, typed * bool(arguments.unused), calls[:MOST_CALLS]


class _Arguments:
    def __init__(self, skill: Skill, typed: str) -> None:
        found = list(_WORD.finditer(typed))
        self._typed = typed.strip()
        self._values = [word[2] or word[3] or word[4] or "" for word in found]
        self._words = [word[0] if word[1] else value for word, value in zip(found, self._values, strict=True)]
        self._named = {word[1]: index for index, word in enumerate(found) if word[1]}
        self._declared = {name: index for index, name in enumerate(skill.arguments)}
        # Claude Code counted from 1 before it counted from 0, and Codex counts from 1.
        self._first = 0 if any(slot[2] == "0" for slot in _SLOT.finditer(skill.body)) else 1
        self.unused = set(range(len(found)))

    def fill(self, text: str) -> str:
        return _SLOT.sub(self._value, text)

    def _value(self, slot: re.Match[str]) -> str:
        name = slot[3] or slot[4]
        if name == "ARGUMENTS":
            self.unused.clear()
            return self._typed
        if name in self._named:
            self.unused.discard(self._named[name])
            return self._values[self._named[name]]
        index = self._declared.get(name) if name else int(slot[1]) if slot[1] else int(slot[2]) - self._first
        if index is None or index >= len(self._words):
            return "" if name in self._declared else slot[0]
        self.unused.discard(index)
        return self._words[index]
