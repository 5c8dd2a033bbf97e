"""When a monitor's runs fall."""

import itertools
import math
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from fable_loop.core.cron import fires
from fable_loop.core.monitor_state import Plan

_MOST_COUNTED = 1000


def runs_after(plan: Plan, after: float) -> Iterator[float]:
    """Intervals count from the monitor's start, so that slow runs do not make them drift."""
    if plan.cron:
        return fires(plan.cron, plan.timezone, after)
    if not (every := plan.every):
        return iter(())
    instants = (plan.created + every * n for n in itertools.count(math.floor((after - plan.created) / every)))
    return (instant for instant in instants if instant > after)


def next_run(plan: Plan, after: float) -> float:
    """Or the expiry, if that comes first."""
    return min(next(runs_after(plan, after), math.inf), plan.expires_at)


def runs_between(plan: Plan, after: float, until: float) -> int:
    if plan.every:
        return math.floor((until - after) / plan.every)
    return sum(1 for _ in itertools.takewhile(until.__ge__, itertools.islice(runs_after(plan, after), _MOST_COUNTED)))


def local_time(plan: Plan, instant: float) -> str:
    return datetime.fromtimestamp(instant, ZoneInfo(plan.timezone)).isoformat(timespec="seconds")
