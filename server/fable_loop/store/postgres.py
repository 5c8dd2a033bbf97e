"""The store in a PostgreSQL database that several machines share."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors

from fable_loop.core.errors import StoreError
from fable_loop.store.database import CannotWrite, Database, Unreachable
from fable_loop.store.dialect import BUILT_INS, for_postgres
from fable_loop.store.postgres_link import PATIENCE, SCHEMA, SETTINGS, Address, Link
from fable_loop.store.schema import APPLICATION_ID, MIGRATIONS

_TEAM_TABLES = """
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (0);
CREATE TABLE workers (
    owner TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    version TEXT NOT NULL,
    resident BIGINT NOT NULL,
    heartbeat DOUBLE PRECISION NOT NULL,
    must_stop BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE default_tokens (file TEXT PRIMARY KEY, digest TEXT NOT NULL);
"""
_COLUMNS = (
    "SELECT quote_ident(attname), EXISTS (SELECT 1 FROM pg_index WHERE indrelid = attrelid AND indisunique"
    " AND attnum = ANY (indkey)) FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped"
    " ORDER BY attnum"
)
_MOST_TRANSLATIONS = 2000


class Postgres(Database):
    def __init__(self, address: Address, machine: str) -> None:
        self.path, self.address, self.machine = None, address, machine
        self._link = Link(address)
        self._in_transaction: psycopg.Connection[Any] | None = None
        self._unsent: dict[str, list[Any]] = {}
        self._translated: dict[str, str] = {}
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @property
    def name(self) -> str:
        return self.address.name

    def another(self) -> "Postgres":
        """A second connection, for another thread."""
        return Postgres(self.address, self.machine)

    def wall(self) -> float:
        return self._link.wall()

    def close(self) -> None:
        self._link.close()

    def all(self, sql: str, *values: Any) -> list[Any]:
        cursor = self._execute(self._translate(sql), values)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def run(self, sql: str, *values: Any) -> int:
        return self._execute(self._translate(sql), values).rowcount

    def send(self, sql: str, *values: Any) -> None:
        if self._in_transaction:
            self._unsent.setdefault(sql, []).append(values)
        else:
            self.run(sql, *values)

    def run_each(self, sql: str, rows: list[Any]) -> list[int]:
        if len(rows) < 2:
            return super().run_each(sql, rows)
        with self._connected() as connection:
            cursor = connection.cursor()
            cursor.executemany(self._translate(sql), [_storable(row) for row in rows], returning=True)
            return [result.rowcount for result in cursor.results()]

    @contextmanager
    def transaction(self, *, about: str = "", fenced: bool = False) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        connection = self._in_transaction = self._link.ready()
        try:
            self._execute("BEGIN" if fenced else f"BEGIN; SELECT {_locks(about)}")
            yield
            for sql, rows in self._unsent.items():
                self.run_each(sql, rows)
            if self._execute("COMMIT").statusmessage != "COMMIT":
                raise StoreError(f"{self.name} undid a change, as a part of it had failed.")
        finally:
            self._unsent.clear()
            if not connection.closed and connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                with suppress(StoreError):
                    self._execute("ROLLBACK")
            self._in_transaction = None

    @contextmanager
    def long_transaction(self) -> Iterator[None]:
        """For work that takes as long as the store is large, or waits for another process that does such work."""
        connection = self._link.ready()
        self._execute("SET lock_timeout = 0; SET idle_in_transaction_session_timeout = '1min'")
        connection.patience = None
        try:
            with self.transaction():
                yield
        finally:
            connection.patience = PATIENCE
            with suppress(StoreError):
                self._execute(SETTINGS)

    def _translate(self, sql: str) -> str:
        if sql not in self._translated:
            if len(self._translated) > _MOST_TRANSLATIONS:
                self._translated.clear()
            self._translated[sql] = for_postgres(sql, lambda table: self.all(_COLUMNS, table))
        return self._translated[sql]

    def _execute(self, sql: str, values: tuple[Any, ...] = ()) -> psycopg.Cursor[Any]:
        with self._connected() as connection:
            return connection.execute(sql, _storable(values) or None, prepare=None if values else False)

    @contextmanager
    def _connected(self) -> Iterator[psycopg.Connection[Any]]:
        connection = self._in_transaction or self._link.ready()
        try:
            yield connection
        except psycopg.Error as error:
            # After a failover, the server that we knew may have become a standby.
            if connection.closed or isinstance(error, errors._WaitTimeout | errors.ReadOnlySqlTransaction):
                raise self._link.lose(error) from None
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            return Unreachable(f"{self.name} is locked by another process. Work resumes when it is free.")
        kind = CannotWrite if isinstance(error, psycopg.OperationalError) else StoreError
        fix = f" Connect as the owner of the database, or of its schema {SCHEMA}."
        is_denied = isinstance(error, errors.InsufficientPrivilege)
        return kind(f"{self.name} failed: {self.address.explain(error)}.{fix if is_denied else ''}")

    def _format(self) -> int:
        # From the catalogue itself, as its cache may be from before the wait for the lock.
        if not self.one("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'format'", SCHEMA):
            return 0
        return self._readable(self.one("SELECT version FROM format")[0])

    def _migrate(self) -> None:
        if self._format() == len(MIGRATIONS):
            return
        # SQL_ASCII keeps any bytes.
        if (encoding := self.one("SHOW server_encoding")[0]) not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"{self.name} has the encoding {encoding}. Give one that was created with UTF8.")
        with self.long_transaction():
            found = self._format()
            if not self.one("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA):
                self._execute(f"CREATE SCHEMA {SCHEMA}")
            for migration in MIGRATIONS[found:]:
                self.run(migration)
            if not found:
                self._execute(BUILT_INS + _TEAM_TABLES + _queue_tables())
            self.run("UPDATE format SET version = ?", len(MIGRATIONS))


def _locks(about: str) -> str:
    """They give the rules that were written for SQLite's one writer the same turns."""
    if not about:
        return f"pg_advisory_xact_lock({APPLICATION_ID})"
    own = zlib.crc32(about.encode()) >> 1
    return f"pg_advisory_xact_lock_shared({APPLICATION_ID}), pg_advisory_xact_lock({APPLICATION_ID}, {own})"


def _storable(values: Any) -> list[Any]:
    """PostgreSQL's text holds no NUL."""
    return [
        value.replace("\0", "\ufffd") if type(value) is str else int(value) if type(value) is bool else value
        for value in values
    ]


def _queue_tables() -> str:
    """Read as a file, since only a worker should pay for importing Procrastinate."""
    package = find_spec("procrastinate")
    assert package and package.origin
    return (Path(package.origin).parent / "sql" / "schema.sql").read_text("utf-8")
