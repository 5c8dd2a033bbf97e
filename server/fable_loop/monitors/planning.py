"""From a request to a plan, and from a plan to the definition of its next loop. No I/O."""

import math
from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from fable_loop.core.cron import fires, in_words
from fable_loop.core.definition import Budget, Cron, Definition, Pacing
from fable_loop.core.durations import LONGEST, MINUTE, show_duration
from fable_loop.core.enforce import SHORTEST_INTERVAL
from fable_loop.core.errors import Refusal
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.core.monitor_state import MonitorState, Plan
from fable_loop.core.pacing import REMOTE_FLOOR
from fable_loop.core.permit import Permit
from fable_loop.core.text import one_line, quote
from fable_loop.providers.registry import read_definition

SLOWEST = 15 * MINUTE
DAMPED_UNDER = 5 * MINUTE


def plan_of(
    request: MonitorRequest,
    source: str,
    definition: Definition,
    permit: Permit,
    channels: Collection[str],
    timezone: str,
    now: float,
) -> Plan:
    floor = SHORTEST_INTERVAL if definition.probe.is_local else REMOTE_FLOOR
    if request.every and request.every < floor:
        raise Refusal(
            f"every of {request.every:g}s would hammer the target; under 1s is only for loopback and files. "
            f'Use "{floor:g}s" or more.'
        )
    expires_at = _expiry(request.expires, timezone, now)
    if definition.hold_for and definition.hold_for >= expires_at - now:
        raise Refusal(f"expires must be further off than hold_for ({show_duration(definition.hold_for)}).")
    period = request.every or math.inf
    if request.cron:
        period = min(later - earlier for earlier, later in pairwise(islice(fires(request.cron, timezone, now), 4)))
    return Plan(
        label=one_line(definition.name or definition.probe.describe(), 100),
        source=source,
        definition=definition.as_json(),
        permit=asdict(permit),
        created=now,
        expires_at=expires_at,
        timezone=timezone,
        schedule=_in_words(request, definition, timezone, expires_at - now),
        every=request.every,
        cron=request.cron,
        repeat=bool(request.repeat),
        every_time=request.every_time,
        damped=bool(request.repeat) and period < DAMPED_UNDER,
        notify=list(dict.fromkeys(channel_named(name, channels) for name in request.notify)),
    )


def is_same_request(one: Plan, other: Plan) -> bool:
    def watched(plan: Plan) -> tuple[object, ...]:
        # Where a log ended differs from call to call, and the earlier place covers the later.
        return plan.definition | {"probe": plan.definition["probe"] | {"offset": None}}, plan.permit

    def asked(plan: Plan) -> tuple[object, ...]:
        return plan.schedule, plan.every, plan.repeat, plan.every_time, set(plan.notify)

    later = other.expires_at - one.expires_at
    same_expiry = min(abs(later), abs(later - (other.created - one.created))) < 1
    return (one.source == other.source or watched(one) == watched(other)) and asked(one) == asked(other) and same_expiry


def channel_named(written: str, channels: Collection[str]) -> str:
    if found := [name for name in channels if name.casefold() == written.strip().casefold()]:
        return written if written in found else found[0]
    # An address is a secret, so it is not repeated.
    wrong = "A channel is given by its name, never by its address" if "/" in written else None
    known = f"There are: {one_line(', '.join(map(quote, channels)), 300)}." if channels else "None is set up."
    raise Refusal(
        f"{wrong or f'There is no channel {quote(written, 40)}'}. {known} A person adds one in their own terminal "
        "with `fable-loop channel add NAME`. Without notify, the news goes to the inbox."
    )


def budget_left(budget: Budget, state: MonitorState) -> Budget | None:
    """The given limits less what has been spent; None if any has run out."""
    if state.polls >= (budget.max_polls or math.inf) or state.requests >= (budget.request_limit or math.inf):
        return None
    return budget.changed(
        max_polls=budget.max_polls and budget.max_polls - state.polls,
        max_requests=budget.max_requests and budget.max_requests - state.requests,
        max_cost=budget.max_cost and budget.max_cost - state.requests * (budget.cost_per_request or 0),
    )


def next_loop(plan: Plan, state: MonitorState, now: float) -> Definition | None:
    """None if no loop fits in what is left of the time and the limits."""
    definition, left = read_definition(plan.definition), plan.expires_at - now
    budget = budget_left(definition.budget, state)
    if not budget or left <= (definition.hold_for or 0):
        return None
    if plan.repeat:
        if left < budget.timeout:
            budget = budget.changed(timeout=left, timeout_is_failure=False)
        probe = definition.probe.changed(offset=tuple(state.offset)) if state.offset else definition.probe
        return definition.changed(budget=budget, probe=probe)
    definition = definition.changed(budget=budget.changed(timeout=left))
    if plan.cron:
        return definition.changed(cron=Cron(expression=plan.cron, timezone=plan.timezone))
    if plan.every:
        return definition.changed(pacing=Pacing(interval=plan.every, backoff="fixed"))
    if definition.sample:
        return definition
    slowest = _slowest(definition, left)
    return definition.changed(pacing=definition.pacing.changed(backoff="exponential", max_interval=slowest))


def _slowest(definition: Definition, seconds: float) -> float:
    pacing, spread = definition.pacing, seconds / definition.budget.most_looks
    return pacing.max_interval or max(SLOWEST, pacing.interval or spread)


def _expiry(expires: float | datetime, timezone: str, now: float) -> float:
    if isinstance(expires, datetime):
        expires = expires.replace(tzinfo=expires.tzinfo or ZoneInfo(timezone)).timestamp() - now
    if not 0 < expires <= LONGEST:
        raise Refusal('expires must be in the future, and within ten years. Give a duration such as "7d".')
    return now + expires


def _in_words(request: MonitorRequest, definition: Definition, timezone: str, seconds: float) -> str:
    if request.cron:
        return f"{in_words(request.cron)} ({timezone})"
    if request.every:
        return f"every {show_duration(request.every)}"
    if definition.sample:
        return "at the sample's own pace"
    slowest = definition.pacing.max_interval or max(SLOWEST, definition.pacing.interval or 0)
    if _slowest(definition, seconds) > slowest:
        return "at a pace that spreads its limited requests over the time"
    return f"at the loop's own pace, slowing to every {show_duration(slowest)}"
