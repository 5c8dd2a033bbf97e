"""What the simulated loops watch. Each target knows the truth, so that a verdict can be checked against it."""

import json
import math

from yarl import URL

from fable_loop.core.http_rules import Reply
from fable_loop.providers.forge.judge import QUIET
from tests.fakes.github import FakeGitHub, Job

SECRET = "planted-0123456789-secret"
HOSTILE = f"\x1b[2J\x1b]0;title\x07 {SECRET} \u202e" + "long " * 700
TRAITS = {"done": "success", "failed": "failure", "aborted": "cancelled"}


def budget(rng, timeout, requests):
    limits = {"timeout": timeout}
    if rng.random() < 0.25:
        limits["max_polls"] = rng.randint(1, 15)
    if rng.random() < 0.25:
        limits["max_requests"] = rng.randint(1, requests)
    if rng.random() < 0.25:
        limits.update(cost_per_request="0.1", max_cost=f"{rng.randint(1, requests) / 10 + 0.05:.2f}")
    if rng.random() < 0.1:
        limits["timeout_is_failure"] = True
    return limits


class HttpJob:
    """Queues, runs and ends. It may pass through a state that no list names, or be done only for a moment."""

    host = "jobs.test"
    environ = {"JOB_TOKEN": SECRET}

    def __init__(self, rng, machine):
        self._machine = machine
        self.horizon = rng.choice([15, 30, 60])
        between = rng.choices(["running", "running", "paused", "done", None, []], k=rng.randint(0, 3))
        states = [*between, rng.choice(["done", "done", "done", "failed", "aborted", "running"])]
        times = sorted(rng.uniform(0, self.horizon) for _ in states)
        self._script = [(-math.inf, "queued"), *zip(times, states, strict=True)]
        self._redirects = rng.random() < 0.2

    def definition(self, rng):
        lists = {"success": ["done"], "pending": ["queued", "running"], "failure": ["failed"], "cancelled": ["aborted"]}
        pacing = rng.choice([{}, {"interval": rng.randint(1, 6)}, {"interval": 1, "max_interval": 12}])
        definition = {
            "probe": {"type": "http", "url": f"https://{self.host}/jobs/42", "timeout": rng.choice([3, 10, 30])},
            "states": {"field": "status", "progress": "note", **lists},
            "budget": budget(rng, round(self.horizon * rng.uniform(0.7, 1.6), 2), 20),
            "pacing": pacing,
        }
        extras = [{}, {}, {"hold_for": rng.randint(2, 8)}, {"stall_after": rng.randint(5, 20)}]
        return {**definition, **rng.choice([*extras, {"sample": {"runs": rng.randint(2, 6)}}])}

    async def reply_to(self, request):
        """The reply, and the verdict that it would support."""
        if self._redirects and request.url.endswith("/jobs/42"):
            return Reply(302, {"location": "/jobs/42/status"}, b"", request.url), None
        status = next(status for since, status in reversed(self._script) if since <= self._machine.true_time)
        body = json.dumps({"status": status, "note": HOSTILE}).encode()
        return Reply(200, {}, body, request.url), TRAITS.get(str(status))

    def clock_was_set(self, seconds):
        pass


class _ForgeRequest(dict):
    def __init__(self, request):
        self.rel_url = URL(request.url).relative()
        self.path, self.path_qs, self.query = self.rel_url.path, self.rel_url.path_qs, self.rel_url.query
        self.headers, self.method = request.headers, request.method
        self._body = request.body

    async def json(self):
        return json.loads(self._body)


class GitHubCi(FakeGitHub):
    """A commit with jobs that appear late, a second workflow that starts late, and perhaps a re-run."""

    url = "https://github.test/api/v3"
    _storage = "https://storage.test"
    horizon = 90

    def __init__(self, rng, machine):
        super().__init__(token=SECRET)
        self.began = machine.wall()
        self.sha = self.push("feature")
        longest = rng.choice([2, 50])
        ends = sorted(rng.uniform(0.5, longest) for _ in range(3))
        outcomes = rng.choices(["success", "failure"], [6, 1], k=3)
        jobs = [
            Job("build", ends[0], log=HOSTILE),
            Job("test", ends[2], outcomes[0], appears=rng.choice([None, ends[0] + rng.uniform(0, 1)]), log=HOSTILE),
        ]
        jobs[1].end = max(jobs[1].end, (jobs[1].appears or 0) + 1)
        run = self.run(self.sha, "CI", jobs, start=rng.uniform(-2, min(4, ends[0])))
        self._jobs = list(jobs)
        if rng.random() < 0.5:
            # It comes while another job runs, or within the quiet period that follows the newest run's start.
            start = rng.uniform(0, max(jobs[1].end, run.start + QUIET * 0.7))
            self._jobs.append(Job("deploy", start + rng.uniform(1, 20), outcomes[1], log=HOSTILE))
            self.run(self.sha, "Deploy", self._jobs[-1:], start=start)
        self._again = None
        if rng.random() < 0.4:
            at = jobs[1].end + rng.uniform(0.1, 15)
            self._again = at, Job("test", at + rng.uniform(3, 15), outcomes[2], log=HOSTILE)
            self.rerun(run, [self._again[1]], at=at)

    def definition(self, rng):
        probe = {"type": "github", "repo": self.repo, "ref": self.sha, "timeout": rng.choice([10, 30])}
        return {"probe": probe, "budget": budget(rng, round(self.horizon * rng.uniform(0.6, 1.4), 2), 80)}

    async def reply_to(self, request):
        if request.url.startswith(self._storage):
            return Reply(200, {}, self._logs[URL(request.url).path].encode(), request.url), None
        response = await self._handle(_ForgeRequest(request))
        headers = {name.lower(): value for name, value in response.headers.items()}
        return Reply(response.status, headers, response.body or b"", request.url), None

    def clock_was_set(self, seconds):
        self.began += seconds
        self.skew -= seconds

    def was_green(self, since, until):
        """Whether at some moment in that span every job had ended, and passed."""
        spans = [(self._jobs, self._again[0] if self._again else math.inf)]
        if self._again:
            spans.append(([job for job in self._jobs if job.name != "test"] + [self._again[1]], math.inf))
        return any(
            all(job.conclusion == "success" for job in jobs)
            and max(since, *(job.end for job in jobs)) <= min(until, to)
            for jobs, to in spans
        )

    def had_failed(self, until):
        jobs = [*self._jobs, *(self._again or ())[1:]]
        return any(job.conclusion == "failure" and job.end <= until for job in jobs)
