"""From GitHub's three accounts of a commit to one snapshot."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fable_loop.core.text import quote
from fable_loop.providers.forge.snapshot import SUPERSEDED, Result, Unit, epoch, having
from fable_loop.providers.github.shapes import Annotation, Check, Gate, Run, Status
from fable_loop.providers.github.workflow import Entry, may_fail

PULL_EVENTS = ("pull_request", "pull_request_target")
_EVENTS = ("push", "merge_group", *PULL_EVENTS)
_JOB_LINK = re.compile(r"/actions/runs/(\d{1,18})/jobs?/")
_UNFINISHED = ("requested", "queued", "pending", "waiting", "in_progress")
_CONCLUSIONS: dict[str | None, Result] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "skipped",
    "failure": "failed",
    "timed_out": "failed",
    "startup_failure": "failed",
    "cancelled": "cancelled",
    "action_required": "blocked",
}
_STATES: dict[str, Result] = {"success": "passed", "pending": "running", "failure": "failed", "error": "failed"}
TIMED_OUT, NO_RUNNER = "hit its time limit", "was not picked up by any runner"
_REPLACED = "was cancelled for a newer run in its concurrency group"
# Only a job's annotations tell why it was cancelled.
_REASONS = {
    "exceeded the maximum execution time": TIMED_OUT,
    "not acquired by runner": NO_RUNNER,
    "higher priority waiting request": _REPLACED,
    "run was canceled by": "was cancelled by a person",
}


@dataclass
class Facts:
    """What was read. The later fields are filled in only when a result calls for them."""

    runs: Sequence[Run] = ()
    checks: Sequence[Check] = ()
    statuses: Sequence[Status] = ()
    # Jobs by run, when the token cannot read checks.
    jobs: dict[int, Sequence[Check]] = field(default_factory=dict)
    workflows: Mapping[str, list[Entry]] = field(default_factory=dict)
    # Why a job was cancelled, by its id.
    reasons: Mapping[str, str] = field(default_factory=dict)
    gates: dict[int, Sequence[Gate]] = field(default_factory=dict)
    # Cancelled runs that a newer commit's run followed at once.
    superseded: set[int] = field(default_factory=set)
    # Checks that a newer one of the same name hides.
    namesakes: Sequence[Check] = ()


def result_of(status: str | None, conclusion: str | None) -> Result:
    if status == "completed":
        return _CONCLUSIONS.get(conclusion, "unknown")
    return "running" if status in _UNFINISHED else "unknown"


def cancel_reason(annotations: Iterable[Annotation]) -> str:
    said = " ".join(annotation.message or "" for annotation in annotations).lower()
    return next((reason for words, reason in _REASONS.items() if words in said), "")


def latest_runs(runs: Iterable[Run]) -> list[Run]:
    """One run for each workflow, event and branch. A newer run that was skipped erases no older result."""
    latest: dict[object, Run] = {}
    for run in sorted(runs, key=lambda run: (run.conclusion != "skipped", run.id)):
        # Each run that another workflow started stands for a different trigger.
        key = (run.workflow_id, run.event, run.head_branch, run.event == "workflow_run" and run.id)
        if key not in latest or not _outlasts(latest[key], run):
            latest[key] = run
    return sorted(latest.values(), key=lambda run: run.id)


def _outlasts(older: Run, newer: Run) -> bool:
    """An older run can be re-run; and of two that start together, a concurrency group may cancel either."""
    if older.conclusion == "skipped":
        return False
    if older.run_attempt > 1 and (epoch(older.run_started_at) or 0) > (epoch(newer.run_started_at) or 0):
        return True
    went_on = older.status != "completed" or (epoch(older.updated_at) or 0) > (epoch(newer.updated_at) or 0)
    return newer.conclusion == "cancelled" and went_on


def counts(run: Unit, has_pull: bool) -> bool:
    return run.event in _EVENTS or (has_pull and run.event == "dynamic")


def run_units(facts: Facts) -> list[Unit]:
    return [_run(run, facts) for run in latest_runs(facts.runs)]


def outside_units(facts: Facts) -> list[Unit]:
    return [*(_outside(check, facts.namesakes) for check in _runless(facts)), *map(_status, facts.statuses)]


def unlisted_checks(facts: Facts) -> list[Check]:
    """Those of Actions whose run is not in the list."""
    return [check for check in _runless(facts) if check.app and check.app.slug == "github-actions"]


def unlisted_runs(facts: Facts) -> list[int]:
    links = (f"{check.details_url} {check.html_url}" for check in unlisted_checks(facts))
    return sorted({int(found[1]) for link in links if (found := _JOB_LINK.search(link))} - {r.id for r in facts.runs})


def _runless(facts: Facts) -> list[Check]:
    suites = {run.check_suite_id for run in facts.runs}
    return [check for check in facts.checks if not (check.check_suite and check.check_suite.id in suites)]


def runs_may_have_changed(facts: Facts) -> bool:
    """A run's ETag changes all the time, so the list of runs is read when the checks say that it has news."""
    if not facts.runs or unlisted_checks(facts):
        return True
    runs = run_units(facts)
    busy = [run for run in runs if any(job.raw != "waiting" for job in having("running", run.jobs))]
    idle = [run for run in having("running", runs) if run not in busy]
    restarted = any(run.result != "running" for run in busy)
    return restarted or any(run.jobs or not busy for run in idle)


