"""What has been spent, by local day and agent."""

import time
from collections import defaultdict
from datetime import date, datetime, timedelta

from msgspec import Struct

from berry_tui.store.database import Database
from berry_tui.store.session_rows import PERIOD_SECONDS


class Spent(Struct):
    day: str
    agent: str
    cost: float = 0
    tokens: int = 0


def midnight(now: float, days_back: int = 0) -> float:
    day = date.fromtimestamp(now) - timedelta(days_back)
    return datetime.combine(day, datetime.min.time()).timestamp()


async def spending_since(database: Database, moment: float) -> list[Spent]:
    """Oldest first."""
    query = "SELECT period, agent, total(dollars), sum(tokens) FROM costs WHERE period >= ? GROUP BY period, agent"
    totals: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0, 0])
    for period, agent, dollars, tokens in await database.read(query, moment // PERIOD_SECONDS):
        total = totals[time.strftime("%Y-%m-%d", time.localtime(period * PERIOD_SECONDS)), agent]
        total[0] += dollars
        total[1] += tokens
    return [Spent(*key, round(cost, 10), int(tokens)) for key, (cost, tokens) in sorted(totals.items())]
