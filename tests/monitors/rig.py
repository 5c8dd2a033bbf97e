"""Monitors under test: a worker on this event loop, a webhook on loopback, and real workers that are cleaned up."""

import asyncio
import threading
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from aiohttp import web

from fable_loop.api.wiring import _running
from fable_loop.config.paths import Paths
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.monitors.launch import stop_worker
from fable_loop.monitors.overview import overview
from fable_loop.monitors.runner import MonitorRunner
from fable_loop.monitors.worker import Worker, work
from fable_loop.store.database import Database
from fable_loop.store.opening import open_database
from fable_loop.store.store import Store
from tests.fakes.job import fake_job
from tests.support.harness import Databases, only, open_service, store_at


@dataclass
class Rig:
    service: object

    async def monitor(self, definition, vouched=False, **request):
        """`definition` may be a loop's id."""
        asker = self.service.asker(vouched=vouched)
        loop_id = definition if isinstance(definition, str) else await self.service.define(definition, asker)
        given = MonitorRequest.parse({"loop_id": loop_id, "expires": "1h", **request})
        return await self.service.create_monitor(given, asker)

    def record(self, monitor):
        return self.service.monitors.record(monitor["monitor_id"])

    def titles(self, monitor):
        return [event["title"] for event in self.record(monitor)["events"]]

    def overview(self, mark_read=False):
        return overview(self.service.store, self.service.paths, person=self.service.person, mark_read=mark_read)

    async def until(self, monitor, holds, seconds=3700):
        async with asyncio.timeout(seconds):
            while not holds(record := self.record(monitor)):
                await asyncio.sleep(0.5)
        return record

    async def ended(self, monitor):
        return await self.until(monitor, lambda record: record["stop_reason"])

    async def after_runs(self, monitor, runs):
        return await self.until(monitor, lambda record: record["occurrences"] >= runs)


@asynccontextmanager
async def working(home, environ=None, resident=True):
    """Yields the task of a worker that has its own connection to the store."""

    @asynccontextmanager
    async def open_worker():
        # The queue keeps the database's time, which no virtual clock moves, so this is always a lone worker.
        async with _running(store := store_at(home), Paths.under(Path(home)), only(home, environ)) as (around, engine):
            yield Worker(store, around, MonitorRunner(store, engine, around), resident=resident)

    task = asyncio.create_task(work(open_worker, threading.Event()))
    await asyncio.sleep(0.001)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@asynccontextmanager
async def watching(home, environ=None, project=None):
    async with working(home, environ), open_service(home, environ, project) as service:
        yield Rig(service)


async def suspend(seconds):
    """The wall clock jumps while timers stand still."""
    asyncio.get_running_loop().wall_offset += seconds
    await asyncio.sleep(1)


@dataclass
class Webhook:
    url: str = ""
    # (seconds since it started, the status that it answered, the JSON that it got)
    posts: list = field(default_factory=list)

    @property
    def messages(self):
        return [f"{body['title']}\n{body['message']}" for _, status, body in self.posts if status == 200]


@asynccontextmanager
async def webhook(*statuses):
    """Answers with these statuses in turn, and repeats the last. None never answers."""
    hook, statuses = Webhook(), statuses or (200,)

    async def receive(job, request):
        status = statuses[min(len(hook.posts), len(statuses) - 1)]
        hook.posts.append((job.age, status, await request.json()))
        return web.Response(status=status) if status else await asyncio.Future()

    async with fake_job(receive) as job:
        hook.url = job.url.replace("http://", "json://").replace("jobs/42", "hook/s3cret-path")
        yield hook


def configure(home, **channels):
    (home / "config.toml").write_text("[channels]\n" + "".join(f'{name} = "{url}"\n' for name, url in channels.items()))


def worker_process(home):
    with closing(Database(Paths.under(home).store)) as database:
        holder = Store(database).worker_lease.holder()
    return psutil.Process(holder.pid) if holder and holder.alive else None


@contextmanager
def stop_workers(home):
    """Stops the real worker that anything inside has started."""
    try:
        yield home
    finally:
        with closing(open_database(Paths.under(home), Databases.environ(home))) as database:
            stop_worker(Store(database))
