"""Printing lists for people and for programs."""

import time
from collections.abc import Iterable, Sequence

import msgspec

from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.paused import PAUSED, is_paused
from berry_tui.base.text import one_line

HOST_STOPPED = "Nothing fires while the host is stopped. Run 'berry host start'."


def print_json(value: object) -> None:
    import json

    print(json.dumps(_whole(value), indent=2))


def _whole(value: object) -> object:
    """With the fields that are at their defaults too, so that a script finds each one."""
    if isinstance(value, msgspec.Struct):
        return {name: _whole(item) for name, item in msgspec.structs.asdict(value).items()}
    if isinstance(value, dict):
        return {name: _whole(item) for name, item in value.items()}
    return [_whole(item) for item in value] if isinstance(value, list | tuple) else value


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column, an id, is never cut."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    for number, heading in enumerate(headings):
        table.add_column(heading, no_wrap=not number, overflow="ellipsis" if number else "ignore")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    Console().print(table)


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def print_standing(home: Home, on_old_source: Iterable[str]) -> None:
    """What to say under a list of sessions or schedules, given the sessions of those that are on old source."""
    for session in dict.fromkeys(on_old_source):
        say(f"'berry restart {session}' moves it to the current source.")
    if is_paused(home):
        say(PAUSED)
