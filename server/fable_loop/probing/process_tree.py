"""Which processes are a job's, and how to signal them."""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

# A job's supervisor and processes have its id in this variable. It finds them after their parent has gone, and unlike
# a process id it is never reused.
JOB_VARIABLE = "FABLE_LOOP_JOB"


def of_job(job_id: str) -> set[psutil.Process]:
    marked = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(JOB_VARIABLE) == job_id:
                marked.append(process)
    me = _own_listed_id()
    return {process for process in with_descendants(marked) if process.pid != me}


def _own_listed_id() -> int:
    """Claude Code's sandbox shows the /proc of an outer namespace, where every process has another id."""
    return int(os.readlink("/proc/self")) if sys.platform == "linux" else os.getpid()


def send(process: psutil.Process, number: int) -> None:
    """Never to a process that has only reused its id."""
    with suppress(psutil.Error, OSError):
        if sys.platform != "linux" or _own_listed_id() == os.getpid():
            process.send_signal(number)
            return
        descriptor = os.open(f"/proc/{process.pid}", os.O_RDONLY)
        try:
            if process.is_running():
                signal.pidfd_send_signal(descriptor, number)
        finally:
            os.close(descriptor)


def with_descendants(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in processes:
        with suppress(psutil.Error):
            if process not in found:
                found |= {process, *process.children(recursive=True)}
    return found


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
