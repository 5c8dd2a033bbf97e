"""`fable-loop demo`: a small local build, waited on through a real MCP server."""

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fable_loop.core.stops import EXIT_CODES

if TYPE_CHECKING:
    from aiohttp import web


def demo() -> int:
    """Wait on a small local build through MCP, and print the record."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        return asyncio.run(_demo(home))


def _build() -> Iterator["web.Response"]:
    from aiohttp import web

    yield web.json_response({"status": "queued", "percent": 0})
    yield web.json_response({"status": "running", "percent": 20})
    yield web.Response(status=503, text="the build server is restarting")
    yield web.json_response({"status": "running", "percent": 55})
    yield web.Response(status=429, headers={"Retry-After": "2"}, text="slow down")
    yield web.json_response({"status": "running", "percent": 90})
    while True:
        yield web.json_response({"status": "done", "percent": 100})


async def _demo(home: str) -> int:
    from aiohttp import web

    replies = _build()

    async def answer(request: web.BaseRequest) -> web.Response:
        return next(replies)

    build = web.ServerRunner(web.Server(answer))
    await build.setup()
    try:
        await web.TCPSite(build, "127.0.0.1", 0).start()
        return await _wait_through_mcp(f"http://127.0.0.1:{build.addresses[0][1]}/builds/1", home)
    finally:
        await build.cleanup()


async def _wait_through_mcp(url: str, home: str) -> int:
    from mcp import Client, StdioServerParameters
    from mcp_types import TextContent

    states = {"field": "status", "success": ["done"], "pending": ["queued", "running"], "failure": ["failed"]}
    definition = {
        "probe": {"type": "http", "url": url},
        "states": {**states, "progress": "percent"},
        "budget": {"timeout": "45s"},
        "pacing": {"interval": "0.5s"},
        "run": True,
    }
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "fable_loop", "serve"], env={"FABLE_LOOP_HOME": home}
    )
    async with Client(server) as client:

        async def call(tool: str, arguments: dict[str, Any]) -> str:
            reply = await client.call_tool(tool, arguments)
            return "".join(part.text for part in reply.content if isinstance(part, TextContent))

        print("A local build queues, runs, and hiccups twice. The agent makes one call:\n")
        print(f"define_loop {json.dumps(definition)}\n", flush=True)
        result = await call("define_loop", definition)
        print(result)
        if not (found := re.search(r"loop_[0-9a-f]+", result)):
            return EXIT_CODES["error"]
        print(f"\nThe full record is one call away:\n\n{await call('get_record', {'loop_id': found[0]})}")
        record = json.loads(await call("get_record", {"loop_id": found[0], "format": "json"}))
    return EXIT_CODES[record["outcome"]]
