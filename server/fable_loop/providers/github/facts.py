"""What was read of a commit on GitHub, and what it leaves in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fable_loop.providers.github import workflow
from fable_loop.providers.github.excuses import is_left_out, latest_runs, linked_run, looks_posted
from fable_loop.providers.github.memory import GitHubCommit
from fable_loop.providers.github.shapes import Check, Gate, Run, Status


@dataclass
class Facts:
    """What was read. The later fields are filled in only when a result calls for them."""

    commit: GitHubCommit
    runs: Sequence[Run] = ()
    checks: Sequence[Check] = ()
    statuses: Sequence[Status] = ()
    # Statuses as the rollup has them, where it differs.
    disputed: Sequence[Status] = ()
    gates: dict[int, Sequence[Gate]] = field(default_factory=dict)
    # Cancelled runs that a newer commit's run followed at once.
    superseded: set[int] = field(default_factory=set)
    # Checks that a newer one of the same name hides.
    namesakes: Sequence[Check] = ()
    # By context: the app that posted a status, where that was looked into.
    posters: dict[str, int | None] = field(default_factory=dict)
    # By GitHub's clock.
    now: float = 0.0

    def by_run(self) -> dict[int | None, list[Check]]:
        """The checks in each run's suite. Under None are those of no listed run."""
        ids, of_suite = {run.id for run in self.runs}, {run.check_suite_id: run.id for run in self.runs}
        found: dict[int | None, list[Check]] = {None: []}
        for check in self.checks:
            run_id = of_suite.get(check.check_suite.id) if check.check_suite else check.run_id or linked_run(check)
            found.setdefault(run_id if run_id in ids else None, []).append(check)
        return found


def in_doubt(facts: Facts, is_wanted: Callable[[Run], bool]) -> list[tuple[Run, list[Check]]]:
    """Checks that count differently if they are no jobs of the run whose suite holds them."""
    checks, latest = facts.by_run(), {run.id for run in latest_runs(facts.runs)}
    newest = {check.name: check for check in sorted(facts.checks, key=lambda check: check.id)}

    def matters(check: Check, run: Run) -> bool:
        if run.id in latest and is_wanted(run):
            return run.passes and not check.passes and (bool(check.conclusion) or looks_posted(check))
        is_newest = newest[check.name] is check
        if check.passes:
            # It may meet a requirement from the suite of a run that was replaced.
            return is_newest and looks_posted(check) and not is_left_out(run)
        return looks_posted(check) or (is_newest and check.conclusion == "failure" != run.conclusion)

    def doubtful(run: Run) -> list[Check]:
        unread = (check for check in checks.get(run.id, ()) if str(check.id) not in facts.commit.is_job)
        return [check for check in unread if matters(check, run)]

    return [(run, found) for run in facts.runs if (found := doubtful(run))]


def counts_as_job(check: Check, run: Run, facts: Facts) -> bool:
    """By the list of the run's jobs if that told, and else by the workflow's file or the looks of the check."""
    known = facts.commit.workflows.get(run.path, [])
    if workflow.may_fail(check.name, known):
        return True
    if (listed := facts.commit.is_job.get(str(check.id))) is not None:
        return listed
    is_foreign = known and run.run_attempt == 1 and not workflow.defining(check.name, known)
    return not (is_foreign or looks_posted(check))


def unlisted_checks(facts: Facts) -> list[Check]:
    """Those of Actions whose run is not in the list."""
    return [check for check in facts.by_run()[None] if check.is_of_actions]


def unlisted_runs(facts: Facts) -> list[int]:
    linked = {run_id for check in unlisted_checks(facts) if (run_id := check.run_id or linked_run(check))}
    return sorted(linked - {run.id for run in facts.runs})


def any_job_at_work(facts: Facts) -> bool:
    return any(
        check.is_of_actions and check.status in ("queued", "in_progress")
        for check in facts.checks
        if not check.conclusion
    )
