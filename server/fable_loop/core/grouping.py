"""What the members of `all` or `first` come to."""

from collections.abc import Sequence
from dataclasses import dataclass

from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState
from fable_loop.core.stops import StopReason

# Reasons that speak of a member's own wait, and would be untrue of the group's.
_AS_SEEN_BY_THE_GROUP: dict[StopReason | None, StopReason] = {
    "user_cancelled": "target_cancelled",
    "handed_off": "unknown_state",
}


@dataclass(frozen=True)
class Standing:
    state: LoopState
    # It has stopped, and its diagnosis is stored.
    finished: bool


def decider(kind: str, members: Sequence[Standing]) -> int | None:
    """The member whose ending is the group's, if there is one yet."""
    ended = [index for index, member in enumerate(members) if member.state.stop_reason]
    ended.sort(key=lambda index: members[index].state.stopped_at or 0)
    if kind == "first":
        return next(iter(ended), None)
    if bad := [index for index in ended if members[index].state.outcome != "success"]:
        return min(bad, key=lambda index: members[index].state.outcome != "failure")
    return ended[-1] if len(ended) == len(members) else None


def judge_group(kind: str, members: Sequence[Standing]) -> Observation:
    states = [member.state for member in members]
    shown = f"{sum(state.outcome == 'success' for state in states)} of {len(states)} succeeded"
    deciding = decider(kind, members)
    if deciding is None or not members[deciding].finished:
        moves = f"{sum(state.moves for state in states)} changes seen" if any(state.moves for state in states) else ""
        is_running = all(state.running or state.stop_reason for state in states)
        return Observation("pending", shown, "read", progress=moves, running=is_running)
    ending = states[deciding]
    if ending.outcome == "success":
        return Observation("success", shown, "read")
    if ending.outcome == "failure":
        return Observation("terminal_failure", shown, "read")
    return Observation("unknown", shown, "read", stop=_AS_SEEN_BY_THE_GROUP.get(ending.stop_reason, ending.stop_reason))
