"""When a cron expression next fires."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim


def next_fire(expression: str, timezone: str, after: float) -> float:
    return next(CronSim(expression, datetime.fromtimestamp(after, ZoneInfo(timezone)))).timestamp()
