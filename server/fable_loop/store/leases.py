"""Who may run a loop. Each claim raises the loop's fence, and a write under an old fence is refused."""

import os
import socket
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from fable_loop.store.database import Database

HEARTBEAT, EXPIRY = 3.0, 12.0


class LeaseLost(Exception):
    """Another process has taken the loop over, or cancelled it."""


class Leases:
    """One heartbeat a process keeps all its leases alive, however many loops it runs."""

    def __init__(self, database: Database, wall: Callable[[], float]) -> None:
        self._database = database
        self._wall = wall
        self.owner = uuid.uuid4().hex[:16]

    def beat(self) -> None:
        self._database.run("REPLACE INTO owners VALUES (?, ?, ?, ?)", self.owner, self._wall(), _machine(), os.getpid())

    def is_held_elsewhere(self, loop: int) -> bool:
        row = self._database.one(
            "SELECT heartbeat, machine, pid FROM states JOIN owners ON id = owner WHERE loop = ? AND owner != ?",
            loop,
            self.owner,
        )
        return row is not None and is_alive(self._wall(), *row)

    def claim(self, loop: int, *, force: bool = False) -> tuple[int, bool] | None:
        """The new fence, and whether the last holder left without letting go. None if it is held."""
        with self._database.transaction():
            if not force and self.is_held_elsewhere(loop):
                return None
            holder, fence = self._database.one("SELECT owner, fence FROM states WHERE loop = ?", loop)
            self._database.run("UPDATE states SET owner = ?, fence = ? WHERE loop = ?", self.owner, fence + 1, loop)
            if holder and holder != self.owner:
                self._database.run("INSERT INTO evictions VALUES (?, ?, ?)", holder, loop, fence)
            self.beat()
        return fence + 1, holder is not None

    def release(self, loop: int, fence: int) -> bool:
        return bool(self._database.run("UPDATE states SET owner = NULL WHERE loop = ? AND fence = ?", loop, fence))

    def abandon(self, loop: int, fence: int) -> None:
        """Free the lease, leaving the next holder to record a gap."""
        self._database.run("UPDATE states SET owner = '' WHERE loop = ? AND fence = ?", loop, fence)

    def abandon_all(self) -> None:
        self._database.run(
            "UPDATE states SET owner = '' WHERE owner = ? AND loop IN (SELECT key FROM loops WHERE finished IS NULL)",
            self.owner,
        )

    def live_processes(self) -> list[int]:
        rows = self._database.all("SELECT heartbeat, machine, pid FROM owners")
        return [pid for heartbeat, machine, pid in rows if is_alive(self._wall(), heartbeat, machine, pid)]

    def take_evictions(self) -> list[tuple[int, int]]:
        """The (loop, fence) pairs that others have taken from this process."""
        if not self._database.one("SELECT 1 FROM evictions WHERE owner = ? LIMIT 1", self.owner):
            return []
        return self._database.all("DELETE FROM evictions WHERE owner = ? RETURNING loop, fence", self.owner)

    def retire(self) -> None:
        """Frees every lease of this process at once."""
        self._database.run("DELETE FROM owners WHERE id = ?", self.owner)


def is_alive(wall: float, heartbeat: float, machine: str, pid: int) -> bool:
    # A heartbeat from the future means that the clock was set back; a live owner soon writes another.
    if abs(wall - heartbeat) > EXPIRY:
        return False
    if machine != _machine() or pid == os.getpid():
        return True
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


@cache
def _machine() -> str:
    """Where a process id means something: containers that share a store each have their own."""
    namespace = ""
    if sys.platform == "linux":
        with suppress(OSError):
            namespace = os.readlink("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace}"
