"""Which runs, jobs and checks decide the verdict, and which names have not appeared."""

import glob
from dataclasses import dataclass
from fnmatch import fnmatchcase

from fable_loop.core.targets.ci import CiChoice
from fable_loop.providers.forge.snapshot import Requirement, Snapshot, Unit, having, leaves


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
    wanted: list[str | Requirement] = [*choice.checks, *required]
    matches = {each: _matching(each, snapshot.units) or _matching(each, snapshot.left_out) for each in wanted}
    chosen = [unit for units in matches.values() for unit in units]
    watched = _distinct(chosen) if narrowed else list(snapshot.units)
    deciding = _all_deciding([*watched, *chosen], snapshot)
    missing = [each if isinstance(each, str) else each.name for each, units in matches.items() if not units]
    if missing and narrowed:
        deciding += _may_explain_absence(snapshot.units)
    skipped = [name for name in choice.checks if matches[name] and matches[name] == having("skipped", matches[name])]
    return Selection(watched, _distinct(deciding), list(dict.fromkeys(missing)), skipped, len(required), narrowed)


def answers_to(name: str, unit: Unit) -> bool:
    """A name can be a job, all jobs of a matrix, "workflow / job", a workflow or its file. "*" matches any text."""
    pattern = "*".join(map(glob.escape, " ".join(name.casefold().split()).split("*")))
    names = (unit.name, unit.title, *((unit.path, unit.path.rpartition("/")[2]) if unit.kind == "run" else ()))
    forms = (pattern, f"{pattern} (*)", f"{pattern}: [[]*]") if unit.kind == "job" else (pattern,)
    return any(fnmatchcase(" ".join(each.casefold().split()), form) for each in names if each for form in forms)


def _matching(wanted: str | Requirement, units: tuple[Unit, ...]) -> list[Unit]:
    if isinstance(wanted, Requirement):
        return [unit for unit in leaves(units) if wanted.is_met_by(unit)]
    return [unit for top in units for unit in (top, *top.jobs) if answers_to(wanted, unit)]


def _may_explain_absence(units: tuple[Unit, ...]) -> list[Unit]:
    """A job has no check until its turn comes, so any unfinished run may yet bring it, and a broken one explain it."""
    runs = [unit for unit in units if unit.kind == "run"]
    stuck = [run for run in runs if run.result == "blocked" or not (run.jobs or run.result in ("passed", "skipped"))]
    return having("running", runs) or stuck


def _all_deciding(units: list[Unit], snapshot: Snapshot) -> list[Unit]:
    run_of = {job.key: run for run in (*snapshot.units, *snapshot.left_out) for job in run.jobs}
    causes = (run if (run := run_of.get(unit.key)) and _is_secondhand(unit, run) else unit for unit in units)
    return [part for unit in causes for part in _deciding(unit)]


def _is_secondhand(job: Unit, run: Unit) -> bool:
    """A job is also skipped, cancelled or failed by what happened elsewhere in its run."""
    if run.result == "passed":
        return False
    if job.result == "skipped":
        return any(each.is_red for each in (run, *run.jobs))
    return job.result == "cancelled" or (job.result == "failed" and _follows_a_cancel(job, run))


def _deciding(unit: Unit) -> list[Unit]:
    failed = [job for job in having("failed", unit.jobs) if not job.may_fail]
    if unit.result == "failed":
        return [job for job in failed if not _follows_a_cancel(job, unit)] or failed or [unit]
    if unit.result == "passed":
        return having("unknown", unit.jobs) or [unit]
    failed = [job for job in failed if not _follows_a_cancel(job, unit)]
    return [job for job in failed if job.may_fail is False or unit.result == "cancelled"] or [unit]


def _follows_a_cancel(job: Unit, run: Unit) -> bool:
    """A job that sums up the others fails when they are cancelled, which is no failure of the code."""
    cancels = (other.ended for other in run.jobs if other.raw in ("cancelled", "canceled") and other.ended)
    return job.ended is not None and not job.why and min(cancels, default=job.ended) < job.ended


def _distinct(units: list[Unit]) -> list[Unit]:
    return list({unit.key: unit for unit in units}.values())
