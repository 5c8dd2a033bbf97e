"""Jobs, for the fronts. It is apart from the service, so that `fable-loop start` returns quickly."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fable_loop.config.paths import Paths
from fable_loop.core.durations import DAY, show_instant
from fable_loop.core.errors import FableLoopError, Refusal
from fable_loop.core.jobs import OUTCOMES, Job
from fable_loop.core.search import Query, telling_line
from fable_loop.core.text import one_line
from fable_loop.core.types import Json
from fable_loop.store.job_folder import JobFolder, Jobs

if TYPE_CHECKING:
    from fable_loop.runtime.job_control import Launch as Launch

RUNNING, RECENT = 30, 10
_LAST_LINES, _END = 15, 2**14


def _summary(folder: JobFolder, job: Job) -> Json:
    status, ending = folder.status()
    ended_at = ending.at if ending else time.time() if status == "running" else None
    return {
        "job_id": job.id,
        "command": one_line(job.command, 300),
        "cwd": one_line(job.cwd, 300),
        "status": status,
        "ending": ending and ending.words,
        "exit_code": ending.code if ending and ending.code >= 0 else None,
        "signal": -ending.code if ending and ending.code < 0 else None,
        "started_at": show_instant(job.started_at),
        "elapsed_seconds": ended_at and round(max(0.0, ended_at - job.started_at), 3),
    }


def listing(jobs: Jobs) -> list[Json]:
    """Those that run, and the latest of the others."""
    running: list[JobFolder] = []
    others: list[JobFolder] = []
    for folder in sorted(jobs.folders(), key=JobFolder.changed_at, reverse=True):
        (running if not folder.has_ending() and folder.is_supervised() else others).append(folder)
    return [_summary(folder, job) for folder in running[:RUNNING] + others[:RECENT] if (job := folder.job())]


def matching(jobs: Jobs, query: Query, redact: Callable[[str], str]) -> list[Json]:
    """Newest first. A failed job is also found by the last lines of its output."""
    found = []
    for folder in jobs.folders():
        if not (job := folder.job()):
            continue
        summary = _summary(folder, job)
        outcome, until = OUTCOMES[summary["status"]], job.started_at + (summary["elapsed_seconds"] or 0)
        if not query.admits(outcome, until):
            continue
        why, named = None, [job.command, summary["ending"] or ""]
        is_match = query.text == job.id or query.is_in(named)
        if not is_match and outcome in ("failure", "error") and query.is_in([*named, output := folder.output(_END)]):
            # Or a search could guess at a secret in it.
            lines = redact(output).splitlines()
            is_match, why = query.is_in([*named, *lines]), telling_line(lines, query)
        if is_match:
            found.append({**summary, "created_at": summary["started_at"], "why": why and one_line(why)})
    return sorted(found, key=lambda each: each["created_at"], reverse=True)


def record(jobs: Jobs, job_id: str, redact: Callable[[str], str]) -> Json:
    folder, job = jobs.find(job_id)
    summary, lines = _summary(folder, job), redact(folder.output(_END)).splitlines()[-_LAST_LINES:]
    return {**summary, "last_lines": [line[:300] for line in lines]}


@contextmanager
def launching(argv: Sequence[str], cwd: str = ".", *, awaits_ready: bool = False, port: int = 0) -> Iterator["Launch"]:
    """A job in that folder, which is forgotten unless the block runs it."""
    from fable_loop.runtime.job_control import prepare

    if sys.platform == "win32":
        raise Refusal("Jobs need Linux, macOS or WSL.")
    paths = Paths.of_user()
    jobs = Jobs.of(paths, Path(os.path.expanduser(cwd)))
    try:
        launch = prepare(jobs, paths.state / "jobs", argv, awaits_ready=awaits_ready, port=port)
    except OSError as error:
        raise Refusal(f"A job cannot be kept in {paths.state}: {error.strerror}. {paths.how_to_write()}.") from None
    try:
        yield launch
    finally:
        launch.discard_unless_run()
    _prune_daily(jobs, paths)


def _prune_daily(jobs: Jobs, paths: Paths) -> None:
    """For whoever only starts jobs. Reading the config would slow every start."""
    stamp, now = paths.state / "jobs" / "lock", time.time()
    with suppress(OSError, FableLoopError):
        if stamp.stat().st_mtime < now - DAY:
            from fable_loop.config.settings import load_config

            os.utime(stamp)
            jobs.prune(now - load_config(paths.config).keep_records)


def mark_ready(launch: "Launch") -> None:
    """For waits that cannot reach the job's network."""
    with suppress(OSError):
        launch.folder.mark_ready()


def summary(launch: "Launch") -> Json:
    return _summary(launch.folder, launch.job)


def stop(job_id: str) -> Json:
    from fable_loop.runtime import job_control

    folder, job = Jobs.of(paths := Paths.of_user(), Path.cwd()).find(job_id)
    try:
        had_processes = job_control.stop(folder, job)
    except OSError as error:
        raise FableLoopError(f"{job.id} cannot be asked to stop: {error.strerror}. {paths.how_to_write()}.") from None
    return {**_summary(folder, job), "had_processes": had_processes}
