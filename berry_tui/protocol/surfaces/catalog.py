"""The components and functions of A2UI v1.0's basic catalog, Berry's four components, and a surface's limits.

A *shape* says what a value may be: a type, a tuple of allowed strings, a one-item list for a list of that shape,
a dict for an object (`?` ends the name of an optional key), or one of the classes below.
"""

from enum import Enum, auto
from typing import Any

from msgspec import Struct

from berry_tui.base.values import JsonObject

CATALOG_ID = "https://a2ui.org/specification/v1_0/catalogs/basic/catalog.json"

MAX_BYTES = 1_000_000
MAX_COMPONENTS = 2_000
MAX_SHOWN = 5_000
MAX_DEPTH = 32
MAX_TEXT = 50_000
MAX_CHARACTERS = 2_000_000
TEXT_COST = 5
"""How many times a Text's characters count, since Markdown is slow to lay out."""

Shape = Any


class Special(Enum):
    VALUE = auto()
    """Any JSON, with bindings and calls anywhere inside."""
    CHILD = auto()
    BINDING = auto()
    CALL = auto()
    PATH = auto()
    PATTERN = auto()


class Either(Struct, frozen=True):
    shapes: tuple[Shape, ...]


class Named(Struct, frozen=True):
    """An object with any keys, but for those that start as `reserved` does."""

    shape: Shape
    reserved: str = "@(?!@)"


class AtLeast(Struct, frozen=True):
    """A list's least length, or a number's least value."""

    least: int
    shape: Shape


def _dynamic(*literals: Shape) -> Either:
    return Either((*literals, Special.BINDING, Special.CALL))


_PLAIN_ICONS = (
    "accountCircle ◉ add + arrowBack ← arrowForward → attachFile § calendarToday ▦ call ✆ camera ◘ check ✓ close ✕ "
    "delete ⌫ download ↓ edit ✎ event ▦ error ✗ fastForward » favorite ♥ favoriteOff ♡ folder ▤ help ? home ⌂ info ⓘ "
    "locationOn ⌖ lock ■ lockOpen □ mail ✉ menu ≡ moreVert ⋮ moreHoriz ⋯ notificationsOff ○ notifications ● pause ‖ "
    "payment ¤ person ☺ phone ✆ photo ▣ play ► print ⎙ refresh ↻ rewind « search ⌕ send ➤ settings ⚙ share ↗ "
    "shoppingCart ⊔ skipNext ⇥ skipPrevious ⇤ star ★ starHalf ⯪ starOff ☆ stop ■ upload ↑ visibility ◉ "
    "visibilityOff ◌ volumeDown ♩ volumeMute · volumeOff × volumeUp ♫ warning !"
)
ICONS = dict(zip(_PLAIN_ICONS.split()[::2], _PLAIN_ICONS.split()[1::2], strict=True))

_TEXT, _NUMBER, _BOOLEAN = _dynamic(str), _dynamic(float), _dynamic(bool)
_CHILD, _VALUE = Special.CHILD, Special.VALUE
_CHILDREN = Either(([_CHILD], {"componentId": _CHILD, "path": Special.PATH}))
_ALIGN = ("start", "center", "end", "stretch")
_BOX = {"children": _CHILDREN, "justify?": (*_ALIGN, "spaceAround", "spaceBetween", "spaceEvenly"), "align?": _ALIGN}
_CHECKED = {"checks?": [{"condition": _dynamic(), "message?": str}]}
_EVENT = {"name": str, "userMessage?": _TEXT, "context?": Named(_VALUE, reserved="@(path|call)$")}

PREFIXED = {f"@{name}": name for name in ("checks", "accessibility", "metadata", "catalogId")}
"""A2UI writes these properties with an @, and also reads them without. They are checked and stored without."""

COMMON = {
    "id": str,
    "component": str,
    "weight?": float,
    "catalogId?": (CATALOG_ID,),
    "accessibility?": {
        "label?": _TEXT,
        "description?": _TEXT,
        "live?": ("off", "polite", "assertive"),
        "hidden?": _BOOLEAN,
    },
    "metadata?": {"extensions?": dict},
}

