"""What recent commits say about this one: which workflows should run, and for how long."""

from collections import Counter
from collections.abc import Sequence

from fable_loop.core.model import Memory
from fable_loop.providers.github.shapes import Run

RECENT = 10
_FEWEST = 3


class History(Memory):
    """Of one event. Workflows go by the path of their file."""

    expected: dict[str, str] = {}
    durations: dict[str, list[float]] = {}
    # The latest earlier commit whose runs all passed, and so reported all that they would.
    previous: str | None = None


def recent_commits(runs: Sequence[Run], event: str, sha: str, branch: str | None) -> list[list[Run]]:
    """The runs of other commits with this event, newest commit first."""
    runs = [run for run in runs if run.event == event and run.head_sha != sha]
    # Push workflows are often limited to some branches.
    own = [run for run in runs if run.head_branch == branch]
    if event == "push" and len({run.head_sha for run in own}) >= _FEWEST:
        runs = own
    commits: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: -run.id):
        commits.setdefault(run.head_sha, []).append(run)
    return list(commits.values())


def summarise(commits: Sequence[Sequence[Run]]) -> History:
    latest = commits[:RECENT]
    times = Counter(path for runs in latest for path in {run.path for run in runs})
    usual = {path for path, seen in times.items() if len(latest) >= _FEWEST and seen * 10 >= len(latest) * 9}
    return History(
        expected={run.path: run.name or run.path for runs in latest for run in runs if run.path in usual},
        durations=_durations([run for runs in commits for run in runs]),
        previous=next((runs[0].head_sha for runs in latest if all(run.conclusion == "success" for run in runs)), None),
    )


def _durations(runs: Sequence[Run]) -> dict[str, list[float]]:
    durations: dict[str, list[float]] = {}
    for run in (run for run in runs if run.conclusion == "success" and run.run_attempt == 1):
        if run.updated_at and (began := run.run_started_at or run.created_at) and run.updated_at > began:
            durations.setdefault(run.path, []).append((run.updated_at - began).total_seconds())
    return {path: seconds[:RECENT] for path, seconds in durations.items()}
