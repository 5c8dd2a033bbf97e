"""Work in the background that ends with the block that began it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def background_tasks() -> AsyncIterator[TaskGroup]:
    """A task group that is cancelled on leaving. A lone error comes out as itself, so callers can catch it."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel()
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        raise group.exceptions[0] from group.exceptions[0].__cause__
