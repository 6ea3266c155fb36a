"""Masking keys in an event before it is recorded. Whatever acts on the event then sees the mask too."""

from berry_tui.base.failure import Problem
from berry_tui.base.masking import masked
from berry_tui.protocol import events

_FIELDS: dict[type[events.Event], tuple[str, ...]] = {
    events.Answered: ("value", "prompt", "label"),
    events.Ended: ("value", "error"),
    events.Noted: ("text",),
    events.Posted: ("content",),
    events.Read: ("content",),
    events.Replied: ("text", "reasoning", "error"),
    events.Requested: ("prompt", "detail"),
    events.Titled: ("title",),
}
"""Where text from outside comes in. All other events are made from these."""


def redact(event: events.Event) -> None:
    for name in _FIELDS.get(type(event), ()):
        if value := getattr(event, name):
            is_problem = isinstance(value, Problem)
            setattr(event, name, Problem(value.code, masked(value.message)) if is_problem else masked(value))