def check_unit(check: Check) -> Unit:
    return Unit(
        kind="check",
        id=check.id,
        name=check.name,
        result=result_of(check.status, check.conclusion),
        raw=(check.conclusion or "no conclusion") if check.status == "completed" else check.status,
        why=TIMED_OUT if check.conclusion == "timed_out" else "",
        link=check.html_url or check.details_url or "",
        began=epoch(check.started_at),
        ended=epoch(check.completed_at),
        app=check.app.id if check.app else None,
    )


def _run(run: Run, facts: Facts) -> Unit:
    name, began = run.name or run.path or f"run {run.id}", epoch(run.run_started_at or run.created_at)
    own = (check for check in facts.checks if check.check_suite and check.check_suite.id == run.check_suite_id)
    jobs = [_job(check, name, run, facts) for check in facts.jobs.get(run.id, own)]
    if run.run_attempt > 1:
        jobs = _of_this_attempt(jobs, began, has_ended=run.status == "completed")
    result = result_of(run.status, run.conclusion)
    why = _why(run, result, jobs, run.id in facts.superseded)
    reviewed = [gate for gate in facts.gates.get(run.id, ()) if gate.reviewers]
    if reviewed and run.status == "waiting":
        why = _approval(reviewed[0])
        jobs = [replace(job, result="blocked", why=why) if job.raw == "waiting" else job for job in jobs]
        result = "running" if having("running", jobs) else "blocked"
    return Unit(
        kind="run",
        id=run.id,
        name=name,
        result=result,
        raw=(run.conclusion or "no conclusion") if run.status == "completed" else run.status or "no status",
        why=why,
        link=run.html_url,
        began=began,
        ended=epoch(run.updated_at) if run.status == "completed" else None,
        replaced=why in (_REPLACED, SUPERSEDED),
        jobs=tuple(jobs),
        attempt=run.run_attempt,
        run_id=run.id,
        path=run.path,
        event=run.event,
    )


def _why(run: Run, result: Result, jobs: list[Unit], is_superseded: bool) -> str:
    if result == "blocked":
        return "needs a maintainer to approve the run"
    if result == "failed" and (run.conclusion == "startup_failure" or not jobs):
        return f"started no job: {quote(run.path, 80)} may be invalid, or its approval expired"
    if result == "cancelled":
        return next((job.why for job in having("cancelled", jobs) if job.why), SUPERSEDED * is_superseded)
    return ""


def _of_this_attempt(jobs: list[Unit], began: float | None, *, has_ended: bool) -> list[Unit]:
    """Until a re-run reaches a job, and at times after, the last attempt's result is still listed."""
    newest = {job.name: job for job in sorted(jobs, key=lambda job: job.id)}
    fresh = [job for job in jobs if job.result == "running" or (began and job.ended and job.ended >= began)]
    return [job for job in jobs if job in fresh or (has_ended and job is newest[job.name])]


def _job(check: Check, workflow: str, run: Run, facts: Facts) -> Unit:
    job = check_unit(check)
    why = facts.reasons.get(str(check.id)) or job.why
    result = "failed" if why in (TIMED_OUT, NO_RUNNER) else job.result
    tolerated = may_fail(check.name, facts.workflows.get(run.path, [])) if result == "failed" else None
    return replace(
        job, kind="job", parent=workflow, result=result, why=why, may_fail=tolerated, run_id=run.id, path=run.path
    )


def _approval(gate: Gate) -> str:
    people = [each.reviewer.login or each.reviewer.name for each in gate.reviewers if each.reviewer]
    who = " or ".join(quote(person, 40) for person in people[:3]) or "a reviewer"
    return f"needs {who} to approve the deployment to {quote(gate.environment.name, 40)}"


def _outside(check: Check, namesakes: Sequence[Check]) -> Unit:
    unit, output = check_unit(check), check.output
    says = ": ".join(filter(None, (output.title, output.summary))) if output else ""
    unit = replace(unit, link=check.details_url or unit.link, says=says)
    if unit.result == "blocked":
        return replace(unit, why="asks a person to act at its link")
    unfinished = (other for other in namesakes if other.status != "completed")
    if unit.result == "failed" and any((other.name, other.app) == (check.name, check.app) for other in unfinished):
        return replace(unit, result="running", raw="failed, but a check of the same name is unfinished")
    return unit


def _status(status: Status) -> Unit:
    return Unit(
        kind="status",
        id=status.id,
        name=status.context,
        result=_STATES.get(status.state, "unknown"),
        raw=status.state,
        link=status.target_url or "",
        began=epoch(status.created_at),
        says=status.description or "",
    )
