"""Ending the programs that a process was running when it was killed, and so could not end itself."""

import os
import subprocess
import sys
from contextlib import suppress

# Each line lists the live process groups. The pipe closes when we die, however that happens.
_SCRIPT = """exec 3<&0
(while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done) <&3 &"""


class _Watchdog:
    """One idle shell a process, started with its first program. On Windows there is none."""

    def __init__(self) -> None:
        self.groups: set[int] = set()
        self._pipe: int | None = None

    def start(self) -> None:
        """Before the program, so that it is unwatched for as short a time as can be."""
        if self._pipe is None and sys.platform != "win32":
            with suppress(OSError):
                self._pipe = _start()

    def watch(self, group: int) -> None:
        self.groups.add(group)
        self._report()

    def forget(self, group: int) -> None:
        self.groups.discard(group)
        self._report()

    def _report(self) -> None:
        if self._pipe is None:
            return
        with suppress(OSError):
            os.write(self._pipe, f"{' '.join(map(str, self.groups))}\n".encode())


def _start() -> int:
    reading, writing = os.pipe()
    try:
        quiet = subprocess.DEVNULL
        command = ("/bin/sh", "-c", _SCRIPT)
        subprocess.run(command, stdin=reading, stdout=quiet, stderr=quiet, cwd="/", env={}, start_new_session=True)
    except OSError:
        os.close(writing)
        raise
    finally:
        os.close(reading)
    return writing


WATCHDOG = _Watchdog()
