"""Every way in which a loop can end."""

from typing import Literal

StopReason = Literal[
    "condition_met",
    "terminal_failure",
    "target_cancelled",
    "superseded",
    "user_cancelled",
    "deadline",
    "budget_exhausted",
    "rate_limited",
    "stalled",
    "blocked",
    "needs_attention",
    "nothing_ran",
    "handed_off",
    "deterministic_failure",
    "probe_error",
    "unknown_state",
    "ended",
    "sample_complete",
]
Outcome = Literal["running", "success", "failure", "cancelled", "incomplete", "error"]

# A sample with a failed run, and a deadline with `timeout_is_failure`, are failures instead.
OUTCOMES: dict[StopReason, Outcome] = {
    "condition_met": "success",
    "terminal_failure": "failure",
    "target_cancelled": "cancelled",
    "superseded": "cancelled",
    "user_cancelled": "cancelled",
    "deadline": "incomplete",
    "budget_exhausted": "incomplete",
    "rate_limited": "incomplete",
    "stalled": "incomplete",
    "blocked": "incomplete",
    "needs_attention": "incomplete",
    "nothing_ran": "incomplete",
    "handed_off": "incomplete",
    "deterministic_failure": "error",
    "probe_error": "error",
    "unknown_state": "error",
    "ended": "error",
    "sample_complete": "success",
}
EXIT_REFUSED = 2
EXIT_CODES: dict[Outcome, int] = {
    "success": 0,
    "failure": 1,
    "cancelled": 3,
    "incomplete": 4,
    "running": 4,
    "error": 5,
}
