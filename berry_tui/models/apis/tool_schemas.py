"""A tool's input schema in the small part of JSON Schema that every server takes and passes on to its model.

Servers compile a schema to a grammar, or convert it to a form of their own. One keyword that they cannot handle fails
the whole request, or is dropped unseen. So every part gets a type, references are written out, and any other rule is
quoted in the description. The runtime still checks each call against the original schema.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

import msgspec

from berry_tui.base.values import JSON_TYPES, Json, JsonObject, to_json

MAX_REPEATS = 1000
"""A grammar spells out each repeat. This bounds the product of the lengths and counts that are nested in each other."""
_MAX_PARTS = 20_000
_MAX_DEPTH = 24
_MAX_NUMBER = 2**31 - 1
_MAX_QUOTE = 500

_RANGE = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}
_TYPED_KEYWORDS = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems", *_COUNTS["array"]),
    "string": ("pattern", "format", *_COUNTS["string"]),
    "number": _RANGE,
}
_QUOTED = (
    *("pattern", "format", "multipleOf", "uniqueItems", "contains", "examples", "not", "if", "then", "else"),
    *("patternProperties", "propertyNames", "minProperties", "maxProperties", "dependentRequired"),
)
_NOTES = ("title", "description", "default")
_ODD_CHARACTER = re.compile(r"[^A-Za-z0-9_.-]")

_FLAT: list[JsonObject] = [{"type": kind} for kind in ("string", "number", "boolean", "object")]
_LIST: JsonObject = {"type": "array", "items": {"anyOf": [*_FLAT, {"type": "array", "items": {"anyOf": _FLAT}}]}}
_ANY_VALUE = [*_FLAT, _LIST, {"type": "null"}]


class Renames(msgspec.Struct):
    """The properties that have another name on the wire, at one place in an input and below it."""

    wire_names: dict[str, str] = {}
    inside: dict[str | None, "Renames"] = {}
    """By a property's own name, or by None for a list's items and a map's values."""

    def __bool__(self) -> bool:
        return bool(self.wire_names) or any(self.inside.values())

    def at(self, name: str | None) -> "Renames":
        return self.inside.setdefault(name, Renames())

    def applied(self, value: Json, *, back: bool = False) -> Json:
        """An input under its names on the wire, or with `back` under its own again."""
        if isinstance(value, list) and None in self.inside:
            return [self.inside[None].applied(item, back=back) for item in value]
        if not isinstance(value, dict):
            return value
        own_names = {wire: own for own, wire in self.wire_names.items()} if back else {}
        renamed = {}
        for name, item in value.items():
            own: str = own_names.get(name) or name
            inner = self.inside.get(own, self.inside.get(None))
            renamed[own if back else self.wire_names.get(own, own)] = inner.applied(item, back=back) if inner else item
        return renamed


def portable(schema: JsonObject, *, plain_inputs: bool = False) -> tuple[JsonObject, Renames]:
    """With `plain_inputs`, the outermost properties get names of ASCII letters, digits, `_`, `.` and `-`."""
    renames = Renames()
    return _Rewriter(schema, renames if plain_inputs else None).rewrite(schema, _Place(renames)), renames


class _Place(msgspec.Struct, frozen=True):
    renames: Renames
    depth: int = 0
    repeats: int = 1
    """How many times a grammar repeats what is here."""
    references: tuple[str, ...] = ()
    """Those that were followed to get here."""

    def inside(self, name: str | None, repeats: int = 1) -> "_Place":
        return _Place(self.renames.at(name), self.depth + 1, self.repeats * repeats, self.references)

    def beside(self, *references: str) -> "_Place":
        return _Place(self.renames, self.depth + 1, self.repeats, self.references + references)


