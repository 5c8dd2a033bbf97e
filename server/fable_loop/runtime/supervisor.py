"""The process that runs one job: it keeps the output, records the exit status, and stops the tree when asked.

`python -m fable_loop.runtime.supervisor FOLDER` inherits the folder's lock and reads the command from its input. It
prints why the command could not be run, or nothing. It stays for as long as anything that the job started does.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from fable_loop.core.jobs import Ending
from fable_loop.core.masking import mask_tokens
from fable_loop.store.job_folder import PART, JobFolder

assert sys.platform != "win32"

_TICK, _CHUNK = 0.1, 2**16
_SET_CHILD_SUBREAPER = 36


class Output:
    """Written by whole lines where it can be, so that neither a secret nor a line is split between two writes."""

    def __init__(self, folder: JobFolder, argv: list[str]) -> None:
        from fable_loop.admission.secrets import Secrets

        # Whoever reads the output may not have the job's environment or command, and so could not know these values.
        self._secrets = Secrets(os.environ)
        self._secrets.redact_command(argv)
        self._folder, self._number, self._size, self._held = folder, 0, 0, b""
        self._file = folder.begin_part(0)

    def add(self, data: bytes) -> None:
        data = self._held + data
        whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 or (len(data) if len(data) >= _CHUNK else 0)
        self._held = data[whole:]
        self._write(data[:whole])

    def pause(self) -> None:
        """An unfinished line is shown, up to a secret that it breaks off in, as a full buffer may."""
        text = self._held.decode(errors="surrogateescape")
        shown = text[: self._secrets.unfinished_at(text)].encode(errors="surrogateescape")
        self._held = self._held[len(shown) :]
        self._write(shown)

    def flush(self) -> None:
        held, self._held = self._held, b""
        self._write(held)

    def _write(self, data: bytes) -> None:
        if not data:
            return
        # What only a label gives away is hidden when read, as a pattern may wait for a line such as "?token=…".
        text = mask_tokens(self._secrets.hide_known(data.decode(errors="surrogateescape")))
        # A full disk costs output, and not the job.
        with suppress(OSError):
            if self._size >= PART:
                full, self._file = self._file, self._folder.begin_part(self._number + 1)
                self._number, self._size = self._number + 1, 0
                os.close(full)
            self._size += os.write(self._file, text.encode(errors="surrogateescape"))


class Supervisor:
    def __init__(self, folder: JobFolder, argv: list[str], environ: dict[str, str]) -> None:
        self._folder, self._argv = folder, argv
        self._signalled = self._stopping = self._ended = False
        self._woken, waking = os.pipe()
        os.set_blocking(waking, False)
        signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        _adopt_orphans()
        pipe, writing = os.pipe()
        self._child = subprocess.Popen(
            argv, env=environ, stdin=subprocess.DEVNULL, stdout=writing, stderr=writing, start_new_session=True
        )
        os.close(writing)
        self._pipes = [pipe]

    def run(self) -> None:
        # Only now, so that `start` does not wait for its imports.
        self._output = Output(self._folder, self._argv)
        while self._attend(_TICK) or self._pipes:
            if self._signalled or self._folder.is_asked_to_stop():
                self._stop()
                return

    def _on_signal(self, number: int, frame: object) -> None:
        self._signalled |= number != signal.SIGCHLD

    def _stop(self) -> None:
        from fable_loop.probing.process_tree import of_job
        from fable_loop.runtime.job_control import end_processes

        self._stopping = True
        end_processes(lambda: of_job(self._folder.path.name), self._attend)
        # Its main thread can be gone a moment before its status is there.
        while self._attend(0) and not self._ended:
            time.sleep(0.01)

    def _attend(self, seconds: float) -> bool:
        """Wait up to this long for output or an exit, and keep either. False once there are no children."""
        ready = select.select([self._woken, *self._pipes], [], [], seconds)[0]
        if self._woken in ready:
            os.read(self._woken, _CHUNK)
        if not self._copy():
            self._output.pause()
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == self._child.pid and not self._ended:
                    self._end(os.waitstatus_to_exitcode(reaped[1]))
        except ChildProcessError:
            return False
        return True

    def _copy(self) -> bool:
        """Whether there was any output."""
        if not select.select(self._pipes, [], [], 0)[0]:
            return False
        if not (data := os.read(self._pipes[0], _CHUNK)):
            self._pipes = []
        self._output.add(data)
        return bool(data)

    def _end(self, code: int) -> None:
        self._ended, at = True, time.time()
        # All that it wrote is in the pipe by now. What it left running may write for ever.
        for _ in range(16):
            self._copy()
        self._output.flush()
        with suppress(OSError):
            self._folder.end(Ending(at, code, self._stopping or self._signalled))


def _adopt_orphans() -> None:
    """So that a process that turns itself into a daemon stays in the tree."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def main() -> None:
    # So that no client finds the job among its own descendants, and ends it on quitting.
    if os.fork():
        os._exit(0)
    try:
        supervisor = Supervisor(JobFolder(Path(sys.argv[1])), **json.load(sys.stdin))
    except OSError as error:
        print(error.strerror)
        return
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    supervisor.run()


if __name__ == "__main__":
    main()
