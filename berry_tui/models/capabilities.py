"""What a model can do, and whether that meets a need."""

from msgspec import structs

from berry_tui.base.config import ModelSettings
from berry_tui.base.needs import ModelNeed
from berry_tui.models.connection import ModelInfo

LISTED = ("input_modalities", "supported_parameters", "tool_choice")
"""The capabilities that a need, a model's settings and its info all hold as lists of names."""


def with_settings(info: ModelInfo, settings: ModelSettings) -> ModelInfo:
    names = ("context", "thinking", "small", "structured_output", "price", *LISTED)
    stated = {name: value for name in names if (value := getattr(settings, name)) is not None}
    if settings.tools is not None:
        stated["tools"] = "yes" if settings.tools else "no"
    if settings.efforts:
        can_stop = settings.thinking == "switchable" and "none" not in settings.efforts
        stated["efforts"] = ("none", *settings.efforts) if can_stop else settings.efforts
    return structs.replace(info, **stated)


def shortfalls(need: ModelNeed, info: ModelInfo) -> list[str]:
    """Each requirement that the model misses, with what it has instead."""
    missed = []
    if not info.generates and (need.operation == "generation" or need.interaction == "stream"):
        missed.append("requires generation, but it only classifies")
    if need.tools and info.tools == "no":
        missed.append("requires tools, but it cannot call them")
    if need.structured_output and not info.structured_output:
        missed.append("requires structured_output, but it has none")
    for name in LISTED:
        required, actual = getattr(need, name), getattr(info, name)
        if required and not set(required).issubset(actual):
            missed.append(f"requires {name} [{', '.join(required)}], but it has [{', '.join(actual)}]")
    return missed
