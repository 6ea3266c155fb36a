"""Filling in a form's defaults, and hiding its passwords. The host does both, so they are alike in every front end."""

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.schemas import contract
from berry_tui.protocol.content import OBSCURED
from berry_tui.protocol.passwords import is_password
from berry_tui.protocol.surfaces import pointer

MOST_DEPTH = 8
MOST_PARTS = 5000
"""These two bound the work for a schema that refers to itself."""


def with_defaults(schema: JsonObject, answer: Json) -> Json:
    """The answer with the `default` of each field that it lacks. No default ever makes a good answer bad."""
    filled = _Form(schema).fill(schema, answer, MOST_DEPTH)
    spoiled = contract(schema).violation(filled) and not contract(schema).violation(answer)
    return answer if spoiled else filled


def without_passwords(schema: JsonObject, answer: Json) -> Json:
    """The answer as a transcript may show it."""
    return _Form(schema).hide(schema, answer, MOST_DEPTH)


def passwords_in(schema: JsonObject, answer: Json) -> list[str]:
    (form := _Form(schema)).hide(schema, answer, MOST_DEPTH)
    return form.passwords


def _texts(value: Json) -> list[str]:
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    return [] if value is None or isinstance(value, bool) else [str(value)]


class _Form:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
        self._parts = 0
        self.passwords: list[str] = []
        """Those that `hide` has met."""

    def fill(self, schema: Json, value: Json, depth: int) -> Json:
        if not (depth and isinstance(value, dict | list)):
            return value
        schema = self._whole(schema, depth)
        if isinstance(value, list):
            return [self.fill(schema.get("items"), item, depth - 1) for item in value]
        filled = dict(value)
        for name, field in schema["properties"].items():
            if name in value:
                filled[name] = self.fill(field, value[name], depth - 1)
            elif self._fits(field, default := self._whole(field, depth).get("default")):
                filled[name] = self.fill(field, default, depth - 1)
            elif name in schema["required"] and (group := self.fill(field, {}, depth - 1)):
                filled[name] = group
        return filled

    def hide(self, schema: Json, value: Json, depth: int) -> Json:
        schema = self._whole(schema, depth)
        if is_password(schema):
            self.passwords += _texts(value)
            return OBSCURED
        if depth and isinstance(value, list):
            return [self.hide(schema.get("items"), item, depth - 1) for item in value]
        if depth and isinstance(value, dict):
            return {name: self.hide(schema["properties"].get(name), part, depth - 1) for name, part in value.items()}
        return value

    def _whole(self, schema: Json, depth: int) -> JsonObject:
        """A schema merged with what it refers to, with its `allOf`, and with its one option other than null."""
        self._parts += 1
        own = schema if isinstance(schema, dict) and depth and self._parts <= MOST_PARTS else {}
        options = [one for one in own.get("anyOf") or own.get("oneOf") or () if one != {"type": "null"}]
        parts = [*own.get("allOf", ()), *(options if len(options) == 1 else ())]
        if own.get("$ref", "").partition("/")[0] == "#":
            parts.append(pointer.read(self._root, own["$ref"][1:]))
        whole: JsonObject = {"properties": {}, "required": []}
        for part in (*(self._whole(part, depth - 1) for part in parts), own):
            properties = whole["properties"] | part.get("properties", {})
            whole |= part | {"properties": properties, "required": [*whole["required"], *part.get("required", ())]}
        return whole

    def _fits(self, field: Json, default: Json) -> bool:
        """Some servers give a default that its own field refuses. A default of null stands for none."""
        try:
            return default is not None and not contract(field | self._definitions).violation(default)
        except Failure:  # The field refers to another part of the form.
            return True
