"""Ending in good order on SIGINT and SIGTERM, so that probes are killed and leases freed."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Interrupted(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


async def until_signal(work: Coroutine[Any, Any, T]) -> T:
    """On a signal, cancel the work, let it clean up, and raise `Interrupted`."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
    caught: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        if not caught:
            loop.call_soon_threadsafe(task.cancel)
        caught.append(number)

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return await task
    except asyncio.CancelledError:
        if caught:
            raise Interrupted(caught[0]) from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
