"""Live and recent loops, a bounded number of each."""

import json
from dataclasses import asdict
from typing import NamedTuple

from fable_loop.core.durations import show_instant
from fable_loop.core.search import Query, ending_lines, telling_line
from fable_loop.core.state import LoopState
from fable_loop.core.types import Json
from fable_loop.store.database import Database
from fable_loop.store.leases import is_alive
from fable_loop.store.loops import decode_state
from fable_loop.store.team_workers import worker_lease_of

LIVE, RECENT = 30, 10

_TOP_LEVEL = "monitor IS NULL AND parent IS NULL AND remote = ?"
# A loop that was defined only to be handed to a monitor is listed as that monitor.
_WORTH_LISTING = (
    "finished IS NOT NULL AND (CAST(state ->> 'polls' AS INTEGER) > 0 OR state ->> 'stop_reason' != 'handed_off')"
)


class _Row(NamedTuple):
    id: str
    label: str
    created: float
    monitor: str | None
    parent: str | None
    # The only machine that may run it, if it has one.
    machine: str | None
    diagnosis: str | None
    state: LoopState
    # A live process holds its lease.
    is_held: bool


def list_loops(database: Database, now: float, *, person: int) -> Json:
    live_ones, recent_ones = f"{_TOP_LEVEL} AND finished IS NULL", f"{_TOP_LEVEL} AND {_WORTH_LISTING}"
    live = _rows(database, now, f"{live_ones} ORDER BY key DESC LIMIT {LIVE}", person, index="loops_open")
    recent = _rows(
        database, now, f"{recent_ones} ORDER BY finished DESC, key DESC LIMIT {RECENT}", person, index="loops_done"
    )
    (open_count,) = database.one(f"SELECT count(*) FROM loops INDEXED BY loops_open WHERE {live_ones}", person)
    return {"loops": [_summary(database, now, row) for row in live + recent], "more_live_loops": open_count - len(live)}


def found_loops(database: Database, now: float, keys: list[int], query: Query) -> list[Json]:
    """As in the list, and with when each was made, what it is part of, and a line on what went wrong."""
    with database.decoding():
        return [
            _summary(database, now, row)
            | {"created_at": show_instant(row.created), "monitor_id": row.monitor, "member_of": row.parent}
            | {"why": _why(row, query)}
            for key in keys
            for row in _rows(database, now, "key = ?", key)
        ]


def status_of(database: Database, now: float, loop_id: str) -> str:
    (row,) = _rows(database, now, "loops.id = ?", loop_id)
    return _status(database, now, row)


def _rows(database: Database, now: float, where: str, value: object, index: str = "") -> list[_Row]:
    rows = database.all(
        "SELECT loops.id, label, created, monitor, parent, permit ->> 'machine', diagnosis, state,"
        f" heartbeat, machine, pid FROM loops{index and f' INDEXED BY {index}'} JOIN states ON loop = key"
        f" LEFT JOIN owners ON owners.id = owner WHERE {where}",
        value,
    )
    with database.decoding():
        return [
            _Row._make([*columns, decode_state(state), pid is not None and is_alive(now, beat, machine, pid)])
            for *columns, state, beat, machine, pid in rows
        ]


def _status(database: Database, now: float, row: _Row) -> str:
    """Between looks, a monitor's loop is in the worker's care and a member is in its group's."""
    if row.state.stop_reason:
        return "stopped"
    if row.state.started_at is None:
        return "not_started"
    if row.is_held:
        return "polling"
    if now >= row.state.deadline:
        return "lapsed"
    if row.parent:
        return above if (above := status_of(database, now, row.parent)) in ("polling", "no_worker") else "paused"
    if row.monitor:
        worker = worker_lease_of(database, lambda: now).serving(row.machine or "")
        return "polling" if worker and worker.alive else "no_worker"
    return "paused"


def _why(row: _Row, query: Query) -> str | None:
    """Its state and stop reason are shown anyway."""
    state = row.state
    lines = ending_lines(asdict(state), json.loads(row.diagnosis or "{}")) if state.stop_reason else []
    return telling_line([line for line in lines if line not in (state.value, state.stop_reason)], query)


def _summary(database: Database, now: float, row: _Row) -> Json:
    state = row.state
    return {
        "loop_id": row.id,
        "label": row.label,
        "status": _status(database, now, row),
        "outcome": state.outcome,
        "stop_reason": state.stop_reason,
        "state": state.value,
        "polls": state.polls,
        "elapsed_seconds": round(state.elapsed(now), 3),
        "updated_at": show_instant(state.updated_at) if state.updated_at else None,
    }
