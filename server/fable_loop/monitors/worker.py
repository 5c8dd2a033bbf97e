"""The one process a user has for monitors: it holds the seat, and gives each monitor and channel a task."""

import asyncio
import ctypes
import logging
import math
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from fable_loop import __version__
from fable_loop.core.durations import HOUR
from fable_loop.core.machine import LATE
from fable_loop.errors import FableLoopError, StoreError
from fable_loop.monitors.delivery import deliver, due_channels
from fable_loop.monitors.launch import STARTING
from fable_loop.monitors.tending import Tender
from fable_loop.paths import Paths
from fable_loop.service import Service
from fable_loop.store.leases import HEARTBEAT
from fable_loop.store.monitors import Monitors
from fable_loop.store.outbox import Outbox
from fable_loop.store.seat import Seat
from fable_loop.world import World

Ending = Literal[
    "it was asked to stop",
    "it has nothing to do",
    "another worker is running",
    "its store is gone",
    "the clock was set back",
]

TICK = 0.5
# Monitors often come in a row, so it stays this long after the last.
LINGER = 3.0
_PAUSE_AFTER_ERROR, _TRIM_EVERY = 5.0, 10.0
_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, service: Service, stop: asyncio.Event, *, resident: bool) -> None:
        self._world, self._stop, self._resident = service.world, stop, resident
        database = self._world.database
        self._seat, self._monitors, self._outbox = Seat(database), Monitors(database), Outbox(database)
        self._tender = Tender(service)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._beat_at = self._pruned_at = self._trimmed_at = -math.inf
        self._busy_at = self._world.clock.now()

    async def run(self) -> Ending:
        try:
            while True:
                try:
                    if ending := self._keep_seat() or self._leave_if_idle():
                        return ending
                    self._start_due_work()
                    self._tidy()
                except StoreError as error:
                    _log.error("%s", error)
                    await asyncio.sleep(_PAUSE_AFTER_ERROR)
                await asyncio.sleep(TICK)
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            with suppress(StoreError):
                self._seat.leave(self._world.leases.owner)

    def _keep_seat(self) -> Ending | None:
        world, wall, me = self._world, self._world.clock.wall(), self._world.leases.owner
        if self._stop.is_set():
            return "it was asked to stop"
        if world.database.path and not world.database.path.exists():
            return "its store is gone"
        if world.clock.now() > wall + LATE:
            return "the clock was set back"
        holder = self._seat.holder(wall)
        if holder and holder.owner == me and not holder.must_stop and abs(wall - self._beat_at) < HEARTBEAT:
            return None
        with world.database.transaction():
            holder = self._seat.holder(wall)
            if not holder or holder.owner != me:
                world.shared.drop(STARTING)
                if holder and holder.outranks(resident=self._resident):
                    return "another worker is running"
            elif holder.must_stop:
                return "it was asked to stop"
            world.leases.beat()
            self._seat.hold(me, wall, resident=self._resident)
        if self._beat_at == -math.inf:
            self._tender.retime()
        self._beat_at = wall
        return None

    def _leave_if_idle(self) -> Ending | None:
        now = self._world.clock.now()
        if self._resident or self._tasks or self._monitors.has_work():
            self._busy_at = now
        elif now > self._busy_at + LINGER:
            # In one transaction, so that whoever adds work next finds the seat empty and starts another worker.
            with self._world.database.transaction():
                if not self._monitors.has_work():
                    self._seat.leave(self._world.leases.owner)
                    return "it has nothing to do"
        return None

    def _start_due_work(self) -> None:
        world, now = self._world, self._world.clock.now()
        for monitor_id in self._monitors.due(now + TICK):
            if monitor_id not in self._tasks:
                self._start(monitor_id, partial(self._tender.tend, monitor_id, TICK))
        for channel in due_channels(self._outbox, now):
            if (name := f"channel {channel}") not in self._tasks:
                self._start(name, partial(deliver, world, channel))

    def _tidy(self) -> None:
        world, now = self._world, self._world.clock.now()
        if now > self._trimmed_at + _TRIM_EVERY:
            self._trimmed_at = now
            _return_freed_memory()
        if now > self._pruned_at + HOUR:
            self._pruned_at = now
            with suppress(FableLoopError):
                self._monitors.prune(now - world.config.keep_records)

    def _start(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def run_alone() -> None:
            try:
                await work()
            except Exception as error:
                _log.error("%s is put off: %s", name, error, exc_info=not isinstance(error, FableLoopError))
                await asyncio.sleep(_PAUSE_AFTER_ERROR)

        self._tasks[name] = asyncio.create_task(run_alone())
        self._tasks[name].add_done_callback(lambda _: self._tasks.pop(name))


def _return_freed_memory() -> None:
    """glibc would keep the buffers of a burst of TLS connections for as long as the process lives."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


async def work(open_service: Callable[[], Service], stop: asyncio.Event, *, resident: bool) -> Ending:
    """A service's clock never runs backwards, so after a correction only a new one keeps to the calendar."""
    while True:
        async with open_service() as service:
            ending = await Worker(service, stop, resident=resident).run()
        if ending != "the clock was set back":
            return ending


def run_worker(paths: Paths, *, resident: bool) -> int:
    """The whole life of the process. A resident one that lost the seat fails, so that its manager starts it again."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    _log.setLevel(logging.INFO)

    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    def open_service() -> Service:
        world = World(paths)
        # Holding a project's folder would stop its disk from being unmounted.
        os.chdir(paths.state)
        _log.info("Worker %s has started as process %d.", __version__, os.getpid())
        return Service(world, paths.state)

    try:
        ending = asyncio.run(work(open_service, stop, resident=resident))
    except FableLoopError as error:
        _log.error("%s", error)
        return 1
    _log.info("Process %d has stopped: %s.", os.getpid(), ending)
    return int(ending in ("another worker is running", "its store is gone"))
