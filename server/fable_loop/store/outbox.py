"""Monitors' events: the inbox that chats read, and what each channel has still to be sent."""

import json

from fable_loop.core.monitor_state import Monitor
from fable_loop.core.types import Json
from fable_loop.store.database import Database
from fable_loop.store.loops import encode

_WAITING = "deliveries JOIN events ON key = deliveries.event LEFT JOIN failing_channels USING (channel)"
_KEYS = "(SELECT value FROM json_each(?))"


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, monitor: Monitor, event: Json, at: float) -> None:
        """Call it inside the transaction that changes the monitor."""
        (key,) = self._database.one(
            "INSERT INTO events (monitor, remote, at, is_routine, event) VALUES (?, ?, ?, ?, ?) RETURNING key",
            *(monitor.id, monitor.plan.person, at, event["kind"] == "report", encode(event)),
        )
        for channel in monitor.plan.notify:
            self._database.run("INSERT INTO deliveries (event, channel) VALUES (?, ?)", key, channel)

    def unread(self, person: int, limit: int) -> dict[int, Json]:
        """The newest, with routine reports last in line, in the order in which they happened."""
        rows = self._database.all(
            "SELECT key, event FROM events WHERE remote = ? AND NOT is_read ORDER BY is_routine, key DESC LIMIT ?",
            *(person, limit),
        )
        return self._decoded(sorted(rows))

    def unread_count(self, person: int) -> int:
        return int(self._database.one("SELECT count(*) FROM events WHERE remote = ? AND NOT is_read", person)[0])

    def mark_read(self, keys: list[int]) -> None:
        self._database.run(f"UPDATE events SET is_read = 1 WHERE key IN {_KEYS}", encode(keys))

    def of_monitor(self, monitor_id: str, limit: int) -> list[Json]:
        rows = self._database.all(
            "SELECT event, (SELECT json_group_object(channel, status) FROM deliveries WHERE deliveries.event = key)"
            " FROM events WHERE monitor = ? ORDER BY key DESC LIMIT ?",
            *(monitor_id, limit),
        )
        with self._database.decoding():
            return [{**json.loads(event), "deliveries": json.loads(sent)} for event, sent in reversed(rows)]

    def waiting_channels(self) -> list[tuple[str, float, float]]:
        """Each with the time of its oldest event, and the time before which it is not tried again."""
        return self._database.all(
            f"SELECT channel, min(at), coalesce(retry_at, 0) FROM {_WAITING}"
            " WHERE status = 'waiting' GROUP BY channel, retry_at"
        )

    def waiting(self, channel: str, limit: int) -> dict[int, Json]:
        rows = self._database.all(
            f"SELECT key, events.event FROM {_WAITING} WHERE status = 'waiting' AND channel = ?"
            " ORDER BY deliveries.event LIMIT ?",
            *(channel, limit),
        )
        return self._decoded(rows)

    def mark_sent(self, channel: str, keys: list[int]) -> None:
        with self._database.transaction():
            self._database.run(
                f"UPDATE deliveries SET status = 'sent' WHERE channel = ? AND event IN {_KEYS}", channel, encode(keys)
            )
            self.forget_failures(channel)

    def forget_failures(self, channel: str) -> None:
        self._database.run("DELETE FROM failing_channels WHERE channel = ?", channel)

    def failures(self, channel: str) -> int:
        row = self._database.one("SELECT failures FROM failing_channels WHERE channel = ?", channel)
        return int(row[0]) if row else 0

    def mark_failed(self, channel: str, failures: int, retry_at: float, error: str) -> None:
        self._database.run("REPLACE INTO failing_channels VALUES (?, ?, ?, ?)", channel, failures, retry_at, error)

    def give_up(self, channel: str, before: float) -> None:
        self._database.run(
            "UPDATE deliveries SET status = 'given up' WHERE status = 'waiting' AND channel = ?"
            " AND (SELECT at FROM events WHERE key = deliveries.event) < ?",
            *(channel, before),
        )
        if not self.waiting(channel, 1):
            self.forget_failures(channel)

    def failing(self, person: int) -> list[Json]:
        rows = self._database.all(
            f"SELECT channel, count(*), failures, error FROM {_WAITING}"
            " WHERE status = 'waiting' AND remote = ? AND failures > 0 GROUP BY channel, failures, error LIMIT 20",
            person,
        )
        return [dict(zip(("channel", "waiting", "failures", "error"), row, strict=True)) for row in rows]

    def _decoded(self, rows: list[tuple[int, str]]) -> dict[int, Json]:
        with self._database.decoding():
            return {key: json.loads(event) for key, event in rows}
