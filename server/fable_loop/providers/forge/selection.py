"""Which runs, jobs and checks decide the verdict, and which names have not appeared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fable_loop.core.targets.ci import CiChoice
from fable_loop.providers.forge.names import answers_to, covers_a_group, may_answer_to
from fable_loop.providers.forge.snapshot import Requirement, Snapshot, Unit, having


@dataclass(frozen=True)
class Selection:
    # What is being waited for, and the parts of it whose results count.
    watched: list[Unit]
    deciding: list[Unit]
    missing: list[str]
    # Names that the caller gave, and that were wholly skipped.
    skipped: list[str]
    required: int
    # Only some checks count.
    narrowed: bool


def select(snapshot: Snapshot, choice: CiChoice) -> Selection:
    required = snapshot.required if choice.required_only or not choice.checks else ()
    narrowed = bool(choice.checks or (choice.required_only and required))
    named = {name: _named(name, snapshot.units) or _named(name, snapshot.left_out) for name in choice.checks}
    matches = [*named.items(), *((each.name, _meeting(each, snapshot)) for each in required)]
    chosen = [unit for _, units in matches for unit in units]
    watched = _distinct(chosen) if narrowed else list(snapshot.units)
    deciding = _all_deciding([*watched, *chosen], snapshot) + _may_bring_more(dict(matches), snapshot)
    missing = list(dict.fromkeys(name for name, units in matches if not units))
    if missing and narrowed:
        deciding += _may_explain_absence(snapshot.units)
    skipped = [name for name, units in named.items() if units and units == having("skipped", units)]
    return Selection(watched, _distinct(deciding), missing, skipped, len(required), narrowed)


def owners(units: Iterable[Unit], snapshot: Snapshot) -> list[Unit]:
    """With its run in place of each job."""
    run_of = _runs_by_job(snapshot)
    return _distinct(run_of.get(unit.key, unit) for unit in units)


def _runs_by_job(snapshot: Snapshot) -> dict[str, Unit]:
    return {job.key: run for run in (*snapshot.units, *snapshot.left_out) for job in run.jobs}


def _named(name: str, units: Sequence[Unit]) -> list[Unit]:
    return [unit for top in units for unit in ([top] if answers_to(name, top) else top.jobs) if answers_to(name, unit)]


def _meeting(required: Requirement, snapshot: Snapshot) -> list[Unit]:
    """A run that the push did not start meets no requirement."""
    tops = (*snapshot.units, *(unit for unit in snapshot.left_out if unit.kind != "run"))
    return [unit for top in tops for unit in (top, *top.jobs) if required.is_met_by(unit)]


def _may_bring_more(named: dict[str, list[Unit]], snapshot: Snapshot) -> list[Unit]:
    """Unfinished runs that may yet start a job of one of the names: it has no check until its turn comes."""
    counted = {unit.key for top in snapshot.units for unit in (top, *top.jobs)}

    def may_bring(run: Unit, name: str, found: list[Unit]) -> bool:
        if run.upcoming is not None:
            return any(may_answer_to(name, run, upcoming) for upcoming in run.upcoming)
        jobs = (unit for unit in found if unit.kind == "job")
        return "*" in name or any(job.key not in counted or _is_to_come(name, job, run) for job in jobs)

    runs = (run for run in snapshot.units if run.kind == "run" and run.is_unfinished)
    return [run for run in runs if any(may_bring(run, name, found) for name, found in named.items() if found)]


def _is_to_come(name: str, job: Unit, run: Unit) -> bool:
    """Without the workflow's file, a job shows what its own run and the workflow's other runs may bring."""
    if job.run_id == run.id:
        return covers_a_group(name, job)
    return job.path == run.path and all(each.name != job.name for each in run.jobs)


def _may_explain_absence(units: Sequence[Unit]) -> list[Unit]:
    """Any unfinished run may yet bring a missing check, and a broken one explain it."""
    runs = [unit for unit in units if unit.kind == "run"]
    return having("running", runs) or [run for run in runs if run.result == "blocked" or not (run.jobs or run.passes)]


def _all_deciding(units: list[Unit], snapshot: Snapshot) -> list[Unit]:
    run_of = _runs_by_job(snapshot)
    causes = (run if (run := run_of.get(unit.key)) and _is_secondhand(unit, run) else unit for unit in units)
    return [part for unit in _distinct(causes) for part in _deciding(unit)]


def _is_secondhand(job: Unit, run: Unit) -> bool:
    """A job is also skipped, cancelled or failed by what happened elsewhere in its run."""
    if run.result == "passed":
        return False
    if job.result == "skipped":
        return any(each.is_red for each in (run, *run.jobs))
    return job.result == "cancelled" or (job.result == "failed" and _follows_a_cancel(job, run))


def _deciding(unit: Unit) -> list[Unit]:
    if unit.passes:
        # That its run passed excuses no job.
        return [job for job in unit.jobs if not job.is_harmless] or [unit]
    failed = [job for job in having("failed", unit.jobs) if not job.may_fail]
    firsthand = [job for job in failed if not _follows_a_cancel(job, unit)]
    if unit.result == "failed":
        return firsthand or failed or [unit]
    return [job for job in firsthand if job.may_fail is False or unit.result == "cancelled"] or [unit]


def _follows_a_cancel(job: Unit, run: Unit) -> bool:
    """A job that sums up the others fails when they are cancelled, which is no failure of the code."""
    cancels = (other.ended for other in run.jobs if other.raw in ("cancelled", "canceled") and other.ended)
    return job.ended is not None and not job.why and min(cancels, default=job.ended) < job.ended


def _distinct(units: Iterable[Unit]) -> list[Unit]:
    return list({unit.key: unit for unit in units}.values())
