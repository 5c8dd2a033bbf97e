"""Reading and writing monitors. Nothing heavy is imported here, so that listing them starts quickly."""

import json
from typing import Any

from fable_loop.core.monitor_state import Monitor, MonitorState, Plan
from fable_loop.store.database import Database
from fable_loop.store.loops import encode
from fable_loop.store.queue import MONITOR, Queue


class Monitors:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, monitor: Monitor) -> None:
        plan, state = monitor.plan, monitor.state
        self._database.run(
            "INSERT INTO monitors (id, source, remote, due_at, plan, state) VALUES (?, ?, ?, ?, ?, ?)",
            *(monitor.id, plan.source, plan.person, state.due_at, encode(vars(plan)), encode(vars(state))),
        )
        self._queue(monitor)

    def place(self, monitor: Monitor) -> None:
        """Of one that was copied into a shared database, and whose plan now names its machine."""
        self._database.run("UPDATE monitors SET plan = ? WHERE id = ?", encode(vars(monitor.plan)), monitor.id)
        self._queue(monitor)

    def _queue(self, monitor: Monitor) -> None:
        if self._database.machine:
            Queue(self._database).add(MONITOR, monitor.id, monitor.plan.machine)

    def all_live(self) -> list[Monitor]:
        return self._where("finished IS NULL")

    def get(self, monitor_id: str) -> Monitor | None:
        return next(iter(self._where("id = ?", monitor_id)), None)

    def save(self, monitor_id: str, state: MonitorState) -> None:
        self._database.run(
            "UPDATE monitors SET due_at = ?, finished = ?, state = ? WHERE id = ?",
            *(state.due_at, state.stopped_at, encode(vars(state)), monitor_id),
        )

    def due(self, before: float) -> list[str]:
        rows = self._database.all("SELECT id FROM monitors WHERE finished IS NULL AND due_at <= ?", before)
        return [monitor_id for (monitor_id,) in rows]

    def not_due(self, now: float) -> list[str]:
        rows = self._database.all("SELECT id FROM monitors WHERE finished IS NULL AND due_at > ?", now)
        return [monitor_id for (monitor_id,) in rows]

    def of_source(self, loop_id: str) -> list[Monitor]:
        return self._where("source = ?", loop_id)

    def of_label(self, label: str, finished_after: float) -> list[Monitor]:
        # `Plan` begins with its label, so this needs no JSON function.
        start = encode({"label": label})[:-1]
        return self._where(
            "(finished IS NULL OR finished > ?) AND substr(plan, 1, ?) = ?", finished_after, len(start), start
        )

    def live(self, person: int, limit: int) -> list[Monitor]:
        return self._where("remote = ? AND finished IS NULL ORDER BY key DESC LIMIT ?", person, limit)

    def recent(self, person: int, limit: int) -> list[Monitor]:
        return self._where("remote = ? AND finished IS NOT NULL ORDER BY finished DESC LIMIT ?", person, limit)

    def channels_in_use(self) -> list[str]:
        return sorted({channel for monitor in self.all_live() for channel in monitor.plan.notify})

    def live_count(self, person: int) -> int:
        return int(self._database.one("SELECT count(*) FROM monitors WHERE remote = ? AND finished IS NULL", person)[0])

    def latest_loops(self, monitor: Monitor, limit: int) -> list[str]:
        rows = self._database.all(
            "SELECT id FROM loops WHERE monitor = ? AND remote = ? ORDER BY key DESC LIMIT ?",
            *(monitor.id, monitor.plan.person, limit),
        )
        return [loop_id for (loop_id,) in rows]

    def has_work(self) -> bool:
        """Whether a monitor is live or a message is waiting."""
        (found,) = self._database.one(
            "SELECT EXISTS (SELECT 1 FROM monitors WHERE finished IS NULL)"
            " OR EXISTS (SELECT 1 FROM deliveries WHERE status = 'waiting')"
        )
        return bool(found)

    def thin(self, monitor: Monitor, keep: int) -> None:
        """Forget all but its latest runs and routine reports. Runs that were news stay."""
        with self._database.transaction():
            self._database.run(
                "DELETE FROM events WHERE key IN"
                " (SELECT key FROM events WHERE monitor = ? AND is_routine ORDER BY key DESC LIMIT -1 OFFSET ?)"
                " AND key NOT IN (SELECT event FROM deliveries WHERE status = 'waiting')",
                *(monitor.id, keep),
            )
            self._database.run(
                "DELETE FROM loops WHERE key IN"
                " (SELECT key FROM loops WHERE monitor = ?1 ORDER BY key DESC LIMIT -1 OFFSET ?2)"
                " AND id NOT IN (SELECT coalesce(event ->> 'loop_id', '') FROM events WHERE monitor = ?1)",
                *(monitor.id, keep),
            )

    def prune(self, before: float) -> None:
        """News that has not been read or sent is kept, however old."""
        with self._database.transaction():
            self._database.run(
                "DELETE FROM events WHERE at < ? AND (is_read OR is_routine)"
                " AND key NOT IN (SELECT event FROM deliveries WHERE status = 'waiting')",
                before,
            )
            self._database.run(
                "DELETE FROM monitors WHERE finished < ? AND id NOT IN (SELECT monitor FROM events)", before
            )

    def _where(self, test: str, *values: Any) -> list[Monitor]:
        rows = self._database.all(f"SELECT id, plan, state FROM monitors WHERE {test}", *values)
        with self._database.decoding():
            return [
                Monitor(name, Plan(**json.loads(plan)), MonitorState(**json.loads(state))) for name, plan, state in rows
            ]
