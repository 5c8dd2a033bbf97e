"""Finding loops. Each has one narrow row of case-folded text, so that a search decodes only what it shows."""

import json
import re
from typing import Any

from fable_loop.core.ids import id_pattern
from fable_loop.core.search import Query, ending_lines, searchable, target_lines
from fable_loop.store.database import Database

_ID = id_pattern("loop", "monitor")
_OF_ID = (
    "loop IN (SELECT key FROM loops, (SELECT ? AS asked) AS given_id"
    " WHERE id = asked OR monitor = asked OR parent = asked)"
)
_AT_ONCE = 2000
_SOURCE = "SELECT key, label, given, state, diagnosis, created, finished FROM loops JOIN states ON loop = key"


def index_loop(database: Database, loop: int) -> None:
    """When it is added, and again when it has finished."""
    database.run("DELETE FROM searchable WHERE loop = ?", loop)
    _index(database, database.all(f"{_SOURCE} WHERE key = ?", loop))


def index_all(database: Database) -> None:
    last = 0
    while rows := database.all(f"{_SOURCE} WHERE key > ? ORDER BY key LIMIT ?", last, _AT_ONCE):
        _index(database, rows)
        last = rows[-1][0]


def _index(database: Database, rows: list[Any]) -> None:
    for key, label, *stored, created, finished in rows:
        try:
            given, state, diagnosis = (text and json.loads(text) for text in stored)
        except ValueError:
            # One damaged record must not keep the others from being upgraded. Reading it reports the damage.
            continue
        lines, outcome, until = target_lines(label, given, diagnosis), "running", created + given["budget"]["timeout"]
        if finished is not None:
            if state["stop_reason"] == "handed_off" and not state["polls"]:
                # It was defined only for a monitor, whose runs are found instead.
                continue
            lines, outcome, until = lines + ending_lines(state, diagnosis), state["outcome"], finished
        database.run("INSERT INTO searchable VALUES (?, ?, ?, ?)", key, outcome, until, searchable(lines))


def matching(database: Database, query: Query, skip: int, limit: int, *, person: int | None) -> list[int]:
    """Their keys, newest first. With None for `person`, whoever made them."""
    given = {"outcome = ?": query.outcome, "active_until >= ?": query.since, "remote = ?": person}
    tests = [(test, value) for test, value in given.items() if value is not None]
    if query.only_ended:
        tests.append(("outcome != ? AND monitor IS NULL AND parent IS NULL", "running"))
    if _ID.fullmatch(query.text):
        tests.append((_OF_ID, query.text))
    else:
        tests += [("words LIKE ? ESCAPE '!'", "%" + re.sub("[%_!]", r"!\g<0>", term) + "%") for term in query.terms]
    where = " AND ".join(["key = loop", *(test for test, _ in tests)])
    # SQLite keeps the order of a cross join, so the wide rows of `loops` are read only for matches.
    rows = database.all(
        f"SELECT loop FROM searchable CROSS JOIN loops WHERE {where} ORDER BY loop DESC LIMIT ? OFFSET ?",
        *(*(value for _, value in tests), limit, skip),
    )
    return [key for (key,) in rows]
