"""Joins a prompt's tool slots to routines and host tools, and makes a routine of it."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import JsonObject
from berry_tui.language.promptforge.header import DEFAULT_ROUNDS, input_schema
from berry_tui.language.promptforge.prompt import Prompt, Role, Slot
from berry_tui.language.routine import Port, Routine, ToolUse
from berry_tui.language.source_file import SourceFile, Use

_BERRY_TOOLS = "berry/tools"
_USER_INPUT = "promptforge/user-input"
_WEB_TOOLS = {"promptforge/web/fetch": "web.fetch", "promptforge/web/search": "web.search"}
_ASKS = re.compile(r"\buser_input\b|\binput\s*\.\s*ask\b")
_FIX = "map its tool paths to routines or host tools under [promptforge.tools] in config.toml"


class Slots:
    """`mapped` is the configuration's table from tool paths to names."""

    def __init__(self, file: SourceFile, mapped: Mapping[str, str]) -> None:
        self._names = _WEB_TOOLS | dict(mapped)
        provided = {_BERRY_TOOLS, _USER_INPUT, *(path.rpartition("/")[0] for path in self._names)}
        entries = [{"ref": one} if isinstance(one, str) else one for one in file.header.get("capabilities", ()) if one]
        missing = [entry for entry in entries if entry["ref"] not in provided]
        self.active = tuple(entry["ref"] for entry in entries if entry["ref"] in provided)
        self.skipped = tuple(entry["ref"] for entry in missing if entry.get("optional"))
        self.unmet = [f"the capability {one['ref']} is missing; {_FIX}." for one in missing if not one.get("optional")]
        self.bound: dict[str, Slot] = {}
        self.uses: list[Use] = []
        for alias, path in file.header.get("tools", {}).items():
            if isinstance(path, str) and (name := self._name(alias, path, provided)):
                self.bound[alias] = Slot(path, name)
                self.uses.append(Use("tool", name, file.note(("tools", alias), "").line))

    def _name(self, alias: str, path: str, provided: set[str]) -> str | None:
        capability, _, last = path.rpartition("/")
        if capability not in self.active:
            fix = "list it under capabilities" if capability in provided else _FIX
            self.unmet.append(f"the tool '{alias}' needs the capability {capability}, which is not active; {fix}.")
            return None
        if not (name := self._names.get(path, last if capability == _BERRY_TOOLS else None)):
            self.unmet.append(f"the tool '{alias}' is {path}, which {capability} does not offer; {_FIX}.")
        return name


def prompt_routine(routine: Routine, file: SourceFile, slots: Slots, targets: Mapping[str, str]) -> Routine:
    """`routine` has what every kind has: its id, names and place."""
    header, outline = file.header, file.outline
    assert outline.title
    prompt = Prompt(
        title=outline.title,
        library=outline.library,
        roles={label: _role(role or {}) for label, role in header.get("models", {}).items()},
        slots=slots.bound,
        capabilities=slots.active,
        skipped=slots.skipped,
        unmet=tuple(slots.unmet),
        max_rounds=header.get("max_tool_iterations", DEFAULT_ROUNDS),
        takes_json="args" in header,
        input_path=header.get("input", {}).get("path", ""),
        output_path=header.get("output", {}).get("path", ""),
    )
    code = "\n".join(block.code for _, block in outline.blocks())
    names = dict.fromkeys(slot.name for slot in slots.bound.values())
    return replace(
        routine,
        language="lua",
        prompt=prompt,
        model=ModelNeed() if prompt.roles or "selected_model" in code else None,
        input=input_schema(header),
        tools=tuple(ToolUse(name, targets.get(name, "")) for name in names),
        port=Port(input=bool(_ASKS.search(code))),
    )


def _role(written: JsonObject) -> Role:
    return Role(tuple(written.get("keywords") or ()), written.get("min_context") or 0, written.get("description"))
