"""Finds everything that is wrong with a list of components, and says how to fix each."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest, one_line
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.protocol.surfaces import catalog
from berry_tui.protocol.surfaces.catalog import AtLeast, Either, Named, Shape, Special
from berry_tui.protocol.surfaces.functions import compiled

MAX_PROBLEMS = 40
_ID = re.compile(r"[\w-]+")
_TYPES = {str: "a string", float: "a number", int: "a whole number", bool: "true or false", dict: "an object"}
_SPECIALS = {
    Special.CHILD: "the id of another component in the list",
    Special.BINDING: '{"@path": "/key"}',
    Special.CALL: '{"@call": NAME, "args": {…}}',
}


def quoted(value: Json) -> str:
    return one_line(to_json(value), 60)


def choose(word: Json, allowed: Iterable[str]) -> str:
    """The fix for a word that is not among those allowed."""
    names = list(allowed)
    guess = nearest(word, names) if isinstance(word, str) else None
    return f"Did you mean {quoted(guess)}?" if guess else f"Use one of: {', '.join(names)}."


class Checked(NamedTuple):
    problems: list[str]
    components: list[JsonObject]
    """Those that `root` leads to, as they are stored. A2UI has no way to delete one, so the others are no mistake."""


def check_tree(components: Json) -> Checked:
    if not isinstance(components, list):
        example = '[{"id": "root", "component": "Text", "text": "Hi"}]'
        return Checked([f"`components` must be a flat list, such as {example}."], [])
    if len(components) > catalog.MAX_COMPONENTS:
        fix = "Use a Table, or a template over `data`."
        return Checked([f"There are over {catalog.MAX_COMPONENTS:,} components. {fix}"], [])
    check = _Check()
    for position, component in enumerate(components):
        check.component(position, component)
    if "root" in check.children:
        check.reach("root", ())
    else:
        check.problems.append('No component has the id "root". Give it to the outermost one.')
    if check.problems:  # A faulty component may name children that were not seen, so none is known to be unused.
        return Checked(check.problems, [component for component in components if isinstance(component, dict)])
    return Checked([], [_without_prefixes(component) for component in components if component["id"] in check.reached])


def _without_prefixes(component: JsonObject) -> JsonObject:
    return {catalog.PREFIXED.get(key, key): value for key, value in component.items()}


class _Check:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.children: dict[str, list[str]] = {}
        self.found: list[str] = []
        self.reached: set[str] = set()

    def component(self, position: int, component: Json) -> None:
        if not isinstance(component, dict) or not isinstance(name := component.get("id"), str):
            self.problems.append(f'components[{position}] must be an object with a string "id" and a "component".')
            return
        at = one_line(name, 60)
        if not (name.isidentifier() or _ID.fullmatch(name)) or len(name) > 100:
            self.problems.append(f"The id {quoted(name)} must be 1 to 100 letters, digits, _ and -.")
        if name in self.children:
            self.problems.append(f"The id {quoted(name)} is used twice. Give each component its own.")
        self.found = self.children.setdefault(name, [])
        kind = component.get("component")
        if isinstance(kind, str) and kind in catalog.COMPONENTS:
            shape = catalog.COMPONENTS[kind] | catalog.COMMON
            for prefixed in catalog.PREFIXED.keys() & component.keys():
                bare = catalog.PREFIXED[prefixed]
                if bare in component:
                    self.problems.append(f'{at} has both "{prefixed}" and "{bare}". Keep "{prefixed}".')
                if f"{bare}?" in shape:
                    shape[f"{prefixed}?"] = shape[f"{bare}?"]
            self.fields(component, shape, at)
        elif len(self.problems) <= MAX_PROBLEMS:
            self.problems.append(f"{at}: there is no component {quoted(kind)}. {choose(kind, catalog.COMPONENTS)}")

    def fields(self, value: JsonObject, shape: dict[str, Shape], at: str) -> None:
        shapes = {key.rstrip("?"): inner for key, inner in shape.items()}
        for key, inner in value.items():
            if key in shapes:
                self.value(inner, shapes[key], f"{at}.{key}")
            elif len(self.problems) <= MAX_PROBLEMS:
                self.problems.append(f"{at} has no property {quoted(key)}. {choose(key, shapes)}")
        for key, inner in shape.items():
            if not key.endswith("?") and key not in value:
                self.problems.append(f'{at} needs "{key}": {_describe(inner)}.')

    def value(self, value: Json, shape: Shape, at: str) -> None:
        if len(self.problems) > MAX_PROBLEMS:
            return
        options = shape.shapes if isinstance(shape, Either) else (shape,)
        if (shape is Special.VALUE or Special.BINDING in options) and (fix := _modern(value)):
            self.problems.append(f"{at} is written for an older A2UI. Write {fix}.")
            return
        fitting = [option for option in options if _resembles(value, option)]
        if not fitting:
            self.problems.append(f"{at} must be {_describe(shape)}, not {quoted(value)}.")
            return
        shape = next((one for one in fitting if isinstance(one, dict) and one.keys() & value.keys()), fitting[0])
        match shape:
            case AtLeast():
                self.value(value, shape.shape, at)
            case Named():
                for key, inner in value.items():
                    self.value(inner, shape.shape, f"{at}.{one_line(key, 40)}")
            case tuple() if value not in shape:
                self.problems.append(f"{at} cannot be {quoted(value)}. {choose(value, shape)}")
            case list():
                for index, inner in enumerate(value):
                    self.value(inner, shape[0], f"{at}[{index}]")
            case dict():
                self.fields(value, shape, at)
            case Special():
                self.special(value, shape, at)

    def special(self, value: Json, shape: Special, at: str) -> None:
        match shape:
            case Special.VALUE if isinstance(value, list):
                self.value(value, [shape], at)
            case Special.VALUE if isinstance(value, dict):
                self.value(value, Either((Named(shape), Special.BINDING, Special.CALL)), at)
            case Special.CHILD:
                self.found.append(value)
            case Special.BINDING:
                self.fields(value, {"@path": Special.PATH}, at)
            case Special.CALL:
                self.fields(value, {"@call": tuple(catalog.FUNCTIONS), "args?": dict, "catalogId?": str}, at)
                name, arguments = value["@call"], value.get("args", {})
                if isinstance(name, str) and name in catalog.FUNCTIONS and isinstance(arguments, dict):
                    self.fields(arguments, catalog.FUNCTIONS[name], f"{at}.args")
            case Special.PATH if re.search("~(?![01])", value):
                self.problems.append(f"{at} is not a JSON Pointer. Write ~0 for a ~ in a key, and ~1 for a /.")
            case Special.PATH if value.count("/") > catalog.MAX_DEPTH or len(value) > 500:
                self.problems.append(f"{at} is over {catalog.MAX_DEPTH} steps or 500 characters. Flatten the data.")
            case Special.PATTERN:
                try:
                    compiled(value)
                except Failure as failure:
                    self.problems.append(f"{at}: {failure.message}")

    def reach(self, name: str, above: tuple[str, ...]) -> None:
        if name in above:
            circle = " → ".join((*above[above.index(name) :], name))
            self.problems.append(f"{one_line(circle)} is a circle. A component cannot be inside itself.")
        elif name not in self.children:
            self.problems.append(
                f"{one_line(above[-1], 60)} names the child {quoted(name)}, which is not in the list. "
                "Add a component with that id."
            )
        elif len(above) >= catalog.MAX_DEPTH:
            self.problems.append(f"Components are nested over {catalog.MAX_DEPTH} deep. Flatten them.")
            self.reached.update(self.children)
        elif name not in self.reached:
            self.reached.add(name)
            for child in dict.fromkeys(self.children[name]):
                self.reach(child, (*above, name))


def _modern(value: Json) -> str:
    """How v1.0 writes a binding or call of v0.9, which would otherwise pass as a literal and never resolve."""
    if isinstance(value, dict) and value.keys() == {"path"} and isinstance(value["path"], str):
        return f'{{"@path": {quoted(value["path"])}}}'
    if isinstance(value, dict) and {"call", "args"} <= value.keys() and str(value["call"]) in catalog.FUNCTIONS:
        return '"@call" for "call"'
    return ""


def _resembles(value: Json, shape: Shape) -> bool:
    """Whether `value` has the type that `shape` asks for. What is inside it is not looked at."""
    match shape:
        case AtLeast():
            return _resembles(value, shape.shape) and (len(value) if isinstance(value, list) else value) >= shape.least
        case Special.VALUE:
            return True
        case Special.BINDING:
            return isinstance(value, dict) and "@path" in value
        case Special.CALL:
            return isinstance(value, dict) and "@call" in value
        case Special() | tuple():
            return isinstance(value, str)
        case list():
            return isinstance(value, list)
        case Named():
            return isinstance(value, dict) and not any(re.match(shape.reserved, key) for key in value)
        case dict():
            return _resembles(value, Named(shape))
    if type(value) in (int, float) and shape in (int, float):
        return bool(abs(value) < 1e300 and (shape is float or value == int(value)))
    return type(value) is shape


def _describe(shape: Shape) -> str:
    match shape:
        case Either():
            return " or ".join(_describe(one) for one in shape.shapes)
        case AtLeast():
            return f"{_describe(shape.shape)} (at least {shape.least})"
        case Special.VALUE:
            return "any value"
        case Special():
            return _SPECIALS.get(shape, "a string")
        case tuple():
            return f"one of {', '.join(shape[:8])}{'…' * (len(shape) > 8)}"
        case list():
            return f"a list, each {_describe(shape[0])}"
        case dict():
            return f"{{{', '.join(shape)}}}"
        case Named():
            return "an object whose keys do not start with @"
    return _TYPES[shape]
