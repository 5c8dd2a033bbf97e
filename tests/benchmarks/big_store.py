"""`list_loops` and `get_record` over stdio, with 100,000 stored loops and a loop of 100,000 polls."""

import asyncio
import json
import random
from statistics import median
from unittest.mock import patch

from fable_loop.core.http_rules import Reply
from fable_loop.core.record import PAGE
from tests.benchmarks.common import against, job_at, milliseconds, scratch, table
from tests.support.clients import over_stdio
from tests.support.harness import open_service
from tests.support.virtual import run_virtual, wall_time

LOOPS, POLLS, CALLS = 100_000, 100_000, 20
URL = "http://127.0.0.1/jobs/1"
TRACE = "".join(f'  File "/srv/app/step_{n}.py", line {n}7, in apply\n    return run(plan, {n})\n' for n in range(20))
FAILURE = {"status": "failed", "error": f"Traceback (most recent call last):\n{TRACE}OSError: disk quota exceeded"}
_COLUMNS = "SELECT name FROM pragma_table_info(?)"


class FlappingJob:
    """In place of the network. Its state keeps changing, so that few polls can be folded, and some fail."""

    def __init__(self):
        self.polls_left, self.ending, self._rng = 0, {"status": "done"}, random.Random(0)

    async def send(self, request, *, public_only):
        self.polls_left -= 1
        body = {"status": self._rng.choice(["queued", "running"])} if self.polls_left else self.ending
        status = 503 if self.polls_left and self._rng.random() < 0.1 else 200
        return Reply(status, {}, json.dumps(body).encode(), request.url)

    async def close(self):
        pass


def copy_loop(database, loop, times):
    """Copies share their target, which is the worst case for the queries that look for earlier loops."""
    (last,) = database.one("SELECT max(key) FROM loops")
    tables = {"loops": "key", "states": "loop", "journal": "loop", "iterations": "loop", "searchable": "loop"}
    with database.transaction():
        for name, key in tables.items():
            fresh = {key: "copy", "id": "printf('loop_%012x', copy)"}
            columns = [fresh.get(column, column) for (column,) in database.all(_COLUMNS, name)]
            database.run(
                "WITH RECURSIVE copies(copy) AS (SELECT ? UNION ALL SELECT copy + 1 FROM copies WHERE copy < ?)"
                f" INSERT INTO {name} SELECT {', '.join(columns)} FROM copies, {name} WHERE {key} = ?",
                *(last + 1, last + times, loop.key),
            )
    return f"loop_{last + times:012x}"


async def fill(home, now, job):
    """A fifth failed with a traceback, and the newer half were never run. Returns a short loop and the long one."""
    asyncio.get_running_loop().wall_offset += now - 3600 - wall_time()
    async with open_service(home) as service:

        async def loop_of(polls, **parts):
            job.polls_left = polls
            loop_id = await service.define(job_at(URL, "1h", pacing={"interval": 0.01}, **parts))
            if polls:
                assert (await service.run(loop_id))["polls"] == polls
            return service.find(loop_id)

        long = await loop_of(POLLS)
        await loop_of(3, name="the first deploy")
        short_id = copy_loop(service.store.database, await loop_of(3), LOOPS * 3 // 10)
        job.ending = FAILURE
        copy_loop(service.store.database, await loop_of(3), LOOPS // 5)
        copy_loop(service.store.database, await loop_of(0), LOOPS // 2)
        return short_id, long.id


async def measure(home):
    with patch("fable_loop.probing.network.HttpNetwork", return_value=(job := FlappingJob())):
        short_id, long_id = await asyncio.to_thread(run_virtual, fill(home, wall_time(), job))
    as_json = {"loop_id": long_id, "format": "json"}
    calls = {
        "list_loops": ("list_loops", {}),
        "search, the oldest matches": ("list_loops", {"search": "First Deploy"}),
        "search, nothing matches": ("list_loops", {"search": "error: timed out"}),
        "search, page 500 of many": ("list_loops", {"search": "disk quota", "page": 500}),
        "outcome and since, nothing matches": ("list_loops", {"outcome": "cancelled", "since": "1d"}),
        "get_record, a short loop": ("get_record", {"loop_id": short_id}),
        "get_record, the long loop": ("get_record", {"loop_id": long_id}),
        "the same as JSON, first page": ("get_record", as_json),
        "the same as JSON, last page": ("get_record", {**as_json, "page": POLLS // PAGE}),
    }
    rows = []
    async with over_stdio(home) as agent:
        first, _ = await milliseconds(agent.call("get_record", {"loop_id": short_id}))
        for name, call in calls.items():
            times, texts = zip(*[await milliseconds(agent.call(*call)) for _ in range(CALLS)], strict=True)
            target = 100 if call[0] == "list_loops" and call[1] else 50
            rows.append((name, f"{median(times):.1f}", against(max(times), target), f"{len(texts[0]):,}"))
    table(("call", "median, ms", "slowest", "characters"), rows)
    print(f"A server's first call also loads the rest of the program: {first:.0f} ms")


def main():
    with scratch() as home:
        asyncio.run(measure(home))
