"""What a monitor was asked to do, and how far it has come. Both are plain JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

from fable_loop.core.permit import Permit
from fable_loop.core.stops import Outcome, StopReason

# What an occurrence showed. "unseen" is "I could not look", and "unmet" is neither a pass nor a failure.
Condition = Literal["passing", "failing", "unmet", "cancelled", "unseen"]
Kind = Literal[
    "ended", "alert", "recovered", "changed", "flapping", "settled", "report", "expired", "exhausted", "broken"
]


@dataclass(frozen=True)
class Plan:
    label: str
    # The loop that the user defined, whose limits the monitor shares.
    source: str
    definition: dict[str, Any]
    permit: dict[str, Any]
    created: float
    expires_at: float
    timezone: str
    # The schedule in words.
    schedule: str
    every: float | None = None
    cron: str | None = None
    repeat: bool = False
    every_time: bool = False
    # A change counts only once it has been seen twice in a row.
    damped: bool = False
    notify: list[str] = field(default_factory=list)
    # Of its maker's secrets, by which a worker that lacks them can still hide them.
    fingerprints: list[str] = field(default_factory=list)

    @property
    def person(self) -> int:
        return Permit(**self.permit).person

    @property
    def machine(self) -> str:
        return Permit(**self.permit).machine


@dataclass(frozen=True)
class MonitorState:
    due_at: float
    # The loop that is open now.
    loop: str | None = None
    occurrences: int = 0
    # Spent by the source loop and by every loop of the monitor but the open one.
    polls: int = 0
    requests: int = 0

    told: Condition | None = None
    latest: Condition | None = None
    # Whether each of the latest runs passed, on a damped schedule.
    passes: list[bool] = field(default_factory=list)
    is_flapping: bool = False
    # What needed attention in the latest run, and in the latest that was told of.
    points: list[str] = field(default_factory=list)
    points_told: list[str] = field(default_factory=list)
    # The last occurrence showed nothing, so it is being made again.
    is_rerun: bool = False

    # What the next loop carries on from.
    baseline: str = ""
    memory: dict[str, Any] = field(default_factory=dict)
    offset: list[Any] | None = None

    # Times when runs were missed: the latest few as [from, to, runs], and the count of all.
    gaps: list[list[float]] = field(default_factory=list)
    gap_count: int = 0
    # Why the worker cannot run it, and why it could not use a channel at the start.
    trouble: str = ""
    channel_problems: dict[str, str] = field(default_factory=dict)

    stop_reason: StopReason | None = None
    outcome: Outcome = "running"
    stopped_at: float | None = None


@dataclass(frozen=True)
class Monitor:
    id: str
    plan: Plan
    state: MonitorState
