"""Group commit: changes that are ready at the same moment share one transaction."""

from dataclasses import dataclass
from itertools import compress

from anyio.lowlevel import checkpoint

from fable_loop.core.errors import StoreError
from fable_loop.store.database import Database
from fable_loop.store.leases import LeaseLost
from fable_loop.store.loops import Change, Loops


@dataclass
class Queued:
    change: Change
    is_done: bool = False
    problem: Exception | None = None


class Writer:
    def __init__(self, database: Database, loops: Loops) -> None:
        self._database = database
        self._loops = loops
        self._queue: list[Queued] = []
        # Nothing may follow a lost change under the same lease, even if its runner was too late to hear of the loss.
        self._failed: dict[int, tuple[int, Exception]] = {}

    async def commit(self, change: Change) -> None:
        """Returns once the change is stored. Raises `LeaseLost` or `StoreError` if it is not."""
        self._queue.append(queued := Queued(change))
        try:
            # Whoever else is ready joins the queue, and the first to come back stores it for all.
            await checkpoint()
        finally:
            if not queued.is_done:
                self.flush()
        if queued.problem:
            raise queued.problem

    def flush(self) -> None:
        batch, self._queue = self._queue, []
        if not batch:
            return
        for queued, problem in zip(batch, self._store([queued.change for queued in batch]), strict=True):
            self._settle(queued, problem)

    async def drain(self) -> None:
        """Store what runners that were cancelled have left. Here they leave nothing."""

    async def close(self) -> None:
        await self.drain()

    def _settle(self, queued: Queued, problem: Exception | None) -> None:
        queued.is_done, queued.problem = True, problem
        if problem and not isinstance(problem, LeaseLost):
            self._failed[queued.change.loop] = queued.change.fence, problem

    def _store(self, changes: list[Change]) -> list[Exception | None]:
        try:
            with self._database.transaction(fenced=True):
                return self._apply(changes)
        except Exception as error:
            if isinstance(error, StoreError) or len(changes) == 1:
                return [error] * len(changes)
            # One change that cannot be stored must not take the others with it.
            return [self._store([change])[0] for change in changes]

    def _apply(self, changes: list[Change]) -> list[Exception | None]:
        earlier = [self._earlier_problem(change) for change in changes]
        stored = iter(self._loops.apply(*compress(changes, (not problem for problem in earlier))))
        return [problem or (None if next(stored) else LeaseLost()) for problem in earlier]

    def _earlier_problem(self, change: Change) -> Exception | None:
        fence, problem = self._failed.get(change.loop, (None, None))
        return problem if fence == change.fence else None
