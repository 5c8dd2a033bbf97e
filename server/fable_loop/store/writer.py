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
        errors: list[Exception | None]
        try:
            with self._database.transaction():
                errors = [None if self._loops.apply(change) else LeaseLost() for change, _ in batch]
        except StoreError as error:
            errors = [error] * len(batch)
        for (_, stored), problem in zip(batch, errors, strict=True):
            if stored.cancelled():
                continue
            if problem:
                stored.set_exception(problem)
            else:
                stored.set_result(None)
