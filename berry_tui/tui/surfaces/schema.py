"""Turns a JSON Schema into a surface's components, and what was entered into a value."""

from dataclasses import dataclass, field

import msgspec

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.protocol.passwords import is_password
from berry_tui.protocol.surfaces import pointer
from berry_tui.protocol.surfaces.functions import list_of, text_of

_MAX_DEPTH = 5
_MAX_FIELDS = 500
_SCALARS = ("string", "number", "integer", "boolean")
_HINTS = {"string": "", "number": "a number", "integer": "a whole number", "boolean": "true or false", "json": "JSON"}
_FORMATS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDTHH:MM:SSZ", "email": "name@example.com", "uri": "https://…"}

ABSENT = object()
"""The value of a field that was left empty."""


@dataclass
class Field:
    id: str
    required: bool
    kind: str = "json"
    """A scalar type, `choice`, `object` or `json`."""
    many: bool = False
    choices: list[Json] = field(default_factory=list)
    members: dict[str, "Field"] = field(default_factory=dict)

    def read(self, data: JsonObject, defaults: JsonObject, faults: dict[str, str]) -> Json:
        """The value entered, or `ABSENT`. What is wrong goes to `faults`, by id."""
        if self.kind == "object":
            return self._read_object(data, defaults, faults)
        entered = data.get(self.id)
        value: Json = ABSENT
        try:
            if self.kind == "choice":
                picked = [self.choices[int(index)] for index in entered or ()]
                value = (picked if self.many else picked[0]) if picked else ABSENT
            elif isinstance(entered, bool):
                value = entered
            elif entered and entered.strip():
                lines = [line for line in entered.splitlines() if line.strip()]
                value = [self._parse(line) for line in lines] if self.many else self._parse(entered)
        except (ValueError, RecursionError):
            faults[self.id] = f"Enter {_HINTS[self.kind]}{' on each line' * self.many}."
            return None
        if value is ABSENT and defaults.get(self.id) and (self.many or (self.kind == "string" and not self.required)):
            return [] if self.many else ""  # The host would fill in the default that the person has cleared.
        if value is ABSENT and self.required:
            if self.many or self.kind == "boolean":
                return [] if self.many else False
            faults[self.id] = "Required."
        return value

    def _read_object(self, data: JsonObject, defaults: JsonObject, faults: dict[str, str]) -> Json:
        if not self.required and not self._entered(data, defaults):
            return ABSENT
        values = {name: member.read(data, defaults, faults) for name, member in self.members.items()}
        return {name: value for name, value in values.items() if value is not ABSENT}

    def _entered(self, data: JsonObject, defaults: JsonObject) -> bool:
        changed = (data.get(self.id) or None) != (defaults.get(self.id) or None)
        return changed or any(member._entered(data, defaults) for member in self.members.values())

    def _parse(self, text: str) -> Json:
        if self.kind == "string":
            return text
        value = msgspec.json.decode(text)
        types = {"number": (int, float), "integer": (int,), "boolean": (bool,)}
        if self.kind in types and type(value) not in types[self.kind]:
            raise ValueError
        return value


