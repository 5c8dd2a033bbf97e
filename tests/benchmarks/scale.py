"""10,000 loops at 10 s in one process: how late the polls are, the memory, and whether the tools still answer."""

import asyncio
import itertools

from tests.benchmarks.common import against, job_at, milliseconds, percentile, table
from tests.benchmarks.load import load_of, our_loops, tenacity_loops
from tests.benchmarks.target import endless_jobs

LOOPS, INTERVAL, SECONDS = 10_000, 10, 60
# The peer's best settings: with no limit, httpx's pool spends all its time on its queue.
IN_FLIGHT = (1, 8)
BETWEEN_CALLS = 0.1


async def ours():
    async with endless_jobs() as target, our_loops(target, LOOPS, INTERVAL) as (server, agent, ids):
        calls = itertools.cycle(
            [("list_loops", {}), ("get_record", {"loop_id": ids[0]}), ("define_loop", job_at(target.url, "1m"))]
        )
        measuring, answers = asyncio.ensure_future(load_of(server, target, INTERVAL, SECONDS)), []
        while not (await asyncio.wait([measuring], timeout=BETWEEN_CALLS))[0]:
            answers.append((await milliseconds(agent.call(*next(calls))))[0])
        return measuring.result(), answers


async def with_tenacity(in_flight):
    async with endless_jobs() as target, tenacity_loops(target, LOOPS, INTERVAL, in_flight) as peer:
        return await load_of(peer, target, INTERVAL, SECONDS)


def main():
    load, answers = asyncio.run(ours())
    rows = [("fable-loop serve", load, against(load.late_ms, 250), against(load.megabytes, 300))]
    for limit in IN_FLIGHT:
        load = asyncio.run(with_tenacity(limit))
        name = f"tenacity with httpx, {limit} in flight"
        rows.append((name, load, f"{load.late_ms:,.0f}", f"{load.megabytes:.0f}"))
    table(
        ("waiter", "polls a second", "CPU ms a poll", "p99 late, ms", "MB"),
        [(name, f"{load.polls_a_second:.0f}", f"{load.cpu_ms_a_poll:.2f}", *rest) for name, load, *rest in rows],
    )
    print(
        f"{len(answers)} tool calls meanwhile, ms: median {percentile(answers, 0.5):.1f}, "
        f"p99 {percentile(answers, 0.99):.1f}, slowest {against(max(answers), 100)}"
    )