COMPONENTS: dict[str, dict[str, Shape]] = {
    "Text": {"text": _TEXT, "variant?": ("body", "caption")},
    "Image": {
        "url": _TEXT,
        "description?": _TEXT,
        "fit?": ("contain", "cover", "fill", "none", "scaleDown"),
        "variant?": ("icon", "avatar", "smallFeature", "mediumFeature", "largeFeature", "header"),
    },
    "Icon": {"name": Either((tuple(ICONS), Special.BINDING, {"svgPath": _TEXT}))},
    "Video": {"url": _TEXT, "posterUrl?": _TEXT},
    "AudioPlayer": {"url": _TEXT, "description?": _TEXT},
    "Row": _BOX,
    "Column": _BOX,
    "List": {"children": _CHILDREN, "direction?": ("vertical", "horizontal"), "align?": _ALIGN},
    "Card": {"child": _CHILD},
    "Tabs": {"tabs": AtLeast(1, [{"title": _TEXT, "child": _CHILD}])},
    "Modal": {"trigger": _CHILD, "content": _CHILD},
    "Divider": {"axis?": ("horizontal", "vertical")},
    "Button": {
        "child": _CHILD,
        "action": Either(({"event": _EVENT}, {"functionCall": Special.CALL})),
        "variant?": ("default", "primary", "borderless"),
        **_CHECKED,
    },
    "TextField": {
        "label": _TEXT,
        "value?": _TEXT,
        "placeholder?": _TEXT,
        "variant?": ("shortText", "longText", "number", "obscured"),
        **_CHECKED,
    },
    "CheckBox": {"label": _TEXT, "value": _BOOLEAN, **_CHECKED},
    "ChoicePicker": {
        "options": [{"label": _TEXT, "value": str}],
        "value": _dynamic([str]),
        "label?": _TEXT,
        "variant?": ("mutuallyExclusive", "multipleSelection"),
        "displayStyle?": ("checkbox", "chips"),
        "filterable?": bool,
        **_CHECKED,
    },
    "Slider": {"value": _NUMBER, "max": float, "min?": float, "steps?": AtLeast(1, int), "label?": _TEXT, **_CHECKED},
    "DateTimeInput": {
        "value": _TEXT,
        "label?": _TEXT,
        "enableDate?": bool,
        "enableTime?": bool,
        "min?": _TEXT,
        "max?": _TEXT,
        **_CHECKED,
    },
    "Table": {
        "columns": AtLeast(1, [Either((str, {"key": str, "label?": _TEXT, "align?": ("start", "end")}))]),
        "rows": _dynamic([Either(([_VALUE], Named(_VALUE)))]),
    },
    "Progress": {"value": _NUMBER, "max?": _NUMBER, "label?": _TEXT},
    "Chart": {
        "values": _dynamic([_NUMBER]),
        "variant?": ("line", "bar", "sparkline"),
        "label?": _TEXT,
        "labels?": _dynamic([_TEXT]),
        "min?": _NUMBER,
        "max?": _NUMBER,
    },
    "Diff": {"diff": _TEXT},
}

INPUTS = frozenset({"TextField", "CheckBox", "ChoicePicker", "Slider", "DateTimeInput"})
MEDIA = {"Image": "Image", "Video": "Video", "AudioPlayer": "Audio"}

_DIGITS = {"value": _NUMBER, "decimals?": _NUMBER, "grouping?": _BOOLEAN}
FUNCTIONS: dict[str, dict[str, Shape]] = {
    "required": {"value": _VALUE},
    "regex": {"value": _TEXT, "pattern": Special.PATTERN},
    "length": {"value": _TEXT, "min?": AtLeast(0, int), "max?": AtLeast(0, int)},
    "numeric": {"value": _NUMBER, "min?": float, "max?": float},
    "email": {"value": _TEXT},
    "formatString": {"value": _TEXT},
    "formatNumber": _DIGITS,
    "formatCurrency": {**_DIGITS, "currency": _TEXT},
    "formatDate": {"value": _VALUE, "format": _TEXT},
    "pluralize": {"value": _NUMBER, "other": _TEXT, **dict.fromkeys(("zero?", "one?", "two?", "few?", "many?"), _TEXT)},
    "openUrl": {"url": _TEXT},
    "and": {"values": AtLeast(2, [_BOOLEAN])},
    "or": {"values": AtLeast(2, [_BOOLEAN])},
    "not": {"value": _BOOLEAN},
    "@index": {"offset?": _NUMBER},
}


def child_ids(component: JsonObject) -> list[str]:
    """The ids that a valid component names, in the order they are shown."""
    if isinstance(children := component.get("children"), dict):
        return [children["componentId"]]
    if "tabs" in component:
        return [tab["child"] for tab in component["tabs"]]
    return children or [component[key] for key in ("child", "trigger", "content") if key in component]
