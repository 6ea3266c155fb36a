"""A form for any JSON Schema, made of a surface's controls."""

from dataclasses import dataclass

from textual.message import Message

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.events import Published
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces.blocks import BLANK, Block, stack
from berry_tui.tui.surfaces.board import UNSIZED_WIDTH, Board
from berry_tui.tui.surfaces.layout import draw
from berry_tui.tui.surfaces.live import LiveSurface
from berry_tui.tui.surfaces.schema import FormPlan


class SchemaForm(Board):
    """It checks only that a value can be made. The host judges the value, and the form keeps what was entered."""

    DEFAULT_CSS = """
    SchemaForm { height: auto; max-height: 60vh; }
    """

    @dataclass
    class Submitted(Message):
        value: Json

    class Cancelled(Message):
        pass

    def __init__(self, schema: JsonObject) -> None:
        super().__init__()
        try:
            self._plan, self._live = _prepare(schema)
        except Failure:  # It is too large to show as controls, but its value can still be typed as JSON.
            self._plan, self._live = _prepare({})
        self.surfaces = {self._live.name: self._live}
        self.drawing = self.lay_out(UNSIZED_WIDTH)
        self.current = next((stop for _, stop in self.drawing.stops() if not stop.url), None)

    def lay_out(self, width: int) -> Block:
        fields, buttons = (draw(self._live, node, width) for node in self._live.tree.root.children)
        return stack([fields, BLANK, buttons])

    def finish_field(self) -> None:
        super().finish_field()
        if self.current and self.current.node.id == "submit":
            self._submit()

    def pressed(self, live: LiveSurface, button: Node) -> None:
        if button.id == "submit":
            self._submit()
        else:
            self.post_message(self.Cancelled())

    def _submit(self) -> None:
        live = self._live
        faults: dict[str, str] = {}
        value = self._plan.value.read(live.tree.data, self._plan.data, faults)
        changed = faults.keys() | live.complaints.keys()
        live.complaints = faults
        nodes = [node for node in live.tree.root.walk() if node.key in changed]
        for node in nodes:
            live.redraw(node)
        if faults:
            self.go_to_node(live, next(node for node in nodes if node.key in faults))
        else:
            self.redraw()
            self.post_message(self.Submitted(value))


def _prepare(schema: JsonObject) -> tuple[FormPlan, LiveSurface]:
    plan = FormPlan(schema)
    return plan, LiveSurface(Published(surface="form", version=1, components=plan.components, data=plan.data))
