"""The examples and the skill, run as they are written."""

import json
import re
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from tests.fakes.github import FakeGitHub, Job
from tests.fakes.job import fake_job
from tests.fakes.kubectl import FakeKubectl, recorded, scene
from tests.support.clients import agree, connected, loop_id_in

ROOT = Path(__file__).parents[1]


def definitions_in(page):
    return [json.loads(block) for block in re.findall(r"```json\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)]


async def run(definition, home, environ=None):
    async with connected(home, environ, elicitation_callback=agree) as agent:
        text = await agent.call("define_loop", definition)
        loop_id = loop_id_in(text)
        return await agent.call("run_loop", {"loop_id": loop_id, "wait": "6h"}), await agent.record(loop_id)


async def run_against(name, home, *script, index=0, environ=None):
    definition = definitions_in(f"examples/{name}.md")[index]
    async with fake_job(*script) as job:
        definition["probe"]["url"] = job.url
        return job, *await run(definition, home, environ)


@pytest.mark.parametrize(
    ("script", "reason", "polls"),
    [
        (("queued", "running", 503, "done"), "condition_met", 4),
        (("failed",), "terminal_failure", 1),
        (("running",), "budget_exhausted", 12),
        ((401,), "probe_error", 1),
    ],
)
async def test_poll_build_job(tmp_path, script, reason, polls):
    job, _, record = await run_against("poll-build-job", tmp_path, *script)
    assert (record["stop_reason"], len(job.requests)) == (reason, polls)
    assert all(later - earlier >= 4.999 for earlier, later in pairwise(job.times))
    assert record["elapsed_seconds"] < 56


async def test_wait_for_ci(tmp_path):
    async with FakeGitHub() as hub:
        sha = hub.push("feature")
        hub.pull(7, "feature")
        hub.run(sha, "CI", [Job("lint", end=40), Job("test", end=300)], event="pull_request")
        text, record = await run(*definitions_in("examples/wait-for-ci.md"), tmp_path, hub.environ)
    assert (record["outcome"], record["elapsed_seconds"] >= 300) == ("success", True)
    assert sha[:7] in text


@pytest.mark.skipif(sys.platform == "win32", reason="the fake kubectl is a shell script")
async def test_deploy_with_rollback(tmp_path):
    scenes = [scene(recorded("deployment-04")), scene(recorded("deployment-07"), *recorded("replicasets"))]
    kubectl, home = FakeKubectl(tmp_path / "bin", scenes), tmp_path / "home"
    home.mkdir()
    text, record = await run(definitions_in("examples/deploy-with-rollback.md")[0], home, kubectl.environ)
    assert record["stop_reason"] == "terminal_failure"
    assert "rolled back" in text


async def test_live_and_healthy(tmp_path):
    old, new = {"version": "2.3.9"}, {"version": "2.4.0"}
    job, text, record = await run_against("deploy-with-rollback", tmp_path, old, 502, new, old, new, index=1)
    assert (record["outcome"], record["hold_lapses"], record["transient_error_count"]) == ("success", 1, 1)
    assert job.times[-1] - job.times[4] >= 59.999
    assert "1 lapse" in text


@pytest.mark.parametrize(("moves_until", "reason"), [(1500, "condition_met"), (300, "stalled")])
async def test_batch_job(tmp_path, moves_until, reason):
    def export(job, _):
        rows = min(int(job.age), moves_until)
        return {"status": "completed" if rows == 1500 else "running", "rows_done": rows}

    _, _, record = await run_against("batch-job", tmp_path, export)
    assert record["stop_reason"] == reason


@pytest.mark.parametrize(
    ("last", "outcome"), [({"revision": 7}, "success"), ({"revision": 6}, "failure"), ({}, "error")]
)
async def test_eventual_consistency(tmp_path, last, outcome):
    _, _, record = await run_against("eventual-consistency", tmp_path, 404, {"revision": 6}, last)
    assert record["outcome"] == outcome


async def test_paid_api(tmp_path):
    script = ({"state": "working"}, (429, {"Retry-After": "200"}), {"state": "working"})
    job, _, record = await run_against("paid-api", tmp_path, *script, environ={"RENDER_KEY": "key-1234567890"})
    assert (record["stop_reason"], record["cost"], len(job.requests)) == ("budget_exhausted", "0.30", 10)
    assert job.times[2] - job.times[1] >= 199.999
    assert job.requests[0][1].headers["Authorization"] == "Bearer key-1234567890"


async def test_stability_sampling(tmp_path):
    (tmp_path / "test_login.py").write_text(
        "import unittest\n"
        "class Login(unittest.TestCase):\n"
        "    def test_login(self):\n"
        "        with open('runs', 'a') as runs:\n"
        "            runs.write('x')\n"
        "            self.assertTrue(runs.tell() % 5)\n"
    )
    (definition,) = definitions_in("examples/stability-sampling.md")
    definition["probe"]["argv"][0] = sys.executable
    _, record = await run(definition, tmp_path)
    sample = record["sample"]
    assert (sample["verdict"], sample["runs"], sample["failures"], len(sample["failure_groups"])) == ("flaky", 20, 4, 1)


async def test_every_recipe_in_the_skill_is_admitted(tmp_path):
    recipes = definitions_in("SKILL.md")
    async with connected(tmp_path, {"PATH": str(tmp_path / "none")}, elicitation_callback=agree) as agent:
        replies = [await agent.call("define_loop", {**recipe, "run": False}) for recipe in recipes]
    assert [reply.split(":")[0] for reply in replies] == ["DEFINED"] * 7
