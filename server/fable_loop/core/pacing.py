"""How long to wait before the next look, and why. Only news or a confirmation comes sooner than `interval`."""

import math
import random

from fable_loop.core.cron import next_fire
from fable_loop.core.definition import Definition
from fable_loop.core.durations import MINUTE
from fable_loop.core.forecast import Forecast, forecast, stall_limit
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState

REMOTE_FLOOR, LOCAL_FLOOR = 1.0, 0.05
# An early failure is never left unseen for longer than this, unless the definition asks for it.
SPARSEST = 30.0
# A forge charges nothing for an unchanged reply.
_CI_INTERVAL = 4.6
# No gap is longer than this many steady ones, which bounds the delay that a misleading history can cause.
_MOST_STRETCH = 4 / 3
# The first looks are not put off: so early, one longer gap is too large a share of the wait to average out.
_UNSTRETCHED_LOOKS = 3
_JITTER = 0.25
_LOOKS_PER_TIMEOUT = 120
# One more look is made when it brings the answer this many seconds sooner, on average.
_WORTH_OF_A_LOOK = 0.1
# An overdue job is looked at with at most this many times the mean gap so far, which bounds a forecast's harm.
_OVERDUE_STRETCH = 1.25
_STRIDES = 4
_CRON_RETRIES = 5
_SECOND_LOOK = 2.0
# News may spend this many looks ahead of their even share of the time, and never the last few.
_NEWS_AHEAD, _NEWS_LEAVES = 3, 2


def least_gap(definition: Definition) -> float:
    return min(pace_floor(definition), definition.pacing.interval or 0.0)


def pace_floor(definition: Definition) -> float:
    return LOCAL_FLOOR if definition.probe.is_local else REMOTE_FLOOR


def steady_interval(definition: Definition) -> float:
    """The pace when nothing is known of the job but its timeout."""
    probe = definition.probe
    if probe.is_local:
        least, most = 0.25, 1.0 if probe.is_free else 2.0
    else:
        least, most = (3.0, _CI_INTERVAL) if probe.unchanged_is_free else (REMOTE_FLOOR, 20.0)
    return round(min(most, max(least, definition.budget.timeout / _LOOKS_PER_TIMEOUT)), 2)


def next_wait(definition: Definition, state: LoopState, seen: Observation, now: float) -> tuple[float, str]:
    """Before the provider's floor and the deadline are applied."""
    if state.unconfirmed:
        return min(_SECOND_LOOK, steady_interval(definition)), "confirming"
    if definition.cron:
        wait, reason = next_fire(definition.cron.expression, definition.cron.timezone, now) - now, "schedule"
        # A look made on waking often comes before the network does, and the next may be a day away.
        retry = MINUTE * 2.0 ** (state.errors_in_row - 1) if 0 < state.errors_in_row <= _CRON_RETRIES else math.inf
        return (retry, "error_backoff") if retry < wait else (wait, reason)
    pacing = definition.pacing
    least, most = pacing.interval, pacing.max_interval
    if not least or not most:
        return 0.0, "back_to_back"
    steady = least
    if pacing.backoff == "adaptive":
        steady = min(most, max(least, steady_interval(definition)))
        wait, reason = _adaptive(definition, state, seen, now, steady)
        if (spread := (state.deadline - now) / _looks_left(definition, state)) > max(wait, least):
            wait, reason = spread, "budget_spread"
        wait = min(most, max(least, wait))
    elif pacing.backoff == "exponential":
        wait, reason = _doubled(state, least, state.polls - 1, most), "backoff"
    else:
        wait, reason = least, "interval"
    if state.errors_in_row:
        return max(wait, _doubled(state, steady, state.errors_in_row, most)), "error_backoff"
    return wait, reason


def earliest_look(definition: Definition, state: LoopState, now: float) -> float:
    """How far news may bring the next look forward. However much of it comes, the budget lasts as it would have."""
    if definition.cron or definition.sample or state.look_open or not state.polls:
        return math.inf
    earliest = max(now, state.look_ended + pace_floor(definition), state.floor_until)
    if (left := _looks_left(definition, state)) == math.inf:
        return earliest
    share = definition.budget.timeout / max(1.0, state.polls + left - _NEWS_AHEAD - _NEWS_LEAVES)
    return max(earliest, state.deadline - (left - _NEWS_LEAVES) * share)


def _doubled(state: LoopState, interval: float, times: int, most: float) -> float:
    full = min(most, interval * 2.0 ** min(times, 40))
    return max(interval, full * (1 - _JITTER * random.Random(state.seed + state.polls).random()))


def _adaptive(
    definition: Definition, state: LoopState, seen: Observation, now: float, steady: float
) -> tuple[float, str]:
    wait, reason = steady, "interval"
    if seen.classification == "pending" and not definition.probe.is_free:
        if likely := forecast(definition, state):
            wait, reason = _learned(definition, likely, state, now, steady), "learned"
        if seen.announced and not definition.hold_for:
            wait, reason = max(wait, SPARSEST), "safety_net"
        # Counting from the shared reply keeps the loops that share it in step.
        wait -= seen.read_ago
    if seen.look_again_in is not None and seen.look_again_in < wait:
        wait, reason = seen.look_again_in, "settling"
    if definition.hold_for and state.held_since is not None:
        return min(wait, definition.hold_for / 3, state.held_since + definition.hold_for - now), "hold"
    if (stall := stall_limit(definition, state)) and 0 < state.moved_at + stall - now < wait:
        return state.moved_at + stall - now, "stall_check"
    return wait, reason


def _learned(definition: Definition, likely: Forecast, state: LoopState, now: float, steady: float) -> float:
    """Spacing looks by 1/sqrt(hazard) gives the least mean delay for a given number of them."""
    # CI is looked at so often already that a likely ending calls for less haste.
    usual_gap = 2 * steady if definition.probe.unchanged_is_free else steady
    scale = min(usual_gap, SPARSEST / 2, math.sqrt(2 * _WORTH_OF_A_LOOK * likely.duration))
    wait = 0.0
    # In several strides, so that a long wait does not step over a likely ending.
    for _ in range(_STRIDES):
        wait += scale / _STRIDES / math.sqrt(likely.hazard(now + wait))
    if now < likely.end:
        # On this machine the steady pace is so quick that the delay hardly matters once the job is under way.
        under_way = (now - likely.began) / 2 if definition.probe.is_local else 0.0
        stretch = _MOST_STRETCH if state.polls > _UNSTRETCHED_LOOKS else 1.0
        return min(wait, SPARSEST, max(stretch * steady, under_way))
    return min(wait, steady, max(scale, _OVERDUE_STRETCH * state.elapsed(now) / state.polls))


def _looks_left(definition: Definition, state: LoopState) -> float:
    budget = definition.budget
    left = (budget.max_polls or math.inf) - state.polls
    if (limit := budget.request_limit) and not definition.probe.is_group:
        left = min(left, (limit - state.requests) // max(1.0, state.requests / state.polls))
    return max(1.0, left)
