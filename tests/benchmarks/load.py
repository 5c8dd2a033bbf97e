"""Many loops in one process, ours or tenacity's, and what they cost over a stretch of real time."""

import asyncio
import math
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.benchmarks.common import job_at, percentile, scratch
from tests.benchmarks.target import child
from tests.support.clients import over_stdio
from tests.support.harness import open_service

_STARTS_A_SECOND = 50


class Load(NamedTuple):
    polls_a_second: float
    cpu_ms_a_poll: float
    # The 99th percentile of how much longer than the interval the target waited between two polls of a loop.
    late_ms: float
    megabytes: float


@asynccontextmanager
async def our_loops(target, loops, interval):
    """`fable-loop serve` with its store on disk. Gives its process, its client and the loops' ids."""
    others = psutil.Process().children()
    with scratch() as home:
        async with open_service(home) as service:
            ids = [
                await service.define(job_at(f"{target.url}{number}", "30m", pacing={"interval": interval}))
                for number in range(loops)
            ]
        async with over_stdio(home) as agent:
            (server,) = set(psutil.Process().children()) - set(others)
            began, spread = time.monotonic(), interval * math.ceil(loops / _STARTS_A_SECOND / interval)
            async with asyncio.TaskGroup() as calls:
                for number, loop_id in enumerate(ids):
                    # Spread evenly over whole intervals, as the peer's are, however long a call takes.
                    await asyncio.sleep(began + spread * number / loops - time.monotonic())
                    calls.create_task(agent.call("run_loop", {"loop_id": loop_id, "wait": 0}))
            yield server, agent, ids


@asynccontextmanager
async def tenacity_loops(target, loops, interval, in_flight):
    script = Path(__file__).with_name("tenacity_peer.py")
    async with child(sys.executable, script, target.url, *map(str, (loops, interval, in_flight))) as process:
        await asyncio.sleep(interval + 1)
        yield psutil.Process(process.pid)


async def load_of(process, target, interval, seconds):
    await asyncio.sleep(interval)
    await target.take()
    cpu_before = sum(process.cpu_times()[:2])
    await asyncio.sleep(seconds)
    cpu = sum(process.cpu_times()[:2]) - cpu_before
    gaps, silences = await target.take()
    # A loop that has starved closes no gap, and must count all the same.
    late = percentile(gaps + [silence for silence in silences if silence > interval], 0.99) - interval
    return Load(len(gaps) / seconds, 1000 * cpu / max(1, len(gaps)), 1000 * late, process.memory_info().rss / 2**20)
