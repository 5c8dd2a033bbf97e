"""Where a loop's polls, gaps and budget are drawn, and how long things really took. Positions are percentages."""

from dataclasses import dataclass
from decimal import Decimal

from fable_loop.core.durations import parse_instant, show_duration
from fable_loop.render.result import Record

# For each kind of poll, a sign and words, so that colour is never the only difference.
MARKS = {
    "pending": ("", "pending"),
    "success": ("✓", "passed"),
    "terminal_failure": ("✕", "failed"),
    "retryable_error": ("!", "no answer"),
    "unknown": ("?", "unknown"),
    "blocked": ("‖", "needs a person"),
    "cancelled": ("⊘", "cancelled"),
}
UNWATCHED = ("paused", "no_worker", "lapsed")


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
class Gap:
    start: float
    seconds: float
    cause: str


@dataclass(frozen=True)
class Timeline:
    start: float
    marks: list[Mark]
    # The position and width of each.
    gaps: list[tuple[float, float, Gap]]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Row:
    """Like polls, the time from the first of them until something else was seen, and the gaps in that time."""

    run: Record
    watched: float
    gaps: list[Gap]


def kind_of(poll: Record) -> str:
    """A sample's run has a signature if it failed, as when it hung."""
    return "terminal_failure" if "signature" in poll else str(poll["classification"])


def timeline_of(record: Record, polls: list[Record]) -> Timeline:
    """`polls` are stored iterations. The axis runs from the first of them to now, or to the stop."""
    start = parse_instant(record["started_at"]) if polls[0]["n"] == 1 else polls[0]["at"]
    span = max(_end(record) - start, polls[-1]["at"] - start, 0.01)

    def x(at: float) -> float:
        return round(min(100, max(0, 100 * (at - start) / span)), 2)

    edges = [(x(gap.start), x(gap.start + gap.seconds), gap) for gap in _gaps(record)]
    return Timeline(
        start,
        [Mark(x(poll["at"]), poll) for poll in polls],
        [(left, round(right - left, 2), gap) for left, right, gap in edges if right > left],
        [(tick, show_duration(span * tick / 100)) for tick in range(0, 101, 25)],
    )


def rows_of(record: Record, runs: list[Record]) -> list[Row]:
    rows, gaps = [], _gaps(record)
    for run in runs:
        start, end = parse_instant(run["at"]), parse_instant(run["until"]) if run["until"] else _end(record)
        inside = [gap for gap in gaps if start <= gap.start + gap.seconds / 2 < end]
        rows.append(Row(run, max(0.0, end - start - sum(gap.seconds for gap in inside)), inside))
    return rows


def meters_of(record: Record) -> list[Meter]:
    """Time, and each limit that was given."""
    elapsed, given = record["elapsed_seconds"], record["given_budget"]
    meters = [Meter("Time", show_duration(elapsed), show_duration(given["timeout"]), 100 * elapsed / given["timeout"])]
    for name in ("polls", "requests", "cost"):
        if limit := given.get(f"max_{name}"):
            percent = float(100 * Decimal(record[name]) / Decimal(limit))
            meters.append(Meter(name.capitalize(), str(record[name]), str(limit), percent))
    return meters


def _gaps(record: Record) -> list[Gap]:
    """With the one that is going on. Time after the loop's end is no part of any."""
    end = _end(record)
    spans = [(parse_instant(gap["from"]), parse_instant(gap["to"]), gap["cause"]) for gap in record.get("gaps", ())]
    if record["status"] in UNWATCHED:
        spans.append((parse_instant(record["updated_at"]), end, "nothing is running it"))
    return [Gap(start, min(stop, end) - start, cause) for start, stop, cause in spans if start < end]


def _end(record: Record) -> float:
    return parse_instant(record["started_at"]) + float(record["elapsed_seconds"])
