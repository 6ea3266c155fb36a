"""List the schedules and triggers of all sessions, or pause, resume or delete one.

examples:
  berry schedules
  berry schedules pause 7c01d2aa
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock
from berry_tui.base.paused import is_paused
from berry_tui.base.webhook_port import webhook_port, webhook_url
from berry_tui.cli.options import add_json
from berry_tui.cli.reaching import command_session, open_database
from berry_tui.cli.tables import HOST_STOPPED, local_time, print_json, print_standing, print_table
from berry_tui.host.old_source import mark_schedules
from berry_tui.protocol.commands import ChangeSchedule, ScheduleInfo
from berry_tui.store.deliveries import waiting_counts
from berry_tui.store.listing import list_schedules


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("change", nargs="?", choices=["pause", "resume", "delete"])
    parser.add_argument("schedule", nargs="?", default="", metavar="ID", help="the schedule or trigger to change")
    add_json(parser)


def run(options: Namespace) -> int:
    async def find() -> list[ScheduleInfo]:
        async with open_database(home) as database:
            found = [info for info in await list_schedules(database) if info.schedule.status != "done"]
            found = found if options.change else await mark_schedules(home, database, found)
            counts, failed = await waiting_counts(database), await waiting_counts(database, failed=True)
        for info in found:
            if (trigger := info.schedule.trigger) and not options.change:
                info.url = webhook_url(webhook_port(home), trigger.address) if trigger.webhook else ""
                info.waiting, info.failed = counts.get(trigger.queue, 0), failed.get(trigger.queue, 0)
        return found

    home = Home.find()
    found = asyncio.run(find())
    if options.change:
        named = [info for info in found if options.schedule and info.schedule.id.startswith(options.schedule)]
        if len(named) != 1:
            raise Failure(
                "usage", f"{options.schedule!r} does not name one schedule. Run 'berry schedules' to list them."
            )
        command_session(ChangeSchedule(named[0].session, named[0].schedule.id, options.change))
    elif options.json:
        print_json(found)
    elif found:
        print_table(("ID", "STATE", "NEXT", "REPEATS", "SESSION", "WHAT"), map(_row, found))
        for info in found:
            if info.url:
                print(f"{info.schedule.id} is at {info.url}")
        print_standing(home, (info.session for info in found if info.old_source))
        if not (host_lock(home).holder() or is_paused(home)):
            say(HOST_STOPPED)
    else:
        print("There are no schedules. An agent makes one with runtime.schedule.create.")
    return 0


def _row(info: ScheduleInfo) -> tuple[str, ...]:
    one = info.schedule
    repeats = f"{one.cron} {one.timezone}" if one.cron else f"every {one.interval:g} s" if one.interval else "once"
    next_start = local_time(one.next) if one.next and one.status == "active" else ""
    if one.trigger:
        counts = (info.waiting, "waiting"), (info.failed, "failed")
        repeats, next_start = f"on {one.trigger.origin}", ", ".join(f"{n:,} {word}" for n, word in counts if n)
    state = ("running" if one.running else one.status) + ", old source" * info.old_source
    return one.id, state, next_start, repeats, info.session, one.name
