"""Live and recent loops, a bounded number of each."""

import json
from typing import Any

from fable_loop.core.durations import show_instant
from fable_loop.core.search import Query, ending_lines, telling_line
from fable_loop.core.state import LoopState
from fable_loop.store.database import Database
from fable_loop.store.leases import is_alive
from fable_loop.store.loops import decode_state
from fable_loop.store.team_workers import worker_lease_of

LIVE, RECENT = 30, 10

_SELECT = (
    "SELECT loops.id, label, state, heartbeat, machine, pid FROM loops INDEXED BY {index}"
    " JOIN states ON loop = key LEFT JOIN owners ON owners.id = owner"
    " WHERE monitor IS NULL AND parent IS NULL AND remote = ? AND {test} ORDER BY {order} LIMIT ?"
)
_LIVE = _SELECT.format(index="loops_open", test="finished IS NULL", order="key DESC")
# A loop that was defined only to be handed to a monitor is listed as that monitor.
_WORTH_LISTING = (
    "finished IS NOT NULL AND (CAST(state ->> 'polls' AS INTEGER) > 0 OR state ->> 'stop_reason' != 'handed_off')"
)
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


def found_loops(database: Database, now: float, keys: list[int], query: Query) -> list[dict[str, Any]]:
    """As in the list, and with when each was made, what it is part of, and a line on what went wrong."""
    found = []
    for key in keys:
        rows = database.all(
            "SELECT created, monitor, parent, diagnosis, loops.id, label, state, heartbeat, machine, pid FROM loops"
            " JOIN states ON loop = key LEFT JOIN owners ON owners.id = states.owner WHERE key = ?",
            key,
        )
        with database.decoding():
            for created, monitor, parent, diagnosis, *listed in rows:
                state = vars(decode_state(listed[2]))
                lines = ending_lines(state, json.loads(diagnosis or "{}")) if state["stop_reason"] else []
                why = telling_line(
                    [line for line in lines if line not in (state["value"], state["stop_reason"])], query
                )
                more = {"created_at": show_instant(created), "monitor_id": monitor, "member_of": parent, "why": why}
                found.append(_summary(now, *listed) | more | {"status": status_of(database, now, listed[0])})
    return found


def status_of(database: Database, now: float, loop_id: str) -> str:
    """Of any loop. Between looks, a monitor's is in the worker's care and a member is in its group's."""
    monitor, parent, bound_to, stored, *owner = database.one(
        "SELECT monitor, parent, permit ->> 'machine', state, heartbeat, machine, pid FROM loops"
        " JOIN states ON loop = key LEFT JOIN owners ON owners.id = states.owner WHERE loops.id = ?",
        loop_id,
    )
    with database.decoding():
        status = _status(now, decode_state(stored), *owner)
    if status != "paused":
        return status
    if parent:
        return above if (above := status_of(database, now, parent)) in ("polling", "no_worker") else status
    if monitor:
        worker = worker_lease_of(database, lambda: now).serving(bound_to or "")
        return "polling" if worker and worker.alive else "no_worker"
    return status


def _status(now: float, state: LoopState, *owner: Any) -> str:
    if state.stop_reason:
        return "stopped"
    if state.started_at is None:
        return "not_started"
    if owner[0] is not None and is_alive(now, *owner):
        return "polling"
    return "lapsed" if now >= state.deadline else "paused"


def _summary(now: float, loop_id: str, label: str, stored: str, *owner: Any) -> dict[str, Any]:
    state = decode_state(stored)
    return {
        "loop_id": loop_id,
        "label": label,
        "status": _status(now, state, *owner),
        "outcome": state.outcome,
        "stop_reason": state.stop_reason,
        "state": state.value,
        "polls": state.polls,
        "elapsed_seconds": round(state.elapsed(now), 3),
        "updated_at": show_instant(state.updated_at) if state.updated_at else None,
    }
