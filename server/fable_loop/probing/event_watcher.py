"""Reads webhooks' events from the store, once for all the loops of a process."""

import math
from collections.abc import Callable
from contextlib import suppress

import anyio

from fable_loop.core.errors import StoreError
from fable_loop.probing.tasks import background_tasks
from fable_loop.store.events import event_times, events_version
from fable_loop.store.shared import Shared

_TICK, _TICK_IF_UNSERVED = 0.1, 5.0


class EventWatcher:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._version: str | None = None
        self._read_at = -math.inf
        self._waiting: dict[anyio.Event, Callable[[], object]] = {}
        self._turn = anyio.Lock()
        # When each topic last had an event, by the clock of the server that took it.
        self.times: dict[str, float] = {}

    def are_served(self) -> bool:
        """Whether events can come at all."""
        if anyio.current_time() >= self._read_at + (_TICK if self._version else _TICK_IF_UNSERVED):
            self._read()
        return self._version is not None

    async def until(self, has_news: Callable[[], object]) -> None:
        """`has_news` is asked at once, and whenever `times` changes."""
        if has_news():
            return
        self._waiting[heard := anyio.Event()] = has_news
        try:
            async with background_tasks() as tasks:
                tasks.start_soon(self._watch)
                await heard.wait()
        finally:
            del self._waiting[heard]

    async def _watch(self) -> None:
        """One of those who wait reads for all, and the next takes over when it leaves."""
        async with self._turn:
            while True:
                await anyio.sleep_until(self._read_at + _TICK)
                self._read()

    def _read(self) -> None:
        self._read_at = anyio.current_time()
        # Polling goes on, and a look tells of any trouble with the store.
        with suppress(StoreError):
            if (version := events_version(self._shared)) != self._version:
                self.times, self._version = event_times(self._shared), version
                for heard, has_news in self._waiting.items():
                    if has_news():
                        heard.set()
