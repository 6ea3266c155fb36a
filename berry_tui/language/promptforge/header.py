"""The frontmatter of a prompt."""

import re
from collections.abc import Iterator

from berry_tui.base.values import Json, JsonObject, fields, to_json
from berry_tui.base.yaml_values import Place
from berry_tui.language.shapes import sound_parts

VERSION_KEY = "promptforge"
KEYWORDS = ["thinking", "no-thinking", "frontier", "fast", "small", "creative", "chat"]
DEFAULT_ROUNDS, MOST_ROUNDS = 24, 1000

_LABEL = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_ARGUMENT_TYPES = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float)}
_TEXT: JsonObject = {"type": "string"}
_FLAG: JsonObject = {"type": "boolean"}


def _each(definition: Json) -> JsonObject:
    return {"type": "object", "additionalProperties": definition}


def _or_empty(definition: JsonObject) -> JsonObject:
    return {"anyOf": [definition, {"type": "null"}]}


def _path(segments: int, example: str) -> JsonObject:
    return _TEXT | {"pattern": "/".join([r"[^/\s]+"] * segments), "$comment": f"{segments} parts, as in {example}"}


_CAPABILITY = _path(2, "promptforge/web")
_ROLE = fields(
    keywords=_or_empty({"type": "array", "items": _TEXT | {"enum": KEYWORDS}}),
    min_context=_or_empty({"type": "integer", "minimum": 1}),
    description=_or_empty(_TEXT),
)
_ARGUMENT = fields(
    ["type"], type=_TEXT | {"enum": list(_ARGUMENT_TYPES)}, optional=_FLAG, default=True, description=_TEXT
)
_FILE = _or_empty(fields(["path"], path=_TEXT, description=_TEXT))
_HEADER = fields(
    ["name", "description"],
    name=_TEXT | {"pattern": r"\S.{0,199}", "$comment": "one line of up to 200 characters"},
    description=_TEXT,
    promptforge={"type": "integer"},
    models=_or_empty(_each(_or_empty(_ROLE))),
    capabilities=_or_empty(
        {
            "type": "array",
            "items": {"anyOf": [_CAPABILITY, fields(["ref"], ref=_CAPABILITY, optional=_FLAG, config=True)]},
        }
    ),
    tools=_or_empty(_each({"anyOf": [_path(3, "promptforge/web/fetch"), {"type": "object"}]})),
    max_tool_iterations={"type": "integer", "minimum": 1},
    args=_or_empty(_each(_ARGUMENT)),
    input=_FILE,
    output=_FILE,
)


def read_header(written: JsonObject) -> tuple[JsonObject, list[tuple[Place, str]]]:
    """The sound parts of the frontmatter, and what is wrong with the rest."""
    version = written[VERSION_KEY]
    if type(version) is int and version != 0:
        fault = f"this is PromptForge version {version}, and Berry runs version 0; write the prompt for promptforge: 0"
        return {key: written[key] for key in ("name",) if isinstance(written.get(key), str)}, [((VERSION_KEY,), fault)]
    header, faults = sound_parts(written, _HEADER)
    header = {key: value for key, value in header.items() if value is not None}
    return header, [*faults, *_faults(header)]


def _faults(header: JsonObject) -> Iterator[tuple[Place, str]]:
    if header.get("max_tool_iterations", 0) > MOST_ROUNDS:
        yield ("max_tool_iterations",), f"max_tool_iterations is too large; use 1 to {MOST_ROUNDS}"
    for key in ("models", "tools", "args"):
        for label in header.get(key, ()):
            if not _LABEL.fullmatch(label):
                yield (key, label), f"{label[:80]!r} is no name; use a letter, then up to 63 letters, digits, _ or -"
    for alias, path in header.get("tools", {}).items():
        if alias == "open":
            yield ("tools", alias), "the key 'open' under tools is reserved; choose another alias"
        elif isinstance(path, dict):
            fix = f"give the tool's path, as in {alias}: promptforge/web/search"
            yield ("tools", alias), f"'{alias}' is a fuzzy slot (want), and Berry matches no tool by meaning; {fix}"
    for name, argument in header.get("args", {}).items():
        default = argument.get("default")
        if default is not None and type(default) not in _ARGUMENT_TYPES[argument["type"]]:
            yield ("args", name, "default"), f"the default of '{name}' is not of type {argument['type']}; change one"


def input_schema(header: JsonObject) -> JsonObject:
    """It tells a calling model what to send and refuses nothing, since a prompt judges its own input."""
    if "args" in header:
        fields = dict(header["args"])
        if file := header.get("input"):
            fields[file["path"]] = {"type": "string", "description": file.get("description", "The file's text.")}
        return {"description": f"A JSON object with these fields: {to_json(fields)}"}
    return {"description": header.get("input", {}).get("description", "Text.")}
