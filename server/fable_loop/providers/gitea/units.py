"""From Gitea's runs, jobs and statuses to one snapshot. No I/O."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from fable_loop.core.text import quote
from fable_loop.providers.forge.snapshot import Note, Pull, Requirement, Result, Snapshot, Unit, epoch, having
from fable_loop.providers.gitea.shapes import ACTIONS_USER, Branch, Job, PullRequest, Run, Status

_RESULTS: dict[str, Result] = {
    **dict.fromkeys(("pending", "queued", "waiting", "blocked", "in_progress", "running"), "running"),
    "success": "passed",
    "warning": "passed",
    "skipped": "skipped",
    "failure": "failed",
    "error": "failed",
    "cancelled": "cancelled",
}
# A job's status has no state for the first, and on older servers none for the second.
_DESCRIBED = {("failure", "Has been cancelled"): "cancelled", ("success", "Has been skipped"): "skipped"}
_NOT_BY_THE_PUSH = {
    *("schedule", "workflow_dispatch", "workflow_run", "create", "delete", "fork", "release", "package", "wiki"),
    *("issues", "issue_assign", "issue_label", "issue_milestone", "issue_comment", "pull_request_comment"),
}
# Actions writes a status for each job: "WORKFLOW / JOB (EVENT)", with a link to the job.
_JOB_CONTEXT = re.compile(r"(.*/ .+) \([a-z_]+\)")
_JOB_LINK = re.compile(r"/actions/runs/(\d+)/jobs/\d+")
_MOST_CHOICES = 4


@dataclass(frozen=True)
class Contexts(Requirement):
    """A required pattern, with the keys of what stands behind the statuses that it matches."""

    keys: frozenset[str] = frozenset()

    def is_met_by(self, unit: Unit) -> bool:
        return unit.key in self.keys


def cause(run: Run) -> str:
    # Gitea calls a scheduled run a push. No real push by Actions' own user starts a run.
    if run.event == "push" and run.actor and run.actor.id == ACTIONS_USER:
        return "schedule"
    return (run.trigger_event or run.event).removesuffix("_sync")


def counts(run: Run) -> bool:
    return cause(run) not in _NOT_BY_THE_PUSH


def latest(runs: Iterable[Run], statuses: Sequence[Status]) -> list[Run]:
    """A newer run of a workflow replaces an older one, unless a status still speaks for that."""
    runs = sorted(runs, key=lambda run: run.id)
    newest = {(run.path, run.branch, cause(run)): run for run in runs}
    spoken_for = set(map(_run_number, statuses))
    return [run for run in runs if run in newest.values() or run.number in spoken_for]


def snapshot(
    runs: Sequence[Run],
    jobs: Mapping[int, Sequence[Job]],
    statuses: Sequence[Status],
    base: Branch | None,
    *,
    from_fork: bool,
) -> Snapshot:
    counted, left_out = [], []
    # What stands behind each status: its job, which tells more and sooner, or else itself.
    behind = {status.context: status_unit(status) for status in statuses}
    for run in latest(runs, statuses):
        unit = run_unit(run, jobs.get(run.id, ()), statuses, from_fork=from_fork)
        own = [status for status in statuses if _run_number(status) == run.number]
        if not counts(run):
            left_out.append(unit)
            behind |= {status.context: unit for status in own}
        elif unit.jobs or not _is_told_by(unit, [behind[status.context] for status in own]):
            counted.append(unit)
            behind |= {status.context: job for status in own if (job := _job_of(status, unit.jobs))}
    outside = [unit for unit in behind.values() if unit.kind == "status"]
    warned = tuple(unit.name for unit in outside if unit.raw == "warning")
    return Snapshot(
        units=(*counted, *outside),
        left_out=tuple(left_out),
        required=tuple(_required(base, behind)),
        notes=(("Passed with a warning" if warned else "", warned), *about_runners(counted)),
    )


def about_runners(runs: Iterable[Unit]) -> tuple[Note, ...]:
    """With no runner for its labels, a job stays queued for ever."""
    queued = [job for run in runs for job in run.jobs if job.says]
    return tuple((f"{quote(job.title, 70)} {job.says}.", ()) for job in queued[:2])


def run_unit(run: Run, jobs: Sequence[Job], statuses: Sequence[Status], *, from_fork: bool = False) -> Unit:
    result, event = _RESULTS.get(run.state, "unknown"), cause(run)
    name = _workflow_name(run, jobs, statuses)
    # Only a run that has passed shows that its failed job was allowed to fail.
    shared = Unit("job", 0, "", result, parent=name, run_id=run.id, event=event, may_fail=result == "passed" or None)
    unit = Unit(
        "run",
        run.id,
        name,
        result,
        run.state,
        link=run.html_url,
        began=epoch(run.started_at),
        ended=epoch(run.completed_at),
        jobs=tuple(_job_unit(job, shared, run) for job in jobs),
        attempt=max([1, *(job.attempt for job in jobs)]),
        run_id=run.id,
        path=run.file,
        event=event,
        version=str([each.completed_at for each in (run, *jobs)]),
    )
    return replace(unit, result="blocked", why="awaits approval") if _awaits_approval(run, jobs, from_fork) else unit


def status_unit(status: Status) -> Unit:
    raw = _DESCRIBED.get((status.status, status.description), status.status)
    return Unit(
        "status",
        status.id,
        status.context,
        _RESULTS.get(raw, "unknown"),
        raw,
        link=status.target_url,
        began=epoch(status.created_at),
        says=status.description,
        version=str(status.id),
    )


def as_pull(request: PullRequest) -> Pull:
    head, state = request.head, "merged" if request.merged else request.state
    return Pull(
        request.number, state, head.sha, head.ref, request.base.ref, link=request.html_url, source=request.source
    )


def without_event(context: str) -> str:
    return found[1] if (found := _JOB_CONTEXT.fullmatch(context)) else context


def _job_unit(job: Job, shared: Unit, run: Run) -> Unit:
    is_queued = job.state == ("queued" if run.need_approval is None else "waiting")
    return replace(
        shared,
        id=job.id,
        name=job.name,
        result=_RESULTS.get(job.state, "unknown"),
        raw=job.state,
        link=job.html_url or run.html_url,
        began=epoch(job.started_at),
        ended=epoch(job.completed_at),
        says=f"waits for a runner labelled {quote(', '.join(job.labels), 60)}" if is_queued else "",
    )


def _awaits_approval(run: Run, jobs: Sequence[Job], from_fork: bool) -> bool:
    if run.need_approval is not None:
        return run.need_approval and run.state == "blocked"
    # A job is also "waiting" behind `needs:`, but then some other job is not. Their run may be "queued".
    return from_fork and {each.state for each in jobs or (run,)} == {"waiting"}


def _run_number(status: Status) -> int | None:
    """None unless Actions wrote it for a job. A status that a step posts may link to its run too."""
    found = _JOB_CONTEXT.fullmatch(status.context) and _JOB_LINK.search(status.target_url)
    return int(found[1]) if found else None


def _job_of(status: Status, jobs: Iterable[Unit]) -> Unit | None:
    named = (job for job in jobs if without_event(status.context).endswith(f"/ {job.name}"))
    return max(named, key=lambda job: len(job.name), default=None)


def _workflow_name(run: Run, jobs: Sequence[Job], statuses: Sequence[Status]) -> str:
    """Only its jobs' statuses have it."""
    titles = [without_event(status.context) for status in statuses if _run_number(status) == run.number]
    names = (title.removesuffix(end) for job in jobs for title in titles if title.endswith(end := f" / {job.name}"))
    return min(names, key=len, default=run.file)


def _is_told_by(run: Unit, statuses: Sequence[Unit]) -> bool:
    """Where jobs are not listed, their statuses stand in for a run once they account for its result."""
    return not run.is_unfinished and bool(having(run.result, statuses))


def _required(base: Branch | None, behind: Mapping[str, Unit]) -> Iterable[Requirement]:
    for pattern in base.status_check_contexts if base and base.enable_status_check else ():
        yield Contexts(pattern, keys=frozenset(unit.key for name, unit in behind.items() if _matches(pattern, name)))


def _matches(pattern: str, context: str) -> bool:
    """Gitea's globs have {this,that} too."""
    if pattern == context:
        return True
    if found := re.fullmatch(r"([^{}]*)\{([^{}]*)\}(.*)", pattern) if pattern.count("{") <= _MOST_CHOICES else None:
        return any(_matches(found[1] + choice + found[3], context) for choice in found[2].split(","))
    return fnmatchcase(context, re.sub(r"\\(.)", lambda escaped: glob.escape(escaped[1]), pattern))
