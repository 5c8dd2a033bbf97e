"""`fable-loop demo`: a small local build, waited on through a real MCP server."""

import json
import re
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import anyio

from fable_loop.core.stops import EXIT_CODES


def demo() -> int:
    """Wait on a small local build through MCP, and print the record."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, HTTPServer(("127.0.0.1", 0), _Build) as build:
        threading.Thread(target=build.serve_forever, daemon=True).start()
        return anyio.run(_wait_through_mcp, f"http://127.0.0.1:{build.server_port}/builds/1", home)


class _Build(BaseHTTPRequestHandler):
    replies = [
        (200, '{"status": "queued", "percent": 0}'),
        (200, '{"status": "running", "percent": 20}'),
        (503, "the build server is restarting"),
        (200, '{"status": "running", "percent": 55}'),
        (429, "slow down"),
        (200, '{"status": "running", "percent": 90}'),
    ]

    def do_GET(self) -> None:
        status, body = self.replies.pop(0) if self.replies else (200, '{"status": "done", "percent": 100}')
        self.send_response_only(status)
        if status == 429:
            self.send_header("Retry-After", "2")
        self.end_headers()
        self.wfile.write(body.encode())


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
