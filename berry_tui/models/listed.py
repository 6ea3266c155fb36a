"""A model as it is shown to someone who chooses one."""

from msgspec import Struct

from berry_tui.base.config import Price
from berry_tui.models.connection import ModelInfo
from berry_tui.protocol.commands import ModelOffer


class Listed(Struct, frozen=True):
    name: str
    note: str = ""
    """Where it runs, or why it cannot be reached."""
    context: int | None = None
    price: Price | None = None
    abilities: tuple[str, ...] = ()
    download_bytes: int = 0

    @classmethod
    def of(cls, info: ModelInfo, note: str, price: Price | None) -> "Listed":
        able = {
            "tools": info.tools == "yes",
            "images": "image" in info.input_modalities,
            "thinking": info.thinking != "never",
        }
        return cls(info.name, note, info.context, price, tuple(name for name in able if able[name]))

    @property
    def context_text(self) -> str:
        if not self.context:
            return ""
        unit = 1024 if self.context % 1000 and not self.context % 1024 else 1000
        return f"{self.context / unit**2:.2g}M" if self.context >= 1e6 else f"{self.context / unit:.0f}k"

    @property
    def price_text(self) -> str:
        """Dollars for a million tokens, in and out."""
        return f"${self.price.input:g}/${self.price.output:g}" if self.price else ""

    def offer(self) -> ModelOffer:
        context, price = self.context_text, self.price_text
        facts = (context and f"{context} context", price and f"{price} per Mtok", ", ".join(self.abilities), self.note)
        return ModelOffer(self.name, " · ".join(filter(None, facts)), self.download_bytes)
