"""Every decision about a monitor: what a loop's ending means, what is told, and when the next one is due."""

from dataclasses import replace
from itertools import pairwise

from fable_loop.core.definition import Budget
from fable_loop.core.machine import LATE
from fable_loop.core.monitor_state import Condition, Kind, MonitorState, Plan
from fable_loop.core.state import LoopState
from fable_loop.core.stops import OUTCOMES, StopReason
from fable_loop.core.targets.ci import CiTarget
from fable_loop.monitors.planning import budget_left
from fable_loop.monitors.schedule import next_run, runs_between
from fable_loop.providers.registry import target_model

# The new state, and what must be told.
Step = tuple[MonitorState, list[Kind]]

# How long a monitor that the worker cannot run is put off.
PUT_OFF = 30.0
_GAPS_KEPT = 20
# It is flapping once it has switched this often in so many runs, and has settled after so many runs without a switch.
_SWITCHES, _WITHIN_RUNS, _SETTLED_RUNS = 5, 12, 6


def begun(plan: Plan, state: MonitorState, loop_id: str, now: float) -> MonitorState:
    """However many runs were missed, one is made."""
    return replace(_with_gap(plan, state, now), loop=loop_id, memory={}, trouble="")


def without_a_loop(plan: Plan, state: MonitorState, now: float) -> Step:
    """It is due, but no loop fits in what is left."""
    if now >= plan.expires_at:
        return stopped(_with_gap(plan, state, plan.expires_at), "deadline", now), ["expired"]
    if not budget_left(Budget.model_validate(plan.definition["budget"]), state):
        return stopped(state, "budget_exhausted", now), ["exhausted"]
    return replace(state, due_at=plan.expires_at), []


def retimed(plan: Plan, state: MonitorState, now: float) -> MonitorState:
    """A due time from before the clock was set back would leave it unwatched until the clock caught up."""
    if state.loop or state.trouble or not state.occurrences or state.is_rerun:
        return replace(state, due_at=min(state.due_at, now))
    # A calendar time that has had its run is not run again.
    return replace(state, due_at=min(state.due_at, next_run(plan, now))) if plan.every else state


def broken(plan: Plan, state: MonitorState, why: str, now: float) -> Step:
    if now >= plan.expires_at:
        return stopped(state, "deadline", now), ["expired"]
    put_off = replace(state, due_at=min(now + PUT_OFF, plan.expires_at), trouble=why, told="unseen", latest="unseen")
    return put_off, [] if state.told == "unseen" else ["broken"]


def stopped(state: MonitorState, reason: StopReason, now: float) -> MonitorState:
    return replace(state, stop_reason=reason, outcome=OUTCOMES[reason], stopped_at=now)


def with_spending(state: MonitorState, loop: LoopState) -> MonitorState:
    return replace(state, loop=None, polls=state.polls + loop.polls, requests=state.requests + loop.requests)


def ended(plan: Plan, state: MonitorState, loop: LoopState, now: float) -> Step:
    """The open loop has finished."""
    state = replace(with_spending(state, loop), trouble="")
    if not plan.repeat:
        return replace(state, stop_reason=loop.stop_reason, outcome=loop.outcome, stopped_at=now), ["ended"]
    if loop.stop_reason == "budget_exhausted":
        return stopped(state, "budget_exhausted", now), ["exhausted"]
    if loop.stop_reason == "deadline" and now >= plan.expires_at:
        return stopped(state, "deadline", now), ["expired"]
    if _showed_nothing(loop) and not state.is_rerun:
        return replace(state, is_rerun=True, due_at=min(now, next_run(plan, loop.started_at or now))), []
    state, told = _judged(plan, replace(state, occurrences=state.occurrences + 1, is_rerun=False), loop)
    if not budget_left(Budget.model_validate(plan.definition["budget"]), state):
        return stopped(state, "budget_exhausted", now), [*told, "exhausted"]
    # Runs that fell during this one are dropped, but those that fell while nobody was looking are made up for.
    unwatched = [since for since, _, _ in loop.gaps[-1:]]
    watched_until = min(now, loop.stopped_at or now, *unwatched)
    return replace(state, due_at=next_run(plan, max(state.due_at, watched_until))), told


def condition_of(loop: LoopState) -> Condition:
    if loop.outcome in ("success", "failure"):
        return "passing" if loop.outcome == "success" else "failing"
    if loop.outcome == "cancelled":
        return "cancelled"
    return "unseen" if loop.outcome == "error" or loop.stop_reason == "rate_limited" or loop.is_unseen else "unmet"


def _showed_nothing(loop: LoopState) -> bool:
    slept_through = loop.stop_reason == "deadline" and any(until >= loop.deadline for _, until, _ in loop.gaps)
    return slept_through or loop.stop_reason == "superseded"


def _judged(plan: Plan, state: MonitorState, loop: LoopState) -> Step:
    seen, told = condition_of(loop), list[Kind]()
    if plan.definition.get("until") == "changed" and seen in ("passing", "unmet") and loop.reached:
        # For this watch all is well as long as it can look, and each change is news.
        seen, told = "passing", ["changed"] if seen == "passing" else []
    if plan.damped and not _sees_events(plan, state):
        state = replace(state, passes=[*state.passes[1 - _WITHIN_RUNS :], seen == "passing"])
    else:
        state = replace(state, passes=[], is_flapping=False)
    state, news = _flapping(state, seen) or _changed(plan, state, seen, loop)
    return replace(state, latest=seen), told + news or (["report"] if plan.every_time else [])


def _sees_events(plan: Plan, state: MonitorState) -> bool:
    """A line of a log is read once, and the next push replaces a CI result: no second run would confirm either."""
    return bool(state.offset) or issubclass(target_model(plan.definition["probe"]["type"]), CiTarget)


def _flapping(state: MonitorState, seen: Condition) -> Step | None:
    """None if it neither flaps nor has just settled."""
    if state.is_flapping:
        if state.passes[-_SETTLED_RUNS:].count(seen == "passing") < _SETTLED_RUNS:
            return state, []
        return replace(state, is_flapping=False, passes=state.passes[-1:], told=seen), ["settled"]
    if sum(earlier != later for earlier, later in pairwise(state.passes)) >= _SWITCHES:
        return replace(state, is_flapping=True), ["flapping"]
    return None


def _changed(plan: Plan, state: MonitorState, seen: Condition, loop: LoopState) -> Step:
    if loop.stop_reason == "needs_attention" and not set(state.points) <= set(state.points_told):
        return replace(state, told=seen, points_told=state.points), ["alert"]
    is_event = loop.stop_reason in ("condition_met", "terminal_failure") and _sees_events(plan, state)
    # Switching between two kinds of trouble is still trouble twice in a row.
    is_confirmed = state.latest == seen or (state.told == "passing" and state.latest != "passing")
    is_failing_line = is_event and seen == "failing" and "pattern" in plan.definition.get("states", ())
    if seen == state.told and not is_failing_line:
        return state, []
    if state.told and plan.damped and not (is_confirmed or is_event):
        return state, []
    return replace(state, told=seen), ["alert"] if seen != "passing" else ["recovered"] if state.told else []


def _with_gap(plan: Plan, state: MonitorState, now: float) -> MonitorState:
    if (late := now - state.due_at) <= 1:
        return state
    missed = 1 + runs_between(plan, state.due_at, now)
    if late <= LATE and (missed == 1 or not state.occurrences):
        return state
    gaps = [*state.gaps[1 - _GAPS_KEPT :], [state.due_at, now, missed]]
    return replace(state, gaps=gaps, gap_count=state.gap_count + 1)
