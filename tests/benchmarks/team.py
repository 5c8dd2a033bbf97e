"""10,000 monitors at 60 s on PostgreSQL, with one worker and with two: lateness, CPU and writes for each look.

A last row has fewer that repeat, each of whose looks is a loop of its own. On a small scale:
python -m tests.benchmarks.team MONITORS INTERVAL SECONDS
"""

import asyncio
import json
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import replace

import psutil

from fable_loop.core.monitor_state import Monitor, MonitorState
from tests.benchmarks.common import against, job_at, percentile, scratch, table
from tests.benchmarks.target import child, endless_jobs
from tests.monitors.rig import Rig
from tests.support import postgres
from tests.support.clients import COMMAND, environment, eventually
from tests.support.harness import open_service

_WRITES = (
    "SELECT tup_inserted + tup_updated + tup_deleted, pg_current_wal_lsn() - '0/0', txid_current()"
    " FROM pg_stat_database WHERE datname = current_database()"
)


async def _add_monitors(service, target, monitors, interval, repeat):
    """Copies of one that was made as a user makes it, spread evenly over the interval."""
    store = service.store
    await eventually(store.worker_lease.holder)
    first = job_at(f"{target.url}first", "1h") | ({"states": {"success": [200]}} if repeat else {})
    made = await Rig(service).monitor(first, every=interval, repeat=repeat)
    plan, began = store.monitors.get(made["monitor_id"]).plan, time.monotonic()
    for number in range(1, monitors):
        await asyncio.sleep(began + interval * number / monitors - time.monotonic())
        definition = json.loads(json.dumps(plan.definition).replace("first", str(number)))
        own = replace(plan, definition=definition, source=store.new_id("loop"), created=store.clock.now())
        store.monitors.add(Monitor(store.new_id("monitor"), own, MonitorState(own.created)))
    async with asyncio.timeout(600):
        while store.database.one("SELECT count(DISTINCT monitor) FROM loops")[0] < monitors:
            await asyncio.sleep(1)
    print(f"All were being watched {time.monotonic() - began:.0f} s after the first was made.", flush=True)


def _counters(server, workers):
    postmaster = psutil.Process(int((server.data / "postmaster.pid").read_text().split()[0]))
    database = sum(sum(each.cpu_times()[:4]) for each in (postmaster, *postmaster.children()))
    return sum(sum(each.cpu_times()[:2]) for each in workers), database, *map(float, server.sql(_WRITES)[0])


async def measure(count, monitors, interval, seconds, repeat=False):
    with postgres.running(durable=True) as server, scratch() as home:
        environ = {"FABLE_LOOP_DATABASE_URL": server.url()}
        async with endless_jobs() as target, open_service(home, environ) as service, AsyncExitStack() as stack:
            started = [child(*COMMAND, "worker", env=environment(home, environ)) for _ in range(count)]
            workers = [psutil.Process((await stack.enter_async_context(each)).pid) for each in started]
            await _add_monitors(service, target, monitors, interval, repeat)
            # PostgreSQL's statistics lag by some seconds.
            await asyncio.sleep(10)
            await target.take()
            before = _counters(server, workers)
            await asyncio.sleep(seconds)
            gaps, silences = await target.take()
            spent = [
                (after - first) / len(gaps) for first, after in zip(before, _counters(server, workers), strict=True)
            ]
            late = percentile(gaps + [silence for silence in silences if silence > interval], 0.99) - interval
            return (
                f"{monitors:,}{' that repeat' if repeat else ''}",
                count,
                f"{len(gaps) / seconds:.0f}",
                against(1000 * late, 1000),
                *(f"{1000 * cpu:.2f}" for cpu in spent[:2]),
                *(f"{writes:.1f}" for writes in spent[2:]),
                " + ".join(f"{each.memory_info().rss / 2**20:.0f}" for each in workers),
                f"{psutil.getloadavg()[1]:.1f}",
            )


def main(monitors=10_000, interval=60, seconds=360):
    """Long enough for workers to even out their shares, which they begin to do after five minutes."""
    if reason := postgres.missing():
        print(f"Skipped: it {reason}.")
        return
    each_look = ("worker CPU ms", "database CPU ms", "rows", "WAL bytes", "commits")
    rows = [asyncio.run(measure(count, monitors, interval, seconds)) for count in (1, 2)]
    rows.append(asyncio.run(measure(1, monitors // 4, interval, 2 * interval, repeat=True)))
    table(("monitors", "workers", "looks a second", "p99 late, ms", *each_look, "MB", "machine's load"), rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
