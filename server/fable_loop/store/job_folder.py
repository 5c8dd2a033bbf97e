"""Jobs on disk: a folder each, since a sandboxed command and the MCP server share nothing but files.

The supervisor holds the folder's lock for as long as it lives, and writes the ending by rename. So a held lock is
a running job, and a free one with no ending is a lost job. A sandboxed command may have written a folder, so no link
in one is followed, and nothing read from one is run or signalled.
"""

import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TypeVar

from fable_loop.config.paths import Paths
from fable_loop.config.sandbox import WORKSPACE_STATE
from fable_loop.core.errors import Refusal
from fable_loop.core.ids import plain_id
from fable_loop.core.jobs import JOB_ID, Ending, Job, Status
from fable_loop.core.text import quote

T = TypeVar("T", Job, Ending)
# Output is kept in numbered parts of about this size: the first, and the last two.
PART = 2 * 2**20
_ABOUT, _ENDING, _LOCK, _STOP, _READY = "job.json", "ending.json", "lock", "stop", "ready"
_LAST_TIME = 2.0**37
_PLAIN = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def take_lock(descriptor: int, *, shared: bool = False, wait: bool = False) -> bool:
    """It lasts until every copy of the descriptor is closed, however its process ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
    return True


@dataclass(frozen=True)
class JobFolder:
    path: Path

    def create(self, job: Job) -> int:
        """Returns the held lock, for the supervisor to inherit."""
        self.path.mkdir(mode=0o700)
        take_lock(lock := self._create(_LOCK))
        os.close(self.begin_part(0))
        self.describe(job)
        return lock

    def describe(self, job: Job) -> None:
        self._write(_ABOUT, job)

    def job(self) -> Job | None:
        job = self._load(_ABOUT, Job)
        return job if job and job.id == self.path.name else None

    def status(self) -> tuple[Status, Ending | None]:
        # The lock first: the ending is written before it is let go.
        supervised, ending = self.is_supervised(), self._load(_ENDING, Ending)
        return ending.status if ending else "running" if supervised else "lost", ending

    def is_supervised(self) -> bool:
        try:
            with open(os.open(self.path / _LOCK, os.O_RDONLY | _PLAIN), "rb") as lock:
                return not take_lock(lock.fileno(), shared=True)
        except OSError:
            return False

    def changed_at(self) -> float:
        """When it ended, or else about when it started."""
        try:
            return self.path.stat().st_mtime
        except OSError:
            return 0.0

    def has_ending(self) -> bool:
        return os.path.lexists(self.path / _ENDING)

    def end(self, ending: Ending) -> None:
        self._write(_ENDING, ending)

    def ask_to_stop(self) -> None:
        os.close(self._create(_STOP))

    def is_asked_to_stop(self) -> bool:
        """Deleting the folder asks too, as nothing could stop the job after that."""
        return os.path.lexists(self.path / _STOP) or not os.path.lexists(self.path / _LOCK)

    def mark_ready(self) -> None:
        os.close(self._create(_READY))

    def is_ready(self) -> bool:
        return os.path.lexists(self.path / _READY)

    def part(self, number: int) -> Path:
        return self.path / f"output.{number}"

    def parts(self) -> list[int]:
        with suppress(OSError):
            endings = (name.removeprefix("output.") for name in os.listdir(self.path))
            return sorted(int(ending) for ending in endings if ending.isdecimal())
        return []

    def output_end(self) -> int:
        """About how many bytes it has written."""
        with suppress(OSError, IndexError):
            return (last := self.parts()[-1]) * PART + self.part(last).stat().st_size
        return 0

    def begin_part(self, number: int) -> int:
        if number > 2:
            self.part(number - 2).unlink(missing_ok=True)
        return self._create(self.part(number).name)

    def output(self, most: int = 4 * PART) -> str:
        """The last `most` bytes of what is kept, not yet redacted."""
        data, following = b"", None
        for number in reversed(self.parts()[-4:]):
            if following and following > number + 1:
                data = b"[fable-loop: about %d MB of output is left out here]\n%s" % (
                    (following - number - 1) * PART // 2**20,
                    data,
                )
            data, following = self._read(self.part(number).name, most - len(data)) + data, number
        # A line that was cut may begin inside a secret.
        return (data.partition(b"\n")[2] or data if len(data) >= most else data).decode(errors="replace")

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _create(self, name: str) -> int:
        return os.open(self.path / name, os.O_CREAT | os.O_WRONLY | os.O_APPEND | _PLAIN, 0o600)

    def _write(self, name: str, value: Job | Ending) -> None:
        with open(self._create(f"{name}.new"), "w") as draft:
            json.dump(asdict(value), draft)
        os.replace(self.path / f"{name}.new", self.path / name)

    def _read(self, name: str, last: int) -> bytes:
        with suppress(OSError), open(os.open(self.path / name, os.O_RDONLY | _PLAIN), "rb") as file:
            if last > 0 and stat.S_ISREG((info := os.fstat(file.fileno())).st_mode):
                file.seek(max(0, info.st_size - last))
                return file.read(last)
        return b""

    def _load(self, name: str, kind: type[T]) -> T | None:
        with suppress(ValueError, TypeError, RecursionError):
            value = kind(**json.loads(self._read(name, 2**16)))
            parts = [(getattr(value, field.name), field.type) for field in fields(value)]
            if all(type(part) is wanted and (wanted is not float or 0 < part < _LAST_TIME) for part, wanted in parts):
                return value
        return None


@dataclass(frozen=True)
class Jobs:
    """Those in the state folder, and those that sandboxed commands left in the project or a folder above it."""

    state: Path
    project: Path

    @classmethod
    def of(cls, paths: Paths, project: Path) -> "Jobs":
        return cls(paths.read_only_state or paths.state, project)

    def find(self, job_id: str) -> tuple[JobFolder, Job]:
        name = plain_id(job_id)
        for root in self.roots() if JOB_ID.fullmatch(name) else ():
            if not (root / name).is_symlink() and (job := (folder := JobFolder(root / name)).job()):
                return folder, job
        raise Refusal(
            f"There is no job {quote(job_id, 60)}. `fable-loop start -- COMMAND` in your shell starts one, "
            "and list_loops shows the running and recent ones."
        )

    def folders(self) -> Iterator[JobFolder]:
        for root in self.roots():
            with suppress(OSError), os.scandir(root) as entries:
                for entry in entries:
                    if JOB_ID.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                        yield JobFolder(Path(entry.path))

    def prune(self, before: float) -> None:
        for folder in self.folders():
            if folder.changed_at() < before and not folder.is_supervised():
                folder.remove()

    def roots(self) -> list[Path]:
        project = Path(os.path.realpath(self.project))
        near = (folder / WORKSPACE_STATE / "jobs" for folder in (project, *project.parents))
        own = Path(os.path.realpath(self.state / "jobs"))
        return [own, *(root for root in near if root != own and is_ours(root))]


def is_ours(root: Path) -> bool:
    """Not behind a link, and not another user's in a shared folder such as /tmp."""
    try:
        is_mine = sys.platform == "win32" or root.stat().st_uid == os.getuid()
    except OSError:
        return False
    return is_mine and os.path.realpath(root) == str(root)
