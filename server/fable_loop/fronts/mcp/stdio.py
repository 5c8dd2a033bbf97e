"""Serving one client over standard input and output."""

import asyncio
import os

from mcp.server.stdio import stdio_server

from fable_loop.fronts.mcp.server import build_server
from fable_loop.fronts.signals import Interrupted, until_signal
from fable_loop.fronts.startup import open_service, revive
from fable_loop.setup.clients import unexpanded

_AFTER_FIRST_REPLY = 0.2


async def serve_stdio() -> None:
    for name in unexpanded(os.environ):
        del os.environ[name]
    server = build_server(open_service)
    asyncio.get_running_loop().call_later(_AFTER_FIRST_REPLY, revive)
    async with stdio_server() as (incoming, outgoing):
        try:
            await until_signal(server.run(incoming, outgoing, server.create_initialization_options()))
        except Interrupted:
            # All of ours is closed, but the thread that reads stdin cannot be cancelled.
            os._exit(0)
    revive()
