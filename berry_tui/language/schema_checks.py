"""Whether a schema is one that Berry can enforce as its author meant it."""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.base.yaml_values import Place
from berry_tui.language.limits import MAX_SCHEMA_PARTS
from berry_tui.language.notes import suggest
from berry_tui.language.paths import path_of
from berry_tui.language.schemas import check_payload, compile_schema

Fault = tuple[Place, str]

DIALECT = "https://json-schema.org/draft/2020-12/schema"

_HOLD_ONE = {
    *("items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"),
    *("not", "if", "then", "else", "contentSchema"),
}
_HOLD_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_HOLD_MAP = {"properties", "patternProperties", "dependentSchemas", "$defs"}
_SAME_VALUE = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}
_KEYWORDS = {
    *_HOLD_ONE,
    *_HOLD_LIST,
    *_HOLD_MAP,
    *("$schema", "$id", "$ref", "$anchor", "$dynamicRef", "$dynamicAnchor", "$comment"),
    *("type", "enum", "const", "multipleOf", "maximum", "exclusiveMaximum", "minimum", "exclusiveMinimum"),
    *("maxLength", "minLength", "pattern", "maxItems", "minItems", "uniqueItems", "maxContains", "minContains"),
    *("maxProperties", "minProperties", "required", "dependentRequired", "format", "contentEncoding"),
    *("contentMediaType", "title", "description", "deprecated", "readOnly", "writeOnly", "examples"),
}
_REPLACED = {
    "definitions": "use $defs",
    "nullable": "write type: [string, 'null']",
    "dependencies": "use dependentRequired or dependentSchemas",
}


def schema_faults(schema: Json, *, defaults: bool = False) -> list[Fault]:
    if not isinstance(schema, dict):
        return [((), "a schema must be a map; write one such as {type: string}")]
    parts = list(islice(_walk(schema, ()), MAX_SCHEMA_PARTS + 1))
    if len(parts) > MAX_SCHEMA_PARTS:
        return [((), f"the schema has more than {MAX_SCHEMA_PARTS:,} parts; simplify it")]
    faults = [fault for place, part in parts for fault in _keyword_faults(place, part, defaults)]
    if any("$ref" in part for _, part in parts) and (broken := _References(schema, parts).faults()):
        return faults + broken
    try:
        compile_schema(schema)
    except ValueError as error:
        reason = one_line(str(error).partition("\n")[0])
        place = tuple(getattr(error, "instance_path", ()))
        faults += _malformed(schema) or [(place, f"{reason}; correct the schema")]
    return faults


def _children(schema: JsonObject) -> Iterator[tuple[Place, Json]]:
    for key, value in schema.items():
        if key in _HOLD_ONE:
            yield (key,), value
        elif key in _HOLD_LIST and isinstance(value, list):
            yield from (((key, index), item) for index, item in enumerate(value))
        elif key in _HOLD_MAP and isinstance(value, dict):
            yield from (((key, name), item) for name, item in value.items())


def _walk(schema: Json, place: Place) -> Iterator[tuple[Place, JsonObject]]:
    if isinstance(schema, dict):
        yield place, schema
        for step, child in _children(schema):
            yield from _walk(child, place + step)


def _keyword_faults(place: Place, part: JsonObject, defaults: bool) -> Iterator[Fault]:
    for key, value in part.items():
        if key == "default":
            if not defaults:
                yield (*place, key), "'default' would never be applied; remove it, and supply the value in code"
        elif key not in _KEYWORDS:
            fix = _REPLACED.get(key) or suggest(key, _KEYWORDS, "remove it, or put a property under 'properties'")
            yield (*place, key), f"'{key}' is not a JSON Schema keyword; {fix}"
        elif key == "$schema" and value not in (DIALECT, DIALECT + "#"):
            yield (*place, key), "schemas are JSON Schema 2020-12; remove $schema"


def _malformed(schema: JsonObject) -> list[Fault]:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    faults: dict[Place, str] = {}
    for whole in islice(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema), 200):
        error = best_match([whole])
        error = next((branch for branch in error.context or () if branch.validator == "enum"), error)
        place = tuple(error.absolute_path)
        if "type" in place[-2:] and error.instance is None:
            text = "null without quotes is not the name of a type; write 'null'"
        elif error.validator_value == ["object", "boolean"]:
            text = f"{one_line(repr(error.instance), 60)} is not a schema; write a map such as {{type: string}}"
        else:
            allowed = error.validator_value if error.validator == "enum" else ()
            text = f"{one_line(error.message)}; {suggest(str(error.instance), allowed, f'correct {place[-1]}')}"
        faults.setdefault(place, text)
    return list(faults.items())


class _References:
    """Finds `$ref`s that lead nowhere, and those that would make one check go on for ever."""

    def __init__(self, root: JsonObject, parts: list[tuple[Place, JsonObject]]) -> None:
        self._parts = parts
        self._by_place = dict(parts)
        self._root = root
        self._named = {part["$id"]: part for _, part in parts if isinstance(part.get("$id"), str)}
        for key in ("$anchor", "$dynamicAnchor"):
            self._named |= {f"#{part[key]}": part for _, part in parts if key in part}
        self._targets: dict[int, Json] = {}
        self._weights: dict[int, int] = {}

    def faults(self) -> list[Fault]:
        faults: list[Fault] = []
        referring = [(place, part) for place, part in self._parts if isinstance(part.get("$ref"), str)]
        for place, part in referring:
            self._targets[id(part)] = target = self._resolve(place, part["$ref"])
            if not isinstance(target, dict | bool):
                text = f"$ref {part['$ref']} is not in this schema, and is never fetched; put the schema under $defs"
                faults.append(((*place, "$ref"), text))
        for place, part in referring:
            if self._weight(part, 0) > MAX_SCHEMA_PARTS:
                text = "this $ref loops or multiplies without reading further into the value; simplify the schema"
                return [*faults, ((*place, "$ref"), text)]
        return faults

    def _resolve(self, place: Place, reference: str) -> Json:
        if reference in self._named:
            return self._named[reference]
        base, _, pointer = reference.partition("#")
        around = (self._by_place.get(place[:length], {}) for length in range(len(place), 0, -1))
        target = self._named.get(base) if base else next((part for part in around if "$id" in part), self._root)
        first, *keys = unquote(pointer).split("/")
        for key in keys:
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return None if first else target

    def _weight(self, part: Json, depth: int) -> int:
        if not isinstance(part, dict):
            return 0
        if depth > 100:
            return MAX_SCHEMA_PARTS + 1
        if id(part) not in self._weights:
            self._weights[id(part)] = MAX_SCHEMA_PARTS + 1  # What a loop finds when it comes back here.
            applied = [self._targets.get(id(part))]
            applied += [child for step, child in _children(part) if step[0] in _SAME_VALUE]
            self._weights[id(part)] = 1 + sum(self._weight(child, depth + 1) for child in applied)
        return self._weights[id(part)]


def schema_problems(schema: Json) -> list[str]:
    """What is wrong with a schema given at run time. It may have a `default`, which a form can show."""
    try:
        check_payload(schema)
    except Failure as failure:
        return [failure.message]
    return [one_line(f"{path_of(place)}: {text}", 500) for place, text in schema_faults(schema, defaults=True)]
