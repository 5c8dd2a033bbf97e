"""The tokens of a team server: adding them, knowing whose one is, and taking one back."""

import hmac
import re
import secrets
from pathlib import Path

from fable_loop.api.monitors import MonitorService
from fable_loop.api.room import live_loop_count
from fable_loop.core.durations import show_instant
from fable_loop.core.errors import Refusal
from fable_loop.core.events import Halt
from fable_loop.core.permit import DEFAULT_TOKEN
from fable_loop.core.text import quote
from fable_loop.core.types import Json
from fable_loop.runtime.engine import Engine
from fable_loop.store.store import Store
from fable_loop.store.tokens import DEFAULT_NAME

_NAME = re.compile(r"\w[\w.@+-]{0,63}")


class People:
    def __init__(self, store: Store, engine: Engine, monitors: MonitorService) -> None:
        self._store, self._tokens, self._engine, self._monitors = store, store.tokens, engine, monitors

    def add(self, written: str) -> str:
        """The new token, which cannot be read again."""
        name, token = _folded(written), f"flt_{secrets.token_urlsafe(32)}"
        if not _NAME.fullmatch(name):
            raise Refusal(f"A token's name is up to 64 letters, digits and _ . @ + -, not {quote(written, 80)}.")
        if name == DEFAULT_NAME:
            raise Refusal(f'"{name}" is the token that the server makes for itself. Choose another name.')
        with self._store.database.transaction():
            if any(each.name == name and each.revoked is None for each in self._tokens.all()):
                raise Refusal(f'There is already a token "{name}". Choose another name, or revoke that one first.')
            self._tokens.add(name, token)
        return token

    def add_default(self, file: Path, token: str) -> bool:
        """Lists the token in the server's own file among the others. False if it has been revoked."""
        self._tokens.add_default(file, token)
        return not self._tokens.is_revoked(DEFAULT_TOKEN)

    def holder(self, token: str, default: str) -> int | None:
        """Asked of the store each time, so that a revocation holds on every server at once."""
        person = DEFAULT_TOKEN if hmac.compare_digest(token.encode(), default.encode()) else self._tokens.holder(token)
        return None if person is None or self._tokens.is_revoked(person) else person

    def listing(self) -> list[Json]:
        return [
            {
                "name": token.name,
                "added": show_instant(token.created),
                "loops": live_loop_count(self._store, token.person),
                "monitors": self._store.monitors.live_count(token.person),
            }
            for token in self._tokens.all()
            if token.revoked is None
        ]

    async def revoke(self, written: str) -> tuple[int, int]:
        """How many loops and monitors it cancelled. If it is cut short, a second call does the rest."""
        store = self._store
        people = [token.person for token in self._tokens.all() if token.name == _folded(written)]
        if not people:
            raise Refusal(f"There is no token {quote(written, 80)}. `fable-loop token list` shows their names.")
        # From here on they can add nothing, so what is found below is all there is.
        self._tokens.revoke(person := people[-1])
        loops, monitors = live_loop_count(store, person), store.monitors.live_count(person)
        for monitor in store.monitors.live(person, monitors):
            await self._monitors.cancel(monitor.id)
        for loop in filter(None, map(store.loops.get, store.loops.open_of(person))):
            await self._engine.halt(loop, Halt("user_cancelled"))
        return loops, monitors


def _folded(name: str) -> str:
    return name.strip().casefold()
