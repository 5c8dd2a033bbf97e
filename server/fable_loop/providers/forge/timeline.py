"""When things were first seen: the memory behind the quiet period and the grace period."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fable_loop.core.observation import Observation
from fable_loop.core.text import digest
from fable_loop.providers.forge.selection import owners
from fable_loop.providers.forge.snapshot import Snapshot, Unit, having, leaves

# The forge's clock is read to the second, and a small difference from ours counts as none.
_CLOCK_NOISE = 3.0
# GitHub gives these the time of their creation as a start.
_UNSTARTED = ("requested", "queued", "pending", "waiting")


@dataclass(frozen=True)
class Ages:
    """Seconds since the wait began on this commit, a new check appeared, any result changed, and a gate was seen."""

    waiting: float
    newest: float
    change: float
    gate: float = 0.0


@dataclass(frozen=True)
class Timeline:
    began: float
    newest: float
    change: float
    gate: float | None = None
    # Everything that had appeared by this time has been seen.
    complete_at: float | None = None
    seen: list[str] = field(default_factory=list)
    results: str = ""
    # How far the forge's clock is ahead of ours.
    skew: float = 0.0

    def by_forge_clock(self, now: float, skew: float) -> "Timeline":
        """If our clock was set forward, that time did not pass at the forge, and must not count as quiet."""
        if (jump := self.skew - skew) <= _CLOCK_NOISE:
            return replace(self, skew=skew)
        began, newest, change = (min(now, at + jump) for at in (self.began, self.newest, self.change))
        gate = self.gate and min(now, self.gate + jump)
        return replace(self, began=began, newest=newest, change=change, gate=gate, complete_at=None, skew=skew)

    def after(self, snapshot: Snapshot, now: float, read_at: float) -> "Timeline":
        """`read_at` is the age of the snapshot's oldest part."""
        units = (*snapshot.units, *snapshot.left_out)
        keys = {digest(unit.key): unit for unit in units}
        # Jobs are not new checks: their run stays unfinished until the last of them is done.
        new = [unit.began and unit.began - self.skew for key, unit in keys.items() if key not in self.seen]
        results = digest(repr(sorted((unit.key, unit.result) for unit in (*snapshot.units, *leaves(snapshot.units)))))
        return replace(
            self,
            newest=max([self.newest, *(self._appeared(stamp, now) for stamp in new)]),
            change=self.change if results == self.results else now,
            gate=(self.gate or now) if having("blocked", (*units, *leaves(units))) else None,
            complete_at=read_at,
            seen=sorted({*self.seen, *keys}),
            results=results,
        )

    def ages(self, now: float) -> Ages:
        return Ages(now - self.began, now - self.newest, now - self.change, now - (self.gate or now))

    def _appeared(self, stamp: float | None, now: float) -> float:
        """Some lists are read rarely, so the forge's own time counts, where it fits what we saw."""
        if stamp and self.complete_at and self.complete_at <= stamp + 1 <= now:
            return stamp + 1
        return now


def timed(seen: Observation, watched: Sequence[Unit], snapshot: Snapshot, now: float) -> Observation:
    """With the age of the watched run that should finish last, and its past durations where they tell anything."""
    runs = [unit for unit in owners(watched, snapshot) if unit.kind == "run" and unit.began]
    if not (runs := having("running", runs) or runs):
        return seen
    last = max(runs, key=lambda run: (run.began or 0) + statistics.median(run.usual or (0,)))
    age = max(0.0, now - (last.began or now))
    # Of single jobs, they tell only once the whole run is overdue.
    usual = last.usual if last in watched or age > max(last.usual, default=0) else ()
    # A run can be old because it sat in a queue or awaited approval, so a stall goes by the start of its job.
    jobs = (job for job in having("running", leaves(watched)) if job.run_id == last.id and job.raw not in _UNSTARTED)
    starts = [job.began for job in jobs if job.began and not job.if_stuck]
    still_for = max(0.0, now - min(starts)) if starts and usual else None
    return replace(seen, age=age, usual=usual, still_for=still_for)
