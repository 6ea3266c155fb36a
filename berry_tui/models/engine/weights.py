"""The models that Berry can download."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from berry_tui.base.config import ModelSettings
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.models.listed import Listed

Progress = Callable[[str, int, int], None]
"""Takes a label, the bytes done and the bytes in all. An empty label says that the work has ended."""


class Weights(Struct, frozen=True):
    name: str
    description: str
    repository: str
    sources: tuple[str, ...]
    """One GGUF file, or the files from which one is made."""
    download_bytes: int
    file: str
    facts: ModelSettings
    abilities: tuple[str, ...] = ()

    @property
    def size(self) -> str:
        return f"{self.download_bytes / 1e9:.1f} GB"

    def path(self, home: Home) -> Path:
        return home.data / "models" / self.file

    def present(self, home: Home) -> bool:
        return self.path(home).is_file()

    def listed(self, home: Home) -> Listed:
        missing_bytes = 0 if self.present(home) else self.download_bytes
        return Listed(self.name, self.description, self.facts.context, None, self.abilities, missing_bytes)


STANDARD = Weights(
    "local/standard",
    "Qwen3.5 4B, on this computer.",
    "ggml-org/Qwen3.5-4B-GGUF",
    ("Qwen3.5-4B-Q4_K_M.gguf",),
    3_000_000_000,
    "Qwen3.5-4B-Q4_K_M.gguf",
    ModelSettings(context=32_768, thinking="switchable", small=True),
    ("tools", "thinking"),
)
TINY = Weights(
    "local/tiny",
    "SmolLM2 360M, on this computer. Quick, but only good for a first look.",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors"),
    725_784_000,
    "SmolLM2-360M-Instruct-Q8_0.gguf",
    # Left alone, it can repeat itself until its context is full.
    ModelSettings(context=8192, max_output_tokens=1024),
)
KNOWN = {weights.name: weights for weights in (STANDARD, TINY)}


def own_path(name: str, environment: Mapping[str, str]) -> Path:
    """The path that a name of the form `local/PATH.gguf` stands for."""
    written = name.removeprefix("local/")
    if not written.lower().endswith(".gguf"):
        raise Failure(
            "unknown_model", f"There is no model {one_line(name)}. Use {', '.join(KNOWN)} or local/PATH.gguf."
        )
    if written.startswith("~/"):
        written = environment.get("HOME", "~") + written[1:]
    # The host's own folder means nothing to the person, so a relative path starts where their shell is.
    return Path(environment.get("PWD", "."), written).absolute()


def own_file(name: str, environment: Mapping[str, str]) -> Path:
    """As `own_path`, but the file must exist."""
    path = own_path(name, environment)
    if not os.path.isfile(path):  # noqa: PTH113 - Path's own raises for a closed folder or a long name.
        raise Failure("unknown_model", f"There is no file {path}. Write its whole path, as in local//models/my.gguf.")
    return path
