"""The lease that makes a process the one worker. It is held by a heartbeat, and yielded to a newer release."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fable_loop.core.version import __version__
from fable_loop.store.database import Database
from fable_loop.store.leases import is_alive

HOLDERS = (
    "SELECT owner, version, resident, held.heartbeat, must_stop, machine, pid"
    " FROM {} AS held LEFT JOIN owners ON id = owner"
)


@dataclass(frozen=True)
class Holder:
    owner: str
    version: str
    # Run in the foreground or by a service manager, so it stays when there is nothing to do.
    resident: bool
    heartbeat: float
    must_stop: bool
    pid: int | None
    alive: bool

    @property
    def is_staying(self) -> bool:
        return self.alive and not self.must_stop

    @property
    def rank(self) -> tuple[list[int], bool]:
        return _release(self.version), self.resident

    def outranks(self, *, resident: bool) -> bool:
        """Whether a worker of this release must leave the lease to it."""
        return self.is_staying and self.rank >= (_release(__version__), resident)


class WorkerLease:
    def __init__(self, database: Database, wall: Callable[[], float]) -> None:
        self._database, self._wall = database, wall

    def holder(self) -> Holder | None:
        row = self._database.one(HOLDERS.format("worker"))
        return self._holder_of(row) if row else None

    def _holder_of(self, row: tuple[Any, ...]) -> Holder:
        owner, version, resident, heartbeat, must_stop, machine, pid = row
        alive = pid is not None and is_alive(self._wall(), heartbeat, machine, pid)
        return Holder(owner, version, bool(resident), heartbeat, bool(must_stop), pid, alive)

    def serving(self, machine: str | None = None) -> Holder | None:
        """The worker for monitors that are bound to `machine`, or to none if it is empty. By default, for ours."""
        return self.holder()

    def hold(self, owner: str, *, resident: bool) -> None:
        self._database.run("REPLACE INTO worker VALUES (1, ?, ?, ?, ?, 0)", owner, __version__, resident, self._wall())

    def release(self, owner: str) -> None:
        self._database.run("UPDATE worker SET owner = '' WHERE owner = ?", owner)

    def ask_to_stop(self) -> None:
        self._database.run("UPDATE worker SET must_stop = 1")


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
