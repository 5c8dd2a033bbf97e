"""Live and recent loops, a bounded number of each."""

from typing import Any

from fable_loop.store.database import Database
from fable_loop.store.leases import is_alive
from fable_loop.store.loops import decode_state

LIVE, RECENT = 30, 10

_SELECT = (
    "SELECT loops.id, label, state, heartbeat, machine, pid FROM loops INDEXED BY {index}"
    " JOIN states ON loop = key LEFT JOIN owners ON owners.id = owner"
    " WHERE monitor IS NULL AND parent IS NULL AND remote = ? AND {test} ORDER BY {order} LIMIT ?"
)
_LIVE = _SELECT.format(index="loops_open", test="finished IS NULL", order="key DESC")
# A loop that was defined only to be handed to a monitor is listed as that monitor.
_WORTH_LISTING = "finished IS NOT NULL AND (state ->> 'polls' > 0 OR state ->> 'stop_reason' != 'handed_off')"
_RECENT = _SELECT.format(index="loops_done", test=_WORTH_LISTING, order="finished DESC, key DESC")


def list_loops(database: Database, now: float, *, person: int) -> dict[str, Any]:
    live = database.all(_LIVE, person, LIVE)
    recent = database.all(_RECENT, person, RECENT)
    (open_count,) = database.one(
        "SELECT count(*) FROM loops INDEXED BY loops_open"
        " WHERE finished IS NULL AND monitor IS NULL AND parent IS NULL AND remote = ?",
        person,
    )
    with database.decoding():
        loops = [_summary(now, *row) for row in live + recent]
    return {"loops": loops, "more_live_loops": open_count - len(live)}


def _summary(now: float, loop_id: str, label: str, stored: str, *owner: Any) -> dict[str, Any]:
    state = decode_state(stored)
    if state.stop_reason:
        status = "stopped"
    elif state.started_at is None:
        status = "not_started"
    elif owner[0] is not None and is_alive(now, *owner):
        status = "polling"
    else:
        status = "lapsed" if now >= state.deadline else "paused"
    return {
        "loop_id": loop_id,
        "label": label,
        "status": status,
        "outcome": state.outcome,
        "stop_reason": state.stop_reason,
        "state": state.value,
        "polls": state.polls,
        "elapsed_seconds": round(state.elapsed(now), 3),
    }
