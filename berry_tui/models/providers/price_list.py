"""The child that reads genai-prices: a seller and models come in, and each model's settings go out."""

import json
import sys
from datetime import UTC, datetime
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice, TieredPrices

_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


def _settings(seller: str, name: str) -> dict[str, Any]:
    provider, address = (None, seller) if "://" in seller else (seller, None)
    try:
        _, model = get_snapshot().find_provider_model(name, None, provider, address)
    except LookupError:
        return {}
    # Where the price depends on the hour, the highest is the one that keeps a limit.
    today = [_prices(model.get_prices(datetime.now(UTC).replace(hour=hour))) for hour in range(24)]
    return {"context": model.context_window} | max(today, key=lambda one: one.get("price", {}).get("input", 0))


def _prices(prices: ModelPrice) -> dict[str, Any]:
    usual, long, found = {}, {}, dict[str, Any]()
    for ours, theirs in _RATES.items():
        rate = getattr(prices, theirs, None)
        if isinstance(rate, TieredPrices):
            usual[ours], long[ours] = float(rate.base), float(rate.tiers[0].price)
            found = {"long_prompt": rate.tiers[0].start, "long_price": long}
        elif rate is not None:
            usual[ours] = long[ours] = float(rate)
    return found | {"price": usual} if usual else {}


if __name__ == "__main__":
    seller, names = json.load(sys.stdin)
    json.dump({name: _settings(seller, name) for name in names}, sys.stdout)
