"""The models that Berry can download."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from berry_tui.base.home import Home
from berry_tui.protocol.commands import ModelOffer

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

    @property
    def size(self) -> str:
        return f"{self.download_bytes / 1e9:.1f} GB"

    def path(self, home: Home) -> Path:
        return home.data / "models" / self.file

    def present(self, home: Home) -> bool:
        return self.path(home).is_file()

    def offer(self, home: Home) -> ModelOffer:
        return ModelOffer(self.name, self.description, 0 if self.present(home) else self.download_bytes)


STANDARD = Weights(
    "local/standard",
    "Qwen3.5 4B, on this computer. Calls tools.",
    "ggml-org/Qwen3.5-4B-GGUF",
    ("Qwen3.5-4B-Q4_K_M.gguf",),
    3_000_000_000,
    "Qwen3.5-4B-Q4_K_M.gguf",
)
TINY = Weights(
    "local/tiny",
    "SmolLM2 360M, on this computer. Quick, but only good for a first look.",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors"),
    725_784_000,
    "SmolLM2-360M-Instruct-Q8_0.gguf",
)
KNOWN = {weights.name: weights for weights in (STANDARD, TINY)}
