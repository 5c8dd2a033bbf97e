"""What recent commits say about this one: which workflows should run, and for how long."""

from collections import Counter
from collections.abc import Sequence

from fable_loop.core.model import Memory
from fable_loop.providers.github.excuses import DEPLOYMENT_EVENTS
from fable_loop.providers.github.shapes import Run

RECENT = 10
FEWEST = 3


class History(Memory):
    """Of one event. Workflows go by the path of their file."""

    expected: dict[str, str] = {}
    # Those that usually follow, once the commit is deployed.
    trailing: dict[str, str] = {}
    durations: dict[str, list[float]] = {}
    # Earlier commits whose runs all passed, and so reported all that they would, and the latest of them.
    passed: list[str] = []
    previous: str | None = None
    # The branch of all those commits, if they share one.
    branch: str | None = None


def recent_commits(runs: Sequence[Run], event: str, sha: str, branch: str | None) -> list[list[Run]]:
    """The runs of other commits with this event, newest commit first."""
    runs = [run for run in runs if run.event == event and run.head_sha != sha]
    # Push workflows are often limited to some branches.
    own = [run for run in runs if run.head_branch == branch]
    if event == "push" and len({run.head_sha for run in own}) >= FEWEST:
        runs = own
    commits: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: -run.id):
        commits.setdefault(run.head_sha, []).append(run)
    return list(commits.values())


def is_usual(times: int, of: int) -> bool:
    return of >= FEWEST and times * 10 >= of * 9


def summarise(commits: Sequence[Sequence[Run]], all_events: Sequence[Run]) -> History:
    passed = [runs[0].head_sha for runs in commits if all(run.passes for run in runs)][:RECENT]
    shown = {run.head_sha for run in all_events}
    deployed = [run for run in all_events if run.event in DEPLOYMENT_EVENTS]
    branches = {run.head_branch for runs in commits for run in runs}
    return History(
        branch=branches.pop() if len(branches) == 1 else None,
        expected=_usual(commits[:RECENT]),
        trailing=_usual([[run for run in deployed if run.head_sha == sha] for sha in passed if sha in shown]),
        durations=_durations([run for runs in commits for run in runs]),
        passed=passed,
        previous=next(iter(passed), None),
    )


def _usual(commits: Sequence[Sequence[Run]]) -> dict[str, str]:
    """Nothing is lost by the absence of a workflow that is always skipped."""
    times = Counter(path for runs in commits for path in {run.path for run in runs})
    ran = (run for runs in commits for run in runs if run.conclusion != "skipped")
    return {run.path: run.name or run.path for run in ran if is_usual(times[run.path], len(commits))}


def _durations(runs: Sequence[Run]) -> dict[str, list[float]]:
    durations: dict[str, list[float]] = {}
    for run in (run for run in runs if run.conclusion == "success" and run.run_attempt == 1):
        if run.updated_at and (began := run.run_started_at or run.created_at) and run.updated_at > began:
            durations.setdefault(run.path, []).append((run.updated_at - began).total_seconds())
    return {path: seconds[:RECENT] for path, seconds in durations.items()}
