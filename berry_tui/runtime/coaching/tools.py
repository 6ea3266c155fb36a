"""The tools as a small model is offered them."""

from berry_tui.language.routine import Routine, SmallTool
from berry_tui.models.connection import ToolSpec
from berry_tui.runtime.linking import matches


def for_small_model(routine: Routine, offered: list[ToolSpec]) -> list[ToolSpec]:
    """In the order of the routine's `small.tools`."""
    if not routine.small or routine.small.tools is None:
        return offered
    kept = {
        spec.name: _shown(spec, how)
        for pattern, how in routine.small.tools.items()
        for spec in offered
        if matches(pattern, spec.name)
    }
    return list(kept.values())


def _shown(spec: ToolSpec, how: SmallTool) -> ToolSpec:
    input = spec.input
    if input and (how.required or how.optional):
        known = input.get("properties", {})
        names = [name for name in (*how.required, *how.optional) if isinstance(known.get(name), dict)]
        properties = {name: {key: one for key, one in known[name].items() if key != "description"} for name in names}
        input = {"type": "object", "properties": properties, "required": [one for one in how.required if one in names]}
    return ToolSpec(spec.name, how.description or spec.description, input)
