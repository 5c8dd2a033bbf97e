"""Group commit: changes that are ready at the same moment share one transaction."""

import asyncio

from fable_loop.errors import StoreError
from fable_loop.store.database import Database
from fable_loop.store.leases import LeaseLost
from fable_loop.store.loops import Change, Loops


class Writer:
    def __init__(self, database: Database, loops: Loops) -> None:
        self._database = database
        self._loops = loops
        self._queue: list[tuple[Change, asyncio.Future[None]]] = []
        # Nothing may follow a lost change under the same lease, even if its runner was too late to hear of the loss.
        self._failed: dict[int, tuple[int, Exception]] = {}

    def commit(self, change: Change) -> asyncio.Future[None]:
        """Done once the change is stored. Raises `LeaseLost` or `StoreError` if it is not."""
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self.flush)
        stored: asyncio.Future[None] = loop.create_future()
        self._queue.append((change, stored))
        return stored

    def flush(self) -> None:
        batch, self._queue = self._queue, []
        if not batch:
            return
        for (change, stored), problem in zip(batch, self._store([change for change, _ in batch]), strict=True):
            if problem and not isinstance(problem, LeaseLost):
                self._failed[change.loop] = change.fence, problem
            if stored.cancelled():
                continue
            if problem:
                stored.set_exception(problem)
            else:
                stored.set_result(None)

    def _store(self, changes: list[Change]) -> list[Exception | None]:
        try:
            with self._database.transaction():
                return [self._apply(change) for change in changes]
        except Exception as error:
            if isinstance(error, StoreError) or len(changes) == 1:
                return [error] * len(changes)
            # One change that cannot be stored must not take the others with it.
            return [self._store([change])[0] for change in changes]

    def _apply(self, change: Change) -> Exception | None:
        fence, problem = self._failed.get(change.loop, (None, None))
        if fence == change.fence:
            return problem
        return None if self._loops.apply(change) else LeaseLost()
