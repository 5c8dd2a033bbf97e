"""The real `gh` beside `fable-loop ci`, on the ten-minute run in real time. Each has a copy of the same fake."""

import asyncio
import itertools
import random
import shutil
import subprocess
from statistics import fmean

from aiohttp import web

from tests.benchmarks.ci import AGENTS, SEED, script
from tests.benchmarks.common import scratch, table
from tests.benchmarks.pacing import PAST_RUNS, draw
from tests.fakes.github import FakeGitHub
from tests.support.clients import COMMAND, environment

SECONDS = 600
# `gh pr checks` gives up at once unless a check exists already.
START = 8
ARGV = {
    "fable-loop ci": (*COMMAND, "ci", "--repo", "{repo}", "--pr", "7", "--timeout", "20m"),
    "gh pr checks --watch": ("gh", "pr", "checks", "7", "--watch", "--repo", "{repo}"),
    "gh run watch": ("gh", "run", "watch", "{run}", "--exit-status", "--repo", "{repo}"),
}


class HubForGh(FakeGitHub):
    """Adds what only `gh` asks for."""

    async def listen_for_gh(self, folder):
        """Returns the environment that points `gh` here."""
        await web.UnixSite(self._runners[0], str(folder / "socket")).start()
        (folder / "config.yml").write_text(f"http_unix_socket: {folder / 'socket'}\n")
        quiet = {"GH_TELEMETRY": "0", "GH_NO_UPDATE_NOTIFIER": "1"}
        return {"GH_HOST": "github.localhost", "GH_TOKEN": self.token, "GH_CONFIG_DIR": str(folder), **quiet}

    async def answer(self, request):
        if "/actions/workflows/" in request.path:
            return {"id": int(request.path.rpartition("/")[2]), "name": "CI", "state": "active"}
        return await super().answer(request)

    def _run_body(self, run):
        jobs = f"http://api.github.localhost/repos/{self.repo}/actions/runs/{run.id}/jobs"
        return {**super()._run_body(run), "jobs_url": jobs}

    def graphql(self, body):
        query = body["query"]
        if "PullRequestStatusChecks" in query:
            contexts = {"nodes": list(self._contexts()), "pageInfo": {"hasNextPage": False}}
            commit = {"commit": {"statusCheckRollup": {"contexts": contexts}}}
            return {"data": {"node": {"statusCheckRollup": {"nodes": [commit]}}}}
        if "PullRequestByNumber" in query:
            return {"data": {"repository": {"pullRequest": {"number": 7, "headRefName": "feature", "id": "PR_7"}}}}
        if "PullRequestForRun" in query:
            return {"data": {"repository": {"pullRequests": {"nodes": []}}}}
        return {"data": {}} if "__type(" in query else super().graphql(body)

    def _contexts(self):
        for check in self._check_bodies(every=False):
            yield {
                "__typename": "CheckRun",
                "name": check["name"],
                "checkSuite": {"workflowRun": {"workflow": {"name": "CI"}}},
                "status": check["status"].upper(),
                "conclusion": (check["conclusion"] or "").upper(),
                "startedAt": check["started_at"],
                "completedAt": check["completed_at"],
                "detailsUrl": check["details_url"],
            }


async def run_piped(argv, folder, environ):
    process = await asyncio.create_subprocess_exec(
        *argv, env=environment(folder, environ), cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    try:
        async with asyncio.timeout(2 * SECONDS):
            output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, output.decode()


async def watch(name, red, agents=1):
    with scratch() as folder:
        async with HubForGh() as hub:
            run = script(hub, SECONDS, draw(random.Random(SEED), SECONDS, 0.1, PAST_RUNS), red=red)
            # `gh pr checks` ends green if it looks before the last job appears, and its cost would then be too low.
            run.jobs[-1].appears = max(job.end for job in run.jobs[:-1])
            environ = await hub.listen_for_gh(folder) if name.startswith("gh") else hub.environ
            argv = [word.format(repo=hub.repo, run=run.id) for word in ARGV[name]]
            await asyncio.sleep(START)
            endings = await asyncio.gather(*(run_piped(argv, folder, environ) for _ in range(agents)))
            delay = hub.now - SECONDS
    for code, output in endings:
        assert code == red, f"{name} exited {code}: {output[-2000:]}"
    gaps = [later.at - earlier.at for earlier, later in itertools.pairwise(hub.requests)]
    period = fmean([gap for gap in gaps if gap > 1] or [0])
    label = name if agents == 1 else f"{name}, {agents} processes"
    figures = hub.quota_used, len(hub.requests), len(output), f"{delay:.1f}", f"{period:.1f}"
    return label, "red" if red else "green", *figures


async def watch_all():
    alone = (watch(name, red) for red in (False, True) for name in ARGV)
    return await asyncio.gather(*alone, watch("fable-loop ci", False, AGENTS))


def main():
    if not shutil.which("gh"):
        print("Skipped: there is no gh on PATH.")
        return
    print(subprocess.check_output(["gh", "--version"], text=True).splitlines()[0], flush=True)
    headings = ("waiter", "run", "quota", "requests", "characters", "delay, s", "mean pause, s")
    table(headings, asyncio.run(watch_all()))
