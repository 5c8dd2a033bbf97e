"""Putting a monitor's record together from the store."""

from itertools import accumulate, islice

from fable_loop.config.paths import Paths
from fable_loop.core.definition import Budget
from fable_loop.core.durations import show_instant
from fable_loop.core.monitor_state import Monitor, MonitorState
from fable_loop.core.types import Json
from fable_loop.monitors.alerts import with_spending
from fable_loop.monitors.overview import summary_of, worker_health
from fable_loop.monitors.planning import budget_left
from fable_loop.monitors.schedule import local_time, runs_after
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

_LATEST, _UPCOMING = 10, 3
_LIMITS = ("max_polls", "max_requests", "max_cost")


def spending(store: Store, monitor: Monitor) -> MonitorState:
    """Its state with the open loop's looks counted in."""
    loop = monitor.state.loop and store.loops.get(monitor.state.loop)
    return with_spending(monitor.state, loop.state) if loop else monitor.state


def record_of(store: Store, paths: Paths, monitor: Monitor, *, person: int) -> Json:
    plan, now = monitor.plan, store.clock.wall()
    loops = [loop for name in store.monitors.latest_loops(monitor, _LATEST) if (loop := store.loops.get(name))]
    state, budget = spending(store, monitor), Budget.model_validate(plan.definition["budget"])
    left = budget_left(budget, state)
    # No run makes up for those that were missed just before the expiry.
    gaps = [(since, until, missed if until < plan.expires_at else 0) for since, until, missed in state.gaps]
    # The one loop of a monitor that does not repeat records its own gaps.
    own = loops[0].state if loops and not plan.repeat else None
    optional = {
        "cron": plan.cron,
        "every_seconds": plan.every,
        "cost": budget.cost_per_request and str(budget.cost_per_request * state.requests),
        "budget_left": left and {name: value for name, value in left.as_json().items() if name in _LIMITS},
        "gaps": [_gap(*gap) for gap in gaps] + [_gap(since, until) for since, until, _ in (own.gaps if own else ())],
        "gap_count": state.gap_count + (own.gap_count if own else 0),
        "channel_problems": state.channel_problems,
    }
    return {
        **summary_of(store, monitor),
        "source_loop_id": plan.source,
        "timezone": plan.timezone,
        "expires": local_time(plan, plan.expires_at),
        "next_times": [local_time(plan, at) for at in _upcoming(monitor, loops, now) if at < plan.expires_at],
        "every_time": plan.every_time,
        "damped": plan.damped,
        "notify": plan.notify,
        "occurrences": state.occurrences,
        "polls": state.polls,
        "requests": state.requests,
        **{key: value for key, value in optional.items() if value},
        "loops": [_brief(loop) for loop in loops],
        "events": store.outbox.of_monitor(monitor.id, _LATEST),
        "worker": worker_health(store, paths, person=person, machine=plan.machine),
        "definition": plan.definition,
        "idempotency": plan.permit["idempotency"],
    }


def _upcoming(monitor: Monitor, loops: list[StoredLoop], now: float) -> list[float]:
    plan = monitor.plan
    if monitor.state.stop_reason:
        return []
    if plan.repeat or plan.cron or not loops:
        return list(islice(runs_after(plan, now), _UPCOMING))
    state, pacing = loops[0].state, loops[0].definition["pacing"]
    if "interval" not in pacing:
        return []
    # Jitter makes those after the first come a little sooner.
    doublings = (min(state.polls + n, 40) * (pacing["backoff"] == "exponential") for n in range(_UPCOMING - 1))
    waits = (min(pacing["max_interval"], pacing["interval"] * 2**times) for times in doublings)
    return list(accumulate(waits, initial=max(now, state.due_at)))


def _gap(since: float, until: float, missed: float = 0) -> Json:
    gap = {"from": show_instant(since), "to": show_instant(until), "seconds": round(until - since, 3)}
    return {**gap, "missed_runs": missed} if missed else gap


def _brief(loop: StoredLoop) -> Json:
    state = loop.state
    return {
        "loop_id": loop.id,
        "started_at": state.started_at and show_instant(state.started_at),
        "outcome": state.outcome,
        "stop_reason": state.stop_reason,
        "state": state.value,
    }
