"""Cron expressions and time zones: reading them, and when they next fire."""

import difflib
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from fable_loop.core.text import quote

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_HOW = 'write minute, hour, day, month and weekday, such as "0 9 * * MON-FRI"'
_ANY_DAY = datetime(2000, 1, 1)


def read_cron(written: str) -> str:
    """The expression in its plain form, or a ValueError that says how to write one."""
    expression = " ".join(written.split())
    expression = _NAMED.get(expression.lower(), expression)
    if (fields := len(expression.split())) != 5:
        raise ValueError(f"{quote(written, 60)} must have 5 fields, not {fields}: {_HOW}. For seconds, use every")
    try:
        next(CronSim(expression, _ANY_DAY))
    except CronSimError as error:
        raise ValueError(f"{quote(written, 60)} has a {str(error).lower()}: {_HOW}") from None
    except StopIteration:
        raise ValueError(f"{quote(written, 60)} names a date that never comes") from None
    return expression


def read_timezone(written: str) -> str:
    zones = {name.lower(): name for name in available_timezones()}
    wanted = "_".join(written.lower().split())
    if wanted in zones:
        return zones[wanted]
    # Only places are offered: the nearest spelling to "PST" or "JST" is "MST", which is hours away.
    places = [name for name in zones if "/" in name and not name.startswith("etc/")]
    close = [name for name in places if name.endswith(f"/{wanted}")] or difflib.get_close_matches(wanted[:64], places)
    hint = f'did you mean "{zones[close[0]]}"?' if close else 'write one such as "Europe/London"'
    raise ValueError(f"{quote(written, 60)} is not an IANA time zone; {hint}")


def in_words(expression: str) -> str:
    words = CronSim(expression, _ANY_DAY).explain()
    return words[0].lower() + words[1:]


def fires(expression: str, timezone: str, after: float) -> Iterator[float]:
    """A time that daylight saving leaves out fires as the clocks change; one that it repeats fires once."""
    for moment in CronSim(_steady(expression), datetime.fromtimestamp(after, ZoneInfo(timezone))):
        # Started within a repeated hour, CronSim offers times from its first pass.
        if (instant := moment.timestamp()) > after:
            yield (after := instant)


def next_fire(expression: str, timezone: str, after: float) -> float:
    return next(fires(expression, timezone, after))


def _steady(expression: str) -> str:
    """CronSim follows elapsed time if minute or hour starts with "*", which suits only schedules for every hour."""
    minute, hour, *days = expression.split()
    if len(CronSim(expression, _ANY_DAY).hours) == 24:
        return " ".join([minute, "*", *days])
    return " ".join([minute.replace("*", "0-59"), hour.replace("*", "0-23"), *days])
