"""Every decision about a loop. Only this module stops one, and it has no I/O, clock or randomness."""

from collections.abc import Iterable
from dataclasses import replace

from fable_loop.core import sampling
from fable_loop.core.definition import Definition
from fable_loop.core.endings import unless_old
from fable_loop.core.events import (
    Action,
    Charge,
    Entry,
    Event,
    Halt,
    LookNow,
    News,
    Observed,
    Resume,
    Sleep,
    Start,
    Stop,
    Wake,
    from_entry,
)
from fable_loop.core.forecast import stall_limit
from fable_loop.core.observation import Classification, Observation, Repeatable
from fable_loop.core.pacing import earliest_look, least_gap, next_wait
from fable_loop.core.state import LoopState
from fable_loop.core.stops import OUTCOMES, StopReason
from fable_loop.core.transports import TIMEOUT

TERMINAL: dict[Classification, StopReason] = {
    "terminal_failure": "terminal_failure",
    "cancelled": "target_cancelled",
    "blocked": "blocked",
}
# An identical failure this many times in a row, over at least this many seconds, ends the loop.
GIVE_UP: dict[Repeatable, tuple[int, float, StopReason]] = {
    "command": (3, 0, "deterministic_failure"),
    "server": (5, 60, "deterministic_failure"),
    "lookup": (3, 10, "probe_error"),
}
UNKNOWN_LIMIT = 3
# Waking this much later than planned means that the machine slept or the process was stopped.
LATE = 10.0
_SLEPT = "the machine slept, or the process was stopped"
_GAPS_KEPT = 20
_ROUNDING = 1e-4


def step(definition: Definition, state: LoopState, event: Event, now: float) -> tuple[LoopState, Action]:
    """Returns the very same state when the event changes nothing, so that it need not be stored."""
    if state.stop_reason:
        return state, Stop(state.stop_reason)
    now = max(now, state.updated_at)
    if isinstance(event, Wake) and now < min(state.due_at, state.deadline):
        return state, Sleep(state.due_at)
    if isinstance(event, News) and earliest_look(definition, state, now) >= state.due_at:
        return state, Sleep(state.due_at)
    state = _copy(state)
    action = _decide(definition, state, event, now)
    state.steps, state.updated_at = state.steps + 1, now
    return state, action


def replay(definition: Definition, journal: Iterable[Entry]) -> LoopState:
    state = LoopState()
    for entry in journal:
        state, _ = step(definition, state, *from_entry(entry))
    return state


def _copy(state: LoopState) -> LoopState:
    # Several times quicker than `dataclasses.replace`, and this runs three times a poll.
    copy = object.__new__(LoopState)
    copy.__dict__ = vars(state).copy()
    return copy


def _decide(definition: Definition, state: LoopState, event: Event, now: float) -> Action:
    match event:
        case Wake():
            return _wake(definition, state, event, now)
        case News():
            state.due_at, state.wait_reason, state.on_last_look = earliest_look(definition, state, now), "news", False
        case Charge():
            return _charge(definition, state, now)
        case Observed(observation):
            return _observed(definition, state, observation, now)
        case Start() if state.started_at is None:
            return _start(definition, state, event, now)
        case Resume(cause):
            _note_gap(state, state.updated_at, now, cause)
            if state.look_open:
                _abandon_look(state, "lost", now)
                state.due_at = min(state.deadline, state.look_began + (definition.pacing.interval or 0))
                state.wait_reason = "interval"
        case Halt("user_cancelled") if state.started_at is not None and now >= state.deadline:
            # It ran out of time while no process had it, before anyone cancelled it.
            return _stop(definition, state, "deadline", now)
        case Halt(reason):
            return _stop(definition, state, reason, now)
    return Sleep(state.due_at)


def _start(definition: Definition, state: LoopState, start: Start, now: float) -> Action:
    state.seed, state.usual, state.baseline = start.seed, tuple(start.usual), start.baseline
    state.started_at = state.job_began = state.moved_at = state.due_at = now
    state.deadline = now + definition.budget.timeout
    if start.floor_until > now:
        state.due_at, state.floor_until, state.wait_reason = start.floor_until, start.floor_until, "retry_after"
        if state.floor_until >= state.deadline:
            return _stop(definition, state, "rate_limited", now)
    return Sleep(state.due_at)


