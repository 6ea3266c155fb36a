"""Checks frontmatter and manifests against their definitions, in an author's terms.

The definitions are a small part of JSON Schema. A validator would cost start-up time, and could not hand back the
sound parts of a faulty value, which the build goes on with to find its other errors.
"""

import re

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.base.yaml_values import Place
from berry_tui.language.notes import suggest

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a map"),
    "array": ((list,), "a list"),
    "string": ((str,), "text"),
    "boolean": ((bool,), "true or false"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "null": ((type(None),), "null"),
}
_FAULTY = object()


def sound_parts(value: JsonObject, definition: JsonObject) -> tuple[JsonObject, list[tuple[Place, str]]]:
    """`value` without the parts that break `definition`, and what is wrong with each. Faulty items become None."""
    faults: list[tuple[Place, str]] = []
    return _map(value, definition, (), faults), faults


def _has_type(value: Json, definition: JsonObject) -> bool:
    if "type" not in definition:
        return True
    kind = definition["type"]
    return isinstance(value, _TYPES[kind][0]) and (kind == "boolean" or not isinstance(value, bool))


def _label(place: Place) -> str:
    return ".".join(step for step in place if isinstance(step, str))


def _check(value: Json, definition: JsonObject, place: Place, faults: list[tuple[Place, str]]) -> Json:
    options = definition.get("anyOf", [definition])
    chosen = next((option for option in options if _has_type(value, option)), None)
    fault = _wrong_type(value, definition) if chosen is None else _wrong_value(value, chosen)
    if fault or chosen is None:
        subject = f"an entry of {_label(place)}" if isinstance(place[-1], int) else _label(place)
        faults.append((place, f"{subject} {fault}"))
        return _FAULTY
    if "items" in chosen:
        items = [_check(item, chosen["items"], (*place, index), faults) for index, item in enumerate(value)]
        return [None if item is _FAULTY else item for item in items]
    if "additionalProperties" in chosen:
        kept = _map(value, chosen, place, faults)
        return kept if all(key in kept for key in chosen.get("required", ())) else _FAULTY
    return value


def _wrong_type(value: Json, definition: JsonObject) -> str:
    kinds = [option["type"] for option in definition.get("anyOf", [definition])]
    if examples := definition.get("examples"):
        fix = f"write it like {to_json(examples[0])}"
    elif "array" in kinds:
        fix = "put it in [brackets]"
    else:
        fix = "put quotes around it" if kinds == ["string"] and value is not None else "change it"
    found = "empty" if value is None else one_line(to_json(value), 60)
    return f"must be {' or '.join(_TYPES[kind][1] for kind in kinds)}, and is {found}; {fix}"


def _wrong_value(value: Json, definition: JsonObject) -> str | None:
    if (allowed := definition.get("enum")) and value not in allowed:
        return f"cannot be {value[:60]!r}; {suggest(value, allowed, 'use ' + ' or '.join(allowed))}"
    if "pattern" in definition and not re.fullmatch(definition["pattern"], value):
        return f"cannot be {value[:60]!r}; use {definition['$comment']}"
    if "minimum" in definition and value < definition["minimum"]:
        return f"cannot be {value}; use {definition['minimum']} or more"
    if "exclusiveMinimum" in definition and value <= definition["exclusiveMinimum"]:
        return f"cannot be {value}; use more than {definition['exclusiveMinimum']}"
    if isinstance(value, dict | list) and not value and definition.keys() & {"minItems", "minProperties"}:
        return "is empty; give it an entry"
    if "maxProperties" in definition and len(value) > definition["maxProperties"]:
        return f"has several keys ({', '.join(value)}); indent the options further than the name"
    return None


def _map(value: JsonObject, definition: JsonObject, place: Place, faults: list[tuple[Place, str]]) -> JsonObject:
    properties = definition.get("properties", {})
    kept = {}
    for key, item in value.items():
        inner = properties.get(key, definition["additionalProperties"])
        if inner is False:
            fix = suggest(key, properties, f"use one of {', '.join(properties)}")
            faults.append(((*place, key), f"unknown key {_label((*place, key))[:200]!r}; {fix}"))
        elif (checked := item if inner is True else _check(item, inner, (*place, key), faults)) is not _FAULTY:
            kept[key] = checked
    for key in definition.get("required", ()):
        if key not in value:
            faults.append((place, f"'{_label((*place, key))}' is missing; add it"))
    return kept
