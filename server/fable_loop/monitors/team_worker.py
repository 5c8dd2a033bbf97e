"""One of any number of workers on a shared database.

Procrastinate decides who works and finds the dead; the fence still decides who may write. A job is a stretch of one
monitor, which queues the next as it ends, or one message to a channel.
"""

import logging
import random
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import procrastinate
import psycopg
from anyio.abc import TaskGroup
from procrastinate.exceptions import ProcrastinateException
from procrastinate.manager import JobManager
from procrastinate.worker import Worker as QueueWorker
from psycopg_pool import AsyncConnectionPool

from fable_loop.core.durations import MINUTE
from fable_loop.core.errors import FableLoopError, StoreError
from fable_loop.core.machine import LATE
from fable_loop.monitors.delivery import deliver, due_channels
from fable_loop.monitors.launch import STARTING
from fable_loop.monitors.runner import MonitorRunner
from fable_loop.monitors.worker import TICK, Ending, Worker
from fable_loop.probing.context import Environment
from fable_loop.probing.tasks import background_tasks
from fable_loop.runtime.engine import Engine
from fable_loop.store.database import Unreachable
from fable_loop.store.leases import EXPIRY, HEARTBEAT
from fable_loop.store.postgres import Postgres
from fable_loop.store.postgres_link import PATIENCE, SETTINGS, Address
from fable_loop.store.queue import ANY_MACHINE, CHANNEL, MONITOR, Queue, queue_of
from fable_loop.store.store import Store
from fable_loop.store.team_workers import TeamWorkers

# After one or two of these, a worker with too many monitors passes one on, so that those which join get their share.
STRETCH = 5 * MINUTE
# A monitor whose next run is further off waits in the queue, until a little before.
_HORIZON, _EARLY = 2 * MINUTE, 30.0
_MOST_JOBS = 1_000_000
# A restart of the database is no news for the channels.
_SHORT_OUTAGE = 30.0
_PAUSE_AFTER_ERROR = 2.0
_log = logging.getLogger("fable_loop.worker")
# It logs every job that is cut short, and we say why in one line.
logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
logging.getLogger("psycopg").setLevel(logging.CRITICAL)


class TeamWorker(Worker):
    def __init__(self, store: Store, environment: Environment, engine: Engine, *, resident: bool) -> None:
        super().__init__(store, environment, MonitorRunner(store, engine, environment), resident=resident)
        assert isinstance(store.database, Postgres) and isinstance(store.worker_lease, TeamWorkers)
        self._engine, self._database, self._workers = engine, store.database, store.worker_lease
        self._queue = Queue(store.database)
        self._registered: int | None = None
        self._has_too_many = False
        self._failing_since: float | None = None

    async def run(self, stop: threading.Event) -> Ending:
        ending = None
        async with background_tasks() as tasks:
            while not ending and not stop.is_set():
                try:
                    await self._hand_back()
                    ending = await self._take_jobs(stop, tasks)
                except StoreError as error:
                    self._note(error, tasks)
                    await anyio.sleep(TICK)
        with suppress(StoreError):
            await self._hand_back()
            self._workers.release(self._store.leases.owner)
        return ending or Ending.ASKED

    async def _hand_back(self) -> None:
        """Whatever it held, for anyone to take. Looks that are under way go on for as long as the database is away."""
        if self._registered is not None:
            self._queue.drop_worker(self._registered)
            await self._engine.let_all_go()
            self._queue.retry_stalled(EXPIRY)
            self._registered = None

    async def _take_jobs(self, stop: threading.Event, tasks: TaskGroup) -> Ending | None:
        """Until it should end, or has lost touch with the queue."""
        self._beat()
        self._store.shared.drop(STARTING)
        queues = [ANY_MACHINE, queue_of(self._database.machine)]
        async with _working(self._database.address, queues, {MONITOR: self._stretch, CHANNEL: self._send}) as worker:
            try:
                while not stop.is_set():
                    await anyio.sleep(TICK)
                    if ending := self._tick(worker.worker_id, tasks):
                        return ending
            finally:
                self._registered = worker.worker_id or self._registered
        return None

    def _tick(self, registered: int | None, tasks: TaskGroup) -> Ending | None:
        store, now = self._store, self._store.clock.now()
        if registered is not None and not self._queue.has_worker(registered):
            raise Unreachable("This worker was silent for so long that others took its monitors.")
        if self._workers.must_stop(store.leases.owner):
            return Ending.ASKED
        if now > store.clock.wall() + LATE:
            return Ending.CLOCK_SET_BACK
        if now > self._beat_at + HEARTBEAT - TICK:
            self._beat()
            # A server starts one whenever the others seem dead, as they do just after an outage.
            if not self._resident and (best := self._workers.holder()) and best.owner != store.leases.owner:
                return Ending.OUTRANKED
            self._has_too_many = self._queue.has_more_than_its_share(registered)
            if retried := self._queue.retry_stalled(EXPIRY):
                _log.info("%d jobs of a silent worker are queued again.", retried)
        for channel in due_channels(self._outbox, now):
            self._queue.add(CHANNEL, channel)
        self._prune()
        if self._failing_since is not None:
            self._failing_since = None
            _log.info("It is working again.")
        self._outage.end_if_calm(tasks)
        return self._leave_if_idle()

    def _beat(self) -> None:
        self._store.leases.beat()
        self._workers.hold(self._store.leases.owner, resident=self._resident)
        self._beat_at = self._store.clock.now()

    def _note(self, error: StoreError, tasks: TaskGroup) -> None:
        if self._failing_since is None:
            self._failing_since = anyio.current_time()
            _log.error("%s", error)
        elif anyio.current_time() > self._failing_since + _SHORT_OUTAGE:
            self._outage.note(error, tasks)

    async def _stretch(self, name: str) -> None:
        while True:
            await self._runner.run(name, _HORIZON, seconds=STRETCH * random.uniform(1, 2))
            if not (monitor := self._monitors.get(name)) or monitor.state.stop_reason:
                return
            if self._has_too_many or monitor.state.due_at > self._store.clock.now() + _HORIZON:
                break
        if monitor.state.loop and (loop := self._store.loops.get(monitor.state.loop)):
            await self._engine.hand_over(loop)
        self._queue.add(MONITOR, name, monitor.plan.machine, monitor.state.due_at - _EARLY)

    async def _send(self, name: str) -> None:
        now = self._store.clock.now()
        oldest = next((at for channel, at, _ in self._outbox.waiting_channels() if channel == name), now)
        # For a while it is left to a machine whose config.toml has the channel.
        with suppress(FableLoopError):
            if name not in self._environment.config.channels and now < oldest + MINUTE:
                return
        if name in due_channels(self._outbox, now):
            await deliver(self._store, self._environment, name)


