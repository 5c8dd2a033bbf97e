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

import base64
import re
from dataclasses import dataclass, field

from tests.fakes import github_bodies as bodies
from tests.fakes.forge import NEVER, FakeForge, Refuse

ACTIONS = 15368
REPOSITORY_ID = 4242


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

    @property
    def ends(self):
        return max([self.start, *(job.end for job in self.jobs)]) if self.end is None else self.end

    @property
    def outcome(self):
        ended = {job.conclusion for job in self.jobs}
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

    def merge(self):
        self.state, self.merged, self.queue = "closed", True, None


class FakeGitHub(FakeForge):
    def __init__(self, repo="octo/app", token="fake-github-token-0123456789"):
        super().__init__(repo, token)
        self.runs, self.pulls, self.files = [], {}, {}
        self.churn = False
        # Names under which the repository used to be known, and forks of it.
        self.old_names, self.forks = [], []
        self._checks, self._statuses, self._classic, self._rules = [], [], {}, {}
        self._workflow_ids = {}
        self.push("main")

    @property
    def environ(self):
        return {"GITHUB_API_URL": self.url, "GH_TOKEN": self.token}

    def pull(self, number, branch, **fields):
        self.pulls[number] = PullRequest(number, branch, **fields)
        return self.pulls[number]

    def run(self, sha, name="CI", jobs=(), *, event="push", start=0, branch=None, workflow=None, **fields):
        """`workflow` is the text of its file. See `Run` for the other fields."""
        path = f".github/workflows/{name.lower().replace(' ', '-')}.yml"
        branch = branch or next((each for each, head in reversed(self.branches.items()) if head == sha), "main")
        run = Run(next(self.ids), sha, name, list(jobs), event, branch, path, start, **fields)
        self._number(run, run.jobs)
        self._workflow_ids.setdefault(path, next(self.ids))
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

    def history(self, name, durations, *, event="push", branch="main"):
        """Past runs that passed, oldest first. The nth of each call is on the same commit."""
        for index, seconds in enumerate(durations):
            start = -86400 + index * 3600
            self.run(f"{index + 1:040x}", name, event=event, branch=branch, start=start, end=start + seconds)

    def check(self, sha, job, *, app=77, summary=None):
        """A check run from an app other than Actions."""
        job.id = next(self.ids)
        self._checks.append((sha, job, app, summary))

    def status(self, sha, context, state="success", *, at=0, description=""):
        self._statuses.append((at, next(self.ids), sha, context, state, description))

    def require(self, *names, branch="main", app=None, ruleset=False):
        (self._rules if ruleset else self._classic).setdefault(branch, []).extend((name, app) for name in names)

    async def answer(self, request):
        path = request.path.removeprefix("/api/v3")
        if path in ("/graphql", "/api/graphql"):
            return self.graphql(await request.json())
        found = re.fullmatch(rf"/(?:repos/([^/]+/[^/]+)|repositories/{REPOSITORY_ID})(/.*)?", path)
        name, rest = (found[1] or self.repo, found[2] or "") if found else ("", "")
        if name in self.old_names:
            moved = f"{self.url}/repositories/{REPOSITORY_ID}{rest}?{request.rel_url.raw_query_string}"
            raise Refuse(301, "Moved Permanently", {"Location": moved})
        if name in self.forks and rest in ("", "/pulls"):
            return [] if rest else {**bodies.repository(name, 2), "fork": True, "parent": self._repository()}
        for pattern, handler in _ROUTES if name.lower() == self.repo.lower() else ():
            if match := re.fullmatch(pattern, rest):
                return handler(self, request, *match.groups())
        raise Refuse(404, "Not Found")

    def graphql(self, body):
        pull = self.pulls[body["variables"]["number"]]
        entry = pull.queue and {"state": pull.queue, "headCommit": pull.queue_sha and {"oid": pull.queue_sha}}
        return {"data": {"repository": {"pullRequest": {"mergeQueueEntry": entry}}}}

    def _number(self, run, jobs):
        for job in jobs:
            job.id, job.attempt = next(self.ids), run.attempt
            job.appears = run.start if job.appears is None else job.appears

    def _listing(self, request, key, items):
        path = re.sub(r"/repos/[^/]+/[^/]+", f"/repositories/{REPOSITORY_ID}", request.path)
        return {"total_count": len(items), key: self.page(request, items, path)}

    def _repository(self, *_, busy=False):
        return bodies.repository(self.repo, REPOSITORY_ID, len(self.requests) if busy and self.churn else 0)

    def _sha(self, ref, status=422):
        found = self.branches.get(ref) or next((sha for sha in self.parents if sha.startswith(ref)), None)
        if not found:
            raise Refuse(status, f"No commit found for SHA: {ref}")
        return found

    def _find(self, items, number):
        if not (found := next((item for item in items if item.id == int(number)), None)):
            raise Refuse(404, "Not Found")
        return found

    def _all_jobs(self):
        return [*(job for run in self.runs for job in run.jobs), *(job for _, job, _, _ in self._checks)]

    def _shown(self, jobs, every=False):
        shown = [job for job in jobs if (job.appears or 0) <= self.now]
        return shown if every else list({job.name: job for job in shown}.values())

    def _job_state(self, job):
        start = (job.appears or 0) if job.start is None else job.start
        status = (
            "completed" if job.end <= self.now else job.status or ("in_progress" if start <= self.now else "queued")
        )
        return {
            **bodies.links("html"),
            "id": job.id,
            "name": job.name,
            "status": status,
            "conclusion": job.conclusion if status == "completed" else None,
            "started_at": self.stamp(start) or self.stamp(job.appears or 0),
            "completed_at": self.stamp(job.end),
        }

    def _job_link(self, run, job):
        return f"https://github.com/{self.repo}/actions/runs/{run.id}/job/{job.id}"

    def _check_body(self, sha, job, suite, app, link, summary=None):
        output = {"title": None, "summary": summary, "text": job.log if summary else None}
        return {
            **self._job_state(job),
            "head_sha": sha,
            "html_url": link,
            "details_url": link,
            "external_id": "",
            "check_suite": {"id": suite},
            "app": bodies.app(app, "github-actions" if app == ACTIONS else f"app-{app}"),
            "output": {**output, "annotations_count": len(job.annotations), "annotations_url": bodies.LINK},
            "pull_requests": [],
        }

    def _check_bodies(self, every):
        for run in self.runs:
            for job in self._shown(run.jobs, every):
                yield self._check_body(run.sha, job, run.id + 10**6, ACTIONS, self._job_link(run, job))
        shown = [entry for entry in self._checks if self._shown([entry[1]])]
        for sha, job, app, summary in shown if every else {(e[0], e[1].name, e[2]): e for e in shown}.values():
            yield self._check_body(sha, job, app, app, f"https://ci.example/{job.id}", summary)

    def _check_runs(self, request, ref):
        sha, every = self._sha(ref), request.query.get("filter") == "all"
        return self._listing(request, "check_runs", [c for c in self._check_bodies(every) if c["head_sha"] == sha])

    def _check_run(self, request, number):
        return next(check for check in self._check_bodies(True) if check["id"] == int(number))

    def _combined_status(self, request, ref):
        sha, latest = self._sha(ref, 404), {}
        for at, number, of, context, state, description in sorted(self._statuses):
            if of == sha and at <= self.now:
                times = {"created_at": self.stamp(at), "updated_at": self.stamp(at)}
                about = {"id": number, "context": context, "state": state, "description": description}
                latest[context] = {**bodies.links("avatar target"), **times, **about}
        states = {status["state"] for status in latest.values()}
        state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
        listing = self._listing(request, "statuses", list(latest.values()))
        return {**bodies.links("commit"), **listing, "state": state, "sha": sha, "repository": self._repository()}

    def _run_body(self, run):
        done = run.ends <= self.now
        moments = [run.start, *(t for job in run.jobs for t in (job.appears, job.start, job.end) if t is not None)]
        moved = run.ends if done else self.now if self.churn else max(t for t in moments if t <= self.now)
        return {
            **bodies.links("jobs logs check_suite cancel rerun artifacts workflow"),
            "id": run.id,
            "name": run.name,
            "display_title": "Change",
            "path": run.path,
            "workflow_id": self._workflow_ids[run.path],
            "check_suite_id": run.id + 10**6,
            "event": run.event,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "status": "completed" if done else run.status or "in_progress",
            "conclusion": run.outcome if done else None,
            "run_number": run.id,
            "run_attempt": run.attempt,
            "html_url": f"https://github.com/{self.repo}/actions/runs/{run.id}",
            "created_at": self.stamp(run.start),
            "run_started_at": self.stamp(run.start),
            "updated_at": self.stamp(moved),
            "head_commit": None,
            "repository": self._repository(),
            "head_repository": self._repository(),
            "pull_requests": [],
        }

    def _runs(self, request):
        fields = {"head_sha": "head_sha", "event": "event", "branch": "head_branch", "status": "status"}
        wanted = {fields[name]: value for name, value in request.query.items() if name in fields}
        since = request.query.get("created", "").removeprefix(">=")
        runs = sorted((run for run in self.runs if run.start <= self.now), key=lambda run: (-run.start, -run.id))
        runs = [run for run in runs if wanted.get("head_sha", run.sha) == run.sha]
        listed = [body for body in map(self._run_body, runs) if wanted.items() <= body.items()]
        return self._listing(request, "workflow_runs", [body for body in listed if body["created_at"] >= since])

    def _run(self, request, number):
        return self._run_body(self._find(self.runs, number))

    def _jobs(self, request, number):
        run = self._find(self.runs, number)
        return self._listing(request, "jobs", [self._job_body(run, job) for job in self._shown(run.jobs)])

    def _job_body(self, run, job):
        state = self._job_state(job)
        setup = {"name": "Set up job", "number": 1, "status": "completed", "conclusion": "success"}
        step = {"name": job.step, "number": 3, "status": state["status"], "conclusion": state["conclusion"]}
        return {
            **bodies.links("run check_run"),
            **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
            **state,
            "html_url": self._job_link(run, job),
            "run_id": run.id,
            "run_attempt": job.attempt,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "workflow_name": run.name,
            "labels": ["ubuntu-latest"],
            "created_at": self.stamp(job.appears),
            "steps": [setup, step] if state["status"] in ("in_progress", "completed") else [],
        }

    def _log(self, request, number):
        job = self._find(self._all_jobs(), number)
        if job.end > self.now:
            raise Refuse(404, "Not Found")
        if "Authorization" not in request.headers:
            raise Refuse(403, "Must have admin rights to Repository.")
        return self.redirect_to_log(
            "\ufeff" + "".join(f"2027-01-15T08:00:00.0000000Z {line}\n" for line in job.log.splitlines())
        )

    def _annotations(self, request, number):
        notes = self._find(self._all_jobs(), number).annotations
        blank = {**dict.fromkeys(("start_column", "end_column", "title", "raw_details")), "blob_href": bodies.LINK}
        return [
            {
                **blank,
                "annotation_level": "failure",
                "path": path,
                "start_line": line,
                "end_line": line,
                "message": said,
            }
            for path, line, said in ((".github", 1, note) if isinstance(note, str) else note for note in notes)
        ]

    def _gates(self, request, number):
        return [
            {
                "environment": {"name": name},
                "wait_timer": 0 if people else 5,
                "wait_timer_started_at": None,
                "current_user_can_approve": False,
                "reviewers": [{"type": "User", "reviewer": bodies.user(person)} for person in people],
            }
            for name, people in self._find(self.runs, number).gates.items()
        ]

    def _head(self, pull):
        return pull.head or self.branches[pull.branch]

    def _pull_body(self, pull):
        def side(ref, sha, repo):
            return {"label": ref, "ref": ref, "sha": sha, "repo": repo, "user": bodies.user("author")}

        source = bodies.repository(pull.source, 2) if pull.source else self._repository()
        auto = {"enabled_by": bodies.user("author"), "merge_method": "squash", "commit_title": "", "commit_message": ""}
        return {
            **bodies.pull_request(),
            "id": pull.number,
            "number": pull.number,
            "html_url": f"https://github.com/{self.repo}/pull/{pull.number}",
            "state": pull.state,
            "merged": pull.merged,
            "merged_at": bodies.LONG_AGO if pull.merged else None,
            "mergeable": pull.mergeable,
            "mergeable_state": {True: "clean", False: "dirty", None: "unknown"}[pull.mergeable],
            "auto_merge": auto if pull.auto_merge else None,
            "head": side(pull.branch, self._head(pull), source),
            "base": side(pull.base, self.branches[pull.base], self._repository(busy=True)),
        }

    def _pull_number(self, number):
        if int(number) not in self.pulls:
            raise Refuse(404, "Not Found")
        return self.pulls[int(number)]

    def _pull(self, request, number):
        return self._pull_body(self._pull_number(number))

    def _pull_ref(self, request, number):
        return {"ref": f"refs/pull/{number}/head", "object": {"sha": self._head(self._pull_number(number))}}

    def _pulls(self, request, ref=None):
        def wanted(pull):
            if ref:
                return self.is_ancestor(self._sha(ref), self._head(pull))
            head = f"{(pull.source or self.repo).split('/')[0]}:{pull.branch}"
            return request.query.get("head", head) == head and request.query.get("state", "open") in ("all", pull.state)

        listed = [self._pull_body(pull) for pull in reversed(self.pulls.values()) if wanted(pull)]
        return [{key: value for key, value in body.items() if key not in ("mergeable", "merged")} for body in listed]

    def _branch(self, request, name):
        if name not in self.branches:
            raise Refuse(404, "Branch not found")
        checks = [{"context": context, "app_id": app} for context, app in self._classic.get(name, ())]
        required = {"contexts": [check["context"] for check in checks], "checks": checks}
        return {
            "name": name,
            "commit": bodies.commit(self.branches[name]),
            "_links": {"html": bodies.LINK, "self": bodies.LINK},
            "protected": bool(checks),
            "protection": {
                "required_status_checks": {**required, "enforcement_level": "everyone" if checks else "off"}
            },
            "protection_url": bodies.LINK,
        }

    def _branch_rules(self, request, name):
        checks = [
            {"context": context, **({"integration_id": app} if app else {})}
            for context, app in self._rules.get(name, ())
        ]
        parameters = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
        return [{"type": "required_status_checks", "parameters": parameters}] if checks else []

    def _compare(self, request, base, head):
        base, head = self._sha(base, 404), self._sha(head, 404)
        ahead, behind = self.is_ancestor(base, head), self.is_ancestor(head, base)
        return {"status": "identical" if base == head else "ahead" if ahead else "behind" if behind else "diverged"}

    def _commit(self, request, ref):
        return bodies.commit(self._sha(ref))

    def _contents(self, request, path):
        if path not in self.files:
            raise Refuse(404, "Not Found")
        return {"path": path, "encoding": "base64", "content": base64.encodebytes(self.files[path].encode()).decode()}


