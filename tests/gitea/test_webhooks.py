"""The real server's own webhooks, received by one process, end a wait in another."""

import json
from contextlib import asynccontextmanager

import anyio
import pytest

from tests.fronts.test_http_server import team_server
from tests.gitea.server import FAILURE
from tests.gitea.test_ci import RED_LOG, WITH_CI
from tests.gitea.test_pull_requests import green_pull
from tests.support.clients import start_command

pytestmark = pytest.mark.real_time

SECRET = "a-secret-that-gitea-has"
EVENTS = ["status", "workflow_run", "workflow_job", "push", "pull_request", "pull_request_review", "issue_comment"]


@asynccontextmanager
async def hooked(repo, home):
    home.mkdir()
    (home / "config.toml").write_text('[webhooks.ci]\nkind = "gitea"\nsecret = "${HOOK}"\n')
    async with team_server(home, {"HOOK": SECRET}) as team:
        config = {"url": team.url.replace("/mcp", "/hooks/ci"), "content_type": "json", "secret": SECRET}
        await repo.api("POST", "hooks", {"type": "gitea", "active": True, "events": EVENTS, "config": config})
        yield


async def ended_by(action, repo, home, until=None, **probe):
    """What a wait that polls every ten minutes says within a minute of the action."""
    probe = {"type": "gitea", "repo": repo.name, **probe}
    definition = {"probe": probe, "until": until, "budget": {"timeout": "2h"}, "pacing": {"interval": "10m"}}
    (home / "loop.json").write_text(json.dumps(definition))
    waiter = await start_command(home, "run", "loop.json", environ=repo.environ)
    try:
        # Past the looks that it makes by itself, to see that no more checks come.
        await anyio.sleep(30)
        assert waiter.returncode is None
        await action()
        with anyio.fail_after(60):
            return (await waiter.communicate())[0].decode()
    finally:
        if waiter.returncode is None:
            waiter.kill()
            await waiter.wait()


async def test_a_status_and_a_job_end_a_wait_on_ci(repo, tmp_path):
    sha, home = await repo.push(), tmp_path / "home"
    await repo.status(sha, "test", "pending")
    async with hooked(repo, home):
        assert (await ended_by(lambda: repo.status(sha, "test", "success"), repo, home)).startswith("SUCCESS")
        await repo.push(WITH_CI)
        runner = await repo.runner()
        task = await runner.take()
        assert "test_carry" in await ended_by(lambda: runner.finish(task, FAILURE, RED_LOG), repo, home)


async def test_a_review_ends_a_wait_on_a_pull_request(repo, tmp_path):
    number, home = await green_pull(repo, required_approvals=1), tmp_path / "home"
    reviewer = await repo.collaborator()
    async with hooked(repo, home):
        said = await ended_by(lambda: repo.review(number, reviewer, "APPROVED"), repo, home, "ready", pr=number)
    assert said.startswith("SUCCESS") and reviewer in said
