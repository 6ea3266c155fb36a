"""plugin.json: what a folder offers, and the libraries that it pins."""

import json
from pathlib import Path

from berry_tui.base.saved_text import read_saved
from berry_tui.base.text import fence_fix
from berry_tui.base.values import Json, JsonObject
from berry_tui.base.yaml_values import Place
from berry_tui.language.frontmatter import NAME, is_reserved
from berry_tui.language.limits import MAX_FILE_BYTES
from berry_tui.language.notes import Note, suggest
from berry_tui.language.shapes import sound_parts

MANIFEST = "plugin.json"
EXTENSION = "ai.strawberry.berry"

_TEXT = {"type": "string"}
_NAMES = {"type": "array", "items": NAME}
_PIN = {
    "type": "object",
    "properties": {
        "path": _TEXT,
        "git": _TEXT,
        "revision": {"type": "string", "pattern": "^[0-9a-f]{64}$", "$comment": "the revision that berry add writes"},
    },
    "required": ["revision"],
    "additionalProperties": False,
}
_BERRY: JsonObject = {
    "type": "object",
    "properties": {"agents": _NAMES, "exports": _NAMES, "imports": {"type": "object", "additionalProperties": _PIN}},
    "additionalProperties": False,
}
_DEFINITION: JsonObject = {
    "properties": {
        "name": {
            "type": "string",
            "pattern": "^[a-z0-9.-]{1,64}$",
            "$comment": "up to 64 lowercase letters, digits, hyphens and dots",
        },
        "version": _TEXT,
        "extensions": {"type": "object", "properties": {EXTENSION: _BERRY}, "additionalProperties": True},
        **dict.fromkeys(("$schema", "description", "author", "homepage", "repository", "license", "keywords"), True),
    },
    "required": ["name"],
    "additionalProperties": True,
}


class Manifest:
    """A folder without the file has an empty one."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST
        self.errors: list[Note] = []
        self.warnings: list[Note] = []
        self._text = ""
        self.written: JsonObject = self._read() if self.path.is_file() else {}
        sound = self._check() if self._text and not self.errors else {}
        ours = sound.get("extensions", {}).get(EXTENSION, {})
        self.name: str = sound.get("name", "")
        self.agents: list[str] | None = list(filter(None, ours["agents"])) if "agents" in ours else None
        self.exports: list[str] | None = list(filter(None, ours["exports"])) if "exports" in ours else None
        self.imports: dict[str, dict[str, str]] = ours.get("imports", {})
        for alias, pin in self.imports.items():
            if is_reserved(alias + "."):
                self.errors.append(self.note(("imports", alias), f"'{alias}' is kept for host tools; rename it"))
            if ("path" in pin) == ("git" in pin):
                self.errors.append(self.note(("imports", alias), f"'{alias}' needs either path or git; give one"))

    def note(self, place: Place, text: str) -> Note:
        """`place` holds the strings that lead up to the spot, in the order in which they are written."""
        offset = 0
        for step in place:
            offset = max(offset, self._text.find(f'"{step}"', offset))
        return Note(str(self.path), self._text.count("\n", 0, offset) + 1, text)

    def lists(self, name: str) -> bool:
        return name in (self.agents or ()) or name in (self.exports or ())

    def _read(self) -> JsonObject:
        line = 1
        try:
            self._text = read_saved(self.path, MAX_FILE_BYTES + 1)
            if len(self._text) > MAX_FILE_BYTES:
                text = f"the file is larger than {MAX_FILE_BYTES >> 20} MiB; shorten it"
            elif "\0" in self._text:  # As in UTF-16 without its mark.
                raise UnicodeError
            elif isinstance(value := json.loads(self._text, object_pairs_hook=self._unique), dict):
                return value
            else:
                text = 'the manifest must be a JSON object; start with {"name": "my-agents"}'
        except OSError as error:
            text = f"the file cannot be read ({error.strerror}); check its permissions"
        except UnicodeError:
            text = "the text is not UTF-8; save the file as UTF-8"
        except json.JSONDecodeError as error:
            fix = fence_fix(self._text) or "write plain JSON, with no comments or trailing commas"
            line, text = error.lineno, f"{error.msg}; {fix}"
        except (RecursionError, ValueError):
            text = "the nesting or a number is too large; simplify it"
        self.errors.append(Note(str(self.path), line, text))
        return {}

    def _unique(self, pairs: list[tuple[str, Json]]) -> JsonObject:
        value: JsonObject = {}
        for key, item in pairs:
            if key in value:
                self.errors.append(self.note((key,), f"the key '{key}' is there twice; keep one"))
            value[key] = item
        return value

    def _check(self) -> JsonObject:
        sound, faults = sound_parts(self.written, _DEFINITION)
        self.errors += [self.note(*fault) for fault in faults]
        for key in self.written.keys() - _DEFINITION["properties"].keys():
            if key in _BERRY["properties"]:
                fix = f'move it under "extensions": {{"{EXTENSION}": …}}'
            else:
                fix = suggest(key, _DEFINITION["properties"], "remove it")
            self.warnings.append(self.note((key,), f"the field '{key}' is ignored; {fix}"))
        return sound
