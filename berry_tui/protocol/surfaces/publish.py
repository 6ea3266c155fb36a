"""What publishing and pressing do to a surface. Both decide only: the runtime records and acts."""

from collections.abc import Collection

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.events import Published
from berry_tui.protocol.surfaces import pointer
from berry_tui.protocol.surfaces.catalog import MAX_BYTES, MAX_DEPTH, child_ids
from berry_tui.protocol.surfaces.check import MAX_PROBLEMS, check_tree, choose, quoted
from berry_tui.protocol.surfaces.functions import text_of
from berry_tui.protocol.surfaces.inputs import misfit
from berry_tui.protocol.surfaces.tree import Node, Tree, expand, expand_again, label_of, same

PUBLISH_DESCRIPTION = """\
Show a panel beside the chat; publish the same `surface` again to update it. `components` is a flat A2UI list of \
{id, component, ...}, one with id "root"; children are ids. Column/Row{children}, Card{child}, Text{text}, \
Progress{value,max,label}, Table{columns,rows}, Chart{values,variant:line|bar|sparkline}, Diff{diff}, \
CheckBox/TextField{label,value}, Button{child,action:{event:{name,context}}}. A value may be {"@path":"/key"}, \
read from `data`; send `data` alone to update it. Example: {"surface":"job","components":[{"id":"root",\
"component":"Progress","value":{"@path":"/done"},"max":9}],"data":{"done":2}}"""

PUBLISH_INPUT: JsonObject = {
    "type": "object",
    "properties": {
        "surface": {"type": "string"},
        "components": {"type": "array", "items": {"type": "object"}},
        "data": {"type": "object"},
        "actions": {"type": "object", "description": 'For each event name: {"send":true} or {"call":TOOL}'},
        "remove": {"type": "boolean"},
    },
    "required": ["surface"],
    "additionalProperties": False,
}


class Pressed(Struct, frozen=True):
    action: JsonObject
    """The binding: `{call}` or `{send}`."""
    name: str
    context: JsonObject
    label: str
    """The press as the person would say it: the event's `userMessage`, or else the button's label."""
    obscured: tuple[str, ...] = ()
    """The text of each obscured field that had any, which `context` may hold."""


def publish(previous: Published | None, input: JsonObject, *, tools: Collection[str]) -> Published:
    """The surface's next whole state.

    `components` and `actions` replace those before. `data` is merged by top-level key, and null deletes a key.
    Give a removed surface as `previous` too, so that its versions go on and no old press fits the new one.
    """
    given = _read(input)
    name, version = given["surface"], previous.version + 1 if previous else 1
    if given.get("remove"):
        return Published(surface=name, version=version, bound=version, removed=True)
    if previous is None or previous.removed:
        if "components" not in given:
            raise _invalid([f"There is no surface {quoted(name)} to update. Give `components` to make it."])
        previous = Published(surface=name, version=version, bound=version)

    components, actions = given.get("components", previous.components), given.get("actions", previous.actions)
    changes = given.get("data", {})
    data = {key: value for key, value in ((previous.data or {}) | changes).items() if value is not None}
    rebuilt = "components" in given and not (previous.components and same(components, previous.components))
    problems, components = check_tree(components) if rebuilt else ([], components)
    if rebuilt or "actions" in given:
        problems += _unbound(components, actions) + _binding_problems(actions, tools)
    if len(msgspec.json.encode((components, data, actions))) > MAX_BYTES:
        problems.append(f"With the data it has, it is over {MAX_BYTES:,} bytes. Set keys it no longer needs to null.")
    if problems:
        raise _invalid(problems)
    try:
        expand_again(name, components, data)
    except Failure as failure:
        raise _invalid([failure.message]) from failure

    rebound = actions != previous.actions or (rebuilt and _buttons_changed(previous.components, components))
    bound = version if rebound else previous.bound
    return Published(surface=name, version=version, components=components, data=data, actions=actions, bound=bound)


def press(surface: Published, *, version: int, component: str, data: Json, scope: str) -> Pressed:
    """What a press does. `data` is the data that the person saw at `version`, with what they entered."""
    changed = Failure("stale_action", f"{quoted(surface.surface)} changed before the press. Look, and press again.")
    if surface.removed:
        raise Failure("stale_action", f"{quoted(surface.surface)} has been removed, so nothing was done.")
    if not surface.bound <= version <= surface.version:
        raise changed
    tree = expand(surface.components, surface.data)
    if data is not None:
        if fault := _size_fault(data):
            raise Failure("stale_action", fault)
        tree = expand(surface.components, _entered(tree, data), tree)
    button = _button(tree, component, scope)
    if button is None:
        missing = f"{quoted(surface.surface)} has no button {quoted(component)} that sends an event. Look again."
        raise Failure("stale_action", missing)
    event, label = button.properties["event"], label_of(button) or button.id
    if version < surface.version:
        # New data can put another item under the same button, or change what it sends.
        # Without the data that was seen, only a button that reads none is known to be the same.
        seen = _button(expand(surface.components, data, tree), component, scope)
        if seen is None or not same(seen.properties["event"], event) or label_of(seen) != label_of(button):
            raise changed
    if button.faults:
        raise Failure("stale_action", f"Cannot press {quoted(label)} yet. {' '.join(button.faults)}")
    said = one_line(text_of(event.get("userMessage")))
    fields = (node.properties for node in tree.root.walk())
    obscured = tuple(text_of(one["value"]) for one in fields if one.get("variant") == "obscured" and one.get("value"))
    return Pressed(surface.actions[event["name"]], event["name"], event["context"], said or label, obscured)