class FormPlan:
    def __init__(self, schema: JsonObject) -> None:
        self.components: list[JsonObject] = []
        self.data: JsonObject = {}
        self._schema = schema
        self._count = 0
        self.value = self._field(schema, "", required=True, depth=0)
        self._add("submit_label", "Text", text="Submit")
        self._add("cancel_label", "Text", text="Cancel")
        self._add("submit", "Button", child="submit_label", variant="primary", action={"event": {"name": "submit"}})
        self._add("cancel", "Button", child="cancel_label", action={"event": {"name": "cancel"}})
        self._add("buttons", "Row", children=["submit", "cancel"])
        self._add("root", "Column", children=[self.value.id, "buttons"])

    def _add(self, id: str, component: str, **properties: Json) -> str:
        self.components.append({"id": id, "component": component, **properties})
        return id

    def _plain(self, schema: Json) -> JsonObject:
        """`schema` with a local reference followed, and without the null of an optional value."""
        for _ in range(_MAX_DEPTH):
            schema = dict(schema) if isinstance(schema, dict) else {}
            key = next((key for key in ("anyOf", "oneOf", "allOf") if key in schema), "")
            options = [option for option in list_of(schema.get(key)) if option != {"type": "null"}]
            if str(schema.get("$ref")).startswith("#"):
                inner = pointer.read(self._schema, schema.pop("$ref")[1:])
            elif len(options) == 1:
                inner = options[0]
                del schema[key]
            else:
                break
            schema = (inner if isinstance(inner, dict) else {}) | schema
        types = [name for name in list_of(schema.get("type")) if name != "null"]
        return dict(schema, type=types[0]) if len(types) == 1 else dict(schema)

    def _field(self, schema: Json, name: str, *, required: bool, depth: int, default: Json = None) -> Field:
        schema = self._plain(schema)
        self._count += 1
        made = Field(f"field_{self._count}", required)
        default = schema.get("default") if default is None else default
        title = one_line(text_of(schema.get("title")) or name.replace("_", " ").capitalize(), 100)
        description = one_line(text_of(schema.get("description")), 500)
        members = schema.get("properties")
        if isinstance(members, dict) and members and depth < _MAX_DEPTH and self._count + len(members) <= _MAX_FIELDS:
            made.kind, needed = "object", list_of(schema.get("required"))
            for key, member in members.items():
                own = default.get(key) if isinstance(default, dict) else None
                made.members[key] = self._field(member, key, required=key in needed, depth=depth + 1, default=own)
            self._group(made, title, description, framed=depth > 0)
            return made
        made.many = schema.get("type") == "array"
        item = self._plain(schema.get("items")) if made.many else schema
        common = {"value": {"@path": f"/{made.id}"}, "description": description}
        label = title + " *" * (required and depth > 0)
        if choices := _choices(item):
            self._picker(made, choices, default, label=label, **common)
        elif schema.get("type") == "boolean":
            made.kind, self.data[made.id] = "boolean", default if isinstance(default, bool) else None
            self._add(made.id, "CheckBox", label=title or "Yes", **common)
        else:
            self._text(made, item, default, label=label, **common)
        return made

    def _group(self, group: Field, title: str, description: str, *, framed: bool) -> None:
        children = [member.id for member in group.members.values()]
        if description:
            children.insert(0, self._add(f"{group.id}_about", "Text", text=description, variant="caption"))
        if title:
            children.insert(0, self._add(f"{group.id}_title", "Text", text=f"### {title}"))
        if framed:
            self._add(group.id, "Card", child=self._add(f"{group.id}_members", "Column", children=children))
        else:
            self._add(group.id, "Column", children=children)

    def _picker(self, made: Field, choices: list[tuple[Json, str]], default: Json, **common: Json) -> None:
        made.kind, made.choices = "choice", [value for value, _ in choices]
        defaults = [] if default is None else list_of(default) if made.many else [default]
        self.data[made.id] = [str(index) for index, value in enumerate(made.choices) if value in defaults]
        self._add(
            made.id,
            "ChoicePicker",
            options=[{"label": label, "value": str(index)} for index, (_, label) in enumerate(choices)],
            variant="multipleSelection" if made.many else "mutuallyExclusive",
            displayStyle="chips" if all(len(label) <= 20 for _, label in choices) else "checkbox",
            filterable=len(choices) > 12,
            **common,
        )

    def _text(self, made: Field, item: JsonObject, default: Json, **common: Json) -> None:
        if item.get("type") in _SCALARS:
            made.kind = item["type"]
        else:
            if default is None and made.required and (made.many or item.get("type") == "object"):
                default = [] if made.many else {}
            made.many = False
        if default is not None:
            show = text_of if made.kind == "string" else to_json
            self.data[made.id] = "\n".join(map(show, list_of(default))) if made.many else show(default)
        hint = "one on each line" if made.many else _FORMATS.get(str(item.get("format")), _HINTS[made.kind])
        long = made.many or made.kind == "json" or "\n" in self.data.get(made.id, "")
        secret = is_password(item)
        variant = "longText" if long else "obscured" if secret else "shortText"
        self._add(made.id, "TextField", placeholder=hint, variant=variant, **common)


def _choices(schema: JsonObject) -> list[tuple[Json, str]]:
    if values := list_of(schema.get("enum")):
        names = list_of(schema.get("enumNames"))
        labels = names if len(names) == len(values) else values
        return [
            (value, one_line(text_of(label)) or to_json(value)) for value, label in zip(values, labels, strict=True)
        ]
    options = list_of(schema.get("oneOf") or schema.get("anyOf")) or [schema]
    options = [option for option in options if option != {"type": "null"}]
    if not all(isinstance(option, dict) and "const" in option for option in options):
        return []
    return [
        (one["const"], one_line(text_of(one.get("title", one["const"]))) or to_json(one["const"])) for one in options
    ]
