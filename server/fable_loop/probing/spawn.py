"""Running a program under a size limit, leaving nothing behind."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from fable_loop.core.classify import MAX_BODY
from fable_loop.core.command_rules import Completed
from fable_loop.core.observation import LookFailed, probe_error, retryable, unknown
from fable_loop.core.text import quote
from fable_loop.probing.orphans import WATCHDOG

FLOOD = 200 * 2**20
_KEPT = {1: MAX_BODY, 2: MAX_BODY // 5}
_DRAIN_SECONDS = 0.5
# Is given what the program had printed when it was cut short.
OnCut = Callable[[Completed], None] | None


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.streams = {1: bytearray(), 2: bytearray()}
        self.printed = {1: 0, 2: 0}
        self.ended = asyncio.Event()
        self.closed = asyncio.Event()

    @property
    def flooded(self) -> bool:
        return sum(self.printed.values()) > FLOOD

    def completed(self, code: int) -> Completed:
        return Completed(code, bytes(self.streams[1]), bytes(self.streams[2]), self.printed[1] > MAX_BODY)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self.printed[fd] += len(data)
        self.streams[fd] += data
        del self.streams[fd][: -_KEPT[fd]]
        if self.flooded:
            self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def spawn(argv: Sequence[str], cwd: str | None, environ: Mapping[str, str], on_cut: OnCut = None) -> Completed:
    """Raises `LookFailed` if it cannot start or floods. Cancelling kills it and its children."""
    WATCHDOG.start()
    try:
        transport, output = await asyncio.get_running_loop().subprocess_exec(
            _Output, *argv, cwd=cwd, env=dict(environ), stdin=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        detail = f"Cannot run {quote(argv[0])}: {error.strerror} ({quote(error.filename or argv[0])})."
        # With no file named, the machine is short of processes or descriptors, which can pass.
        seen = probe_error(detail, "not started") if error.filename or sys.platform == "win32" else None
        raise LookFailed(seen or retryable(detail, "not started")) from None
    WATCHDOG.watch(transport.get_pid())
    try:
        await output.ended.wait()
    except asyncio.CancelledError:
        if on_cut:
            on_cut(output.completed(-1))
        raise
    finally:
        _kill_family(transport.get_pid(), running=transport.get_returncode() is None)
        WATCHDOG.forget(transport.get_pid())
        try:
            # A child that left the group could hold the pipes open for ever.
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await output.closed.wait()
        finally:
            transport.close()
    code = transport.get_returncode()
    if output.flooded or code is None:
        raise LookFailed(unknown(f"It printed more than {FLOOD // 2**20} MB and was stopped.", "flooded"))
    return output.completed(code)


def _kill_family(pid: int, *, running: bool) -> None:
    if running:
        import psutil

        # The walk also finds children that started a session of their own.
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            for process in (*parent.children(recursive=True), parent):
                with suppress(psutil.Error):
                    process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