def _invalid(problems: list[str]) -> Failure:
    listed = problems[:MAX_PROBLEMS] + ["There are more. Fix these first."] * (len(problems) > MAX_PROBLEMS)
    return Failure("invalid_surface", "\n- ".join(["The surface was not published:", *listed]))


def _size_fault(value: Json) -> str:
    try:
        if len(msgspec.json.encode(value)) > 2 * MAX_BYTES:
            return f"It is over {MAX_BYTES:,} bytes. Show less at once."
    except (TypeError, ValueError, RecursionError) as error:
        return f"It is not JSON that can be stored ({one_line(str(error))}). Send plain, valid JSON."
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    return f"Its JSON is nested over {MAX_DEPTH} deep. Flatten it." if level else ""


def _read(input: JsonObject) -> JsonObject:
    """A copy of the input that the caller cannot change, without the nulls that models write for absent keys."""
    if not isinstance(input, dict):
        raise _invalid(["The input must be an object: {surface, components?, data?, actions?, remove?}."])
    if fault := _size_fault(input):
        raise _invalid([fault])
    given = {key: value for key, value in msgspec.json.decode(msgspec.json.encode(input)).items() if value is not None}
    keys = PUBLISH_INPUT["properties"]
    unknown = [key for key in given if key not in keys][:MAX_PROBLEMS]
    problems = [f"There is no input {quoted(key)}. {choose(key, keys)}" for key in unknown]
    name = given.get("surface")
    if not (isinstance(name, str) and name.strip() and len(name) <= 100 and name.isprintable()):
        problems.append('`surface` must be a name of 1 to 100 printable characters, such as "plan".')
    for key in ("data", "actions"):
        if not isinstance(given.get(key, {}), dict):
            problems.append(f"`{key}` must be an object, not {quoted(given[key])}.")
    if not isinstance(given.get("remove", False), bool):
        problems.append("`remove` must be true or false.")
    if problems:
        raise _invalid(problems)
    return given


def _unbound(components: list[JsonObject], actions: JsonObject) -> list[str]:
    names = (pointer.read(component, "/action/event/name") for component in components)
    return [
        f'The event {quoted(name)} is not bound. Add it to `actions` with {{"call": TOOL}} or {{"send": true}}.'
        for name in dict.fromkeys(name for name in names if isinstance(name, str) and name not in actions)
    ]


def _binding_problems(actions: JsonObject, tools: Collection[str]) -> list[str]:
    problems = []
    for name, binding in actions.items():
        if isinstance(binding, dict) and binding.keys() == {"call"} and isinstance(binding["call"], str):
            if binding["call"] not in tools:
                problems.append(
                    f"The action {quoted(name)} calls {quoted(binding['call'])}, which is not among this routine's "
                    f"tools ({one_line(', '.join(sorted(tools))) or 'none'}). Add it to `tools`, or call one of those."
                )
        elif not same(binding, {"send": True}):
            problems.append(f'The action {quoted(name)} must be {{"call": TOOL}} or {{"send": true}}.')
    return problems


def _buttons_changed(before: list[JsonObject], after: list[JsonObject]) -> bool:
    """Whether a button that may be on someone's screen is gone, or says or does something else."""
    old, new = ({component["id"]: component for component in components} for components in (before, after))
    buttons = [button for button in before if button["component"] == "Button"]
    if any(new.get(button["id"], {}).get(key) != button[key] for button in buttons for key in ("action", "child")):
        return True
    labels = {button["child"] for button in buttons}
    while labels and all(new.get(name) == old[name] for name in labels):
        labels = {child for name in labels for child in child_ids(old[name])}
    return bool(labels)


def _entered(tree: Tree, data: Json) -> Json:
    """The published data with those values of `data` that an input is bound to."""
    merged = tree.data
    for node in tree.root.walk():
        value = pointer.read(data, node.pointer) if node.pointer else None
        if value is not None and not same(value, pointer.read(merged, node.pointer)):
            if fault := misfit(node, value):
                raise Failure("stale_action", f"{node.properties.get('label') or node.id}: {fault}")
            merged = pointer.write(merged, node.pointer, value)
    return merged


def _button(tree: Tree, component: str, scope: str) -> Node | None:
    found = (node for node in tree.root.walk() if (node.id, node.scope) == (component, scope))
    return next((node for node in found if "event" in node.properties), None)
