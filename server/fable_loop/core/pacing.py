"""How long to wait before the next look, and why."""

import math
import random

from fable_loop.core.cron import next_fire
from fable_loop.core.definition import Definition
from fable_loop.core.forecast import Forecast, forecast, stall_limit
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState

REMOTE_FLOOR, LOCAL_FLOOR = 1.0, 0.05
# An early failure is never left unseen for longer than this, unless the definition asks for it.
SPARSEST = 30.0
_JITTER = 0.25
_LOOKS_PER_USUAL_RUN = 40
# These looks cost nothing, so there is nothing to save by guessing when to make them.
FREE_PROBES = ("file", "process", "tcp")


def least_gap(definition: Definition) -> float:
    floor = LOCAL_FLOOR if definition.probe.is_local else REMOTE_FLOOR
    return min(floor, definition.pacing.interval or 0.0)


def next_wait(definition: Definition, state: LoopState, seen: Observation, now: float) -> tuple[float, str]:
    """Before the provider's floor and the deadline are applied."""
    pacing = definition.pacing
    if definition.cron:
        return next_fire(definition.cron.expression, definition.cron.timezone, now) - now, "schedule"
    if not pacing.interval or not pacing.max_interval:
        return 0.0, "back_to_back"
    if pacing.backoff == "adaptive":
        wait = _adaptive(definition, state, seen, now, pacing.interval, pacing.max_interval)
    elif pacing.backoff == "exponential":
        wait = _doubled(state, pacing.interval, state.polls - 1, pacing.max_interval), "backoff"
    else:
        wait = pacing.interval, "interval"
    if state.errors_in_row:
        backed_off = _doubled(state, pacing.interval, state.errors_in_row, pacing.max_interval)
        return max(backed_off, wait[0]), "error_backoff"
    return wait


def _doubled(state: LoopState, interval: float, times: int, most: float) -> float:
    full = min(most, interval * 2.0 ** min(times, 40))
    return max(interval, full * (1 - _JITTER * random.Random(state.seed + state.polls).random()))


def _adaptive(
    definition: Definition, state: LoopState, seen: Observation, now: float, interval: float, most: float
) -> tuple[float, str]:
    wait, reason = interval, "interval"
    if seen.classification == "pending" and definition.probe.type not in FREE_PROBES:
        if likely := forecast(definition, state):
            wait, reason = _learned(likely, now, interval, min(most, max(SPARSEST, interval))), "learned"
        # Counting from the shared reply keeps the loops that share it in step.
        wait -= seen.read_ago
    if seen.look_again_in is not None and seen.look_again_in < wait:
        wait, reason = seen.look_again_in, "settling"
    if definition.hold_for and state.held_since is not None:
        wait, reason = min(wait, definition.hold_for / 3, state.held_since + definition.hold_for - now), "hold"
    elif (stall := stall_limit(definition, state)) and 0 < state.moved_at + stall - now < wait:
        wait, reason = state.moved_at + stall - now, "stall_check"
    wait = max(wait, least_gap(definition))
    spread = min(most, (state.deadline - now) / _looks_left(definition, state))
    return (spread, "budget_spread") if spread > wait else (wait, reason)


def _learned(likely: Forecast, now: float, interval: float, sparsest: float) -> float:
    """Spacing looks by 1/sqrt(hazard) gives the least mean delay for a given number of them."""
    scale = max(interval / 4, min(interval, likely.duration / _LOOKS_PER_USUAL_RUN))
    wait = min(sparsest, scale / math.sqrt(likely.hazard(now)))
    # Judge a long step by its far end too, so as not to stride into the likely window.
    return max(scale / 4, min(wait, scale / math.sqrt(likely.hazard(now + wait))))


def _looks_left(definition: Definition, state: LoopState) -> float:
    budget = definition.budget
    left = (budget.max_polls or math.inf) - state.polls
    if limit := budget.request_limit:
        left = min(left, (limit - state.requests) // max(1.0, state.requests / state.polls))
    return max(1.0, left)