def _wake(definition: Definition, state: LoopState, wake: Wake, now: float) -> Action:
    late = now - max(state.due_at, state.updated_at)
    if not wake.on_request and late > LATE:
        _note_gap(state, state.updated_at, now, _SLEPT)
    elif wake.on_request and state.held_since is not None:
        # Time in which nobody looked does not count towards a hold.
        state.held_since += late
    if now >= state.deadline:
        return _stop(definition, state, "deadline", now)
    if _spent(definition, state):
        return _stop(definition, state, "budget_exhausted", now)
    state.polls += 1
    state.look_open, state.look_began, state.previous_look_ended = True, now, state.look_ended
    return _look_now(definition, state)


def _look_now(definition: Definition, state: LoopState) -> LookNow:
    limit = definition.probe.timeout or sampling.run_limit(definition, state)
    return LookNow(min(state.look_began + limit, state.deadline))


def _charge(definition: Definition, state: LoopState, now: float) -> Action:
    if now >= state.deadline:
        return _stop(definition, state, "deadline", now)
    if _out_of_requests(definition, state):
        return _stop(definition, state, "budget_exhausted", now)
    state.requests += 1
    return _look_now(definition, state)


def _observed(definition: Definition, state: LoopState, seen: Observation, now: float) -> Action:
    if now > _look_now(definition, state).cut_at + LATE:
        _note_gap(state, state.updated_at, now, _SLEPT)
    if definition.sample and now >= state.deadline and seen.transport == TIMEOUT:
        # The budget cut this run, so it says nothing about the command.
        return _stop(definition, state, "deadline", now)
    if definition.until == "changed":
        seen = _against_baseline(state, seen)
    if definition.until and _needs_second_look(definition):
        seen = _once_confirmed(state, seen)
    elif not (definition.until or definition.sample):
        seen = unless_old(definition, state, seen, now)
    _close_look(state, seen, now)
    if seen.wait_at_least:
        state.floor_until = max(state.floor_until, now + seen.wait_at_least)
    _follow_target(state, seen, now)
    if seen.still_for is not None and not definition.stall_after:
        state.moved_at = now - seen.still_for
    if definition.sample:
        reason = sampling.tally(definition.sample, state, seen)
    else:
        _count_troubles(state, seen, now)
        reason = _verdict(definition, state, seen, now)
    return _stop(definition, state, reason, now) if reason else _plan(definition, state, seen, now)


def _against_baseline(state: LoopState, seen: Observation) -> Observation:
    if seen.classification != "pending" or not seen.fingerprint:
        return seen
    state.baseline = state.baseline or seen.fingerprint
    if seen.fingerprint == state.baseline or seen.absent:
        return seen
    return replace(seen, classification="success", detail="It differs from the first look.")


def _needs_second_look(definition: Definition) -> bool:
    """To a generic probe, a proxy's error page looks like a change, and its 404 like an absence."""
    # A monitor that is allowed one look a run would otherwise never tell of a change.
    looks_once = definition.until == "changed" and definition.budget.max_polls == 1
    return definition.probe.is_generic and not (definition.hold_for or looks_once)


def _once_confirmed(state: LoopState, seen: Observation) -> Observation:
    state.unconfirmed = seen.classification == "success" and not state.unconfirmed
    if not state.unconfirmed:
        return seen
    return replace(seen, classification="pending", detail="One look says so, which may be a proxy's error.")


def _close_look(state: LoopState, seen: Observation, now: float) -> None:
    before = (state.classification, state.seen, state.transport)
    state.classification, state.seen, state.transport = seen.classification, seen.state, seen.transport
    state.is_news = state.polls == 1 or before != (seen.classification, seen.state, seen.transport)
    state.look_open, state.look_ended, state.detail = False, now, seen.detail
    if seen.transport != TIMEOUT:
        state.latency = max(now - state.look_began, state.latency * 0.8)
    if seen.classification == "retryable_error" or seen.setback:
        state.errors += 1


def _abandon_look(state: LoopState, how: str, now: float) -> None:
    state.classification, state.seen, state.transport, state.is_news = "unknown", "", how, True
    state.look_open, state.look_ended = False, now


