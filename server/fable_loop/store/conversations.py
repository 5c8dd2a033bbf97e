"""What each conversation with an agent has still to hear of: a folder for it, and in that a file for each id.

They are files because a hook must find out in milliseconds that there is nothing, and a sandboxed command can share
nothing else. Whoever deletes a file has the right to tell its news, so each piece is told once.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fable_loop.config.files import write_private
from fable_loop.config.paths import Paths
from fable_loop.core.durations import DAY
from fable_loop.core.ids import id_pattern, plain_id
from fable_loop.core.jobs import JOB_ID
from fable_loop.store.job_folder import Jobs, is_ours, take_lock

_AWAITED_ID = id_pattern("loop", "job", "monitor")
KEY = re.compile(r"[\w-]{1,100}", re.ASCII)
_FOLDER, _WATCHER = "conversations", "watcher"
_KEPT = 30 * DAY


@dataclass(frozen=True)
class Conversation:
    paths: Paths
    project: Path
    # The client's own id for it, matching KEY.
    key: str

    def awaited(self) -> dict[str, str]:
        """Each id, with the last event that was told if it is a monitor's."""
        found = {name: "" for folder in self._in_workspace() for name in _names(folder) if JOB_ID.fullmatch(name)}
        for name in filter(_AWAITED_ID.fullmatch, _names(self._own)):
            with suppress(OSError):
                found[name] = (self._own / name).read_text() if name.startswith("monitor_") else ""
        return found

    def add(self, some_id: str, told: str = "") -> bool:
        """False if it could not be noted where those who tell news will look."""
        if self.paths.read_only_state and not JOB_ID.fullmatch(some_id):
            return False
        try:
            write_private(_made(self.paths.state / _FOLDER / self.key) / some_id, told)
        except OSError:
            return False
        return True

    def take(self, some_id: str) -> bool:
        """True for just one of those who try."""
        taken = False
        for folder in (self._own, *self._in_workspace()):
            with suppress(OSError):
                (folder / some_id).unlink()
                taken = True
        return taken

    def forget(self, written_id: str) -> None:
        """The agent ends it itself, so that is no news. What it wrote names a file only if it is awaited."""
        if (name := plain_id(written_id)) in self.awaited():
            self.take(name)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Shows other processes, sandboxed ones too, that this one will wake the conversation."""
        with open(_made(self._own) / _WATCHER, "w") as lock:
            take_lock(lock.fileno(), shared=True, wait=True)
            yield

    def has_watcher(self) -> bool:
        with suppress(OSError), open(self._own / _WATCHER) as lock:
            return not take_lock(lock.fileno())
        return False

    @property
    def _own(self) -> Path:
        return _root(self.paths) / self.key

    def _in_workspace(self) -> list[Path]:
        """A sandboxed command may have written these, so only the names of jobs are read from them."""
        roots = Jobs.of(self.paths, self.project).roots()[1:]
        return [folder for root in roots if is_ours(folder := root.parent / _FOLDER / self.key)]


@dataclass(frozen=True)
class ClientProcess:
    """One in which our hooks run, with a person in front of it. It shows one conversation at a time."""

    paths: Paths
    pid: int

    def show(self, key: str, hook: str = "") -> None:
        """`hook` names the one hook that may wake it."""
        if not self._file.exists():
            _prune(self._file.parent)
        write_private(self._file, f"{key} {hook}")

    def showing(self, since: float = 0.0) -> tuple[str, str]:
        """Empty if nothing was said after `since`: an earlier process may have had the same id."""
        with suppress(OSError):
            key, _, hook = self._file.read_text().partition(" ")
            if self._file.stat().st_mtime >= since:
                return key, hook
        return "", ""

    @property
    def _file(self) -> Path:
        return _root(self.paths) / f"client.{self.pid}"


def _root(paths: Paths) -> Path:
    return (paths.read_only_state or paths.state) / _FOLDER


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def _made(folder: Path) -> Path:
    if not folder.exists():
        _prune(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _prune(root: Path) -> None:
    for folder in (root.parent, root):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in root.iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
