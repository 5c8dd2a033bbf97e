"""A stateful GitLab on a loopback socket, scripted like the fake GitHub.

async with FakeGitLab() as lab:                  # the project "group/sub/app"
    sha = lab.push("feature")
    lab.pipeline(sha, [Job("test", end=60, status="failed", log="...")])
    ...                                          # run the product with `lab.environ`
"""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from aiohttp import web

from tests.fakes.forge import FakeForge, Refuse

PROJECT_ID = 77
# Replies follow GitLab's API entities (lib/api/entities): PipelineBasic in lists, Job, Bridge, CommitDetail,
# MergeRequestBasic and MergeRequestDiff. Pipelines of these sources set no commit's status.
DANGLING = ["webide", "parent_pipeline", "container_registry_push", "duo_workflow", "security_orchestration_policy"]


@dataclass
class Job:
    """It shows `before` until `end`, and `status` from then on. A later job of the same name is its retry."""

    name: str
    end: float = 0
    status: str = "success"
    before: str = "running"
    appears: float = -1e9
    allow_failure: bool = False
    failure_reason: str = "script_failure"
    log: str = ""
    # Makes it a trigger job.
    downstream: "Pipeline | None" = None
    start: float | None = None
    # A status from outside CI, which counts in the pipeline but is not among its jobs.
    posted: bool = False
    id: int = 0


@dataclass
class Pipeline:
    id: int
    sha: str
    jobs: list
    ref: str
    source: str = "push"
    start: float = 0
    # By default, what its jobs imply.
    status: str | None = None
    yaml_errors: str | None = None


@dataclass
class MergeRequest:
    iid: int
    branch: str
    sha: str | None = None
    state: str = "opened"
    head_pipeline: Pipeline | None = None
    has_conflicts: bool = False
    pushed_at: float = -3600


