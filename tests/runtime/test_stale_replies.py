import asyncio

from tests.fakes.github import FakeGitHub, Job
from tests.support.harness import open_service


async def test_a_quiet_period_is_not_served_by_another_loops_old_reply(tmp_path):
    async with FakeGitHub() as hub, open_service(tmp_path, hub.environ) as service:
        sha = hub.push("feature")
        hub.run(sha, "CI", [Job("test")], start=-1)
        hub.run(sha, "Deploy", [Job("deploy", end=60, conclusion="failure")], start=6)
        definition = {"probe": {"type": "github", "repo": hub.repo, "ref": sha}, "budget": {"timeout": "10m"}}
        ours, theirs = [await service.define(definition) for _ in range(2)]
        for loop_id, pause in ((ours, 2), (theirs, 15)):
            await service.poll_once(loop_id)
            await asyncio.sleep(pause)
        assert (await service.run(ours))["stop_reason"] == "terminal_failure"