class _Rewriter:
    def __init__(self, root: JsonObject, plain_at: Renames | None) -> None:
        self._root = root
        self._plain_at = plain_at
        self._parts = 0
        self._room = 100 + len(to_json(root)) // 10
        """The parts after which nested references are only outlined: about four times as many as the schema has."""

    def rewrite(self, given: Json, place: _Place) -> JsonObject:
        self._parts += 1
        node, place = self._flattened(given, place)
        if place.depth > _MAX_DEPTH or self._parts > _MAX_PARTS:
            node = _outline(node)
        notes = {key: node[key] for key in _NOTES if key in node and '"$ref"' not in to_json(node[key])}
        quoted = {key: node[key] for key in _QUOTED if key in node}
        branches = [one for one in _list(node.get("anyOf") or node.get("oneOf")) if one is not False]
        if branches and "properties" in node:
            # No grammar can hold both, so every branch's properties are offered.
            quoted["anyOf"] = branches
            for branch in branches:
                more = _table(self._flattened(branch, place)[0].get("properties"))
                node = node | {"properties": more | _table(node["properties"])}
            options = self._typed(node, place, quoted)
        elif branches:
            shared = {key: node[key] for key in node.keys() - {"anyOf", "oneOf", *_NOTES, *_QUOTED}}
            rewritten = (self.rewrite(shared | _table(branch), place.beside()) for branch in branches)
            options = [option for one in rewritten for option in (one["anyOf"] if one.keys() == {"anyOf"} else [one])]
        else:
            options = self._typed(node, place, quoted)
        result = (options[0] if len(options) == 1 else {"anyOf": options}) | notes
        quoted = {key: value for key, value in quoted.items() if len(to_json(value)) <= _MAX_QUOTE}
        return _noted(result, f"Schema: {to_json(quoted)}") if quoted else result

    def _flattened(self, given: Json, place: _Place) -> tuple[JsonObject, _Place]:
        """A part, merged with what it refers to and with its `allOf`. A part inside itself is written out once more."""
        node = dict(_table(given))
        parts = _list(node.pop("allOf", None))
        if isinstance(reference := node.pop("$ref", None), str):
            target, place = self._referred(reference), place.beside(reference)
            is_costly = self._parts > self._room and '"$ref"' in to_json(target)
            if is_costly or place.references.count(reference) > 2:
                target = _noted(
                    _outline(target), f"In the form of {reference.rpartition('/')[2].strip('#') or 'the input'}."
                )
            parts = [target, *parts]
        for part in parts if place.depth <= _MAX_DEPTH and self._parts <= _MAX_PARTS else ():
            self._parts += 1
            inner, deeper = self._flattened(part, place.beside())
            place = _Place(place.renames, place.depth, place.repeats, deeper.references)
            node = _merged(inner, node)
        return node, place

    def _referred(self, reference: str) -> JsonObject:
        target: Json = self._root if reference.startswith("#") else None
        for step in reference.split("/")[1:] if reference == "#" or reference.startswith("#/") else [reference]:
            name = unquote(step).replace("~1", "/").replace("~0", "~")
            target = {str(at): one for at, one in enumerate(target)} if isinstance(target, list) else target
            target = _table(target).get(name)
        return _table(target)

    def _typed(self, node: JsonObject, place: _Place, quoted: JsonObject) -> list[JsonObject]:
        """One schema for each type that a value may have. What they cannot say is added to `quoted`."""
        values = [node["const"]] if "const" in node else _list(node.get("enum"))
        if not all(isinstance(value, str) for value in values):
            # Gemini lists only text.
            quoted["enum"] = values
        if values:
            return _listed(values)
        stated = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
        kinds = [kind for kind in JSON_TYPES.values() if kind in stated]
        kinds = kinds or [kind for kind, keywords in _TYPED_KEYWORDS.items() if node.keys() & keywords]
        return [self._of_type(kind, node, place, quoted) for kind in kinds] or _ANY_VALUE

    def _of_type(self, kind: str, node: JsonObject, place: _Place, quoted: JsonObject) -> JsonObject:
        result: JsonObject = {"type": kind}
        for key in _RANGE if kind in ("integer", "number") else _COUNTS.get(kind, ()):
            bound = node.get(key)
            if isinstance(bound, bool) or not isinstance(bound, int | float) or abs(bound) > _MAX_NUMBER:
                continue
            if kind == "number":
                result[key] = bound
            elif not bound % 1 and (kind == "integer" or 0 <= bound * place.repeats <= MAX_REPEATS):
                result[key] = int(bound)
            elif bound < 2 * MAX_REPEATS or key.startswith("min"):
                # A far limit is seldom met, and is not worth its words in every request.
                quoted[key] = bound
        if kind == "object":
            result |= self._object(node, place)
        elif kind == "array":
            items = node.get("items")
            if listed := _list(node.get("prefixItems")) or _list(items):
                quoted["prefixItems"] = listed
                items = {"anyOf": [*listed, items] if isinstance(items, dict) else listed}
            repeats = max(result.get("maxItems", 1), result.get("minItems", 1), 1)
            result["items"] = self.rewrite(items, place.inside(None, repeats)) if _table(items) else _LIST["items"]
        return result

    def _object(self, node: JsonObject, place: _Place) -> JsonObject:
        required = list(dict.fromkeys(name for name in _list(node.get("required")) if isinstance(name, str)))
        declared = {name: one for name, one in _table(node.get("properties")).items() if one is not False}
        declared |= {name: {} for name in required if name not in declared}
        names, properties = place.renames.wire_names, {}
        for name, inner in declared.items():
            if name not in names and (wire := self._wire_name(name, place)) != name:
                while wire in declared or wire in names.values():
                    wire = f"_{wire}" if len(wire) < 64 else f"{wire[:55]}_{len(names)}"
                names[name] = wire
            rewritten = self.rewrite(inner, place.inside(name))
            properties[names.get(name, name)] = _noted(rewritten, f"Stands for {name}.") if name in names else rewritten
        result: JsonObject = {"properties": properties} if properties or "properties" in node else {}
        if required:
            result["required"] = [names.get(name, name) for name in required]
        others = True if "patternProperties" in node else node.get("additionalProperties")
        if others is not None:
            result["additionalProperties"] = (
                self.rewrite(others, place.inside(None)) if _table(others) else others is not False
            )
        return result

    def _wire_name(self, name: str, place: _Place) -> str:
        if place.renames is self._plain_at:
            return _ODD_CHARACTER.sub("_", name)[: 60 if len(name) > 64 else 64] or "_"
        # Servers take a property named `$ref` or `$id` for the keyword.
        return f"_{name[1:]}" if name.startswith("$") else name


def _table(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _outline(node: Mapping[str, Json]) -> JsonObject:
    return {key: node[key] for key in ("type", "description") if key in node}


def _noted(schema: JsonObject, note: str) -> JsonObject:
    return schema | {"description": f"{schema.get('description') or ''} {note}".lstrip()}


def _merged(under: JsonObject, over: JsonObject) -> JsonObject:
    merged = under | over
    if "properties" in under and "properties" in over:
        first, second = _table(under["properties"]), _table(over["properties"])
        both = {name: {"allOf": [second[name], first[name]]} for name in first if name in second}
        merged["properties"] = first | second | both
    if "required" in merged:
        merged["required"] = _list(under.get("required")) + _list(over.get("required"))
    return merged


def _listed(values: list[Json]) -> list[JsonObject]:
    by_type: dict[str, list[Json]] = {}
    for value in values:
        by_type.setdefault(JSON_TYPES[type(value)], []).append(value)
    return [
        _LIST if kind == "array" else {"type": kind} if kind in ("object", "null") else {"type": kind, "enum": listed}
        for kind, listed in by_type.items()
    ]
