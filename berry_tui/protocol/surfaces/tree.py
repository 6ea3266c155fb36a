"""A surface as it is shown: templates repeated, bindings resolved, checks run and text made printable.

`expand` keeps every node whose data has not changed, so whoever draws can tell by identity what to draw again.
"""

from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.surfaces import catalog, pointer
from berry_tui.protocol.surfaces.evaluate import EVERYTHING, Evaluator
from berry_tui.protocol.surfaces.functions import list_of, passes, text_of
from berry_tui.protocol.surfaces.markdown import unmarked

_STRUCTURE = {"id", "component", "children", "child", "trigger", "content", "checks", "action", "metadata"}
_LINES = ("label", "description", "placeholder")


class Node(Struct, eq=False):
    kind: str
    id: str
    key: str
    """Names it across updates. In a template it follows the item's `id`, where the item has one."""
    scope: str
    properties: JsonObject
    children: list["Node"]
    pointer: str
    """Where an input writes; empty when it is not bound."""
    faults: list[str]
    """The messages of its checks that fail. One that only warns is in `properties`, as the `description`."""
    reads: frozenset[str]
    count: int
    cost: int

    def walk(self) -> Iterator["Node"]:
        """It and all that is shown under it. What is inside a button is only that button's label."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            if node.kind != "Button":
                waiting += reversed(node.children)


class Tree(Struct, eq=False):
    components: list[JsonObject]
    by_id: dict[str, JsonObject]
    data: JsonObject
    root: Node


def expand(components: list[JsonObject], data: Json, previous: Tree | None = None) -> Tree:
    """What valid `components` show for `data`. Fails past the limits of count, depth and size."""
    data = data if isinstance(data, dict) else {}
    if previous and same(previous.components, components):
        changed = {key for key in data.keys() | previous.data.keys() if not same(data.get(key), previous.data.get(key))}
        expander = _Expander(previous.by_id, data, previous.data, changed | {EVERYTHING})
        return Tree(components, previous.by_id, data, expander.node("root", "", "", 1, previous.root))
    by_id = {component["id"]: component for component in components}
    return Tree(components, by_id, data, _Expander(by_id, data, {}, set()).node("root", "", "", 1, None))


def expand_again(surface: str, components: list[JsonObject], data: Json) -> Tree:
    """As `expand`, but quicker for a surface that was expanded before. No result depends on that."""
    latest = _latest_tree(surface)
    tree = latest[0] = expand(components, data, latest[0])
    return tree


@lru_cache(32)
def _latest_tree(surface: str) -> list[Tree | None]:
    return [None]


def same(one: Json, other: Json) -> bool:
    """Equal as JSON, where true is not 1."""
    return one is other or msgspec.json.encode(one) == msgspec.json.encode(other)


def label_of(button: Node) -> str:
    """The words and icons on a button. One that has none goes by its accessibility label, which may be empty too."""
    words = []
    for node in button.children[0].walk():
        if node.kind == "Text":
            words.append(unmarked(node.properties["text"]))
        else:
            words.append(node.properties.get("glyph") or description_of(node))
    return one_line(" ".join(words)) or str(button.properties.get("spoken", ""))


def description_of(node: Node) -> str:
    return str(node.properties.get("description") or node.properties.get("spoken", ""))


class _Expander:
    def __init__(self, by_id: dict[str, JsonObject], data: JsonObject, before: JsonObject, changed: set[str]) -> None:
        self.by_id = by_id
        self.before = before
        self.changed = changed
        self.evaluator = Evaluator(data)
        self.count = 0

    def node(self, name: str, scope: str, item: str, depth: int, old: Node | None, settled: bool = True) -> Node:
        """`settled` says that the template's item at `scope` is as it was for `old`."""
        evaluator, key = self.evaluator, name + item
        kept = old if old and settled and old.key == key and old.reads.isdisjoint(self.changed) else None
        count, spent = self.count, evaluator.spent
        self.count += kept.count if kept else 1
        if self.count > catalog.MAX_SHOWN:
            raise Failure(
                "invalid_surface",
                f"With templates and shared children repeated, it shows over {catalog.MAX_SHOWN:,} components. "
                "Show fewer items, or use a Table.",
            )
        if depth > catalog.MAX_DEPTH:
            raise Failure("invalid_surface", f"Components are nested over {catalog.MAX_DEPTH} deep. Flatten them.")
        if kept:
            evaluator.spend(kept.cost)
            return kept
        component = self.by_id[name]
        reads = evaluator.reads = set()
        properties = self.properties(component, scope)
        faults, warnings = self.failing(component, scope)
        if warnings:
            properties["description"] = " ".join(warnings)
        target = self.target(component, scope)
        olds = iter(old.children if old and old.scope == scope else ())
        children = [
            self.node(child, child_scope, child_item, depth + 1, next(olds, None), child_settled)
            for child, child_scope, child_item, child_settled in self.places(component, scope, item, settled)
        ]
        read = frozenset(reads.union(*(child.reads for child in children)))
        kind, count, cost = component["component"], self.count - count, evaluator.spent - spent
        return Node(kind, name, key, scope, properties, children, target, faults, read, count, cost)

    def places(self, component: JsonObject, scope: str, item: str, settled: bool) -> list[tuple[str, str, str, bool]]:
        template = component.get("children")
        if not isinstance(template, dict):
            return [(child, scope, item, settled) for child in catalog.child_ids(component)]
        base = pointer.absolute(template["path"], scope)
        items = list_of(self.evaluator.read(template["path"], scope))[: catalog.MAX_SHOWN]
        before = list_of(pointer.read(self.before, base))
        child, within, encode = template["componentId"], f"{item}:{template['path']}/", msgspec.json.encode
        places, seen = [], set()
        for index, value in enumerate(items):
            own = value.get("id") if isinstance(value, dict) else None
            name = f"#{own}"[:100] if isinstance(own, (str, int)) else ""
            name = name if name and name not in seen else str(index)
            seen.add(name)
            unchanged = index < len(before) and encode(value) == encode(before[index])
            places.append((child, f"{base}/{index}", within + name, unchanged))
        return places

    def target(self, component: JsonObject, scope: str) -> str:
        value = component.get("value")
        if component["component"] not in catalog.INPUTS or not isinstance(value, dict) or "@path" not in value:
            return ""
        target = pointer.absolute(value["@path"], scope)
        return target if pointer.writable(self.evaluator.data, target) else ""

    def failing(self, component: JsonObject, scope: str) -> tuple[list[str], list[str]]:
        """The messages of the checks that fail: those that are errors, and those that only warn or inform."""
        errors: list[str] = []
        warnings: list[str] = []
        for check in component.get("checks", ()):
            result = self.evaluator.value(check["condition"], scope)
            if not passes(result):
                details = result if isinstance(result, dict) else {}
                message = one_line(text_of(check.get("message") or details.get("message") or "Not valid."))
                (warnings if details.get("severity") in ("warning", "info") else errors).append(message)
        return errors, warnings

    def properties(self, component: JsonObject, scope: str) -> JsonObject:
        evaluate = self.evaluator.value
        found = {key: evaluate(value, scope) for key, value in component.items() if key not in _STRUCTURE}
        for key in _LINES:
            if key in found:
                found[key] = _line(found[key])
        if "accessibility" in found:
            found["spoken"] = _line(found.pop("accessibility").get("label"))
        match component["component"]:
            case "Text":
                found["text"] = printable(text_of(found["text"]))
                if len(found["text"]) > catalog.MAX_TEXT:
                    limit = f"{catalog.MAX_TEXT:,} characters"
                    raise Failure("invalid_surface", f"The text of {component['id']} is over {limit}. Shorten it.")
                self.evaluator.spend((catalog.TEXT_COST - 1) * len(found["text"]))
            case "CheckBox":
                found["value"] = passes(found["value"])
            case "Diff":
                found["diff"] = printable(text_of(found["diff"]))
            case "Image" | "Video" | "AudioPlayer":
                found["url"] = text_of(found["url"])
            case "Icon":
                found["glyph"] = catalog.ICONS.get(text_of(found["name"]), "◆")
            case "Tabs":
                found["titles"] = [_line(tab["title"]) for tab in found["tabs"]]
            case "ChoicePicker":
                found["options"] = [{**option, "label": _line(option["label"]) or "…"} for option in found["options"]]
            case "Button":
                action = component["action"]
                if "event" in action:
                    found["event"] = evaluate({"context": {}, **action["event"]}, scope)
                elif action["functionCall"]["@call"] == "openUrl":
                    found["url"] = text_of(evaluate(action["functionCall"]["args"]["url"], scope))
        return found


def _line(value: Json) -> str:
    return one_line(text_of(value), 1000)
