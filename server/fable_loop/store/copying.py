"""Copying a SQLite store into PostgreSQL: all of it, or nothing."""

from contextlib import closing
from typing import TYPE_CHECKING

from fable_loop.core.errors import Refusal
from fable_loop.store.database import Database

if TYPE_CHECKING:
    from fable_loop.store.postgres import Postgres

# They tell of running processes, of which none comes along.
_OF_PROCESSES = ("owners", "evictions", "worker")
# In the order of their making, so that a row comes after those that it refers to.
_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid"
_AT_ONCE = 1000


def copy_tables(source: Database, target: "Postgres") -> dict[str, int]:
    """How many rows each table had. Call it inside a transaction of the target's."""
    if target.one(
        "SELECT 1 FROM loops UNION ALL SELECT 1 FROM monitors UNION ALL SELECT 1 FROM tokens WHERE person > 1"
    ):
        raise Refusal(f"{target.name} already holds records or tokens. Nothing was copied: give an empty database.")
    # Of a new store, since one that was restored from a dump may have them in any order.
    with closing(Database(None)) as new:
        tables = new.all(_TABLES)
    counts = {table: _copy(source, target, table) for (table,) in tables if table not in _OF_PROCESSES}
    for table, last in source.all("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
        target.run("SELECT setval(pg_get_serial_sequence(?, 'key'), ?)", table, last)
    return counts


def _copy(source: Database, target: "Postgres", table: str) -> int:
    columns = [name for (name,) in source.all("SELECT name FROM pragma_table_info(?)", table)]
    names, marks = ", ".join(columns), ", ".join("?" * len(columns))
    # A server that has only been started has left a row or two.
    target.run(f"DELETE FROM {table}")
    count = 0
    for rows in source.batches(f"SELECT {names} FROM {table} NOT INDEXED", _AT_ONCE):
        target.run_each(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)
        count += len(rows)
    return count
