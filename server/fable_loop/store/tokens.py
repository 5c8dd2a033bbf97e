"""The people of a team server. Only a digest of each token is kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fable_loop.core.permit import DEFAULT_TOKEN
from fable_loop.store.database import Database

DEFAULT_NAME = "default"


class Token(NamedTuple):
    person: int
    name: str
    created: float
    revoked: float | None


class Tokens:
    def __init__(self, database: Database, wall: Callable[[], float]) -> None:
        self._database, self._wall = database, wall

    def add(self, name: str, token: str) -> None:
        """Call it inside a transaction."""
        self._database.run(
            "INSERT INTO tokens (person, name, digest, created) VALUES (?, ?, ?, ?)",
            *(max(self.people()) + 1, name, _digest(token), self._wall()),
        )

    def add_default(self, file: Path, token: str) -> None:
        """Its row has no digest: each server reads it from its own file."""
        self._database.run(
            "INSERT INTO tokens (person, name, created) VALUES (?, ?, ?) ON CONFLICT (person) DO NOTHING",
            *(DEFAULT_TOKEN, DEFAULT_NAME, self._wall()),
        )
        # So that the servers of other machines accept it too, until one is started with another in that file.
        if machine := self._database.machine:
            self._database.run("REPLACE INTO default_tokens VALUES (?, ?)", f"{machine}:{file}", _digest(token))

    def all(self) -> list[Token]:
        rows = self._database.all("SELECT person, name, created, revoked FROM tokens ORDER BY person")
        return [Token(*row) for row in rows]

    def people(self) -> list[int]:
        """Everyone who may have made something over HTTP."""
        return sorted({DEFAULT_TOKEN, *(token.person for token in self.all())})

    def holder(self, token: str) -> int | None:
        row = self._database.one("SELECT person FROM tokens WHERE digest = ?", _digest(token))
        if not row and self._database.machine:
            row = self._database.one(f"SELECT {DEFAULT_TOKEN} FROM default_tokens WHERE digest = ?", _digest(token))
        return int(row[0]) if row else None

    def is_revoked(self, person: int) -> bool:
        return bool(self._database.one("SELECT 1 FROM tokens WHERE person = ? AND revoked IS NOT NULL", person))

    def revoke(self, person: int) -> None:
        self._database.run("UPDATE tokens SET revoked = ? WHERE person = ? AND revoked IS NULL", self._wall(), person)


def _digest(token: str) -> str:
    # A token is 256 random bits, so a salt or a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
