"""CPU time per poll with 1,000 loops, beside tenacity with httpx and a shell loop with curl."""

import asyncio
import os
import shutil
import subprocess

from tests.benchmarks.common import against, table
from tests.benchmarks.load import load_of, our_loops, tenacity_loops
from tests.benchmarks.target import endless_jobs

LOOPS, INTERVAL, SECONDS = 1000, 2, 12
# httpx's pool costs more the more connections it has, so the peer gets the best of these limits.
IN_FLIGHT = (1, 8, 32)
SHELL_POLLS = 300
SHELL_LOOP = 'for _ in $(seq "$2"); do case $(curl -s --noproxy "*" "$1") in *done*) break;; esac; sleep 0.001; done'


async def ours():
    async with endless_jobs() as target, our_loops(target, LOOPS, INTERVAL) as (server, _, _):
        return (await load_of(server, target, INTERVAL, SECONDS)).cpu_ms_a_poll


async def with_tenacity(in_flight):
    async with endless_jobs() as target, tenacity_loops(target, LOOPS, INTERVAL, in_flight) as peer:
        return (await load_of(peer, target, INTERVAL, SECONDS)).cpu_ms_a_poll


async def with_curl():
    async with endless_jobs() as target:
        before = sum(os.times()[2:4])
        subprocess.run(["sh", "-c", SHELL_LOOP, "sh", f"{target.url}1", str(SHELL_POLLS)], check=True)
        cpu = sum(os.times()[2:4]) - before
        gaps, _ = await target.take()
    assert len(gaps) + 1 == SHELL_POLLS
    return 1000 * cpu / SHELL_POLLS


def main():
    our_cpu = asyncio.run(ours())
    peers = [("tenacity with httpx", min(asyncio.run(with_tenacity(limit)) for limit in IN_FLIGHT), 1)]
    if shutil.which("curl"):
        curl = " ".join(subprocess.check_output(["curl", "--version"], text=True).split()[:2])
        peers.append((f"a shell loop with {curl}", asyncio.run(with_curl()), 0.15))
    else:
        print("The shell loop is skipped: there is no curl on PATH.")
    rows = [(name, f"{cpu:.2f}", against(our_cpu / cpu, most)) for name, cpu, most in peers]
    table(("waiter", "CPU ms a poll", "ours over it"), [("fable-loop serve", f"{our_cpu:.2f}", ""), *rows])
