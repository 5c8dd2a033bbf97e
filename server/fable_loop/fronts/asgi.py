"""Serving a web application, for the team server and the dashboard."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import Literal

import anyio
import uvicorn
from starlette.types import ASGIApp

# A call can block for hours. Its loop is in the store, so the client loses nothing by being cut off.
_SHUTDOWN_SECONDS = 1


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """A signal cancels the block that it serves in."""
        return nullcontext()


@asynccontextmanager
async def serving_app(app: ASGIApp, listener: socket.socket, lifespan: Literal["on", "off"]) -> AsyncIterator[None]:
    settings = uvicorn.Config(
        app, lifespan=lifespan, ws="none", log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    server = _Server(settings)
    # A reply's head and body are two writes, and the second would wait 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # It reports each call that a shutdown cuts off as a crash.
    logging.getLogger("uvicorn.error").filters = [lambda record: not server.should_exit]

    async def serve() -> None:
        with anyio.CancelScope(shield=True), listener:
            await server.serve([listener])

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(serve)
        try:
            yield
        finally:
            server.should_exit = True
