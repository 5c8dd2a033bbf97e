"""Where large content and slow patterns are judged, so that they delay no other loop."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import anyio
from anyio.lowlevel import RunVar

from fable_loop.core.content import Content
from fable_loop.core.expressions import TooCostly
from fable_loop.core.observation import LookFailed, unknown

T = TypeVar("T")
_QUICK_BYTES, _QUICK_SECONDS = 64 * 1024, 0.01
# One at a time, so that large documents cannot add up in memory. The lock also covers abandoned work.
_SLOW_QUEUE, _SLOW_LANE = RunVar[anyio.CapacityLimiter]("slow lane"), threading.Lock()


async def in_slow_lane(work: Callable[[], T]) -> T:
    def alone() -> T:
        with _SLOW_LANE:
            return work()

    _SLOW_QUEUE.set(queue := _SLOW_QUEUE.get(None) or anyio.CapacityLimiter(1))
    return await anyio.to_thread.run_sync(alone, abandon_on_cancel=True, limiter=queue)


async def read_content(content: Content, judge: Callable[[Content], T]) -> T:
    """Judge small content on the spot, and anything large or slow where it delays no other loop."""
    if len(content.data) + content.earlier_bytes <= _QUICK_BYTES:
        try:
            return judge(replace(content, pattern_seconds=_QUICK_SECONDS))
        except TooCostly:
            pass
    try:
        return await in_slow_lane(lambda: judge(replace(content)))
    except TooCostly as error:
        raise LookFailed(unknown(f"No value could be read: {error}.")) from None
