"""Fill in every default, so that the record shows the definition as it was enforced."""

import math

from fable_loop.core.definition import Definition, Pacing
from fable_loop.core.durations import MINUTE, show_duration
from fable_loop.core.pacing import FREE_PROBES, REMOTE_FLOOR, SPARSEST, least_gap
from fable_loop.core.states import States
from fable_loop.core.targets.ci import CiTarget
from fable_loop.errors import Refusal

LOOK_TIMEOUT = 30.0
SHORTEST_INTERVAL = 0.001
_LOOKS_PER_TIMEOUT = 120
# The first look, the last look before the deadline, and looks lost to a crash.
_SPARE_POLLS = 5


def enforce(definition: Definition) -> Definition:
    check_pace(definition)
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


def _pacing(definition: Definition) -> Pacing:
    given = definition.pacing
    if definition.sample and not (given.interval or given.backoff):
        return given.changed(backoff="fixed")
    backoff = given.backoff or ("adaptive" if not given.interval else "exponential" if given.max_interval else "fixed")
    interval = given.interval or min(_default_interval(definition), given.max_interval or math.inf)
    most = max(MINUTE if backoff == "fixed" else SPARSEST, interval)
    if backoff == "adaptive":
        # Room to stretch when a look turns out to take several requests.
        most = max(most, 4 * _even_spread(definition))
    elif not given.interval:
        interval = min(max(interval, _even_spread(definition)), given.max_interval or math.inf)
    return given.changed(backoff=backoff, interval=interval, max_interval=given.max_interval or max(most, interval))


def _default_interval(definition: Definition) -> float:
    probe = definition.probe
    if probe.is_local:
        least, most = 0.25, 1.0 if probe.type in FREE_PROBES else 2.0
    else:
        least, most = (3.0, 10.0) if isinstance(probe, CiTarget) else (REMOTE_FLOOR, 20.0)
    return round(min(most, max(least, definition.budget.timeout / _LOOKS_PER_TIMEOUT)), 2)


def _even_spread(definition: Definition) -> float:
    budget = definition.budget
    return budget.timeout / min(budget.max_polls or math.inf, budget.request_limit or math.inf)


def _enough_polls(definition: Definition) -> int:
    """So many that the timeout always comes first."""
    if definition.sample:
        return definition.sample.runs + _SPARE_POLLS
    gap = least_gap(definition)
    if definition.pacing.backoff != "adaptive" and not definition.cron:
        gap = definition.pacing.interval or gap
    return math.ceil(definition.budget.timeout / gap) + _SPARE_POLLS
