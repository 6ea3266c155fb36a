"""What a routine asks of a model: written by the build, met by the catalog."""

from typing import Literal

from msgspec import Struct


class ModelNeed(Struct, frozen=True, omit_defaults=True):
    """One exact connection (`provider` and `id`), or requirements that the connection must meet."""

    provider: str = ""
    id: str = ""
    operation: Literal["generation", "classification"] = "generation"
    interaction: Literal["stream", "request"] | None = None
    input_modalities: tuple[str, ...] = ()
    supported_parameters: tuple[str, ...] = ()
    tool_choice: tuple[str, ...] = ()
    structured_output: bool = False
    tools: bool = False
    """The routine offers tools, so the connection must be able to call them."""
    prefer: str = ""
    """Part of a model's name, such as `haiku`. If none of the person's models has it, their current one serves."""
