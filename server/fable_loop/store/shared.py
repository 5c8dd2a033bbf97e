"""Short-lived facts that all loops of a store share: rate-limit pauses, recent replies, who is fetching."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fable_loop.core.durations import DAY
from fable_loop.store.database import Database, Unreachable

# A longer wait binds only the loop that was told of it, or one absurd header would shut everyone out for years.
LONGEST_PAUSE = DAY
# Every look asks about a pause. Over a network, one answer serves the looks of this many seconds.
_PAUSES_FRESH = 0.1


class Shared:
    """Keys hold a digest of a credential, never the credential. Values are JSON with secrets already hidden."""

    def __init__(self, database: Database, now: Callable[[], float]) -> None:
        self._database = database
        self.now = now
        self._pauses: dict[str, float] = {}
        self._pauses_read_at = -math.inf

    def get(self, key: str) -> Any:
        row = self._database.one("SELECT value FROM shared WHERE key = ? AND expires > ?", key, self.now())
        return json.loads(row[0]) if row else None

    def put(self, key: str, value: object, seconds: float) -> None:
        self._database.run("REPLACE INTO shared VALUES (?, ?, ?)", key, json.dumps(value), self.now() + seconds)

    def drop(self, key: str) -> None:
        self._database.run("DELETE FROM shared WHERE key = ?", key)

    def claim(self, key: str, seconds: float) -> bool:
        """True for one caller only, until it drops the key or the time passes."""
        now = self.now()
        return self._set_if_ends_before(key, now + seconds, now)

    def pause(self, key: str, seconds: float) -> None:
        """A pause can be lengthened, never shortened."""
        if seconds <= LONGEST_PAUSE:
            until, self._pauses_read_at = self.now() + seconds, -math.inf
            # The reply must not be lost with it, as the loop that was told still has to wait.
            with suppress(Unreachable):
                self._set_if_ends_before(f"pause:{key}", until, until)

    def paused_for(self, key: str) -> float:
        now, key, select = self.now(), f"pause:{key}", "SELECT key, expires FROM shared WHERE key"
        if not self._database.machine:
            self._pauses = dict(self._database.all(f"{select} = ?", key))
        elif now > self._pauses_read_at + _PAUSES_FRESH:
            self._pauses, self._pauses_read_at = dict(self._database.all(f"{select} LIKE 'pause:%'")), now
        return max(0.0, self._pauses.get(key, now) - now)

    def _set_if_ends_before(self, key: str, expires: float, before: float) -> bool:
        return bool(
            self._database.run(
                "INSERT INTO shared VALUES (?, 'true', ?)"
                " ON CONFLICT (key) DO UPDATE SET expires = excluded.expires WHERE shared.expires <= ?",
                key,
                expires,
                before,
            )
        )
