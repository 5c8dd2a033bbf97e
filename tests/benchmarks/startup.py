"""From starting a process to its first reply, beside a bare server on the same `mcp` library."""

import asyncio
import json
import sys
import time
from statistics import median

from tests.benchmarks.common import against, milliseconds, scratch, table
from tests.benchmarks.target import child
from tests.fakes.job import fake_job
from tests.support.clients import COMMAND, environment, run_command
from tests.support.harness import wait

RUNS, STORED_LOOPS = 15, 10
BARE_SERVER = """
from mcp.server import MCPServer
server = MCPServer("bare")
server.tool(name="ping")(lambda: "pong")
server.run()
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


async def replies_of(argv, home):
    """Milliseconds until the replies to `initialize` and to `tools/list`."""

    def send(**message):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def ask(**message):
        send(**message)
        assert "result" in json.loads(await server.stdout.readline())
        return 1000 * (time.perf_counter() - began)

    began = time.perf_counter()
    async with child(*argv, env=environment(home), cwd=home) as server:
        first = await ask(id=1, method="initialize", params=HELLO)
        send(method="notifications/initialized")
        return first, await ask(id=2, method="tools/list")


async def measure(home):
    async with fake_job("done") as job:
        for _ in range(STORED_LOOPS):
            await wait(job.definition(), home=home)
    runs = []
    for _ in range(RUNS):
        bare = await replies_of((sys.executable, "-c", BARE_SERVER), home)
        ours = await replies_of((*COMMAND, "serve"), home)
        listing, listed = await milliseconds(run_command(home, "list"))
        assert listed.out.count("success") == STORED_LOOPS
        runs.append((*bare, *ours, listing))
    return map(median, zip(*runs, strict=True))


def main():
    with scratch() as home:
        bare_first, bare_tools, first, tools, listing = asyncio.run(measure(home))
    rows = (
        ("serve, to the first reply", first, bare_first, 1.3),
        ("serve, to the list of tools", tools, bare_tools, 1.3),
        ("list", listing, bare_first, 0.5),
    )
    table(
        (f"median of {RUNS}", "ours, ms", "bare server, ms", "ours over it"),
        [(name, f"{ours:.0f}", f"{bare:.0f}", against(ours / bare, most)) for name, ours, bare, most in rows],
    )