_ROUTES = (
    ("", FakeGitHub._repository),
    ("/actions/runs", FakeGitHub._runs),
    (r"/actions/runs/(\d+)", FakeGitHub._run),
    (r"/actions/runs/(\d+)/jobs", FakeGitHub._jobs),
    (r"/actions/runs/(\d+)/pending_deployments", FakeGitHub._gates),
    (r"/actions/jobs/(\d+)/logs", FakeGitHub._log),
    (r"/check-runs/(\d+)", FakeGitHub._check_run),
    (r"/check-runs/(\d+)/annotations", FakeGitHub._annotations),
    ("/commits/(.+)/check-runs", FakeGitHub._check_runs),
    ("/commits/(.+)/status", FakeGitHub._combined_status),
    ("/commits/(.+)/pulls", FakeGitHub._pulls),
    ("/commits/(.+)", FakeGitHub._commit),
    ("/pulls", FakeGitHub._pulls),
    (r"/pulls/(\d+)", FakeGitHub._pull),
    (r"/git/ref/pull/(\d+)/head", FakeGitHub._pull_ref),
    ("/branches/(.+)", FakeGitHub._branch),
    ("/rules/branches/(.+)", FakeGitHub._branch_rules),
    (r"/compare/(\w+)\.\.\.(\w+)", FakeGitHub._compare),
    ("/contents/(.+)", FakeGitHub._contents),
)
__all__ = ["ACTIONS", "NEVER", "FakeGitHub", "Job"]
