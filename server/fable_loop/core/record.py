"""The record of a loop, as the JSON object that every front shows."""

import re
from collections.abc import Sequence
from typing import Any

from fable_loop.core.definition import Definition
from fable_loop.core.durations import show_duration, show_instant
from fable_loop.core.forecast import forecast, stall_limit
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState
from fable_loop.core.text import quote
from fable_loop.core.transports import NEVER_RAN

Record = dict[str, Any]
PAGE = 100
# A long state ends in a digest, so that the machine sees it move. It tells a reader nothing.
_DIGEST = re.compile(r"(?<=…) #[0-9a-f]{6}$")
_WITHOUT_VERDICT = (None, "deadline", "budget_exhausted", "rate_limited")


def iteration_of(definition: Definition, state: LoopState, seen: Observation | None) -> dict[str, Any]:
    """The row for the look that has just ended. `seen` is None when it was lost or cut short."""
    stopped = state.stop_reason is not None
    row: dict[str, Any] = {
        "n": state.polls,
        "at": state.look_began,
        "state": _DIGEST.sub("", state.seen),
        "transport": state.transport,
        "classification": state.classification,
        "next_wait_seconds": None if stopped else round(max(0.0, state.due_at - state.look_ended), 3),
        "wait_reason": None if stopped else state.wait_reason,
    }
    if not seen:
        return row
    if seen.progress:
        row["progress"] = seen.progress
    if seen.classification in ("retryable_error", "unknown"):
        row["detail"] = seen.detail
    if seen.setback and seen.classification != "retryable_error":
        row["setback"] = seen.setback
        row.setdefault("detail", "One request failed, and the look went on without it.")
    if definition.sample:
        row["seconds"] = round(state.look_ended - state.look_began, 4)
        if seen.measure is not None:
            row["measure"] = seen.measure
        if seen.classification != "success" and seen.transport not in NEVER_RAN:
            row["signature"] = seen.failure
    return row


def expectation(definition: Definition) -> str:
    """The success condition in words."""
    states, probe = definition.states, definition.probe
    if definition.until:
        wanted = f"it is {definition.until}" if definition.until != "changed" else "it changes"
    elif states and states.success:
        source = states.field or probe.code_name
        values = " or ".join(quote(value, 40) for value in states.success[:4])
        values += " …" if states.success[4:] else ""
        if states.preset:
            # Its expressions are too long to read, and would crowd out the values.
            wanted = f"the {states.preset} preset reads {values}"
        else:
            wanted = f"{'the match' if states.pattern else source} is {values}"
            wanted += f" and {states.require}" if states.require else ""
    elif states and states.require:
        wanted = states.require
    elif states and states.pattern:
        wanted = f"{quote(states.pattern, 80)} matches"
    else:
        wanted = probe.default_success
    return f"{wanted} for {show_duration(definition.hold_for)}" if definition.hold_for else wanted


def facts(definition: Definition, state: LoopState, earlier: Sequence[tuple[str, LoopState]], now: float) -> Record:
    """The part of the record that the state alone gives. Keys that do not apply are left out."""
    at = state.stopped_at or now
    price = definition.budget.cost_per_request
    optional: Record = {
        "detail": state.detail or None,
        "result": state.result or None,
        "progress": state.progress or None,
        "seen_running": _seen_running(definition, state) or None,
        "cost": str(price * state.requests) if price else None,
        "last_classification": state.classification if state.look_ended else None,
        "last_transport": state.transport or None,
        "last_answer_seconds_ago": _since(state.answered_at, at),
        "unchanged_seconds": _since(state.moved_at, at) if state.value is not None else None,
        **_timing(definition, state, now),
        **_incidents(definition, state, at),
    }
    if earlier:
        optional["earlier_loops"] = [loop_id for loop_id, _ in earlier]
        optional["total_waited_seconds"] = round(sum(s.elapsed(now) for _, s in earlier) + state.elapsed(now), 3)
    return {
        "outcome": state.outcome,
        "stop_reason": state.stop_reason,
        "condition": expectation(definition),
        "condition_satisfied": state.outcome == "success",
        "final_state": state.value and _DIGEST.sub("", state.value),
        "elapsed_seconds": round(state.elapsed(now), 3),
        "polls": state.polls,
        "requests": state.requests,
        "transient_error_count": state.errors,
        **{key: value for key, value in optional.items() if value is not None},
    }


def _seen_running(definition: Definition, state: LoopState) -> bool:
    """Whether its last answer said so. A provider knows its own states, so there any answer but "not there" does."""
    by_provider = definition.probe.is_provider and state.ever_present and state.classification != "unknown"
    return state.outcome != "success" and (state.running or (by_provider and state.stop_reason in _WITHOUT_VERDICT))


def _timing(definition: Definition, state: LoopState, now: float) -> Record:
    at, likely = state.stopped_at or now, forecast(definition, state)
    timing: Record = {
        "stall_after_seconds": stall_limit(definition, state),
        "usual_seconds": round(likely.duration, 1) if likely and state.usual and likely.duration >= 1 else None,
        "retry_at": show_instant(state.floor_until) if state.floor_until > at else None,
    }
    if state.started_at is None:
        return timing
    timing |= {"started_at": show_instant(state.started_at), "deadline": show_instant(state.deadline)}
    if likely and state.outcome in ("running", "incomplete") and likely.end > at:
        timing["eta_seconds"] = round(likely.end - at, 1)
    if not state.stop_reason:
        timing["seconds_left"] = _since(now, state.deadline)
        timing["next_poll_in_seconds"] = None if state.look_open else _since(now, state.due_at)
    return timing


def _incidents(definition: Definition, state: LoopState, at: float) -> Record:
    return {
        "held_seconds": _since(state.held_since, at) if definition.hold_for else None,
        "hold_lapses": state.lapses or None,
        "never_seen": True if definition.until == "gone" and state.polls and not state.ever_present else None,
        "identical_failures": state.failure_count or None,
        "gaps": [_gap(*gap) for gap in state.gaps] or None,
        "gap_count": state.gap_count or None,
    }


def _since(then: float | None, now: float) -> float | None:
    return None if then is None else round(max(0.0, now - then), 3)


def _gap(since: float, until: float, cause: str) -> dict[str, Any]:
    return {"from": show_instant(since), "to": show_instant(until), "seconds": _since(since, until), "cause": cause}
