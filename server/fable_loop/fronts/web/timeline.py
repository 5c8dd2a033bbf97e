"""Where a loop's polls, gaps and budget are drawn. Positions are percentages."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from fable_loop.core.durations import show_duration
from fable_loop.render.result import Record


@dataclass(frozen=True)
class Mark:
    x: float
    poll: Record


@dataclass(frozen=True)
class Meter:
    name: str
    used: str
    limit: str
    percent: float


@dataclass(frozen=True)
class Timeline:
    marks: list[Mark]
    # The start and width of each time when nobody was looking.
    gaps: list[tuple[float, float]]
    ticks: list[tuple[float, str]]


def timeline_of(record: Record, polls: list[Record]) -> Timeline:
    """`polls` are stored iterations. The axis runs from the first of them to now, or to the stop."""
    started = _instant(record["started_at"])
    start = started if polls[0]["n"] == 1 else polls[0]["at"]
    span = max(started + record["elapsed_seconds"] - start, polls[-1]["at"] - start, 0.01)

    def x(at: float) -> float:
        return round(min(100, max(0, 100 * (at - start) / span)), 2)

    edges = [(x(_instant(gap["from"])), x(_instant(gap["to"]))) for gap in record.get("gaps", ())]
    return Timeline(
        [Mark(x(poll["at"]), poll) for poll in polls],
        [(left, round(right - left, 2)) for left, right in edges if right > left],
        [(tick, show_duration(max(0, start - started + span * tick / 100))) for tick in range(0, 101, 25)],
    )


def meters_of(record: Record, given: Record) -> list[Meter]:
    """Time, and each limit that was given."""
    elapsed, timeout = record["elapsed_seconds"], given["timeout"]
    meters = [Meter("Time", show_duration(elapsed), show_duration(timeout), 100 * elapsed / timeout)]
    for name in ("polls", "requests", "cost"):
        if limit := given.get(f"max_{name}"):
            percent = float(100 * Decimal(record[name]) / Decimal(limit))
            meters.append(Meter(name.capitalize(), str(record[name]), str(limit), percent))
    return meters


def _instant(written: str) -> float:
    return datetime.fromisoformat(written).timestamp()
