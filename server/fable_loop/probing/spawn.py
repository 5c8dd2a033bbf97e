"""Running a program under a size limit, leaving nothing behind."""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import anyio
from anyio.abc import ByteReceiveStream
from anyio.lowlevel import RunVar

from fable_loop.core.command_rules import Completed
from fable_loop.core.content import MAX_BODY
from fable_loop.core.observation import LookFailed, probe_error, retryable, unknown
from fable_loop.core.text import quote
from fable_loop.core.transports import NOT_STARTED
from fable_loop.probing.orphans import WATCHDOG
from fable_loop.probing.tasks import background_tasks

FLOOD = 200 * 2**20
_KEPT = {1: MAX_BODY, 2: MAX_BODY // 5}
_DRAIN_SECONDS = 0.5
_SWEEPS, _BETWEEN_SWEEPS = 5, 0.005
# Is given what the program had printed when it was cut short.
OnCut = Callable[[Completed], None] | None
_LOCKS = RunVar[dict[str, anyio.Lock]]("spawn")


def _one_at_a_time(work: str) -> anyio.Lock:
    """Starting or ending a program blocks for milliseconds. In turn, hundreds at once do not hold up other loops."""
    _LOCKS.set(locks := _LOCKS.get({}))
    return locks.setdefault(work, anyio.Lock())


class _Output:
    def __init__(self) -> None:
        self.streams = {1: bytearray(), 2: bytearray()}
        self.printed = {1: 0, 2: 0}
        self.until_flooded = anyio.CancelScope()

    def completed(self, code: int) -> Completed:
        return Completed(code, bytes(self.streams[1]), bytes(self.streams[2]), self.printed[1] > MAX_BODY)

    async def read(self, fd: int, pipe: ByteReceiveStream | None) -> None:
        assert pipe
        async for data in pipe:
            self.printed[fd] += len(data)
            self.streams[fd] += data
            del self.streams[fd][: -_KEPT[fd]]
            if sum(self.printed.values()) > FLOOD:
                self.until_flooded.cancel()


async def spawn(argv: Sequence[str], cwd: str | None, environ: Mapping[str, str], on_cut: OnCut = None) -> Completed:
    """Raises `LookFailed` if it cannot start or floods. Cancelling kills it and its children."""
    import psutil

    WATCHDOG.start()
    # Its children inherit this, wherever they go. The name is new each time, so that a look within a look keeps both.
    tag = f"FABLE_LOOP_LOOK_{secrets.token_hex(6).upper()}"
    try:
        async with _one_at_a_time("start"):
            older = set(psutil.pids())
            # A cancel at this moment would leave its children with nobody to end them.
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    argv, cwd=cwd, env={**environ, tag: "1"}, stdin=subprocess.DEVNULL, start_new_session=True
                )
    except OSError as error:
        detail = f"Cannot run {quote(argv[0])}: {error.strerror} ({quote(error.filename or argv[0])})."
        # With no file named, the machine is short of processes or descriptors, which can pass.
        seen = probe_error(detail, NOT_STARTED) if error.filename or sys.platform == "win32" else None
        raise LookFailed(seen or retryable(detail, NOT_STARTED)) from None
    WATCHDOG.watch(process.pid)
    output = _Output()
    async with process, background_tasks() as tasks:
        readers = [tasks.start_soon(output.read, *pipe) for pipe in enumerate((process.stdout, process.stderr), 1)]
        try:
            with output.until_flooded:
                await process.wait()
        except anyio.get_cancelled_exc_class():
            if on_cut:
                on_cut(output.completed(-1))
            raise
        finally:
            with anyio.CancelScope(shield=True):
                await _kill_family(process.pid, running=process.returncode is None)
                WATCHDOG.forget(process.pid)
                await _kill_strays(tag, older | WATCHDOG.groups | {process.pid})
        # A child that left the group could hold the pipes open for ever.
        with anyio.move_on_after(_DRAIN_SECONDS):
            for reader in readers:
                await reader.wait()
    if output.until_flooded.cancel_called or process.returncode is None:
        raise LookFailed(unknown(f"It printed more than {FLOOD // 2**20} MB and was stopped.", "flooded"))
    return output.completed(process.returncode)


async def _kill_family(pid: int, *, running: bool) -> None:
    if running:
        import psutil

        # The walk also finds children that started a session of their own.
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            async with _one_at_a_time("end"):
                for process in (*parent.children(recursive=True), parent):
                    with suppress(psutil.Error):
                        process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


async def _kill_strays(tag: str, spared: set[int]) -> None:
    """Those that left its session and outlived it. One may fork meanwhile, or show no environment while it starts."""
    import psutil

    for _ in range(_SWEEPS):
        again = False
        for pid in set(psutil.pids()) - spared:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                environ = process.environ()
                if tag in environ:
                    process.kill()
                if environ or process.status() == psutil.STATUS_ZOMBIE:
                    spared.add(pid)
                again |= tag in environ or pid not in spared
        if not again:
            return
        await anyio.sleep(_BETWEEN_SWEEPS)
