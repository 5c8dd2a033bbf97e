"""Which files were renamed into place, and so are whole. Only Linux says.

A file's own times cannot tell within one tick of their clock, and `watchfiles` reports a rename as it does a new file.
"""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress

_MODIFIED, _MOVED_FROM, _MOVED_TO, _DELETED = 0x2, 0x40, 0x80, 0x200
# The watch, the kind of event, a cookie, and the length of the name that follows.
_EVENT = struct.Struct("iIII")
# They are watched until the process ends, and a user has only so many watches.
_MOST_FOLDERS = 100


class _Renames:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue = -1
        self._folders: dict[int, str] = {}
        self._paths: set[str] = set()

    def watch(self, folder: str) -> None:
        with self._lock:
            self._read()
            if sys.platform == "linux" and len(self._folders) < _MOST_FOLDERS:
                libc, events = ctypes.CDLL(None), _MODIFIED | _MOVED_FROM | _MOVED_TO | _DELETED
                if self._queue < 0:
                    self._queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
                self._folders[libc.inotify_add_watch(self._queue, os.fsencode(folder), events)] = folder

    def __contains__(self, path: str) -> bool:
        """Whether a rename is the last thing that happened to it."""
        with self._lock:
            self._read()
            return path in self._paths

    def _read(self) -> None:
        for watch, kind, name in _events(self._queue):
            path = os.path.join(self._folders.get(watch, ""), name)
            if kind & _MOVED_TO:
                self._paths.add(path)
            elif name:
                self._paths.discard(path)
            else:
                # Events were lost, or a folder has gone.
                self._paths.clear()


def _events(queue: int) -> Iterator[tuple[int, int, str]]:
    with suppress(OSError):
        while data := os.read(queue, 2**16):
            at = 0
            while at < len(data):
                watch, kind, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                yield watch, kind, os.fsdecode(data[at - length : at].rstrip(b"\0"))


RENAMED = _Renames()
