"""Which files were renamed into place, and so are whole. Only Linux says.

A file's own times cannot tell within one tick of their clock, and `watchfiles` reports a rename as it does a new file.
"""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

if sys.platform == "linux":
    from inotify_simple import INotify, flags

# They are watched until the process ends, and a user has only so many watches.
_MOST_FOLDERS = 100


class _Renames:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: Any = None
        self._folders: dict[int, str] = {}
        self._paths: set[str] = set()

    def watch(self, folder: str) -> None:
        with self._lock, suppress(OSError):
            self._read()
            if sys.platform == "linux" and len(self._folders) < _MOST_FOLDERS:
                self._events = self._events or INotify()
                kinds = flags.MODIFY | flags.MOVE_SELF | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE
                self._folders[self._events.add_watch(folder, kinds)] = folder

    def __contains__(self, path: str) -> bool:
        """Whether a rename is the last thing that happened to it."""
        with self._lock:
            self._read()
            return path in self._paths

    def _read(self) -> None:
        if sys.platform == "linux" and self._events:
            for event in self._events.read(timeout=0):
                path = os.path.join(self._folders.get(event.wd, ""), event.name)
                if event.mask & flags.MOVED_TO:
                    self._paths.add(path)
                elif event.name:
                    self._paths.discard(path)
                else:
                    # Events were lost, or a folder has gone.
                    self._paths.clear()


RENAMED = _Renames()
