"""Ending in good order on SIGINT and SIGTERM, so that probes are killed and leases freed."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TypeVar

import anyio

T = TypeVar("T")


class Interrupted(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


async def until_signal(work: Awaitable[T]) -> T:
    """On a signal, cancel the work, let it clean up, and raise `Interrupted`."""
    loop, scope = asyncio.get_running_loop(), anyio.CancelScope()
    caught: list[int] = []

    # anyio's own receiver does not work on Windows.
    def interrupt(number: int, frame: object) -> None:
        caught.append(number)
        loop.call_soon_threadsafe(scope.cancel)

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with scope:
            return await work
        raise Interrupted(caught[0])
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
