"""When a schedule starts. Time arrives as an argument."""

import math
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.protocol.values import Schedule

CORRECTION_SECONDS = 86400
"""A cron line waits out a clock that is set back by less, as it does a repeated hour: those times have fired."""


def iso(moment: float | None) -> str | None:
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def zone(name: str) -> ZoneInfo:
    """The named zone, or this machine's."""
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(name or get_localzone_name() or "UTC")
    except (KeyError, ValueError, OSError) as error:
        raise Failure("invalid_input", f"There is no time zone {name!r}. Name one such as Europe/Oslo.") from error


def own_zone(environment: Environment) -> ZoneInfo | None:
    """The zone that a session's TZ variable names, if any."""
    try:
        return ZoneInfo(environment.variables["TZ"].removeprefix(":"))
    except (KeyError, ValueError, OSError):
        return None


def read_time(text: str, timezone: str) -> float:
    """A time without an offset is in `timezone`."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.year in (MINYEAR, MAXYEAR):
            raise OverflowError  # It would, in some time zone.
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone))).timestamp()
    except (ValueError, OverflowError) as error:
        raise Failure("invalid_input", f"{text!r} is not a time. Write it as 2027-01-31T09:00:00Z.") from error


def following(schedule: Schedule, now: float) -> float | None:
    """A schedule's first start after `now`. Those that were missed on the way are not made up for."""
    if schedule.interval:
        last = now if schedule.next is None else schedule.next
        return last + (math.floor((now - last) / schedule.interval) + 1) * schedule.interval
    if not schedule.cron:
        return None
    from cronsim import CronSim, CronSimError

    try:
        starts = CronSim(schedule.cron, datetime.fromtimestamp(now, zone(schedule.timezone)))
    except CronSimError as error:
        raise Failure(
            "invalid_input",
            f"{schedule.cron!r} is not a cron line: {error}. "
            "Give minute, hour, day, month and weekday, as in '0 9 * * 1-5'.",
        ) from error
    return next((start.timestamp() for start in starts if start.timestamp() > now), None)


def starting_at(schedule: Schedule, start: float | None, now: float) -> Schedule:
    """The schedule with this next start, and a note that it was counted from `now`."""
    return replace(schedule, next=start, counted=now, planned=None)


def advanced(schedule: Schedule, now: float) -> Schedule:
    return starting_at(schedule, following(schedule, now), now)


def corrected(schedule: Schedule, now: float, reached: float = 0) -> Schedule:
    """The schedule, with its next start moved if the clock was set back. `reached` is the clock's latest reading.

    While the clock is behind the moment from which a start was counted, one of the two readings is wrong, and only the
    length of the wait can be trusted. The start is brought forward to keep that, and put back if the clock returns.
    """
    planned = schedule.planned or schedule.next
    if planned is None or schedule.next is None:
        return schedule
    if now >= schedule.counted:
        return replace(schedule, next=planned, planned=None)
    if schedule.cron and schedule.counted - now <= CORRECTION_SECONDS:
        return schedule
    earliest = now + planned - max(schedule.counted, reached)
    start = following(schedule, earliest) or earliest
    return replace(schedule, next=start, planned=planned) if start < schedule.next else schedule
