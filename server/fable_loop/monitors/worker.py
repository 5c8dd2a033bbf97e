"""The one process a user has for monitors: it holds the lease, and gives each monitor and channel a task."""

import logging
import math
import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from enum import StrEnum
from functools import partial

import anyio
from anyio.abc import TaskGroup

from fable_loop.core.durations import HOUR
from fable_loop.core.errors import FableLoopError, StoreError
from fable_loop.core.machine import LATE
from fable_loop.monitors.delivery import deliver, due_channels
from fable_loop.monitors.launch import STARTING
from fable_loop.monitors.outage import Outage
from fable_loop.monitors.runner import MonitorRunner
from fable_loop.probing.context import Environment
from fable_loop.probing.tasks import background_tasks
from fable_loop.store.leases import HEARTBEAT
from fable_loop.store.store import Store


class Ending(StrEnum):
    ASKED = "it was asked to stop"
    IDLE = "it has nothing to do"
    OUTRANKED = "another worker is running"
    STORE_GONE = "its store is gone"
    CLOCK_SET_BACK = "the clock was set back"


TICK = 0.5
# Monitors often come in a row, so it stays this long after the last.
LINGER = 3.0
_PAUSE_AFTER_ERROR = 5.0
_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, store: Store, environment: Environment, runner: MonitorRunner, *, resident: bool) -> None:
        self._store, self._environment, self._runner, self._resident = store, environment, runner, resident
        self._lease, self._monitors, self._outbox = store.worker_lease, store.monitors, store.outbox
        self._outage = Outage(store, environment)
        self._under_way: set[str] = set()
        self._beat_at = self._pruned_at = -math.inf
        self._busy_at = store.clock.now()

    async def run(self, stop: threading.Event) -> Ending:
        try:
            async with background_tasks() as tasks:
                while not stop.is_set():
                    try:
                        if ending := self._keep_lease() or self._leave_if_idle():
                            return ending
                        self._start_due_work(tasks)
                        self._prune()
                        self._outage.end_if_calm(tasks)
                    except StoreError as error:
                        _log.error("%s", error)
                        self._outage.note(error, tasks)
                        await anyio.sleep(_PAUSE_AFTER_ERROR)
                    await anyio.sleep(TICK)
            return Ending.ASKED
        finally:
            with suppress(StoreError):
                self._lease.release(self._store.leases.owner)

    def _keep_lease(self) -> Ending | None:
        store, wall, me = self._store, self._store.clock.wall(), self._store.leases.owner
        if store.database.path and not store.database.path.exists():
            return Ending.STORE_GONE
        if store.clock.now() > wall + LATE:
            return Ending.CLOCK_SET_BACK
        holder = self._lease.holder()
        if holder and holder.owner == me and not holder.must_stop and abs(wall - self._beat_at) < HEARTBEAT:
            return None
        with store.database.transaction():
            holder = self._lease.holder()
            if not holder or holder.owner != me:
                store.shared.drop(STARTING)
                if holder and holder.outranks(resident=self._resident):
                    return Ending.OUTRANKED
            elif holder.must_stop:
                return Ending.ASKED
            store.leases.beat()
            self._lease.hold(me, resident=self._resident)
        if self._beat_at == -math.inf:
            self._runner.retime()
        self._beat_at = wall
        return None

    def _leave_if_idle(self) -> Ending | None:
        now = self._store.clock.now()
        if self._resident or self._under_way or self._monitors.has_work():
            self._busy_at = now
        elif now > self._busy_at + LINGER:
            # In one transaction, so that whoever adds work next finds the lease free and starts another worker.
            with self._store.database.transaction():
                if not self._monitors.has_work():
                    self._lease.release(self._store.leases.owner)
                    return Ending.IDLE
        return None

    def _start_due_work(self, tasks: TaskGroup) -> None:
        now = self._store.clock.now()
        due = {name: partial(self._runner.run, name, TICK) for name in self._monitors.due(now + TICK)}
        for channel in due_channels(self._outbox, now):
            due[f"channel {channel}"] = partial(deliver, self._store, self._environment, channel)
        for name in [name for name in due if name not in self._under_way]:
            self._under_way.add(name)
            tasks.start_soon(self._run_alone, name, due[name], tasks)

    async def _run_alone(self, name: str, work: Callable[[], Awaitable[None]], tasks: TaskGroup) -> None:
        try:
            await work()
        except Exception as error:
            _log.error("%s is put off: %s", name, error, exc_info=not isinstance(error, FableLoopError))
            self._outage.note(error, tasks)
            await anyio.sleep(_PAUSE_AFTER_ERROR)
        finally:
            self._under_way.remove(name)

    def _prune(self) -> None:
        if (now := self._store.clock.now()) > self._pruned_at + HOUR:
            self._pruned_at = now
            with suppress(FableLoopError):
                self._monitors.prune(now - self._environment.config.keep_records)


async def work(open_worker: Callable[[], AbstractAsyncContextManager[Worker]], stop: threading.Event) -> Ending:
    """A worker's clock never runs backwards, so after a correction only a new one keeps to the calendar."""
    while True:
        async with open_worker() as worker:
            ending = await worker.run(stop)
        if ending is not Ending.CLOCK_SET_BACK:
            return ending
