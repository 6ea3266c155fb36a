"""One surface on screen: what was published, and what the person has done to it since."""

from dataclasses import dataclass

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol.events import Published
from berry_tui.protocol.surfaces import inputs, pointer
from berry_tui.protocol.surfaces.tree import Node, Tree, expand, same
from berry_tui.tui.surfaces.blocks import Block
from berry_tui.tui.surfaces.editor import Editor
from berry_tui.tui.surfaces.flex import Size, Slot, Tracks

FIELDS = ("TextField", "DateTimeInput")


@dataclass
class Edit:
    node: Node
    value: Json
    over: Json
    """The published value that it covers."""
    delivered: bool = False
    """The text was sent with a press, and the host has taken that press."""


@dataclass(slots=True)
class Kept:
    """What has been worked out about a node. It holds for as long as the node is unchanged."""

    node: Node
    drawings: dict[Slot, Block]
    size: Size | None = None
    grids: list[Tracks | None] | None = None
    """A row's own tracks, or those of each child of a column."""
    roomy_height: int | None = None
    """A row's height when nothing in it wraps."""


class LiveSurface:
    def __init__(self, published: Published) -> None:
        self.published = published
        self.tree = self._as_published = expand(published.components, published.data)
        self.focused: tuple[str, int] | None = None
        """The key and part that keys go to, while the board has the focus."""
        self.tabs: dict[str, int] = {}
        self.opened: set[str] = set()
        self.filters: dict[str, Editor] = {}
        self.complaints: dict[str, str] = {}
        self.touched: set[str] = set()
        """Inputs whose faults are shown. A fault is hidden until the person has left its input."""
        self._edits: dict[str, Edit] = {}
        self._unbound: dict[str, Edit] = {}
        """What was entered in inputs that write to no data, by key."""
        self._editors: dict[str, Editor] = {}
        self._drawn: dict[str, Kept] = {}

    @property
    def name(self) -> str:
        return self.published.surface

    @property
    def has_edits(self) -> bool:
        return bool(self._edits)

    def update(self, published: Published) -> None:
        bare = expand(published.components, published.data, self._as_published)
        edits = self._surviving(bare)
        self.tree = self._with(edits, bare)
        # A field that a press has emptied is not yet at fault.
        self.touched -= {edit.node.key for edit in self._edits.values() if edit.delivered}
        self.published, self._as_published, self._edits = published, bare, edits
        if len(self._drawn) > 2 * self.tree.root.count:
            self._forget_departed()

    def value(self, node: Node) -> Json:
        published = node.properties.get("value")
        edit = None if node.pointer else self._unbound.get(node.key)
        if edit and (node.kind != edit.node.kind or (node.kind not in FIELDS and not same(published, edit.over))):
            del self._unbound[node.key]
            return published
        return edit.value if edit else published

    def enter(self, node: Node, value: Json) -> None:
        if self.complaints.pop(node.key, None) or not node.pointer:
            self.redraw(node)
        if not node.pointer:
            self._unbound[node.key] = Edit(node, value, node.properties.get("value"))
            return
        over = pointer.read(self._as_published.data, node.pointer)
        edits = self._edits | {node.pointer: Edit(node, value, over)}
        self.tree, self._edits = self._with(edits, self._as_published), edits

    def editor(self, field: Node) -> Editor:
        value, editor = self.value(field), self._editors.get(field.key)
        if editor is None or not same(editor.value, value):
            text = inputs.field_text(field, value)
            editor = self._editors[field.key] = Editor(text, len(text), value)
        return editor

    def misfits(self) -> list[Node]:
        """The inputs that hold something the host would refuse."""
        return [edit.node for edit in self._edits.values() if inputs.misfit(edit.node, edit.value)]

    def fault(self, node: Node) -> str:
        """What to say under an input."""
        if node.key not in self.touched:
            return self.complaints.get(node.key, "")
        misfit = node.pointer in self._edits and inputs.misfit(node, self.value(node))
        return self.complaints.get(node.key) or misfit or next(iter(node.faults), "")

    def touch(self, node: Node) -> None:
        if node.key not in self.touched:
            self.touched.add(node.key)
            if self.fault(node):
                self.redraw(node)

    def carried_by(self, button: Node) -> list[Edit]:
        return [edit for edit in self._edits.values() if edit.node.kind in FIELDS and self._carries(button, edit)]

    def deliver(self, carried: list[Edit], version: int) -> None:
        """The host has taken a press of this version. Its answer may come before or after the update that follows."""
        for edit in self._edits.values():
            edit.delivered |= any(edit.node.key == one.node.key and same(edit.value, one.value) for one in carried)
        if self.published.version > version:
            self.update(self.published)

    def _carries(self, button: Node, edit: Edit) -> bool:
        """Whether the button's event would be another without this edit."""
        try:
            without = expand(self.tree.components, pointer.write(self.tree.data, edit.node.pointer, None), self.tree)
        except Failure:
            return False
        events = (node.properties.get("event") for node in without.root.walk() if node.key == button.key)
        return not same(next(events, None), button.properties["event"])

    def kept(self, node: Node) -> Kept:
        kept = self._drawn.get(node.key)
        if kept is None or (kept.node is not node and not _alike(kept.node, node)):
            kept = self._drawn[node.key] = Kept(node, {})
        kept.node = node
        return kept

    def redraw(self, node: Node) -> None:
        """Says that `node` looks different though its data is the same."""

        def forget(outer: Node) -> bool:
            inside = sum(map(forget, outer.children))
            if found := bool(inside) or outer.key == node.key:
                self._drawn.pop(outer.key, None)
            return found

        forget(self.tree.root)

    def _forget_departed(self) -> None:
        keys = {node.key for node in self.tree.root.walk()}
        for kept in (self._drawn, self._editors, self.filters):
            for key in kept.keys() - keys:
                del kept[key]

    def _with(self, edits: dict[str, Edit], bare: Tree) -> Tree:
        if not edits:
            return bare
        data = bare.data
        for target, edit in edits.items():
            data = pointer.write(data, target, edit.value)
        return expand(bare.components, data, self.tree)

    def _surviving(self, bare: Tree) -> dict[str, Edit]:
        """The edits that outlast an update, each where its input now writes.

        Typed text stays until a press has delivered it. Any other edit stays until the publisher changes that value.
        """
        if not self._edits:
            return {}
        nodes = {node.key: node for node in bare.root.walk() if node.pointer}
        targets = {node.pointer: node for node in nodes.values() if not node.scope}
        edits = {}
        for edit in self._edits.values():
            node = nodes.get(edit.node.key) or targets.get(edit.node.pointer)
            if node and node.kind == edit.node.kind:
                now = pointer.read(bare.data, node.pointer)
                stays = not edit.delivered if node.kind in FIELDS else same(now, edit.over)
                if stays and not same(now, edit.value):
                    edits[node.pointer] = Edit(node, edit.value, now)
        return edits


def _alike(old: Node, new: Node) -> bool:
    """Whether two leaves look the same. When a tree is published again whole, such a leaf is not drawn again."""
    if old.children or new.children or (old.kind, old.scope, old.pointer) != (new.kind, new.scope, new.pointer):
        return False
    return old.faults == new.faults and same(old.properties, new.properties)
