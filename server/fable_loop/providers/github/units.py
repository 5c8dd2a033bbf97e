"""From GitHub's three accounts of a commit to one snapshot."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fable_loop.core.text import quote
from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.snapshot import SUPERSEDED, Result, Unit, epoch, having
from fable_loop.providers.github import workflow
from fable_loop.providers.github.excuses import latest_runs, looks_posted
from fable_loop.providers.github.facts import Facts
from fable_loop.providers.github.shapes import Annotation, Check, Gate, Run, Status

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


def result_of(status: str | None, conclusion: str | None) -> Result:
    if status == "completed":
        return _CONCLUSIONS.get(conclusion, "unknown")
    return "running" if status in _UNFINISHED else "unknown"


def cancel_reason(annotations: Iterable[Annotation]) -> str:
    said = " ".join(annotation.message or "" for annotation in annotations).lower()
    return next((reason for words, reason in _REASONS.items() if words in said), "")


def run_units(facts: Facts) -> list[Unit]:
    checks = facts.by_run()
    return [_run(run, checks.get(run.id, []), facts) for run in latest_runs(facts.runs)]


def run_unit(run: Run, facts: Facts) -> Unit:
    return _run(run, facts.by_run().get(run.id, []), facts)


def outside_units(facts: Facts) -> list[Unit]:
    statuses = {each.context: _status(each, facts.posters.get(each.context, each.app)) for each in facts.statuses}
    for theirs in map(_status, facts.disputed):
        ours = statuses.get(theirs.name)
        statuses[theirs.name] = replace(theirs, if_stuck=ours.result if ours and theirs.is_unfinished else None)
    checks = [_outside(check, facts.namesakes) for check in facts.by_run()[None]]
    return [*checks, *posted_units(facts), *statuses.values()]


def posted_units(facts: Facts) -> list[Unit]:
    """Checks that steps made through the API. Each joins any suite, so only its name ties it to the one before."""
    checks = facts.by_run()
    held = sorted((check for run in facts.runs for check in checks.get(run.id, ())), key=lambda check: check.id)
    posted = [check for check in held if facts.commit.is_job.get(str(check.id)) is False]
    newest = {check.name: check for check in held if check in posted or looks_posted(check)}
    starts = [epoch(run.run_started_at or run.created_at) or 0 for run in facts.runs if run.status != "completed"]
    return [_posted(check, starts) for check in posted if newest[check.name] is check]


def _posted(check: Check, starts: Sequence[float]) -> Unit:
    """`starts` are those of the unfinished runs."""
    unit = _outside(check, ())
    if unit.ended and unit.ended < max(starts, default=0):
        return replace(unit, result="running", raw=f"{unit.raw}, but a newer run may replace it")
    return replace(unit, if_stuck="skipped") if unit.result == "running" and not (starts or unit.if_stuck) else unit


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
        version=f"{check.started_at} {check.completed_at} {check.conclusion}",
        if_stuck=result_of("completed", check.conclusion) if check.conclusion and check.status != "completed" else None,
    )


def _run(run: Run, checks: Sequence[Check], facts: Facts) -> Unit:
    name, began = run.name or run.path or f"run {run.id}", epoch(run.run_started_at or run.created_at)
    own = (check for check in checks if facts.commit.is_job.get(str(check.id), True))
    jobs = [_job(check, name, run, facts) for check in own]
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
        workflow=facts.commit.workflow_names.get(str(run.workflow_id), ""),
        upcoming=_upcoming(run, jobs, facts),
        if_stuck=_if_stuck(run, jobs),
    )


def _if_stuck(run: Run, jobs: Sequence[Unit]) -> Result | None:
    is_over = run.status == "in_progress" and run.conclusion and jobs and not having("running", jobs)
    return result_of("completed", run.conclusion) if is_over else None


def _upcoming(run: Run, jobs: Sequence[Unit], facts: Facts) -> tuple[str, ...] | None:
    if run.status == "completed" or run.event == "dynamic":
        return ()
    # Within a reusable workflow, the next job appears just after the last has ended.
    active = [job.name for job in jobs if not job.ended or facts.now - job.ended < LAG]
    return workflow.upcoming([job.name for job in jobs], active, facts.commit.workflows.get(run.path, []))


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


def _job(check: Check, parent: str, run: Run, facts: Facts) -> Unit:
    job, commit = check_unit(check), facts.commit
    why = commit.reasons.get(str(check.id)) or job.why
    # In a run that passed, a red job of its own has `continue-on-error`.
    tolerated = run.passes and commit.is_job.get(str(check.id))
    is_left_behind = run.status == "completed" and job.result == "running"
    return replace(
        job,
        kind="job",
        parent=parent,
        workflow=commit.workflow_names.get(str(run.workflow_id), ""),
        result="failed" if why in (TIMED_OUT, NO_RUNNER) else job.result,
        why=why,
        may_fail=tolerated or workflow.may_fail(check.name, commit.workflows.get(run.path, [])),
        if_stuck=job.if_stuck or (result_of(run.status, run.conclusion) if is_left_behind else None),
        run_id=run.id,
        path=run.path,
        event=run.event,
    )


def _approval(gate: Gate) -> str:
    people = [each.reviewer.login or each.reviewer.name for each in gate.reviewers if each.reviewer]
    who = " or ".join(quote(person, 40) for person in people[:3]) or "a reviewer"
    return f"needs {who} to approve the deployment to {quote(gate.environment.name, 40)}"


def _outside(check: Check, namesakes: Sequence[Check]) -> Unit:
    unit, output = check_unit(check), check.output
    says = ": ".join(filter(None, (output.title, output.summary))) if output else ""
    unit = replace(unit, link=check.details_url or unit.link, says=says, workflow=check.app.slug if check.app else "")
    if unit.result == "blocked":
        return replace(unit, why="asks a person to act at its link")
    unfinished = (other for other in namesakes if other.status != "completed")
    if unit.result == "failed" and any((other.name, other.app) == (check.name, check.app) for other in unfinished):
        return replace(unit, result="running", raw="failed, but a check of the same name is unfinished")
    return unit


def _status(status: Status, app: int | None = None) -> Unit:
    return Unit(
        kind="status",
        id=status.id,
        name=status.context,
        result=_STATES.get(status.state, "unknown"),
        raw=status.state,
        link=status.target_url or "",
        began=epoch(status.created_at),
        says=status.description or "",
        app=app,
        version=f"{status.id} {status.created_at} {status.state}",
    )
