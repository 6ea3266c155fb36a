"""Show what has been spent, by day and by agent.

examples:
  berry usage
  berry usage --days 90 --json
"""

import asyncio
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from datetime import date

from berry_tui.base import text
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.cli.options import add_json, count
from berry_tui.cli.reaching import open_database
from berry_tui.cli.tables import print_json
from berry_tui.front import wording
from berry_tui.store.usage import Spent, midnight, spending_since

DAYS, MOST_DAYS = 14, 18_000
_COLOURS = ("magenta", "blue", "green", "yellow", "cyan", "red")
_EIGHTHS = " ▏▎▍▌▋▊▉"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--days", type=count, default=DAYS, metavar="N", help=f"how far back; by default {DAYS}")
    add_json(parser)


def run(options: Namespace) -> int:
    async def find() -> list[Spent]:
        async with open_database(Home.find()) as database:
            return await spending_since(database, midnight(time.time(), min(options.days, MOST_DAYS) - 1))

    found, period = asyncio.run(find()), text.count(options.days, "day")
    if options.json:
        print_json(found)
    elif found:
        _print(found, period)
    else:
        print(f"Nothing has been spent in the last {period}.")
    return 0


def _grouped(found: list[Spent], key: Callable[[Spent], str]) -> dict[str, list[Spent]]:
    groups: dict[str, list[Spent]] = {}
    for one in found:
        groups.setdefault(key(one), []).append(one)
    return groups


def _print(found: list[Spent], period: str) -> None:
    from rich.cells import cell_len, set_cell_size
    from rich.console import Console
    from rich.text import Text

    priced = any(one.cost for one in found)

    def amount(spent: list[Spent]) -> float:
        return sum(one.cost if priced else one.tokens for one in spent)

    def figures(spent: list[Spent]) -> tuple[str, str]:
        cost = sum(one.cost for one in spent)
        return wording.dollars(cost) if cost else "", text.count(sum(one.tokens for one in spent), "token")

    agents = dict(sorted(_grouped(found, lambda one: one_line(one.agent, 24)).items(), key=lambda to: -amount(to[1])))
    colours = {one.agent: colour for colour, spent in zip(_COLOURS, agents.values(), strict=False) for one in spent}
    order = {one.agent: place for place, spent in enumerate(agents.values()) for one in spent}
    days = _grouped(found, lambda one: f"{date.fromisoformat(one.day):%a} {one.day}")
    console, (cost, tokens) = Console(), figures(found)
    label_width = max(map(cell_len, (*days, *agents)))
    cells = max(10, min(48, console.width - label_width - len(cost) - len(tokens) - 10))

    def bar(spent: list[Spent], longest: float) -> Text:
        """Each agent's share has its colour."""
        drawn, length, colour = Text(), 0.0, ""
        for one in sorted(spent, key=lambda one: order[one.agent]):
            if share := amount([one]):
                length, colour = length + share / longest * cells, colours.get(one.agent, "dim")
                drawn.append("█" * (int(length + 1e-9) - len(drawn)), colour)
        eighths = max(int((length - len(drawn)) * 8), int(length > 0 and not drawn))
        return drawn.append(_EIGHTHS[eighths].strip(), colour).append(" " * (cells - len(drawn)))

    for title, groups in (("By day", days), ("By agent", agents)):
        console.print(Text(title, "bold"))
        longest = max(map(amount, groups.values()))
        for label, spent in groups.items():
            own_cost, own_tokens = figures(spent)
            amounts = (f"  {own_cost:>{len(cost) + 1}}" * priced, ""), (f"  {own_tokens:>{len(tokens)}}", "dim")
            line = Text.assemble(f"  {set_cell_size(label, label_width)}  ", bar(spent, longest), *amounts)
            console.print(line, soft_wrap=True)
        console.print()
    total = f"{cost} and {tokens}" if priced else tokens
    print(f"{total} in the last {period}." + " No price is known, so the bars show tokens." * (not priced))
