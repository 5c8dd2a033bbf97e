"""`wait_for_ci` and `fable-loop ci`, from a checkout, with nothing but a time limit."""

import pytest

from tests.fakes import gitlab
from tests.fakes.github import FakeGitHub, Job
from tests.providers.forges import GIT_ENVIRON, checkout
from tests.support.clients import connected, loop_id_in, run_command


async def test_one_call_picks_the_forge_from_the_remote(tmp_path):
    async with FakeGitHub() as hub, gitlab.FakeGitLab() as lab:
        hub.run(hub.push(sha=checkout(tmp_path / "a", f"git@github.com:{hub.repo}", "main")), jobs=[Job("test", 20)])
        sha = lab.push(sha=checkout(tmp_path / "b", f"git@gitlab.com:{lab.repo}", "main"))
        lab.pipeline(sha, [gitlab.Job("test", status="failed")])
        environ = {**GIT_ENVIRON, **hub.environ, **lab.environ}
        async with connected(tmp_path / "home", environ, tmp_path / "a") as agent:
            assert (await agent.call("wait_for_ci", {"timeout": "20m"})).startswith("SUCCESS")
            assert (await agent.call("wait_for_ci", {"timeout": "20m", "cwd": "../b"})).startswith("FAILED")


async def test_a_wait_that_another_server_resumes_keeps_its_commit(tmp_path):
    async with FakeGitHub() as hub:
        ours = hub.push()
        hub.run(ours, jobs=[Job("test", 200, "failure")])
        async with connected(tmp_path, hub.environ) as agent:
            loop_id = loop_id_in(await agent.call("wait_for_ci", {"timeout": "20m", "repo": hub.repo, "wait": 30}))
        hub.run(hub.push(), jobs=[Job("test")])
        async with connected(tmp_path, hub.environ) as agent:
            text = await agent.call("run_loop", {"loop_id": loop_id, "wait": "10m"})
        assert text.startswith("FAILED") and f"main at {ours[:7]}" in text


@pytest.mark.real_time
async def test_the_command_exits_with_the_verdict(tmp_path):
    async with FakeGitHub() as hub:
        sha = hub.push("feature", sha=checkout(tmp_path / "app", f"https://github.com/{hub.repo}"))
        hub.run(sha, jobs=[Job("test", 0, "failure", log="Error: boom")])
        ran = await run_command(tmp_path, "ci", "--timeout", "20m", environ=hub.environ, project=tmp_path / "app")
    assert ran.code == 1 and f"feature at {sha[:7]}" in ran.out and "Error: boom" in ran.out
