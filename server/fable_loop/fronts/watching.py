"""Running a loop while telling someone how it is going."""

import asyncio
from collections.abc import Awaitable, Callable

from fable_loop.core.record import Record
from fable_loop.service import Service

_GLANCE = 0.5


async def watch(
    service: Service,
    loop_id: str,
    window: float | None,
    describe: Callable[[Record], str],
    report: Callable[[str], Awaitable[None]],
    repeat_after: float,
) -> Record:
    """Reports when the description changes, and again after `repeat_after` seconds if it has not."""
    running = asyncio.ensure_future(service.run(loop_id, window))
    timer = asyncio.get_running_loop().time
    told, told_at = None, timer()
    try:
        while not (await asyncio.wait([running], timeout=_GLANCE))[0]:
            message = describe(service.summary(loop_id))
            if message != told or timer() >= told_at + repeat_after:
                told, told_at = message, timer()
                await report(message)
        return running.result()
    finally:
        # This only detaches: the loop itself goes on.
        running.cancel()
