"""An event loop whose clock jumps over idle time, while sockets, threads and processes stay real."""

import asyncio
import selectors
import time

from anyio._backends._asyncio import AsyncIOBackend

from fable_loop.store.clock import Clock

EPOCH = 1_800_000_000.0


class _JumpingSelector(selectors.DefaultSelector):
    def __init__(self, loop):
        super().__init__()
        self._loop = loop

    def select(self, timeout=None):
        # Loopback delivers during the send, so a fake on this loop has already had its data.
        if (ready := super().select(0)) or timeout == 0:
            return ready
        if timeout is None or self._loop.has_real_work():
            began = time.monotonic()
            ready = super().select(min(timeout or 0.02, 0.02))
            self._loop.elapsed += time.monotonic() - began
            return ready
        self._loop.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Time passes at its real rate while a thread or child process is at work, and jumps otherwise."""

    def __init__(self):
        self.elapsed = 0.0
        # Add to this to set the wall clock, or to imitate a suspend.
        self.wall_offset = EPOCH
        self._threads = set()
        self._children = []
        self.anyio_threads = 0
        super().__init__(_JumpingSelector(self))
        self._clock_resolution = 1e-6

    def time(self):
        return self.elapsed

    def wall(self):
        return self.elapsed + self.wall_offset

    def has_real_work(self):
        self._children = [child for child in self._children if child.get_returncode() is None]
        return bool(self._threads or self._children or self.anyio_threads)

    def run_in_executor(self, executor, func, *args):
        future = super().run_in_executor(executor, func, *args)
        self._threads.add(future)
        future.add_done_callback(self._threads.discard)
        return future

    async def in_anyio_thread(self, *args, **options):
        self.anyio_threads += 1
        try:
            return await _in_worker_thread(*args, **options)
        finally:
            self.anyio_threads -= 1

    async def shutdown_default_executor(self, timeout=None):
        # On this clock the timeout would pass before the threads could end.
        await super().shutdown_default_executor()

    async def subprocess_exec(self, *args, **kwargs):
        transport, protocol = await super().subprocess_exec(*args, **kwargs)
        self._children.append(transport)
        return transport, protocol


_in_worker_thread = AsyncIOBackend.run_sync_in_worker_thread


async def _counted(*args, **options):
    """anyio has threads of its own, which the loop would not know to wait for."""
    loop = asyncio.get_running_loop()
    if not isinstance(loop, VirtualLoop):
        return await _in_worker_thread(*args, **options)
    return await loop.in_anyio_thread(*args, **options)


AsyncIOBackend.run_sync_in_worker_thread = _counted


def run_virtual(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def wall_time():
    """The time of day on the running loop, virtual or not."""
    return getattr(asyncio.get_running_loop(), "wall", time.time)()


def loop_clock():
    return Clock(wall_time, asyncio.get_running_loop().time)
