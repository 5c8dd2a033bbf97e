"""Fill in every default, so that the record shows the definition as it was enforced."""

import math

from fable_loop.core.definition import Definition, Pacing
from fable_loop.core.durations import MINUTE, show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.pacing import REMOTE_FLOOR, SPARSEST, least_gap, pace_floor, steady_interval
from fable_loop.core.states import States

LOOK_TIMEOUT = 30.0
SHORTEST_INTERVAL = 0.001
# The first look, the last look before the deadline, and looks lost to a crash.
_SPARE_POLLS = 5
_GROUP_LOOKS = 120


def enforce(definition: Definition) -> Definition:
    check_pace(definition)
    definition = _of_group(definition) if definition.probe.is_group else definition
    definition = definition.changed(pacing=_pacing(definition))
    if not definition.budget.max_polls:
        definition = definition.changed(budget=definition.budget.changed(max_polls=_enough_polls(definition)))
    if not definition.sample and not definition.probe.timeout:
        definition = definition.changed(probe=definition.probe.changed(timeout=LOOK_TIMEOUT))
    if definition.sample and definition.probe.type == "command" and not definition.states:
        definition = definition.changed(states=States(success=(0,)))
    return definition


def check_pace(definition: Definition) -> None:
    floor = SHORTEST_INTERVAL if definition.probe.is_local or definition.sample else REMOTE_FLOOR
    for name in ("interval", "max_interval"):
        if (given := getattr(definition.pacing, name)) and given < floor:
            raise Refusal(
                f"pacing.{name} of {given:g}s would hammer the target; under 1s is only for loopback, files "
                f'and samples. Use "{floor:g}s" or more, or leave pacing out.'
            )
    if definition.stall_after and definition.stall_after < floor:
        raise Refusal(f"stall_after must be {show_duration(floor)} or more, the least time between two looks.")


def _of_group(definition: Definition) -> Definition:
    """Its members took what was given. Its own looks only note their progress, as an ending comes as news."""
    budget = definition.budget.changed(max_polls=None)
    pacing = Pacing(interval=max(REMOTE_FLOOR, budget.timeout / _GROUP_LOOKS))
    return definition.changed(budget=budget, pacing=pacing, stall_after=None, hold_for=None, cron=None)


def _pacing(definition: Definition) -> Pacing:
    given = definition.pacing
    if definition.sample and not (given.interval or given.backoff):
        return given.changed(backoff="fixed")
    backoff = given.backoff or ("adaptive" if not given.interval else "exponential" if given.max_interval else "fixed")
    if backoff == "adaptive":
        # Room to stretch when a look turns out to take several requests.
        interval, most = pace_floor(definition), max(SPARSEST, 4 * _even_spread(definition))
    else:
        interval = max(steady_interval(definition), _even_spread(definition))
        most = MINUTE if backoff == "fixed" else SPARSEST
    interval = given.interval or min(interval, given.max_interval or math.inf)
    return given.changed(backoff=backoff, interval=interval, max_interval=given.max_interval or max(most, interval))


def _even_spread(definition: Definition) -> float:
    return definition.budget.timeout / definition.budget.most_looks


def _enough_polls(definition: Definition) -> int:
    """So many that the timeout always comes first."""
    if definition.sample:
        return definition.sample.runs + _SPARE_POLLS
    gap = (not definition.cron and definition.pacing.interval) or least_gap(definition)
    return math.ceil(definition.budget.timeout / gap) + _SPARE_POLLS