class FakeGitLab(FakeForge):
    limit_prefix = "RateLimit-"
    limited_status = 429

    def __init__(self, repo="group/sub/app", token="fake-gitlab-token-0123456789", prefix=""):
        super().__init__(repo, token)
        self.prefix = prefix
        self.pipelines, self.merge_requests = [], {}
        # What this version calls the list of trigger jobs.
        self.triggers_path = "trigger_jobs"
        self.dangling = list(DANGLING)
        self.push("main")

    @property
    def environ(self):
        return {"GITLAB_HOST": self.url + self.prefix, "GITLAB_TOKEN": self.token}

    def pipeline(self, sha, jobs=(), *, ref=None, **fields):
        ref = ref or next((branch for branch, head in reversed(self.branches.items()) if head == sha), "main")
        self.pipelines.append(Pipeline(next(self.ids), sha, list(jobs), ref, **fields))
        for job in jobs:
            job.id = next(self.ids)
        return self.pipelines[-1]

    def merge_request(self, iid, branch, **fields):
        self.merge_requests[iid] = MergeRequest(iid, branch, **fields)
        return self.merge_requests[iid]

    async def answer(self, request):
        found = re.fullmatch(rf"{self.prefix}/api/v4/projects/([^/]+)(.*)", request.rel_url.raw_path)
        if found and unquote(found[1]) in (self.repo, str(PROJECT_ID)):
            for pattern, handler in _ROUTES:
                if match := re.fullmatch(pattern, found[2]):
                    try:
                        return handler(self, request, *map(unquote, match.groups()))
                    except LookupError:
                        break
        raise Refuse(404, "404 Not Found")

    def _state(self, job):
        return job.status if job.end <= self.now else job.before

    def _shown(self, pipeline):
        return list({job.name: job for job in pipeline.jobs if job.appears <= self.now}.values())

    def _pipeline_body(self, pipeline):
        jobs = self._shown(pipeline)
        states = {self._state(job) for job in jobs if not job.allow_failure}
        # In GitLab's order: a gate or a delayed job hides a failure.
        implied = next((state for state in ("manual", "scheduled", "failed", "canceled") if state in states), "success")
        never_ran = (self._state(job) == "skipped" or (job.allow_failure and job.status == "manual") for job in jobs)
        implied = "skipped" if jobs and all(never_ran) else implied
        implied = "running" if any(job.end > self.now for job in jobs) else implied
        return {
            "id": pipeline.id,
            "iid": 1,
            "project_id": PROJECT_ID,
            "sha": pipeline.sha,
            "ref": pipeline.ref,
            "source": pipeline.source,
            "status": pipeline.status or implied,
            "web_url": f"https://gitlab.com/{self.repo}/-/pipelines/{pipeline.id}",
            "created_at": self.stamp(pipeline.start),
            "updated_at": self.stamp(max([pipeline.start, *(job.end for job in jobs if job.end <= self.now)])),
        }

    def _project(self, request):
        return {"id": PROJECT_ID, "path_with_namespace": self.repo, "default_branch": "main"}

    def _pipelines(self, request):
        wanted = {name: value for name, value in request.query.items() if name in ("sha", "ref", "status", "source")}
        shown = [each for each in self.pipelines if each.start <= self.now and each.source != "parent_pipeline"]
        return self.page(
            request, [body for body in map(self._pipeline_body, shown[::-1]) if wanted.items() <= body.items()]
        )

    def _find(self, number):
        return {pipeline.id: pipeline for pipeline in self.pipelines}[int(number)]

    def _pipeline(self, request, number):
        return {**self._pipeline_body(self._find(number)), "yaml_errors": self._find(number).yaml_errors}

    def _jobs(self, request, number, kind):
        if kind not in ("jobs", self.triggers_path):
            raise LookupError(kind)
        jobs = [job for job in self._shown(self._find(number)) if bool(job.downstream) == (kind != "jobs")]
        return self.page(request, [self._job_body(job) for job in reversed(jobs) if not job.posted])

    def _statuses(self, request, sha):
        def body(job, pipeline):
            kept = ("id", "name", "status", "allow_failure", "started_at", "finished_at")
            about = {"pipeline_id": pipeline.id, "target_url": f"https://ci.example/{job.id}" if job.posted else None}
            return {key: self._job_body(job)[key] for key in kept} | about

        own = [each for each in self.pipelines if each.sha == sha and str(each.id) == request.query["pipeline_id"]]
        return self.page(request, [body(job, each) for each in own for job in self._shown(each)])

    def _job_body(self, job):
        return {
            "id": job.id,
            "name": job.name,
            "stage": "test",
            "status": self._state(job),
            "allow_failure": job.allow_failure,
            "web_url": f"https://gitlab.com/{self.repo}/-/jobs/{job.id}",
            "started_at": self.stamp(job.start),
            "finished_at": self.stamp(job.end),
            **({"failure_reason": job.failure_reason} if self._state(job) == "failed" else {}),
            **({"downstream_pipeline": self._pipeline_body(job.downstream)} if job.downstream else {}),
            **({} if job.downstream else {"tag_list": ["gpu"]}),
        }

    def _trace(self, request, number):
        job = {job.id: job for pipeline in self.pipelines for job in pipeline.jobs}[int(number)]
        return self.redirect_to_log(job.log) if job.log else web.Response(status=404)

    def _request_body(self, request):
        return {
            "iid": request.iid,
            "state": request.state,
            "sha": request.sha or self.branches[request.branch],
            "source_branch": request.branch,
            "target_branch": "main",
            "source_project_id": PROJECT_ID,
            "target_project_id": PROJECT_ID,
            "has_conflicts": request.has_conflicts,
            "web_url": f"https://gitlab.com/{self.repo}/-/merge_requests/{request.iid}",
        }

    def _merge_request(self, request, number):
        found = self.merge_requests[int(number)]
        return {
            **self._request_body(found),
            "head_pipeline": found.head_pipeline and self._pipeline_body(found.head_pipeline),
        }

    def _merge_requests(self, request, sha=None):
        listed = map(self._request_body, self.merge_requests.values())
        if sha:
            return [body for body in listed if self.is_ancestor(sha, body["sha"])]
        wanted = (body for body in listed if request.query["state"] in ("all", body["state"]))
        return [body for body in wanted if body["source_branch"] == request.query["source_branch"]]

    def _commit(self, request, ref):
        if not (sha := next((sha for sha in self.parents if sha.startswith(self.branches.get(ref, ref))), None)):
            raise Refuse(404, "404 Commit Not Found")
        own = [each for each in self.pipelines if each.sha == sha and each.source not in self.dangling]
        last = next((self._pipeline_body(each) for each in reversed(own) if each.start <= self.now), None)
        return {"id": sha, "parent_ids": list(filter(None, self.parents[sha])), "last_pipeline": last}

    def _versions(self, request, number):
        found = self.merge_requests[int(number)]
        return [
            {"id": 1, "head_commit_sha": self._request_body(found)["sha"], "created_at": self.stamp(found.pushed_at)}
        ]

    def _branch(self, request, name):
        return {"name": name, "commit": self._commit(request, self.branches[name])}

    def _merge_base(self, request):
        first, second = request.query.getall("refs[]")
        while not self.is_ancestor(first, second):
            first = self.parents[first][0]
        return self._commit(request, first)


_ROUTES = (
    ("", FakeGitLab._project),
    ("/pipelines", FakeGitLab._pipelines),
    (r"/pipelines/(\d+)", FakeGitLab._pipeline),
    (r"/pipelines/(\d+)/(\w+)", FakeGitLab._jobs),
    (r"/jobs/(\d+)/trace", FakeGitLab._trace),
    ("/merge_requests", FakeGitLab._merge_requests),
    (r"/merge_requests/(\d+)", FakeGitLab._merge_request),
    (r"/merge_requests/(\d+)/versions", FakeGitLab._versions),
    ("/repository/commits/([^/]+)/merge_requests", FakeGitLab._merge_requests),
    ("/repository/commits/([^/]+)/statuses", FakeGitLab._statuses),
    ("/repository/commits/([^/]+)", FakeGitLab._commit),
    ("/repository/branches/([^/]+)", FakeGitLab._branch),
    ("/repository/merge_base", FakeGitLab._merge_base),
)
