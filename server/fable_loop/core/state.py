"""All that the machine remembers about a loop. It is plain JSON, and only `machine.step` changes it."""

from dataclasses import dataclass

from fable_loop.core.observation import Classification
from fable_loop.core.stops import Outcome, StopReason
from fable_loop.core.transports import MEMBER_UNSEEN, TIMEOUT


@dataclass
class LoopState:
    steps: int = 0
    seed: int = 0
    started_at: float | None = None
    deadline: float = 0.0
    updated_at: float = 0.0
    polls: int = 0
    requests: int = 0

    # When the next look may start, and why. `floor_until` is the provider's own wish.
    due_at: float = 0.0
    floor_until: float = 0.0
    wait_reason: str = ""
    on_last_look: bool = False

    # The latest iteration. It is open from its charge until something ends it.
    look_open: bool = False
    look_began: float = 0.0
    look_ended: float = 0.0
    previous_look_ended: float = 0.0
    latency: float = 0.0
    classification: Classification = "pending"
    seen: str = ""
    transport: str = ""
    detail: str = ""
    is_news: bool = False

    # The latest look that got an answer.
    value: str | None = None
    progress: str = ""
    result: str = ""
    running: bool = False
    answered_at: float | None = None
    reached: bool = False
    ever_present: bool = False
    baseline: str = ""
    moved_at: float = 0.0
    moves: int = 0
    held_since: float | None = None
    lapses: int = 0
    # The latest look met `until`, and a second must agree.
    unconfirmed: bool = False

    errors: int = 0
    errors_in_row: int = 0
    unknown_in_row: int = 0
    failure: str = ""
    failure_count: int = 0
    failure_since: float = 0.0

    # What is known of how long the job takes: past durations, and the first and latest (time, fraction done).
    job_began: float = 0.0
    usual: tuple[float, ...] = ()
    fractions: tuple[tuple[float, float], ...] = ()

    # Times when nobody was looking: the latest few as (from, to, cause), and the count of all.
    gaps: tuple[tuple[float, float, str], ...] = ()
    gap_count: int = 0

    # A sample's tally.
    passed: int = 0
    failed: int = 0
    not_started: int = 0
    over_limit: int = 0
    slowest: float = 0.0

    stop_reason: StopReason | None = None
    outcome: Outcome = "running"
    stopped_at: float | None = None

    @property
    def is_unseen(self) -> bool:
        """Whether its latest looks have shown nothing of the target."""
        # The last look before a deadline is often cut short by it, which says nothing of the target.
        failing_looks = self.errors_in_row > (self.transport == TIMEOUT)
        return self.value is None or failing_looks or self.transport == MEMBER_UNSEEN

    def elapsed(self, now: float) -> float:
        if self.started_at is None:
            return 0.0
        return max(0.0, (self.stopped_at or min(now, self.deadline)) - self.started_at)
