"""What the members of `all` or `first` come to."""

from collections.abc import Sequence
from dataclasses import dataclass

from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState
from fable_loop.core.stops import StopReason
from fable_loop.core.transports import MEMBER_UNSEEN

# Reasons that speak of a member's own wait, and would be untrue of the group's.
_AS_SEEN_BY_THE_GROUP: dict[StopReason | None, StopReason] = {
    "user_cancelled": "target_cancelled",
    "handed_off": "unknown_state",
}
# How long a member that is slow to answer can hold up the result.
_FIRST_LOOKS = 2.0


@dataclass(frozen=True)
class Standing:
    state: LoopState
    # It has stopped, and its diagnosis is stored.
    finished: bool
    # The group made this loop, so its first look was when the group began.
    is_own: bool = False
    # When its job ended, which may be long before a look saw that.
    ended_at: float | None = None

    @property
    def was_over(self) -> bool:
        """Before the group began."""
        return self.is_own and bool(self.state.stop_reason) and self.state.polls <= 1


def awaits_first_looks(kind: str, members: Sequence[Standing], now: float) -> bool:
    """Of things that were over already, the quickest to say so need not be the first that ended."""
    is_early = any(each.was_over and now < (each.state.stopped_at or 0) + _FIRST_LOOKS for each in members)
    return kind == "first" and is_early and not all(each.state.look_ended for each in members)


def _first(members: Sequence[Standing], ended: list[int]) -> int | None:
    """Where the order is not known, a success does not win."""
    tied = [index for index in ended if members[index].was_over]
    if not tied or ended[0] not in tied:
        return next(iter(ended), None)
    is_dated = all(members[index].ended_at for index in tied)
    return min(tied, key=lambda i: (members[i].ended_at if is_dated else 0, members[i].state.outcome == "success"))


def decider(kind: str, members: Sequence[Standing]) -> int | None:
    """The member whose ending is the group's, if there is one yet."""
    ended = [index for index, member in enumerate(members) if member.state.stop_reason]
    ended.sort(key=lambda index: members[index].state.stopped_at or 0)
    if kind == "first":
        return _first(members, ended)
    if bad := [index for index in ended if members[index].state.outcome != "success"]:
        return min(bad, key=lambda index: members[index].state.outcome != "failure")
    return ended[-1] if len(ended) == len(members) else None


def judge_group(kind: str, members: Sequence[Standing], now: float) -> Observation:
    states = [member.state for member in members]
    shown = f"{sum(state.outcome == 'success' for state in states)} of {len(states)} succeeded"
    is_blind = any(each.is_unseen and (each.errors or each.elapsed(now) > _FIRST_LOOKS) for each in states)
    deciding, transport = decider(kind, members), MEMBER_UNSEEN if is_blind else "read"
    if deciding is None or not members[deciding].finished or awaits_first_looks(kind, members, now):
        moves = f"{sum(state.moves for state in states)} changes seen" if any(state.moves for state in states) else ""
        is_running = all(state.running or state.stop_reason for state in states)
        return Observation("pending", shown, transport, progress=moves, running=is_running)
    ending = states[deciding]
    if ending.outcome == "success":
        return Observation("success", shown, "read")
    if ending.outcome == "failure":
        return Observation("terminal_failure", shown, "read")
    reason = _AS_SEEN_BY_THE_GROUP.get(ending.stop_reason, ending.stop_reason)
    return Observation("unknown", shown, transport, stop=reason)
