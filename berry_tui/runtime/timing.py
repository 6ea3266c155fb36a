"""When a schedule starts. Time arrives as an argument."""

import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from berry_tui.base.failure import Failure
from berry_tui.protocol.values import Schedule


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


def read_time(text: str, timezone: str) -> float:
    """A time without an offset is in `timezone`."""
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone))).astimezone(UTC).timestamp()
    except (ValueError, OverflowError) as error:
        raise Failure("invalid_input", f"{text!r} is not a time. Write it as 2027-01-31T09:00:00Z.") from error


def following(schedule: Schedule, now: float) -> float | None:
    """Its first start after `now`. Those that were missed on the way are not made up for."""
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
