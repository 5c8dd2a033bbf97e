"""Reading and writing loops. Nothing heavy is imported here, so that listing them starts quickly."""

import json
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from fable_loop.core.durations import DAY
from fable_loop.core.permit import Permit
from fable_loop.core.state import LoopState
from fable_loop.core.types import Json
from fable_loop.store.database import Database
from fable_loop.store.search import index_loop

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_PRUNED_AT_ONCE = 500
_REMEMBER = "REPLACE INTO memories VALUES (?, ?)"


@dataclass(frozen=True)
class StoredLoop:
    key: int
    id: str
    monitor: str | None
    target: str
    family: str
    # The definition as admitted, and with every default filled in.
    given: Json
    definition: Json
    permit: Permit
    diagnosis: Json | None
    sample: Json | None
    finished: bool
    state: LoopState
    memory: Json
    # The `all` or `first` that it was defined in.
    parent: str | None


@dataclass
class Change:
    """What one commit adds to a loop, all or nothing."""

    loop: int
    fence: int
    state: LoopState
    events: list[Any]
    memory: str | None = None
    # (iteration, whether it differs from the one before)
    iterations: list[tuple[Json, bool]] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    # The connection was lost while it was being committed.
    may_be_stored: bool = False


class Loops:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, columns: Json, permit: Permit, baseline: str = "", memory: Json | None = None) -> int:
        columns = {**columns, "permit": vars(permit), "remote": permit.person}
        values = [encode(value) if isinstance(value, dict) else value for value in columns.values()]
        with self._database.transaction():
            marks = ", ".join("?" * len(values))
            (key,) = self._database.one(
                f"INSERT INTO loops ({', '.join(columns)}) VALUES ({marks}) RETURNING key", *values
            )
            state = {"baseline": baseline} if baseline else {}
            self._database.run("INSERT INTO states (loop, state) VALUES (?, ?)", key, encode(state))
            if memory:
                self.remember(key, encode(memory))
            index_loop(self._database, key)
        return int(key)

    def remember(self, loop: int, memory: str) -> None:
        self._database.run(_REMEMBER, loop, memory)

    def get(self, loop_id: str) -> StoredLoop | None:
        row = self._database.one(
            "SELECT key, id, monitor, target, family, given, definition, permit, diagnosis, sample, finished, state,"
            " memory, parent FROM loops JOIN states ON states.loop = key"
            " LEFT JOIN memories ON memories.loop = key WHERE id = ?",
            loop_id,
        )
        if not row:
            return None
        with self._database.decoding():
            given, definition, permit, diagnosis, sample = (text and json.loads(text) for text in row[5:10])
            return StoredLoop(
                row[0],
                row[1],
                row[2],
                row[3],
                row[4],
                given,
                definition,
                Permit(**permit),
                diagnosis,
                sample,
                finished=row[10] is not None,
                state=decode_state(row[11]),
                memory=json.loads(row[12] or "{}"),
                parent=row[13],
            )

    def open_of(self, person: int) -> dict[str, LoopState]:
        """The unfinished loops that no monitor runs, oldest first: a group comes before its members."""
        rows = self._database.all(
            "SELECT id, state FROM loops JOIN states ON loop = key"
            " WHERE finished IS NULL AND monitor IS NULL AND remote = ? ORDER BY key",
            person,
        )
        with self._database.decoding():
            return {loop_id: decode_state(state) for loop_id, state in rows}

    def ids(self) -> list[str]:
        return [loop_id for (loop_id,) in self._database.all("SELECT id FROM loops ORDER BY key")]

    def set_permit(self, loop: int, permit: Permit) -> None:
        self._database.run("UPDATE loops SET permit = ? WHERE key = ?", encode(vars(permit)), loop)

    def is_finished(self, loop: int) -> bool:
        return not self._database.one("SELECT 1 FROM loops WHERE key = ? AND finished IS NULL", loop)

    def unfinished(self, loop_ids: Collection[str]) -> set[str]:
        if not loop_ids:
            return set()
        marks = ", ".join("?" * len(loop_ids))
        rows = self._database.all(f"SELECT id, finished FROM loops WHERE id IN ({marks})", *loop_ids)
        return {loop_id for loop_id, finished in rows if finished is None}

    def apply(self, *changes: Change) -> list[bool]:
        """For each, False, with nothing written, if its fence is old. Call it inside a transaction."""
        states = [(encode(vars(change.state)), change.loop, change.fence) for change in changes]
        written = self._database.run_each("UPDATE states SET state = ? WHERE loop = ? AND fence = ?", states)
        for change in compress(changes, written):
            self._append(change)
        return list(map(bool, written))

    def _append(self, change: Change) -> None:
        send, loop = self._database.send, change.loop
        if change.may_be_stored and self._database.one(
            "SELECT 1 FROM journal WHERE loop = ? AND seq = ?", loop, change.state.steps
        ):
            return
        send("INSERT INTO journal VALUES (?, ?, ?)", loop, change.state.steps, encode(change.events))
        for row, is_news in change.iterations:
            is_error = row["classification"] == "retryable_error" or "setback" in row
            send("INSERT INTO iterations VALUES (?, ?, ?, ?, ?)", loop, row["n"], is_news, is_error, encode(row))
        if change.memory is not None:
            send(_REMEMBER, loop, change.memory)
        for job, log in change.logs.items():
            self.add_log(loop, job, pack_log(log))

    def finish(self, loop: int, at: float, diagnosis: Json | None, sample: Json | None, took: float | None) -> None:
        self._database.run(
            "UPDATE loops SET finished = ?, diagnosis = ?, sample = ?, took = ? WHERE key = ?",
            *(at, diagnosis and encode(diagnosis), sample and encode(sample), took, loop),
        )
        index_loop(self._database, loop)

    def attend(self, loop: int, at: float) -> None:
        self._database.run("UPDATE states SET attended = ? WHERE loop = ?", at, loop)

    def attended_at(self, loop: int) -> float:
        return float(self._database.one("SELECT attended FROM states WHERE loop = ?", loop)[0])

    def iterations(self, loop: int, skip: int = 0, limit: int = -1) -> list[Json]:
        return self._rows("iterations WHERE loop = ? AND n > ? ORDER BY n LIMIT ?", loop, skip, limit)

    def errors(self, loop: int, skip: int = 0, limit: int = -1) -> list[Json]:
        return self._rows(
            "iterations INDEXED BY iterations_errors WHERE loop = ? AND is_error ORDER BY n LIMIT ? OFFSET ?",
            *(loop, limit, skip),
        )

    def news(self, loop: int, limit: int, *, latest: bool) -> list[Json]:
        """The first or the latest iterations that differ from the one before, oldest first."""
        order = "DESC" if latest else "ASC"
        rows = self._rows(
            f"iterations INDEXED BY iterations_news WHERE loop = ? AND is_news ORDER BY n {order} LIMIT ?", loop, limit
        )
        return rows[::-1] if latest else rows

    def _rows(self, source: str, *values: Any) -> list[Json]:
        with self._database.decoding():
            return [json.loads(row) for (row,) in self._database.all(f"SELECT iteration FROM {source}", *values)]

    def journal(self, loop: int) -> Iterator[Any]:
        for (events,) in self._database.all("SELECT events FROM journal WHERE loop = ? ORDER BY seq", loop):
            with self._database.decoding():
                entries = json.loads(events)
            yield from entries

    def add_log(self, loop: int, job: str, packed: bytes) -> None:
        self._database.run("REPLACE INTO logs VALUES (?, ?, ?)", loop, job, packed)

    def log_names(self, loop: int) -> list[str]:
        return [job for (job,) in self._database.all("SELECT job FROM logs WHERE loop = ? ORDER BY rowid", loop)]

    def log(self, loop: int, job: str) -> str:
        row = self._database.one("SELECT log FROM logs WHERE loop = ? AND job = ?", loop, job)
        with self._database.decoding():
            return zlib.decompress(row[0]).decode() if row else ""

    def prune(self, now: float, keep: float) -> None:
        """Forget a batch of what ended, or was left to lapse, more than `keep` ago."""
        run, before = self._database.run, now - keep
        with self._database.transaction():
            run(
                "DELETE FROM loops WHERE key IN (SELECT key FROM loops WHERE finished < ? AND parent IS NULL LIMIT ?)",
                *(before, _PRUNED_AT_ONCE),
            )
            run(
                "DELETE FROM loops WHERE key IN (SELECT key FROM loops INDEXED BY loops_open JOIN states ON loop = key"
                " WHERE finished IS NULL AND parent IS NULL AND created < ?"
                " AND coalesce(CAST(state ->> 'deadline' AS REAL), 0) < ? LIMIT ?)",
                *(before, before, _PRUNED_AT_ONCE),
            )
            run("DELETE FROM shared WHERE expires < ?", now)
            run("DELETE FROM owners WHERE heartbeat < ?", now - DAY)
            run("DELETE FROM evictions WHERE owner NOT IN (SELECT id FROM owners)")


def decode_state(text: str) -> LoopState:
    return LoopState(**json.loads(text))


def pack_log(log: str) -> bytes:
    return zlib.compress(log.encode(errors="replace"), 1)
