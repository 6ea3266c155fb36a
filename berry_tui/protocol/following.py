"""A task's own transcript, made of the same events as its session's."""

from typing import get_args

from msgspec.structs import replace

from berry_tui.protocol import events
from berry_tui.protocol.events import AnyEvent, parent_of

_STEPS = events.Read | events.Asked | events.Replied | events.Started | events.Ended | events.Emitted | events.Answered
STEP_KINDS = tuple(kind.__struct_config__.tag for kind in get_args(_STEPS))


def seen_from(call: str, event: AnyEvent) -> AnyEvent | None:
    """The event as it is shown to someone who reads this call, if it belongs there."""
    if isinstance(event, events.Ended) and event.call == call:
        # Its end reads as a run's does.
        return replace(event, call=events.run_of(call), task=False, shown=True)
    if not isinstance(event, _STEPS) or parent_of(event.call) != call:
        return None
    if isinstance(event, events.Read) and event.source in ("input", "parent"):
        return replace(event, source="user", shown=True)
    return replace(event, shown=True)
