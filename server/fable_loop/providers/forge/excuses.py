"""What is read about a check, on any forge, that keeps it from deciding as it stands."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fable_loop.core.targets.ci import CiTarget
from fable_loop.providers.forge.names import is_named
from fable_loop.providers.forge.snapshot import Note, Requirement, Result, Snapshot, Unit, having, titles

_REVIEW_BOT = re.compile(
    r"coderabbit|bugbot|greptile|copilot.*review|(claude|codex|gemini|devin|kilo|seer|\bai)\b.*review|"
    r"gemini code assist|sourcery|qodo|\bcubic\b|ellipsis|macroscope",
    re.IGNORECASE,
)
_ALLOWANCE = r"(quota|credits|(rate|usage|spend|spending|review|plan|daily|monthly|your).?(limits?|cap))"
_DID_NOT_RUN = re.compile(
    r"(?<!not )(?<!n't )rate.?limited|(no|not enough|over) (\w+ )?(quota|credits)|credit balance is too low|"
    rf"\b(reached|exceeded|hit|out of|insufficient)\b.{{0,30}}\b{_ALLOWANCE}|"
    rf"{_ALLOWANCE} (is |was |are |ha\w+ been )?(hit|reached|exceeded|exhausted|spent|used)|"
    r"(quota|credits)\b.{0,20}\b(reached|exceeded|exhausted|spent|used up)|"
    r"review (was )?skipped|review did not run|unable to review|trial .{0,9}(ended|expired)",
    re.IGNORECASE,
)
_FINDINGS = re.compile(r"\b[1-9]\d* (\w+ )?(issue|bug|finding|problem|comment)", re.IGNORECASE)


def is_reviewer(unit: Unit) -> bool:
    return unit.kind in ("check", "status") and bool(_REVIEW_BOT.search(f"{unit.workflow} {unit.name}"))


def says_it_did_not_run(words: str) -> bool:
    return bool(_DID_NOT_RUN.search(words) and not _FINDINGS.search(words))


def review_did_not_run(unit: Unit) -> bool:
    """Any check can fail over a rate limit. Only a reviewer's is then no news about the code."""
    return is_reviewer(unit) and says_it_did_not_run(unit.says)


def excused(snapshot: Snapshot, target: CiTarget, *, overdue: bool) -> Snapshot:
    """The commit as it is judged. `overdue` once nothing has changed for the grace period."""
    # The runs that an earlier loop was asked to watch still count, whatever started them.
    watched = target.earlier.runs if target.earlier else ()
    units = [*snapshot.units, *(run for run in snapshot.left_out if (run.path, run.event) in watched)]
    left_out = [unit for unit in snapshot.left_out if unit not in units]
    left_out += [replace(unit, excuse="did not review") for unit in units if review_did_not_run(unit)]
    units = [unit for unit in units if not review_did_not_run(unit)]
    snapshot = replace(snapshot, units=tuple(units), left_out=tuple(left_out))
    if target.ignore:
        snapshot = _ignoring(snapshot, target.ignore, overdue)
    if not overdue:
        return snapshot
    stuck = [unit for top in snapshot.units for unit in (top, *top.jobs) if unit.if_stuck]
    note: Note = ("Stuck unfinished, so judged by conclusion or run" if stuck else "", titles(stuck))
    return replace(
        snapshot,
        units=tuple(map(_unstuck, snapshot.units)),
        left_out=tuple(map(_unstuck, snapshot.left_out)),
        notes=(note, *snapshot.notes),
    )


def counted(snapshot: Snapshot, target: CiTarget) -> Snapshot:
    """Without what is ignored or left out, whose comings and goings must not put off a verdict."""
    snapshot = excused(snapshot, target, overdue=False)
    named = (top for top in snapshot.left_out if any(is_named(unit, target.checks) for unit in (top, *top.jobs)))
    return replace(snapshot, left_out=tuple(named))


def _unstuck(unit: Unit) -> Unit:
    return replace(unit, result=unit.if_stuck or unit.result, jobs=tuple(map(_unstuck, unit.jobs)))


def _ignoring(snapshot: Snapshot, names: Sequence[str], overdue: bool) -> Snapshot:
    def kept(units: Sequence[Unit]) -> tuple[Unit, ...]:
        found, cleared = list[Unit](), set[str]()
        # Triggered pipelines come last. What is ignored in one also excuses the job that mirrors its state.
        for unit in reversed(units):
            ignored = [job for job in unit.jobs if is_named(job, names) or f"{unit.title} / {job.name}" in cleared]
            rest = _without(unit, ignored, names, overdue)
            cleared |= {unit.title} if unit.parent and rest.passes and not unit.passes else set()
            found += [] if is_named(unit, names) else [rest]
        return tuple(reversed(found))

    def is_ignored(required: Requirement) -> bool:
        absent = Unit("run" if required.is_workflow else "job", 0, required.name, "unknown", path=required.name)
        return is_named(absent, names) or any(map(required.is_met_by, ignored))

    ignored = [
        unit for top in snapshot.units for unit in (top, *top.jobs) if is_named(top, names) or is_named(unit, names)
    ]
    told = [unit for unit in ignored if not (unit.passes or unit.jobs)]
    return replace(
        snapshot,
        units=kept(snapshot.units),
        left_out=kept(snapshot.left_out),
        awaited=kept(snapshot.awaited),
        trailing=kept(snapshot.trailing),
        required=tuple(each for each in snapshot.required if not is_ignored(each)),
        notes=(("Ignored" if told else "", tuple(f"{unit.title} ({unit.raw})" for unit in told)), *snapshot.notes),
    )


def _without(run: Unit, ignored: Sequence[Unit], names: Sequence[str], overdue: bool) -> Unit:
    """An ignored job also fails or holds up its run, which is then judged by its other jobs."""
    if not ignored:
        return run
    run = replace(run, jobs=tuple(job for job in run.jobs if job not in ignored))
    causes = [job for job in ignored if not job.is_harmless]
    by_the_rest: Result = "passed" if run.jobs else "skipped"
    if run.passes:
        return replace(run, result=by_the_rest)
    if not causes:
        return run
    if _goes_on(run, causes, names, overdue):
        # An ignored gate blocks the run only if other jobs are known to be behind it.
        is_doubtful = run.upcoming is None and not having("blocked", run.jobs)
        return replace(run, result="running") if run.result == "blocked" and is_doubtful else run
    if any(_waited_for(job, cause) for job in having("skipped", run.jobs) for cause in causes):
        result = "failed" if run.is_unfinished else run.result
        return replace(run, result=result, why="skipped other jobs after an ignored one went wrong")
    return replace(run, result=by_the_rest, why="")


def _goes_on(run: Unit, ignored: Sequence[Unit], names: Sequence[str], overdue: bool) -> bool:
    """Whether anything but its ignored jobs is still to end."""
    if any(job.is_unfinished for job in run.jobs):
        return True
    return run.is_unfinished and (not any(job.is_unfinished for job in ignored) or _may_grow(run, names, overdue))


def _may_grow(run: Unit, names: Sequence[str], overdue: bool) -> bool:
    if run.upcoming is None:
        return not overdue
    return not all(is_named(replace(run, kind="job", name=name, parent=run.name), names) for name in run.upcoming)


def _waited_for(skipped: Unit, cause: Unit) -> bool:
    """A job is skipped the moment that those it needs have ended. A manual one was only never started."""
    at = skipped.ended or skipped.began
    follows = not (at and cause.ended) or 0 <= at - cause.ended <= 10
    return follows and not cause.is_unfinished and skipped.raw != "manual"