def _follow_target(state: LoopState, seen: Observation, now: float) -> None:
    state.reached |= seen.reached
    if seen.classification == "retryable_error" or (not seen.state and seen.classification != "pending"):
        return
    if (seen.state, seen.progress) != (state.value, state.progress):
        state.moved_at = now
        state.moves += state.value is not None
    state.value, state.progress, state.answered_at = seen.state, seen.progress, now
    state.result, state.running = seen.result, seen.running
    state.ever_present |= seen.reached and not seen.absent
    if seen.age is not None:
        state.job_began = now - seen.age
    state.usual = tuple(seen.usual) or state.usual
    if seen.fraction is not None and not (state.fractions and state.fractions[-1][1] == seen.fraction):
        state.fractions = (*state.fractions[:1], (now, seen.fraction))


def _count_troubles(state: LoopState, seen: Observation, now: float) -> None:
    state.errors_in_row = state.errors_in_row + 1 if seen.classification == "retryable_error" else 0
    state.unknown_in_row = state.unknown_in_row + 1 if seen.classification == "unknown" else 0
    if seen.failure != state.failure:
        state.failure, state.failure_count, state.failure_since = seen.failure, 0, now
    state.failure_count += bool(seen.failure)


def _verdict(definition: Definition, state: LoopState, seen: Observation, now: float) -> StopReason | None:
    if seen.classification == "success":
        state.held_since = now if state.held_since is None else state.held_since
        # A slow reply shows only how things stood when it was asked for.
        lasted = min(state.look_began, now - seen.read_ago) - state.held_since
        return "condition_met" if not definition.hold_for or lasted >= definition.hold_for - _ROUNDING else None
    state.lapses += state.held_since is not None
    state.held_since = None
    if reason := seen.stop or TERMINAL.get(seen.classification):
        return reason
    times, seconds, reason = GIVE_UP[seen.failure_kind]
    # A name that resolved before is not mistyped: this machine is offline, or off its VPN.
    may_heal = seen.failure_kind == "lookup" and state.reached
    if state.failure_count >= times and now - state.failure_since >= seconds and not may_heal:
        return reason
    if state.unknown_in_row >= UNKNOWN_LIMIT:
        return "unknown_state"
    stall = stall_limit(definition, state)
    return "stalled" if stall and seen.classification == "pending" and now >= state.moved_at + stall else None


def _plan(definition: Definition, state: LoopState, seen: Observation, now: float) -> Action:
    if now >= state.deadline:
        return _stop(definition, state, "deadline", now)
    if _spent(definition, state):
        return _stop(definition, state, "budget_exhausted", now)
    if state.floor_until >= state.deadline and not (state.on_last_look and seen.classification == "pending"):
        return _stop(definition, state, "rate_limited", now)
    wait, reason = next_wait(definition, state, seen, now)
    due = now + wait
    last_chance = state.deadline - min(0.25 + 3 * state.latency, definition.budget.timeout / 4)
    if due > last_chance and not definition.sample:
        if state.on_last_look or last_chance - now < least_gap(definition):
            due, reason = state.deadline, "deadline"
        else:
            due, reason, state.on_last_look = last_chance, "last_look", True
    # Apply the provider's wait last: a cap or the last look could pull ours below what it asked for.
    if state.floor_until > due:
        due, reason = state.floor_until, "retry_after"
    state.due_at, state.wait_reason = min(due, state.deadline), reason
    return Sleep(state.due_at)


def _out_of_requests(definition: Definition, state: LoopState) -> bool:
    limit = definition.budget.request_limit
    return limit is not None and state.requests >= limit


def _spent(definition: Definition, state: LoopState) -> bool:
    limit = definition.budget.max_polls
    # A group's look sends nothing, and must still see what its members' last requests found.
    cannot_send = _out_of_requests(definition, state) and not definition.probe.is_group
    return (limit is not None and state.polls >= limit) or cannot_send


def _note_gap(state: LoopState, since: float, now: float, cause: str) -> None:
    state.gaps = (*state.gaps[1 - _GAPS_KEPT :], (since, now, cause))
    state.gap_count += 1
    # Nobody saw the success last through the gap.
    state.held_since = None


def _stop(definition: Definition, state: LoopState, reason: StopReason, now: float) -> Stop:
    if state.look_open:
        _abandon_look(state, "cut short", now)
    state.stop_reason, state.outcome = reason, OUTCOMES[reason]
    state.stopped_at = min(now, state.deadline) if reason == "deadline" else now
    failed_sample = reason == "sample_complete" and not sampling.all_passed(state)
    if failed_sample or (reason == "deadline" and definition.budget.timeout_is_failure):
        state.outcome = "failure"
    return Stop(reason)
