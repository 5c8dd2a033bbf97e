"""The SQLite file that all of a user's processes share."""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import apsw

from fable_loop.core.errors import StoreError
from fable_loop.store.schema import APPLICATION_ID, MIGRATIONS

URL_VARIABLE = "FABLE_LOOP_DATABASE_URL"
_BUSY_MILLISECONDS = 10_000
# Once that wait has been in vain, further writes fail at once for this long: each would hold up the whole process.
_LOCKED_SECONDS = 5.0
_DAMAGED = "is damaged. It was left as it is: move it aside to start a new one, or restore a copy"
_CAUSES: dict[type[Exception], str] = {
    apsw.FullError: "cannot grow, because the disk is full. Free some space and try again",
    apsw.IOError: "cannot be read or written; the disk may be full. Check it and try again",
    apsw.ReadOnlyError: "is read-only. Make its folder writable, or set FABLE_LOOP_HOME to another",
    apsw.CantOpenError: "cannot be opened. Make its folder writable, or set FABLE_LOOP_HOME to another",
    apsw.CorruptError: _DAMAGED,
    apsw.NotADBError: _DAMAGED,
    UnicodeDecodeError: _DAMAGED,
}


class CannotWrite(StoreError):
    """The store as a whole takes no writes for now."""


class Unreachable(CannotWrite):
    """A shared database is away for now. A change that was being committed may have been stored."""


class Database:
    # This machine's name, if several share the store.
    machine = ""

    def __init__(self, path: Path | None, *, as_copy: bool = False) -> None:
        """With no path, the store is in memory. With `as_copy`, the file is only read, and so keeps its format."""
        self.path = path
        self._locked: tuple[str, float] | None = None
        try:
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # SQLite gives its side files the mode of this one.
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._connection = apsw.Connection(str(path or ":memory:"))
            if as_copy:
                # An empty name is a temporary file.
                original, self._connection = self._connection, apsw.Connection("")
                with closing(original), self._connection.backup("main", original, "main") as backup:
                    backup.step()
        except OSError as error:
            fix = "Make its folder writable, or set FABLE_LOOP_HOME to another"
            raise StoreError(f"The store {path} cannot be created: {error.strerror}. {fix}.") from None
        except apsw.Error as error:
            raise self._explained(error) from None
        self._connection.set_busy_timeout(_BUSY_MILLISECONDS)
        self._migrate()
        self.all("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16000000")
        # As in PostgreSQL. What is searched is case-folded already, and this takes a third off the time.
        self.all("PRAGMA case_sensitive_like = ON")

    @property
    def name(self) -> str:
        return f"The store {self.path}"

    def wall(self) -> float:
        return time.time()

    def close(self) -> None:
        self._connection.close()

    def all(self, sql: str, *values: Any) -> list[Any]:
        if self._locked and time.monotonic() > self._locked[1]:
            self._locked = None
            self._connection.set_busy_timeout(_BUSY_MILLISECONDS)
        try:
            return self._connection.execute(sql, values).fetchall()
        except (apsw.Error, UnicodeDecodeError) as error:
            raise self._explained(error) from None

    def one(self, sql: str, *values: Any) -> Any:
        rows = self.all(sql, *values)
        return rows[0] if rows else None

    def run(self, sql: str, *values: Any) -> int:
        """Returns how many rows it changed."""
        self.all(sql, *values)
        return self._connection.changes()

    def run_each(self, sql: str, rows: list[Any]) -> list[int]:
        """As `run`, for each row. A shared database takes them in one round trip."""
        return [self.run(sql, *row) for row in rows]

    def send(self, sql: str, *values: Any) -> None:
        """In a transaction, a write that nothing in it reads. A shared database sends those together, at its end."""
        self.all(sql, *values)

    def batches(self, sql: str, size: int) -> Iterator[list[Any]]:
        try:
            rows = self._connection.execute(sql)
            while batch := list(islice(rows, size)):
                yield batch
        except (apsw.Error, UnicodeDecodeError) as error:
            raise self._explained(error) from None

    @contextmanager
    def transaction(self, *, about: str = "", fenced: bool = False) -> Iterator[None]:
        """All or nothing; an inner one joins the outer. Never await inside: the connection is shared.

        It runs alone. A shared database may run those `about` different ids side by side, and lets one that is
        `fenced`, which only writes under loops' fences, run beside any.
        """
        if self._connection.in_transaction:
            yield
            return
        self.all("BEGIN IMMEDIATE")
        try:
            yield
            self.all("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.all("ROLLBACK")

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Around the parsing of stored values: SQLite does not notice damage inside one."""
        try:
            yield
        except (ValueError, TypeError, zlib.error):
            raise StoreError(f"{self.name} {_DAMAGED}.") from None

    def _format(self) -> int:
        application, version, tables = self.one(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != APPLICATION_ID:
            raise StoreError(f"{self.path} is not a fable-loop store. It was left as it is: move it aside.")
        return self._readable(version)

    def _readable(self, version: int) -> int:
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.name} has format {version}, from a newer release; this one reads up to "
                f"{len(MIGRATIONS)}. It was left as it is: upgrade fable-loop."
            )
        return version

    def _migrate(self) -> None:
        if self._format() == len(MIGRATIONS):
            return
        self._use_write_ahead_log()
        with self.transaction():
            for migration in MIGRATIONS[(found := self._format()) :]:
                self.all(migration)
            if found == 1:
                from fable_loop.store.search import index_all

                index_all(self)
            self.all(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)}")

    def _use_write_ahead_log(self) -> None:
        # This switch ignores the busy timeout when several processes make a new store at once.
        for _ in range(_BUSY_MILLISECONDS // 10):
            try:
                self._connection.pragma("journal_mode", "WAL")
                return
            except apsw.BusyError:
                apsw.sleep(10)
            except apsw.Error as error:
                raise self._explained(error) from None

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, apsw.BusyError):
            return CannotWrite(f"The store {self.path} is locked by {self._lock_holder()}.")
        kind = CannotWrite if isinstance(error, apsw.FullError | apsw.IOError | apsw.ReadOnlyError) else StoreError
        return kind(f"The store {self.path} {_CAUSES.get(type(error), f'failed: {error}')}.")

    def _lock_holder(self) -> str:
        from fable_loop.store.lock_holder import who_holds

        if not self._locked:
            self._locked = who_holds(self.path or Path()), time.monotonic() + _LOCKED_SECONDS
            self._connection.set_busy_timeout(20)
        return self._locked[0]
