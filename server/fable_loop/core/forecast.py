"""When a job is likely to end, from earlier runs, a stated expectation or the rate of its progress."""

import math
import statistics
from dataclasses import dataclass

from fable_loop.core.definition import Definition
from fable_loop.core.durations import MINUTE
from fable_loop.core.state import LoopState

# The share of belief kept for "this run is not like the others", which bounds the cost of a misleading history.
_DOUBT = 0.1
_LEAST_SPREAD, _GUESSED_SPREAD = 0.04, 0.2
_RUNS_TO_CALL_A_STALL, _SHORTEST_STALL = 5, 10 * MINUTE


@dataclass(frozen=True)
class Forecast:
    began: float
    duration: float
    spread: float

    @property
    def end(self) -> float:
        return self.began + self.duration

    def hazard(self, at: float) -> float:
        """How likely an ending is just then, given none so far. 1 is the rate of knowing nothing."""
        age = max(0.0, at - self.began)
        if age > self.duration + 10 * self.spread:
            return 1.0
        usual = statistics.NormalDist(self.duration, self.spread)
        unusual = _DOUBT * math.exp(-age / self.duration)
        ending = (1 - _DOUBT) * usual.pdf(age) * self.duration + unusual
        return ending / ((1 - _DOUBT) * (1 - usual.cdf(age)) + unusual)


def forecast(definition: Definition, state: LoopState) -> Forecast | None:
    if definition.pacing.expected:
        expected = definition.pacing.expected
        return Forecast(state.job_began, expected, _GUESSED_SPREAD * expected)
    if state.usual and (median := statistics.median(state.usual)) > 0:
        # The median deviation ignores the odd run that was cancelled or stuck in a queue.
        deviation = 1.4826 * statistics.median(abs(took - median) for took in state.usual)
        least = _LEAST_SPREAD + _GUESSED_SPREAD / len(state.usual)
        return Forecast(state.job_began, median, max(deviation, least * median))
    if len(state.fractions) == 2:
        (first_at, first), (latest_at, latest) = state.fractions
        if latest > first and latest_at > first_at:
            left = (1 - latest) * (latest_at - first_at) / (latest - first)
            duration = latest_at + left - state.job_began
            return Forecast(state.job_began, duration, _GUESSED_SPREAD * left + _LEAST_SPREAD * duration / 2)
    return None


def stall_limit(definition: Definition, state: LoopState) -> float | None:
    """Without a stated limit or a solid history, a pending job is never called stalled."""
    if definition.stall_after or len(state.usual) < _RUNS_TO_CALL_A_STALL:
        return definition.stall_after
    return max(3 * max(state.usual), _SHORTEST_STALL) if definition.pacing.backoff == "adaptive" else None
