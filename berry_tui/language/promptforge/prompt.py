"""A PromptForge prompt after the build."""

from msgspec import Struct


class Block(Struct, frozen=True):
    code: str
    line: int
    """The line of the file on which `code` starts."""
    prose: str = ""


class Section(Struct, frozen=True):
    """The title is the section of level 1, and the top-level sections are its children."""

    name: str
    level: int
    line: int
    blocks: list[Block] = []
    items: list[str] = []
    """Only a list section has any."""
    children: list["Section"] = []

    @property
    def heading(self) -> str:
        return f"{'#' * self.level} {self.name}"


class Role(Struct, frozen=True):
    keywords: tuple[str, ...] = ()
    min_context: int = 0
    description: str | None = None

    @property
    def thinking(self) -> bool | None:
        """What its requests ask for. Of two hard keywords the last wins."""
        hard = (word == "thinking" for word in reversed(self.keywords) if word in ("thinking", "no-thinking"))
        return next(hard, None)


class Slot(Struct, frozen=True):
    path: str
    name: str
    """The routine or host tool at that path."""


class Prompt(Struct, frozen=True, kw_only=True):
    title: Section
    library: Block | None
    roles: dict[str, Role]
    slots: dict[str, Slot]
    capabilities: tuple[str, ...]
    """Those that are active."""
    skipped: tuple[str, ...]
    """Optional capabilities that nothing provides."""
    unmet: tuple[str, ...]
    """What is wrong with its capabilities and slots, for prepare to report."""
    max_rounds: int
    takes_json: bool
    input_path: str
    output_path: str
