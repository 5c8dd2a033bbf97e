"""Running a loop while telling someone how it is going."""

from collections.abc import Awaitable, Callable

import anyio

from fable_loop.api.service import Service
from fable_loop.core.record import Record
from fable_loop.probing.tasks import background_tasks
from fable_loop.store.database import Unreachable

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

    async def keep_reporting() -> None:
        told, told_at = None, anyio.current_time()
        while True:
            await anyio.sleep(_GLANCE)
            try:
                message = describe(service.summary(loop_id))
            except Unreachable as error:
                # The wait outlasts an outage, and its client must go on hearing from it.
                message = str(error)
            if message != told or anyio.current_time() >= told_at + repeat_after:
                told, told_at = message, anyio.current_time()
                await report(message)

    async with background_tasks() as tasks:
        tasks.start_soon(keep_reporting)
        return await service.run(loop_id, window)
