"""Hearing that a file has changed or a process has ended. The system may stay silent, so polling goes on."""

import atexit
import logging
import os
import select
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import anyio
import anyio.lowlevel

from fable_loop.probing.globs import is_glob

# How often the watcher's thread asks for events, which arrive after one or two such steps.
_STEP_MS = 20
# A folder stays watched this long after its last use, since each change of folders sets the watch up anew.
_LINGER = 5.0
_log = logging.getLogger(__name__)


async def first_of(*waits: Callable[[], Awaitable[object]]) -> None:
    async def run(wait: Callable[[], Awaitable[object]]) -> None:
        await wait()
        tasks.cancel()

    async with anyio.create_task_group() as tasks:
        for wait in waits:
            tasks.start_soon(run, wait)


async def process_ended(pid: int) -> None:
    """Where the system cannot tell us, it never returns."""
    try:
        with _exit_of(pid) as descriptor:
            await anyio.wait_readable(descriptor)
    except ProcessLookupError:
        return
    except (OSError, AttributeError):
        await anyio.sleep_forever()


@contextmanager
def _exit_of(pid: int) -> Iterator[int]:
    with ExitStack() as stack:
        if sys.platform == "linux":
            stack.callback(os.close, descriptor := os.pidfd_open(pid))
            yield descriptor
        elif sys.platform == "win32":
            raise OSError("there is no descriptor for a process")
        else:
            queue = stack.enter_context(closing(select.kqueue()))
            queue.control([select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)], 0)
            yield queue.fileno()


async def file_changed(paths: Iterable[str], has_changed: Callable[[], Awaitable[bool]]) -> None:
    """Return once `has_changed` says so. It is asked at once, and after each event on a path or the way to it."""
    paths = tuple(paths)
    while True:
        places = await anyio.to_thread.run_sync(_places, paths, abandon_on_cancel=True)
        with _WATCHER.listening(_Listener(places)) as listener:
            if await has_changed():
                return
            await listener.event.wait()


def _places(paths: tuple[str, ...]) -> frozenset[tuple[str, str]]:
    """The nearest folder that exists, and the name in it. A watch on the file itself would not outlive a rename."""
    places = set()
    for path in map(Path, {*paths, *map(os.path.realpath, paths)}):
        below = next((each for each in (path, *path.parents) if os.path.isdir(each.parent)), path)
        places.add((os.path.realpath(below.parent), below.name))
    return frozenset(places)


@dataclass(eq=False)
class _Listener:
    places: frozenset[tuple[str, str]]
    event: anyio.Event = field(default_factory=anyio.Event)
    token: anyio.lowlevel.EventLoopToken = field(default_factory=anyio.lowlevel.current_token)

    def cares_for(self, changed: set[tuple[str, str]]) -> bool:
        globs = [(folder, name) for folder, name in self.places if is_glob(name)]
        matches = (folder == at and fnmatchcase(name, glob) for at, glob in globs for folder, name in changed)
        return not self.places.isdisjoint(changed) or any(matches)

    def wake(self) -> None:
        with suppress(RuntimeError):
            anyio.from_thread.run_sync(self.event.set, token=self.token)


class _Watcher:
    """One thread and one watch for the whole process, as a user may have only about a hundred watches."""

    def __init__(self) -> None:
        self._lock, self._outdated = threading.Lock(), threading.Event()
        self._listeners: set[_Listener] = set()
        self._last_used: dict[str, float] = {}
        self._thread: threading.Thread | None = None
        self._is_new = self._closing = False

    @contextmanager
    def listening(self, listener: _Listener) -> Iterator[_Listener]:
        folders = {folder for folder, _ in listener.places}
        with self._lock:
            self._listeners.add(listener)
            if not folders <= self._last_used.keys():
                self._outdated.set()
            self._last_used.update(dict.fromkeys(folders, time.monotonic()))
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="fable-loop-watch", daemon=True)
                self._thread.start()
                atexit.register(self._close, self._thread)
        try:
            yield listener
        finally:
            with self._lock:
                self._listeners.remove(listener)

    def is_set(self) -> bool:
        """The watch asks this at each step, whether to stop. By the first it is in place, and may have missed some."""
        if self._is_new:
            self._is_new = False
            self._wake(lambda listener: True)
        return self._outdated.is_set()

    def _run(self) -> None:
        while self._outdated.wait():
            self._outdated.clear()
            if self._closing:
                return
            try:
                self._watch(self._folders())
            except Exception:
                _log.debug("Files cannot be watched", exc_info=True)
                self._outdated.wait(_LINGER)
                self._outdated.set()

    def _watch(self, folders: set[str]) -> None:
        import watchfiles

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        if not (present := list(filter(os.path.isdir, folders))):
            return
        self._is_new = True
        for changes in watchfiles.watch(
            *present,
            watch_filter=None,
            debounce=1,
            step=_STEP_MS,
            stop_event=self,
            yield_on_timeout=True,
            force_polling=False,
            recursive=False,
        ):
            changed = {os.path.split(path) for _, path in changes}
            self._wake(lambda listener: listener.cares_for(changed))  # noqa: B023
            # A watch does not follow a folder that is deleted and made again.
            if removed := folders & {path for change, path in changes if change == watchfiles.Change.deleted}:
                self._forget(removed)
            if self._folders() != folders:
                self._outdated.set()

    def _forget(self, folders: set[str]) -> None:
        with self._lock:
            self._last_used = {folder: at for folder, at in self._last_used.items() if folder not in folders}
        self._outdated.set()
        self._wake(lambda listener: any(folder in folders for folder, _ in listener.places))

    def _folders(self) -> set[str]:
        with self._lock:
            in_use, stale = (
                {folder for each in self._listeners for folder, _ in each.places},
                time.monotonic() - _LINGER,
            )
            self._last_used = {folder: at for folder, at in self._last_used.items() if folder in in_use or at > stale}
            return set(self._last_used)

    def _wake(self, is_concerned: Callable[[_Listener], bool]) -> None:
        with self._lock:
            listeners = list(self._listeners)
        for listener in filter(is_concerned, listeners):
            listener.wake()

    def _close(self, thread: threading.Thread) -> None:
        """A thread that is still in the library's native code when Python ends can abort the process."""
        self._closing = True
        self._outdated.set()
        thread.join(1)


_WATCHER = _Watcher()
