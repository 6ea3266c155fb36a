"""One model on one server, as a back end needs to know it."""

from msgspec import Struct

from berry_tui.base.config import ModelSettings
from berry_tui.models.apis.dialects import NO_FAMILY, Dialect, Family
from berry_tui.models.connection import ModelInfo
from berry_tui.protocol.values import Usage


class Target(Struct, frozen=True):
    info: ModelInfo
    settings: ModelSettings
    dialect: Dialect
    family: Family = NO_FAMILY

    @property
    def wire_id(self) -> str:
        return self.settings.id or self.info.id

    @property
    def relayed(self) -> Family:
        """The model's family if the server may relay requests to its maker, and otherwise `NO_FAMILY`."""
        return self.family if self.dialect.relays else NO_FAMILY

    def usage(
        self,
        input_tokens: int,
        output_tokens: int,
        cached_tokens: int = 0,
        cost: float | None = None,
        written_tokens: int = 0,
    ) -> Usage:
        """Usage at the model's price, unless the server reported a cost. The input includes both kinds of cached."""
        settings = self.settings
        is_long = settings.long_prompt and input_tokens > settings.long_prompt
        if cost is None and (price := (settings.long_price if is_long else None) or settings.price):
            cost = (
                max(input_tokens - cached_tokens - written_tokens, 0) * price.input
                + cached_tokens * (price.input if price.cached is None else price.cached)
                + written_tokens * (price.input if price.cache_write is None else price.cache_write)
                + output_tokens * price.output
            ) / 1e6
        return Usage(input_tokens, output_tokens, cached_tokens, cost)
