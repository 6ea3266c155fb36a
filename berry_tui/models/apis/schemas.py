"""An answer's schema in the strict form that servers enforce, and the answer back in the form that was asked for."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from berry_tui.base.values import JSON_TYPES, Json, JsonObject, to_json
from berry_tui.models.apis.tool_schemas import portable
from berry_tui.models.http import wire_json

_UNIONS = {"oneOf", "anyOf", "allOf"}
_DEFINITIONS = ("$defs", "definitions")
_OPEN_ENDED = {"allOf", "patternProperties", "prefixItems", "if", "dependentSchemas"}
_FENCED = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)
_MAX_DEPTH = 10
_MAX_PARTS = 5000
_MAX_REPEATS = 256

Restore = Callable[[Json], Json]


def is_object(schema: JsonObject | None) -> bool:
    """Whether servers take this schema as a root."""
    return isinstance(schema, dict) and schema.get("type") == "object" and _UNIONS.isdisjoint(schema)


def wrapped(schema: JsonObject, name: str) -> JsonObject:
    """An object whose one property, `name`, is of this schema."""
    inner = _rebased(schema, f"#/properties/{name}")
    inner.pop("$schema", None)
    definitions = {key: inner.pop(key) for key in _DEFINITIONS if key in inner}
    return {
        "type": "object",
        "properties": {name: inner},
        "required": [name],
        "additionalProperties": False,
    } | definitions


def _rebased(node: Json, root: str) -> Json:
    if isinstance(node, list):
        return [_rebased(item, root) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _rebased(value, root) for key, value in node.items()}
    target = node.get("$ref")
    if isinstance(target, str) and re.match(r"#(?:$|/(?!\$defs/|definitions/))", target):
        copy["$ref"] = root + target[1:]
    return copy


class OutputFormat:
    """How one schema is asked for, and how the answer is read."""

    def __init__(self, schema: JsonObject, *, bounds: bool) -> None:
        self._wrapped = not is_object(schema)
        root = wrapped(schema, "value") if self._wrapped else schema
        # A grammar is never shown to the model, and neither are the descriptions in it.
        self.instruction = f"Give your final answer as JSON alone, matching this JSON Schema:\n{to_json(root)}"
        try:
            self.schema, self._restore = _Closer(root, bounds).close(root, 0)
            self.strict = True
        except _Open:
            self.schema, renames = portable(root)
            self._restore, self.strict = partial(renames.applied, back=True), False

    def read(self, text: str) -> str:
        """JSON of the original schema. What cannot be read is left for the caller's check to quote."""
        fenced = _FENCED.fullmatch(text.strip())
        try:
            value = self._restore(wire_json.decode(fenced[1] if fenced else text))
        except ValueError:
            return text
        if self._wrapped and isinstance(value, dict) and value.keys() == {"value"}:
            value = value["value"]
        return to_json(value)


def output_format(schema: JsonObject, *, bounds: bool) -> OutputFormat:
    return _output_format(wire_json.encode(schema), bounds)


@lru_cache(maxsize=256)
def _output_format(schema: bytes, bounds: bool) -> OutputFormat:
    return OutputFormat(wire_json.decode(schema), bounds=bounds)


class _Open(Exception):
    """The schema allows values that a closed one cannot."""


def _unchanged(value: Json) -> Json:
    return value


class _Closer:
    """Rewrites a schema with closed objects, every property required, nulls for optional ones and no references."""

    def __init__(self, root: JsonObject, bounds: bool) -> None:
        self._root = root
        self._bounds = bounds
        self._parts = 0

    def close(self, node: Json, depth: int) -> tuple[JsonObject, Restore]:
        self._parts += 1
        if not isinstance(node, dict) or depth > _MAX_DEPTH or self._parts > _MAX_PARTS or node.keys() & _OPEN_ENDED:
            raise _Open
        if "$ref" in node:
            return self.close(self._referred(node), depth + 1)
        closed = {key: node[key] for key in ("type", "description") if key in node}
        if branches := node.get("anyOf") or node.get("oneOf"):
            if "properties" in node or "items" in node:
                raise _Open
            inherited = {"type": closed.pop("type")} if "type" in closed else {}
            return self._union(
                closed, [inherited | item if isinstance(item, dict) else item for item in branches], depth
            )
        if "const" in node or "enum" in node:
            return closed | _listed([node["const"]] if "const" in node else node["enum"]), _unchanged
        if "type" not in node:
            raise _Open
        if self._bounds:
            closed |= {key: node[key] for key in ("minimum", "maximum") if key in node}
            counts = ("minItems", "maxItems", "minLength", "maxLength")
            closed |= {key: node[key] for key in counts if key in node and node[key] <= _MAX_REPEATS}
        if "object" in node["type"] and "array" in node["type"]:
            raise _Open
        if "object" in node["type"]:
            return self._object(closed, node, depth)
        if "array" in node["type"]:
            closed["items"], restore = self.close(node.get("items"), depth + 1)
            return closed, lambda value: [restore(item) for item in value] if isinstance(value, list) else value
        return closed, _unchanged

    def _referred(self, node: JsonObject) -> JsonObject:
        target: Json = self._root
        for step in node["$ref"].removeprefix("#/").split("/"):
            target = target.get(step) if isinstance(target, dict) else None
        if not isinstance(target, dict) or node.keys() - {"$ref", "description", "title"}:
            raise _Open
        return target

    def _union(self, closed: JsonObject, branches: list[Json], depth: int) -> tuple[JsonObject, Restore]:
        options = [self.close(branch, depth + 1) for branch in branches]

        def restore(value: Json) -> Json:
            return next((restore(value) for option, restore in options if _fits(value, option)), value)

        return closed | {"anyOf": [option for option, _ in options]}, restore

    def _object(self, closed: JsonObject, node: JsonObject, depth: int) -> tuple[JsonObject, Restore]:
        declared, required = node.get("properties", {}), node.get("required", ())
        if node.get("additionalProperties", not declared) is not False or set(required) - declared.keys():
            raise _Open
        if self._bounds and "$ref" in declared:  # llama.cpp would take it for a reference.
            raise _Open
        properties, restores, padded = {}, {}, set()
        for name, child in declared.items():
            properties[name], restores[name] = self.close(child, depth + 1)
            if name not in required and not _fits(None, properties[name]):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
                padded.add(name)

        def restore(value: Json) -> Json:
            if not isinstance(value, dict):
                return value
            kept = ((name, item) for name, item in value.items() if item is not None or name not in padded)
            return {name: restores.get(name, _unchanged)(item) for name, item in kept}

        return closed | {"properties": properties, "required": list(properties), "additionalProperties": False}, restore


def _listed(values: list[Json]) -> JsonObject:
    if any(isinstance(value, dict | list) for value in values):
        raise _Open
    types = sorted({JSON_TYPES[type(value)] for value in values})
    if {"integer", "number"} <= set(types):
        types.remove("integer")
    return {"type": types[0] if len(types) == 1 else types, "enum": values}


def _fits(value: Json, closed: JsonObject) -> bool:
    """Whether `value` has the shape of a closed schema: enough to tell the branches of a union apart."""
    if "anyOf" in closed:
        return any(_fits(value, option) for option in closed["anyOf"])
    if "enum" in closed:
        return value in closed["enum"]
    if isinstance(value, dict):
        properties = closed.get("properties", {})
        return value.keys() == properties.keys() and all(_fits(value[name], properties[name]) for name in value)
    if isinstance(value, list):
        return "items" in closed and all(_fits(item, closed["items"]) for item in value)
    return JSON_TYPES[type(value)] in closed["type"] or (type(value) is int and "number" in closed["type"])
