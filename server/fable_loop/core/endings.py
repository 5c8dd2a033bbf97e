"""Telling the ending of the awaited run from one that was there long before the wait. No I/O."""

from fable_loop.core.definition import Definition
from fable_loop.core.durations import parse_instant, show_duration
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState

# An ending this soon before a wait is taken for that of the work which the caller has just started.
RECENT = 300.0
# How long new work has to show itself, unless the caller has said that it is coming.
_PATIENCE = 60.0
_ENDINGS = ("success", "terminal_failure", "cancelled")
# As seconds this is thousands of years away, so a larger number counts milliseconds.
_LARGEST_SECONDS = 1e11


def instant_of(value: object) -> float | None:
    """ISO 8601, or seconds or milliseconds since 1970. Of a list, the latest."""
    if isinstance(value, list):
        return max(filter(None, map(instant_of, value)), default=None)
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
            number = parse_instant(value)
        else:
            number = float(str(value))
    except ValueError:
        return None
    seconds = number / 1000 if number > _LARGEST_SECONDS else number
    return seconds if 0 < seconds < _LARGEST_SECONDS else None


def unless_old(definition: Definition, state: LoopState, seen: Observation, now: float) -> Observation:
    """An old ending is no verdict on this run, whether good or bad."""
    probe, began = definition.probe, state.started_at or now
    since = getattr(probe, "since", None)
    has_moved = state.moves or state.value not in (None, seen.state)
    if seen.classification not in _ENDINGS or seen.stop == "probe_error" or since == "start" or has_moved:
        return seen
    if seen.ended_at is None:
        # A log knows for itself which of its lines are new.
        is_old, dated = since == "now" and probe.is_generic, "was there at the first look"
    else:
        is_old = seen.ended_at < began - (0 if since else RECENT)
        dated = f"dates from {show_duration(round(max(0, began - seen.ended_at)))} before this wait"
    if not is_old:
        return seen
    old = Observation("pending", seen.state, seen.transport, f"That {dated}, so it may be an earlier run's.")
    if since:
        return old
    left = began + min(_PATIENCE, definition.budget.timeout / 2) - now
    if left > 0:
        return old.changed(look_again_in=left)
    advice = 'No newer run has shown. If it is the run you mean, set probe.since to "start"; to await the next, "now".'
    return old.noting(advice).changed(classification="unknown", stop="unknown_state")
