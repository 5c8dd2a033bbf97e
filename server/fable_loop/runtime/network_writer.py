"""Group commit over a network: in a thread, on a connection of its own, so that no loop waits for another's."""

from typing import TYPE_CHECKING, cast

import anyio

from fable_loop.core.errors import StoreError
from fable_loop.runtime.writer import Queued, Writer
from fable_loop.store.database import Unreachable
from fable_loop.store.loops import Change, Loops

if TYPE_CHECKING:
    from fable_loop.store.postgres import Postgres

_RETRY = 0.25
# Its loops cannot be cancelled or taken while a batch is stored.
_MOST_AT_ONCE = 200


class NetworkWriter(Writer):
    """In an outage a charge fails, so that nothing is sent. What a look has seen is held until it can be stored."""

    _is_storing: anyio.Event | None = None
    _has_own_connection = False

    async def commit(self, change: Change) -> None:
        self._queue.append(queued := Queued(change))
        while not queued.is_done:
            await self._store_next()
        if queued.problem:
            raise queued.problem

    def flush(self) -> None:
        """What is still queued is stored before the lease is next taken, or is refused by the fence."""

    async def drain(self) -> None:
        while (self._queue or self._is_storing) and await self._store_next():
            pass

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.drain()
        if self._has_own_connection:
            self._database.close()

    async def _store_next(self) -> bool:
        """False if the database is away."""
        if self._is_storing:
            await self._is_storing.wait()
            return True
        self._is_storing = anyio.Event()
        try:
            batch = self._queue[:_MOST_AT_ONCE]
            with anyio.CancelScope(shield=True):
                problems = await anyio.to_thread.run_sync(self._connect_and_store, [each.change for each in batch])
            is_away = any(isinstance(problem, Unreachable) for problem in problems)
            if is_away:
                batch, problems = self._queue[:], problems[:1] * len(self._queue)
            for queued, problem in zip(batch, problems, strict=True):
                if is_away and queued.change.iterations and not queued.change.state.look_open:
                    queued.change.may_be_stored = True
                else:
                    self._settle(queued, problem)
            self._queue = [queued for queued in self._queue if not queued.is_done]
            if is_away and self._queue:
                await anyio.sleep(_RETRY)
            return not is_away
        finally:
            self._is_storing.set()
            self._is_storing = None

    def _connect_and_store(self, changes: list[Change]) -> list[Exception | None]:
        if not self._has_own_connection:
            try:
                self._database = cast("Postgres", self._database).another()
            except StoreError as error:
                return [error] * len(changes)
            self._loops, self._has_own_connection = Loops(self._database), True
        return self._store(changes)
