"""The finite output of a classifier, as the choices that a model has to make."""

from collections.abc import Sequence
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, to_json


class Alternative(NamedTuple):
    value: Json
    description: str


class Judgment(NamedTuple):
    name: str
    """The property that it fills; empty when it is the whole output."""
    description: str
    alternatives: tuple[Alternative, ...]


def judgments(schema: JsonObject) -> tuple[Judgment, ...]:
    """Raises a Failure with code `not_finite` for a schema that has no list of values."""
    if choices := alternatives(schema):
        return (Judgment("", _description(schema), choices),)
    properties = schema.get("properties")
    if not properties or "" in properties or schema.get("type", "object") != "object":
        raise _not_finite("the output")
    for name in [*properties, *schema.get("required", ())]:
        if not alternatives(properties.get(name)):
            raise _not_finite(f"the property '{name}'")
    return tuple(Judgment(name, _description(part), alternatives(part)) for name, part in properties.items())


def alternatives(schema: Json) -> tuple[Alternative, ...]:
    """Every value that `schema` lists; none if it does not list them."""
    if not isinstance(schema, dict):
        return ()
    if "const" in schema:
        return (Alternative(schema["const"], ""),)
    if "oneOf" in schema and all(branches := [alternatives(branch) for branch in schema["oneOf"]]):
        return tuple(
            Alternative(choice.value, choice.description or _description(branch))
            for branch, choices in zip(schema["oneOf"], branches, strict=True)
            for choice in choices
        )
    values = schema.get("enum", (True, False) if schema.get("type") in ("boolean", ["boolean"]) else ())
    return tuple(Alternative(value, "") for value in values)


def assemble(judgments: Sequence[Judgment], values: Sequence[Json]) -> Json:
    """The output, given the chosen value of each judgment."""
    if not judgments[0].name:
        return values[0]
    return {judgment.name: value for judgment, value in zip(judgments, values, strict=True)}


def describe(judgments: Sequence[Judgment]) -> str:
    """The alternatives and their meanings, for a prompt."""
    blocks = []
    for name, description, choices in judgments:
        lines = [description] if description else []
        lines.append(f"For {to_json(name)}, choose one of:" if name else "Choose one of:")
        lines += [f"- {to_json(value)}: {meaning}" if meaning else f"- {to_json(value)}" for value, meaning in choices]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _description(schema: JsonObject) -> str:
    return str(schema.get("description") or schema.get("title") or "").strip()


def _not_finite(what: str) -> Failure:
    return Failure(
        "not_finite",
        f"a classifier's output must be finite, and {what} is not; "
        "use const, enum, type: boolean or a oneOf of those, or make this a generator",
    )
