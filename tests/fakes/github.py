"""A stateful GitHub on a loopback socket, scripted in seconds since it started. It runs on any event loop.

    async with FakeGitHub() as hub:                  # the repository "octo/app"
        sha = hub.push("feature")
        hub.pull(7, "feature")
        hub.history("CI", [600] * 10, event="pull_request")
        hub.run(sha, "CI", [Job("lint", end=40), Job("test", end=600, conclusion="failure", log="...")],
                event="pull_request")
        ...                                          # run the product with `hub.environ`
        len(hub.requests), hub.quota_used, hub.count("check-runs")

Also: `check` and `status` for outside CI, `require`, `rerun`, `at(seconds, action)` and `fail(pattern, status)`.
Set `churn` to make the ETags of pull requests and unfinished runs change on every read, as on a busy repository.
"""

from dataclasses import dataclass, field

from tests.fakes.forge import NEVER
from tests.fakes.github_api import ACTIONS, GitHubApi

__all__ = ["ACTIONS", "NEVER", "FakeGitHub", "Job"]


@dataclass
class Job:
    """It has no check before `appears` (as behind `needs:`), is queued until `start`, and runs until `end`."""

    name: str
    end: float = 0
    conclusion: str | None = "success"
    start: float | None = None
    appears: float | None = None
    # The status to show in place of "queued" and "in_progress".
    status: str | None = None
    log: str = ""
    step: str = "Run tests"
    # Messages, or (path, line, message).
    annotations: tuple = ()
    # A check that a step made through the API, which only sits in the run's suite. It may have a report's title.
    posted: bool = False
    title: str | None = None
    # It keeps "in_progress" beside its conclusion.
    stuck: bool = False
    id: int = 0
    attempt: int = 1


@dataclass
class Run:
    id: int
    sha: str
    name: str
    jobs: list
    event: str
    branch: str
    path: str
    start: float
    # By default it ends with its last job, with the conclusion that its jobs imply.
    end: float | None = None
    conclusion: str | None = None
    status: str | None = None
    attempt: int = 1
    # Environments that hold it: {name: [reviewers]}.
    gates: dict = field(default_factory=dict)
    run_name: str | None = None

    @property
    def ends(self):
        return max([self.start, *(job.end for job in self.jobs if not job.posted)]) if self.end is None else self.end

    @property
    def outcome(self):
        ended = {job.conclusion for job in self.jobs if not job.posted}
        worst = next((each for each in ("failure", "cancelled") if each in ended), None)
        return self.conclusion or worst or ("skipped" if ended == {"skipped"} else "success")


@dataclass
class PullRequest:
    number: int
    branch: str
    base: str = "main"
    # By default, the branch's head.
    head: str | None = None
    source: str | None = None
    state: str = "open"
    merged: bool = False
    mergeable: bool | None = True
    auto_merge: bool = False
    # Its state in the merge queue, and the commit that the queue tests.
    queue: str | None = None
    queue_sha: str | None = None
    # Its trial merge commit.
    trial: str | None = None

    def merge(self):
        self.state, self.merged, self.queue = "closed", True, None


class FakeGitHub(GitHubApi):
    def __init__(self, repo="octo/app", token="fake-github-token-0123456789"):
        super().__init__(repo, token)
        self.runs, self.pulls, self.files = [], {}, {}
        self.churn = False
        # Names under which the repository used to be known, and forks of it.
        self.old_names, self.forks = [], []
        self._checks, self._statuses, self._classic, self._rules = [], [], {}, {}
        self._workflow_ids, self.required_workflows = {}, []
        # Names of checks and statuses that only GraphQL shows, as when a list lags.
        self.unlisted = set()
        self.push("main")

    @property
    def environ(self):
        return {"GITHUB_API_URL": self.url, "GH_TOKEN": self.token}

    def pull(self, number, branch, **fields):
        self.pulls[number] = PullRequest(number, branch, **fields)
        return self.pulls[number]

    def run(self, sha, name="CI", jobs=(), *, event="push", start=0, branch=None, workflow=None, path=None, **fields):
        """`workflow` is the text of its file. See `Run` for the other fields."""
        path = path or f".github/workflows/{name.lower().replace(' ', '-')}.yml"
        branch = branch or next((each for each, head in reversed(self.branches.items()) if head == sha), "main")
        run = Run(next(self.ids), sha, name, list(jobs), event, branch, path, start, **fields)
        self._number(run, run.jobs)
        self._workflow_ids.setdefault(path, 9 if event == "dynamic" else next(self.ids))
        if workflow:
            self.files[path] = workflow
        self.runs.append(run)
        return run

    def rerun(self, run, jobs, *, at):
        """A new attempt, in which `jobs` replace their namesakes as they appear."""

        def begin():
            run.attempt, run.start, run.end, run.status = run.attempt + 1, at, None, None
            self._number(run, jobs)
            kept = [job for job in run.jobs if job.name not in {each.name for each in jobs}]
            run.conclusion = Run(0, "", "", [*kept, *jobs], "", "", "", at).outcome
            run.jobs += jobs

        self.at(at, begin)

    def history(self, name, durations, *, event="push", branch="main", conclusion=None):
        """Past runs, oldest first, and their commits. The nth of each call is on the same commit."""
        for index, seconds in enumerate(durations):
            start = -86400 + index * 3600
            sha = self.push(None, sha=f"{index + 1:040x}")
            self.run(sha, name, event=event, branch=branch, start=start, end=start + seconds, conclusion=conclusion)
        return [f"{index + 1:040x}" for index in range(len(durations))]

    def check(self, sha, job, *, app=77, summary=None):
        """A check run from an app other than Actions."""
        job.id = next(self.ids)
        self._checks.append((sha, job, app, summary))

    def status(self, sha, context, state="success", *, at=0, description="", app=None):
        self._statuses.append((at, next(self.ids), sha, context, state, description, app))

    def require(self, *names, branch="main", app=None, ruleset=False):
        (self._rules if ruleset else self._classic).setdefault(branch, []).extend((name, app) for name in names)

    def _number(self, run, jobs):
        for job in jobs:
            job.id, job.attempt = next(self.ids), run.attempt
            job.appears = run.start if job.appears is None else job.appears
