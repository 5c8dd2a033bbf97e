"""The product as users meet it: a real MCP client, and the command in a process of its own."""

import asyncio
import json
import os
import re
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from fable_loop.fronts.mcp.server import build_server
from tests.support.harness import Databases, open_service

COMMAND = (sys.executable, "-m", "fable_loop")


def loop_id_in(text):
    return re.search(r"loop_[0-9a-f]{12}", text)[0]


@dataclass
class Agent:
    client: Client

    async def call(self, tool, arguments=None, **options):
        reply = await self.client.call_tool(tool, arguments or {}, **options)
        assert not reply.is_error, reply.content[0].text
        return reply.content[0].text

    async def refused(self, tool, arguments=None):
        reply = await self.client.call_tool(tool, arguments or {})
        assert reply.is_error, reply.content[0].text
        return reply.content[0].text

    async def define(self, definition):
        return loop_id_in(await self.call("define_loop", definition))

    async def record(self, loop_id, **more):
        return json.loads(await self.call("get_record", {"loop_id": loop_id, "format": "json", **more}))

    async def wait(self, definition):
        """Returns the record and the result's text."""
        loop_id = await self.define(definition)
        text = await self.call("run_loop", {"loop_id": loop_id, "wait": "7h"})
        return await self.record(loop_id), text


@asynccontextmanager
async def connected(home, environ=None, project=None, **client):
    """A client of a server on this event loop, so that both follow a virtual clock."""
    async with Client(build_server(lambda: open_service(home, environ, project)), **client) as session:
        yield Agent(session)


def environment(home, environ=None):
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    return {**kept, "HOME": str(home), "FABLE_LOOP_HOME": str(home), **Databases.environ(home), **(environ or {})}


@asynccontextmanager
async def over_stdio(home, environ=None, project=None, **client):
    """A client of `fable-loop serve` in a process of its own."""
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=environment(home, environ), cwd=str(project or home)
    )
    async with Client(server, **client) as session:
        yield Agent(session)


@dataclass
class Ran:
    code: int
    out: str
    err: str


async def start_command(home, *words, environ=None, project=None, stdin=asyncio.subprocess.DEVNULL):
    pipe = asyncio.subprocess.PIPE
    env = environment(home, environ)
    return await asyncio.create_subprocess_exec(
        *COMMAND, *map(str, words), env=env, cwd=project or home, stdin=stdin, stdout=pipe, stderr=pipe
    )


async def run_command(home, *words, **options):
    process = await start_command(home, *words, **options)
    out, err = await process.communicate()
    return Ran(process.returncode, out.decode(), err.decode())


async def eventually(holds, seconds=30):
    """For what another process does: there is no event to wait on."""
    async with asyncio.timeout(seconds):
        while not (found := holds()):
            await asyncio.sleep(0.02)
    return found


async def agree(context, params):
    """An elicitation callback for a person who allows it, for this loop."""
    return ElicitResult(action="accept", content={})
