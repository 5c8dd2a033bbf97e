"""What earlier loops can tell a later one."""

from itertools import takewhile

from fable_loop.core.durations import DAY
from fable_loop.core.evidence import PastResult, Subject
from fable_loop.core.state import LoopState
from fable_loop.store.database import Database
from fable_loop.store.loops import StoredLoop, decode_state

_REMEMBERED = 20


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def durations(self, family: str, *, person: int) -> tuple[float, ...]:
        """Newest first. Loops that watched one run together count once, by the one that watched longest."""
        rows = self._database.all(
            "SELECT target, created, finished, took FROM loops WHERE family = ? AND took IS NOT NULL"
            " AND remote = ? ORDER BY key DESC LIMIT ?",
            *(family, person, 5 * _REMEMBERED),
        )
        runs: list[float] = []
        ended: dict[str, float] = {}
        for target, created, finished, took in reversed(rows):
            if created >= ended.get(target, created):
                runs.append(round(took, 2))
                ended[target] = finished
        return tuple(reversed(runs[-_REMEMBERED:]))

    def floor_until(self, target: str) -> float:
        """Until when the provider has turned recent loops away: defining a new one does not end its wait."""
        (until,) = self._database.one(
            "SELECT max(CAST(state ->> 'floor_until' AS REAL)) FROM (SELECT state FROM loops JOIN states ON loop = key"
            " WHERE target = ? ORDER BY key DESC LIMIT 5) AS latest WHERE state ->> 'stop_reason' IS NOT NULL"
            " AND state ->> 'classification' IN ('pending', 'retryable_error')",
            target,
        )
        return float(until or 0)

    def timeouts_before(self, loop: StoredLoop) -> list[tuple[str, LoopState]]:
        """Loops that ran out of time on this target in the last day, newest first, back to its last verdict."""
        if loop.monitor:
            return []
        rows = self._database.all(
            "SELECT id, state FROM loops INDEXED BY loops_by_target JOIN states ON loop = key"
            " WHERE target = ? AND key < ? AND remote = ? ORDER BY key DESC LIMIT ?",
            *(loop.target, loop.key, loop.permit.person, _REMEMBERED),
        )
        with self._database.decoding():
            earlier = [(loop_id, decode_state(state)) for loop_id, state in rows]
        undecided = takewhile(lambda pair: pair[1].stop_reason not in ("condition_met", "terminal_failure"), earlier)
        began = loop.state.started_at
        return [
            (loop_id, state)
            for loop_id, state in undecided
            # One that ran alongside this loop is no earlier wait.
            if state.stop_reason == "deadline" and (began is None or began - DAY < state.deadline <= began)
        ]

    def results(self, scope: str) -> list[PastResult]:
        """Newest first."""
        rows = self._database.all(
            "SELECT run, revision, signature FROM results WHERE scope = ? ORDER BY at DESC LIMIT 100", scope
        )
        return [PastResult(run, commit, tuple(signatures.split())) for run, commit, signatures in rows]

    def add_result(self, loop: int, subject: Subject, signatures: list[str], at: float) -> None:
        self._database.run(
            "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)",
            *(loop, subject.scope, subject.run, subject.commit, " ".join(signatures), at),
        )