def _until_done(work: Callable[[str], Awaitable[None]]) -> Callable[[str], Awaitable[None]]:
    """A job that failed would leave its monitor with none."""

    async def job(name: str) -> None:
        while True:
            try:
                return await work(name)
            except Exception as error:
                if not isinstance(error, Unreachable):
                    _log.error("%s is put off: %s", name, error, exc_info=not isinstance(error, FableLoopError))
            await anyio.sleep(_PAUSE_AFTER_ERROR)

    return job


class _Jobs(JobManager):
    on_failure: Callable[[], None]

    async def finish_job(self, *arguments: Any, **named: Any) -> None:
        """A job that stayed marked as running would hold its lock for as long as this worker lives."""
        try:
            await super().finish_job(*arguments, **named)
        except ProcrastinateException:
            self.on_failure()


@asynccontextmanager
async def _working(
    address: Address, queues: list[str], work: dict[str, Callable[[str], Awaitable[None]]]
) -> AsyncIterator[QueueWorker]:
    """Procrastinate's worker. If it stops, the block ends with `Unreachable`."""
    connections: list[psycopg.AsyncConnection[Any]] = []

    async def configure(connection: psycopg.AsyncConnection[Any]) -> None:
        connections[:] = [connection, *(each for each in connections if not each.closed)]
        await connection.set_autocommit(True)
        await connection.execute(SETTINGS)

    async def run(worker: QueueWorker, block: anyio.CancelScope) -> None:
        # It is stopped and never cancelled, as it ends its own tasks only then.
        with anyio.CancelScope(shield=True), suppress(ProcrastinateException, psycopg.Error):
            await worker.run()  # type: ignore[no-untyped-call]
        block.cancel()

    pool: AsyncConnectionPool[Any] = AsyncConnectionPool(
        kwargs=address.parameters, min_size=1, max_size=3, timeout=2 * PATIENCE, configure=configure, open=False
    )
    app = procrastinate.App(connector=procrastinate.PsycopgConnector())
    app.job_manager = jobs = _Jobs(app.connector)
    for task, function in work.items():
        app.task(name=task)(_until_done(function))
    worker = QueueWorker(
        app,
        queues,
        concurrency=_MOST_JOBS,
        fetch_job_polling_interval=1.0,
        abort_job_polling_interval=60 * MINUTE,
        shutdown_graceful_timeout=0,
        delete_jobs="always",
        install_signal_handlers=False,
        update_heartbeat_interval=HEARTBEAT,
        stalled_worker_timeout=EXPIRY,
    )
    await pool.open()
    await app.open_async(pool)
    async with background_tasks() as tasks:
        with anyio.CancelScope() as block:
            jobs.on_failure = block.cancel
            tasks.start_soon(run, worker, block)
            try:
                yield worker
            finally:
                # Cut off first: a hung server then holds nothing up, and its jobs go back all at once, not one by one.
                for connection in connections:
                    _cut(connection)
                worker.stop()  # type: ignore[no-untyped-call]
                with anyio.CancelScope(shield=True):
                    await pool.close(timeout=0)
    if block.cancelled_caught:
        raise Unreachable(f"{address.name} has stopped handing out work. Work resumes when it is back.")


def _cut(connection: psycopg.AsyncConnection[Any]) -> None:
    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(connection.fileno())) as copy:
        copy.shutdown(socket.SHUT_RDWR)
