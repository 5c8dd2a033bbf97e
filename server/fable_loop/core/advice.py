"""The one next step after each kind of ending."""

import math
from collections.abc import Sequence
from typing import Any

from fable_loop.core.definition import LONGEST_IN_CHAT, Definition
from fable_loop.core.durations import DAY, HOUR, show_duration, show_instant
from fable_loop.core.state import LoopState
from fable_loop.core.stops import StopReason
from fable_loop.core.targets.ci import reads_reviews
from fable_loop.core.transports import NO_TESTS

NextAction = dict[str, Any]

_FIXED: dict[StopReason | None, tuple[str, str]] = {
    "condition_met": ("verify", "Go on."),
    "target_cancelled": ("ask_user", "Find out who cancelled it and why before starting it again."),
    "superseded": ("none", "This work no longer matters; wait on the newer work if you need its result."),
    "user_cancelled": ("none", "Nothing. Only the waiting was cancelled; the job itself was not touched."),
    "budget_exhausted": ("ask_user", "Ask the user whether to spend more; do not raise the budget yourself."),
    "stalled": ("diagnose", "Find out why nothing moves; more waiting is unlikely to help."),
    "blocked": ("ask_user", "Tell the user what must be done, and wait again once it is."),
    "needs_attention": ("diagnose", "Deal with all of it in one push."),
    "nothing_ran": ("diagnose", "Find out why it did not run. This is not a pass."),
    "handed_off": ("none", "Nothing. The monitor will tell how it ends."),
    "deterministic_failure": ("diagnose", "Fix this error; more looks would only repeat it."),
    "probe_error": ("fix_probe", "Fix the probe or its credentials, then define a new loop."),
    "ended": ("diagnose", "Check what it left behind before you rely on it. This is not a pass."),
    "unknown_state": ("fix_probe", "Make the definition cover what was seen, then define a new loop."),
}


def next_action(
    loop_id: str,
    definition: Definition,
    state: LoopState,
    earlier: Sequence[LoopState],
    diagnosis: dict[str, Any] | None,
) -> NextAction:
    """`earlier` holds the loops that timed out on this target, newest first."""
    if not reads_reviews(definition.probe, definition.until):
        return _for_any_loop(loop_id, definition, state, earlier, diagnosis)
    # Reviews take long, so an earlier timeout is no sign of trouble.
    action = _for_any_loop(loop_id, definition, state, (), diagnosis)
    if state.stop_reason == "deadline" and "tool" in action:
        return action | {"text": f"To wait on here, give after: {loop_id}. {action['text']}"}
    if state.stop_reason not in ("needs_attention", "terminal_failure", "blocked", "nothing_ran"):
        return action
    arguments = {"timeout": show_duration(min(definition.budget.timeout, LONGEST_IN_CHAT)), "after": loop_id}
    arguments |= {"until": "merged"} if definition.until == "merged" else {}
    return action | {"text": f"{action['text']} Then:", "tool": "wait_for_pr", "arguments": arguments}


def _for_any_loop(
    loop_id: str,
    definition: Definition,
    state: LoopState,
    earlier: Sequence[LoopState],
    diagnosis: dict[str, Any] | None,
) -> NextAction:
    match state.stop_reason:
        case None if state.started_at is None and definition.budget.timeout > LONGEST_IN_CHAT:
            return monitor_call(loop_id, definition, "That is longer than a chat lasts: hand it to a monitor.")
        case None:
            text = "Start it." if state.started_at is None else "Wait again; the budget carries on."
            return {"kind": "wait", "text": text, "tool": "run_loop", "arguments": {"loop_id": loop_id}}
        case "terminal_failure":
            return _after_failure(diagnosis or {})
        case "unknown_state" if definition.probe.has_own_states:
            return {"kind": "fix_probe", "text": "Look at it yourself, and mend the access or names if they are why."}
        case "deadline":
            return _after_deadline(loop_id, definition, state, earlier)
        case "rate_limited":
            text = f"Send nothing before {show_instant(state.floor_until)}; a monitor waits that out."
            return monitor_call(loop_id, definition, text, state.floor_until - state.updated_at)
        case "probe_error" if state.transport == NO_TESTS:
            return {"kind": "fix_probe", "text": "Make the command select the test and run it anew, then sample again."}
        case "sample_complete" if state.outcome == "success":
            return {"kind": "verify", "text": "Go on, or sample more if that upper bound is too high."}
        case "sample_complete":
            return {"kind": "diagnose", "text": "Find the cause; repeating until it passes would only hide it."}
    kind, text = _FIXED[state.stop_reason]
    return {"kind": kind, "text": text}


def monitor_call(loop_id: str, definition: Definition, text: str, delay: float = 0.0) -> NextAction:
    timeout = definition.budget.timeout
    hours = math.ceil(((timeout if timeout > LONGEST_IN_CHAT else DAY) + delay) / HOUR)
    arguments = {"loop_id": loop_id, "expires": show_duration(hours * HOUR)}
    return {"kind": "schedule", "text": text, "tool": "create_monitor", "arguments": arguments}


def _after_failure(diagnosis: dict[str, Any]) -> NextAction:
    if diagnosis.get("streak", 1) > 1:
        text = f"Diagnose, and do not re-run: it has failed this way {diagnosis['streak']} times in a row."
    elif diagnosis.get("cause") == "infrastructure":
        command = f": {diagnosis['rerun']}" if diagnosis.get("rerun") else "."
        text = f"This looks like infrastructure, not your change. Re-run it once yourself, then wait again{command}"
    else:
        text = "Find the cause and fix it; running it again unchanged is unlikely to help."
    return {"kind": "diagnose", "text": text}


def _after_deadline(loop_id: str, definition: Definition, state: LoopState, earlier: Sequence[LoopState]) -> NextAction:
    if definition.sample:
        return {"kind": "schedule", "text": "Sample again with fewer runs or a timeout that fits them all."}
    if not state.reached:
        text = "It never gave an answer: check that it was started, that it has not crashed, and its address."
        return {"kind": "diagnose", "text": text}
    if earlier and not state.moves and (earlier[0].value, earlier[0].progress) == (state.value, state.progress):
        text = "Nothing has moved since the last timeout. Find out why; do not wait again with a longer timeout."
        return {"kind": "diagnose", "text": text}
    return monitor_call(loop_id, definition, "To be told when it ends, hand it to a monitor.")
