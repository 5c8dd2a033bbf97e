"""When a job is likely to end, from earlier runs, a stated expectation or the rate of its progress."""

import math
import statistics
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from fable_loop.core.definition import Definition
from fable_loop.core.durations import MINUTE
from fable_loop.core.state import LoopState

# The share of belief kept for "this run is not like the others", which bounds the cost of a misleading history.
_DOUBT = 0.1
# Widths are shares of a duration. A width of 0.1 puts half of the endings within 11% of it.
_LEAST_WIDTH, _GUESSED_WIDTH = 0.015, 0.1
# Progress overrules other knowledge in the ETA once we have watched this much of the work.
_TELLING_PROGRESS = 0.1
# Shorter times and smaller steps of progress are noise, and would overflow the arithmetic.
_NEGLIGIBLE = 1e-6
_RUNS_TO_CALL_A_STALL, _SHORTEST_STALL = 5, 10 * MINUTE


class Guess(NamedTuple):
    """A log-logistic bump of belief around one duration."""

    seconds: float
    width: float


@dataclass(frozen=True)
class Forecast:
    began: float
    # How long such a job takes, and when this one will most likely end.
    duration: float
    end: float
    # The guesses of each source. Sources have equal weight.
    sources: tuple[tuple[Guess, ...], ...]

    def hazard(self, at: float) -> float:
        """How likely an ending is just then, given none so far, in endings per `duration`."""
        age = max(_NEGLIGIBLE, at - self.began)
        fading = 1 / (1 + age / self.duration / 2)
        running = _DOUBT * fading**2
        ending = running * fading
        for guesses in self.sources:
            weight = (1 - _DOUBT) / len(self.sources) / len(guesses)
            for seconds, width in guesses:
                unfinished = (1 - math.tanh(math.log(age / seconds) / width / 2)) / 2
                running += weight * unfinished
                ending += weight * unfinished * (1 - unfinished) / width * self.duration / age
        return ending / running


def forecast(definition: Definition, state: LoopState) -> Forecast | None:
    expected, began = definition.pacing.expected, state.job_began
    if not (expected or state.usual or state.fractions):
        return None
    known = (Guess(max(expected, _NEGLIGIBLE), _GUESSED_WIDTH),) if expected else _from_history(tuple(state.usual))
    projected = _from_progress(state)
    if not (guesses := known or projected):
        return None
    duration = statistics.median(guess.seconds for guess in guesses)
    if projected and (not known or state.fractions[1][1] - state.fractions[0][1] >= _TELLING_PROGRESS):
        likeliest = projected[0].seconds
    else:
        # Runs that were over by this age say nothing more about this one.
        longer = [guess.seconds for guess in guesses if began + guess.seconds > state.updated_at]
        likeliest = statistics.median(longer or [duration])
    return Forecast(began, duration, began + likeliest, tuple(filter(None, (known, projected))))


@lru_cache(maxsize=256)
def _from_history(usual: tuple[float, ...]) -> tuple[Guess, ...]:
    """One bump a run, so that a job with two usual lengths (a warm cache and a cold one) is watched at both."""
    runs = sorted(took for took in usual if took > _NEGLIGIBLE)
    if not runs:
        return ()
    # Neighbours' distance measures the scatter within a cluster, and ignores the odd run that sat in a queue.
    distances = [math.log(longer / shorter) for shorter, longer in zip(runs, runs[2:], strict=False)]
    scatter = statistics.median(distances or [0]) * len(runs) / 20
    width = max(scatter, _LEAST_WIDTH + _GUESSED_WIDTH / 2 / len(runs))
    return tuple(Guess(took, width) for took in runs)


def _from_progress(state: LoopState) -> tuple[Guess, ...]:
    if len(state.fractions) < 2:
        return ()
    (first_at, first), (latest_at, latest) = state.fractions
    if min(latest - first, latest_at - first_at, latest_at - state.job_began) < _NEGLIGIBLE:
        return ()
    left = (1 - latest) * (latest_at - first_at) / (latest - first)
    seconds = latest_at + left - state.job_began
    return (Guess(seconds, _LEAST_WIDTH + _GUESSED_WIDTH * left / seconds),)


def stall_limit(definition: Definition, state: LoopState) -> float | None:
    """Without a stated limit or a solid history, a pending job is never called stalled."""
    if definition.stall_after or len(state.usual) < _RUNS_TO_CALL_A_STALL or definition.pacing.backoff != "adaptive":
        return definition.stall_after
    return max(3 * max(*state.usual, definition.pacing.expected or 0), _SHORTEST_STALL)
