"""Serving one client over standard input and output."""

import os
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

import anyio
from mcp.server.stdio import stdio_server

from fable_loop.fronts.mcp.server import build_server
from fable_loop.fronts.signals import Interrupted, until_signal
from fable_loop.install.clients import unexpanded

if TYPE_CHECKING:
    from fable_loop.api.service import Service

_AFTER_FIRST_REPLY = 0.2


async def serve_stdio() -> None:
    for name in unexpanded(os.environ):
        del os.environ[name]
    server = build_server(_open_service)
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(_keep_worker_alive)
        try:
            await until_signal(server.run(incoming, outgoing, server.create_initialization_options()))
        except Interrupted:
            # All of ours is closed, but the thread that reads stdin cannot be cancelled.
            os._exit(0)
        tasks.cancel()
    from fable_loop.api.overview import revive

    revive()


def _open_service() -> AbstractAsyncContextManager["Service"]:
    from fable_loop.api.wiring import open_service

    return open_service()


async def _keep_worker_alive() -> None:
    await anyio.sleep(_AFTER_FIRST_REPLY)
    from fable_loop.api.overview import keep_worker_alive

    await keep_worker_alive()
