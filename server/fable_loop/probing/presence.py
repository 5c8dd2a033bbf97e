"""Whether files that exist are ready: no longer being written, or for a socket, listened on. These calls block."""

import errno
import os
import re
import signal
import socket
import stat
import sys
from contextlib import suppress

from fable_loop.admission.files import check_file
from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.text import quote
from fable_loop.probing.logfile import SETTLED
from fable_loop.probing.logplace import opened
from fable_loop.probing.renames import RENAMED

# A stalled download keeps its file open. So does a server its log, so that cannot be waited out.
_SETTLED_THOUGH_OPEN = 10.0
_FILES_ASKED = 20
# Any other empty file, such as out.csv, may be about to get its first row.
_MARKER = re.compile(r"^\.?[^.]*$|done|ready|success|finish|complete|marker|\.(?:ok|flag|stamp|lock)$", re.IGNORECASE)


def stillness_needed(files: dict[str, os.stat_result], permit: Permit) -> float:
    """For how long they must not have changed."""
    regular = [path for path, info in files.items() if stat.S_ISREG(info.st_mode)]
    newest = sorted(regular, key=lambda path: files[path].st_mtime)[-_FILES_ASKED:]
    writers = {_has_writer(path, permit) for path in newest}
    if True in writers:
        return _SETTLED_THOUGH_OPEN
    folders = [path for path, info in files.items() if stat.S_ISDIR(info.st_mode)]
    # Asked again, as a writer may have come and gone meanwhile.
    return 0.0 if None not in writers and all(map(_looks_finished, regular + folders)) else SETTLED


def _looks_finished(path: str) -> bool:
    """An empty marker, or a file that was renamed or given its time after the last write."""
    info = os.stat(path)
    is_marker = stat.S_ISREG(info.st_mode) and not info.st_size and bool(_MARKER.search(os.path.basename(path)))
    return is_marker or info.st_ctime_ns > info.st_mtime_ns or path in RENAMED


def _has_writer(path: str, permit: Permit) -> bool | None:
    """None if the system does not say. Linux refuses its owner a read lease on a file that is open for writing."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError, LookFailed), opened(path, permit) as open_file:
            # A writer that comes before we close it raises this signal, which unlike the usual one is harmless.
            fcntl.fcntl(open_file.file, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(open_file.file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(open_file.file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            except BlockingIOError:
                return True
            return False
    return None


def is_dead_socket(path: str, info: os.stat_result, permit: Permit) -> bool:
    """A daemon that was killed leaves its socket's file behind."""
    if sys.platform == "win32" or not stat.S_ISSOCK(info.st_mode):
        return False
    if reason := check_file(os.path.realpath(path), permit):
        raise LookFailed(probe_error(reason, "not read"))
    with socket.socket(socket.AF_UNIX) as client:
        client.setblocking(False)
        try:
            client.connect(path)
        except (ConnectionRefusedError, FileNotFoundError):
            return True
        except OSError as error:
            # Its queue is full, or it takes datagrams: either way something is there.
            if error.errno not in (errno.EAGAIN, errno.EINPROGRESS, errno.EPROTOTYPE):
                detail = f"Cannot connect to the socket {quote(path)}: {error.strerror or error}."
                raise LookFailed(probe_error(detail, "not connected")) from None
    return False
