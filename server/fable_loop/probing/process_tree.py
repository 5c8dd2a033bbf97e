"""Which processes are a job's, and who listens on a port."""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

from fable_loop.core.text import quote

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


def listening_ports(process: psutil.Process) -> set[int] | None:
    """None if that cannot be seen, as of another user's."""
    try:
        return {s.laddr.port for s in process.net_connections("tcp") if s.status == psutil.CONN_LISTEN}
    except (psutil.Error, OSError) as error:
        return set() if isinstance(error, psutil.NoSuchProcess) else None


def listens(port: int, processes: Iterable[psutil.Process]) -> bool | None:
    """None if that cannot be seen of them all, or there are none to see, as from another sandbox."""
    seen = []
    # Each is slow to ask, and a server is usually the youngest.
    for process in sorted(processes, key=lambda process: -process.pid):
        if (ports := listening_ports(process)) and port in ports:
            return True
        seen.append(ports is not None)
    return False if seen and all(seen) else None


def holder_of(port: int) -> psutil.Process | None:
    try:
        sockets = [s for s in psutil.net_connections("tcp") if s.status == psutil.CONN_LISTEN and s.laddr]
        return next((psutil.Process(s.pid) for s in sockets if s.pid and s.laddr and s.laddr.port == port), None)
    except (psutil.Error, OSError):
        # macOS lists all sockets only for root.
        return next((process for process in psutil.process_iter() if listens(port, [process])), None)


def name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except psutil.Error:
        return ""


def describe(process: psutil.Process | None) -> str:
    return f"process {process.pid} ({quote(name_of(process), 40)})" if process else "another process"
