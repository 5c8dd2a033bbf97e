"""The workers of a shared database. Any number may run, so here the lease only tells of their health."""

from collections.abc import Callable

from fable_loop.core.durations import DAY
from fable_loop.core.version import __version__
from fable_loop.store.database import Database
from fable_loop.store.queue import Queue
from fable_loop.store.worker_lease import HOLDERS, Holder, WorkerLease


class TeamWorkers(WorkerLease):
    def __init__(self, database: Database, wall: Callable[[], float]) -> None:
        super().__init__(database, wall)
        self._queue = Queue(database)

    def holder(self) -> Holder | None:
        """This machine's."""
        return self._best("host = ?", self._database.machine)

    def serving(self, machine: str | None = None) -> Holder | None:
        if machine:
            return self._best("host = ?", machine)
        own = self.holder()
        if (own and own.alive) or (machine is None and self._queue.has_work_for(self._database.machine)):
            return own
        return self._best("true")

    def hold(self, owner: str, *, resident: bool) -> None:
        self._database.run("DELETE FROM workers WHERE heartbeat < ?", self._wall() - DAY)
        self._database.run(
            "INSERT INTO workers VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (owner) DO UPDATE SET heartbeat = excluded.heartbeat",
            *(owner, self._database.machine, __version__, resident, self._wall()),
        )

    def must_stop(self, owner: str) -> bool:
        return bool(self._database.one("SELECT 1 FROM workers WHERE owner = ? AND must_stop = 1", owner))

    def release(self, owner: str) -> None:
        """Its row stays, to tell whether it was asked to stop."""
        self._database.run("DELETE FROM owners WHERE id = ?", owner)

    def ask_to_stop(self) -> None:
        self._database.run("UPDATE workers SET must_stop = 1 WHERE host = ?", self._database.machine)

    def _best(self, test: str, *values: str) -> Holder | None:
        """The highest of those that stay, on which all agree; or else one that is alive, or the last that was."""
        rows = self._database.all(f"{HOLDERS.format('workers')} WHERE {test} ORDER BY 4 DESC LIMIT 20", *values)
        holders = [self._holder_of(row) for row in rows]
        if staying := [each for each in holders if each.is_staying]:
            return max(staying, key=lambda each: (each.rank, each.owner))
        return max(holders, key=lambda each: each.alive, default=None)


def worker_lease_of(database: Database, wall: Callable[[], float]) -> WorkerLease:
    return (TeamWorkers if database.machine else WorkerLease)(database, wall)
