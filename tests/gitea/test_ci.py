"""`wait_for_ci` against the real server."""

import anyio
import pytest

from tests.gitea.server import FAILURE, SUCCESS
from tests.providers.forges import GIT_ENVIRON
from tests.support.clients import loop_id_in, run_command

pytestmark = pytest.mark.real_time

WORKFLOW = """name: CI
on: [push, pull_request, workflow_dispatch]
jobs:
  test:
    runs-on: linux
    steps: [{name: Run tests, run: pytest}]
  deploy:
    needs: test
    runs-on: linux
    steps: [{run: deploy}]
"""
WITH_CI = {".gitea/workflows/ci.yml": WORKFLOW}
RED_LOG = ("collected 2 items", "FAILED tests/test_sum.py::test_carry - assert 3 == 4", "1 failed, 1 passed")


async def test_a_push_is_green_only_once_its_last_job_has_passed(repo, tmp_path):
    await repo.push(WITH_CI)
    runner = await repo.runner()

    async def ci(timeout):
        environ = {**GIT_ENVIRON, **repo.environ}
        return await run_command(tmp_path / "home", "ci", "--timeout", timeout, environ=environ, project=repo.folder)

    await runner.run()
    early = await ci("45s")
    assert early.code and '"CI / deploy" waits for a runner labelled "linux"' in early.out
    await runner.run()
    done = await ci("3m")
    assert done.code == 0 and "2 checks passed" in done.out


async def test_a_failure_comes_with_its_log_and_links_find_the_run_by_its_number(repo, ask):
    await repo.push(WITH_CI)
    await (await repo.runner()).run(FAILURE, RED_LOG)
    for subject in ({}, {"url": f"{repo.url}/{repo.name}/actions/runs/1/jobs/0"}, {"checks": ["deploy"]}):
        reason, text = await ask("wait_for_ci", **subject)
        assert reason == "terminal_failure"
        assert "CI / test" in text and "test_carry" in text


async def test_a_dispatch_counts_only_when_named_or_awaited_after_an_earlier_result(repo, ask):
    await repo.push(WITH_CI)
    runner = await repo.runner()
    await runner.run()
    await runner.run()
    await repo.api("POST", "actions/workflows/ci.yml/dispatches", {"ref": "main"})
    await runner.run(FAILURE, RED_LOG)
    reason, text = await ask("wait_for_ci")
    assert reason == "condition_met" and "workflow_dispatch" in text
    reason, text = await ask("wait_for_ci", url=f"{repo.url}/{repo.name}/actions/runs/2")
    assert reason == "terminal_failure"
    await repo.api("POST", "actions/workflows/ci.yml/dispatches", {"ref": "main"})
    await runner.run()
    await runner.run()
    assert (await ask("wait_for_ci", after=loop_id_in(text)))[0] == "condition_met"


async def test_a_scheduled_run_that_is_called_a_push_does_not_hide_the_real_one(repo, ask):
    nightly = WORKFLOW.replace("[push, pull_request, workflow_dispatch]", "{push: , schedule: [{cron: '* * * * *'}]}")
    await repo.push({".gitea/workflows/ci.yml": nightly})
    runner = await repo.runner()
    await runner.run(FAILURE, RED_LOG)
    with anyio.fail_after(150):
        while (await repo.api("GET", "actions/runs"))["total_count"] < 2:
            await anyio.sleep(1)
    await repo.api("PUT", "actions/workflows/ci.yml/disable")
    await runner.run(SUCCESS)
    await runner.run(SUCCESS)
    reason, text = await ask("wait_for_ci")
    assert reason == "terminal_failure" and "(schedule)" in text


async def test_a_red_status_beyond_the_first_page_is_seen(repo, ask):
    sha = await repo.push()
    await repo.status(sha, "lint", "error", description="3 problems")
    for shard in range(6):
        await repo.status(sha, f"shard {shard}", "success")
    assert (await repo.api("GET", f"commits/{sha}/status?limit=50"))["state"] == "success"
    reason, text = await ask("wait_for_ci")
    assert reason == "terminal_failure" and "3 problems" in text
    await repo.status(sha, "lint", "warning")
    reason, text = await ask("wait_for_ci", repo=repo.name, ref=sha[:8])
    assert reason == "condition_met" and "7 checks passed" in text and "warning" in text


async def test_no_checks_no_push_and_no_token_are_told_apart(repo, ask):
    await repo.push()
    assert (await ask("wait_for_ci", grace="2s"))[0] == "nothing_ran"
    reason, text = await ask("wait_for_ci", {"GITEA_TOKEN": ""})
    assert reason == "probe_error" and "GITEA_TOKEN" in text
    reason, text = await ask("wait_for_ci", {"GITEA_TOKEN": "not-the-token"})
    assert reason == "probe_error" and "401" in text
    await repo.commit()
    reason, text = await ask("wait_for_ci", grace="2s")
    assert reason == "probe_error" and "not pushed" in text


async def test_a_run_that_a_second_push_cancelled_is_superseded_and_no_failure(repo, ask):
    first = await repo.push(WITH_CI)
    await repo.push()
    assert (await ask("wait_for_ci", ref=first))[0] in ("superseded", "target_cancelled")
    await repo.push(branch="fix/it")
    await repo.push()
    await repo.git("reset", "--hard", "HEAD~")
    assert (await ask("wait_for_ci"))[0] == "superseded"


async def test_required_patterns_bind_a_pull_request_and_its_merge_is_seen(repo, ask):
    await repo.push()
    required = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["CI / *", "{audit,scan}"]}
    await repo.api("POST", "branch_protections", required)
    sha = await repo.push({".gitea/workflows/ci.yml": WORKFLOW.replace("push, ", "")}, branch="fix/it")
    number = await repo.open_pull("fix/it")
    runner = await repo.runner()
    await runner.run()
    await runner.run()
    reason, text = await ask("wait_for_ci", grace="3s")
    assert reason == "nothing_ran" and "{audit,scan}" in text
    await repo.status(sha, "scan", "success")
    await repo.status(sha, "coverage", "failure")
    reason, text = await ask("wait_for_ci", url=f"{repo.url}/{repo.name}/pulls/{number}/files", required_only=True)
    assert reason == "condition_met" and "2 of 2 required met" in text
    await repo.api("POST", f"pulls/{number}/merge", {"Do": "squash", "delete_branch_after_merge": True})
    assert (await ask("wait_for_ci", until="merged"))[0] == "condition_met"


async def test_a_newcomers_run_awaits_approval(repo, ask):
    await repo.push({".gitea/workflows/ci.yml": WORKFLOW.replace("push, ", "")})
    user = await repo.collaborator("read")
    fork = (await repo.api("POST", "forks", {}, user=user))["full_name"]
    await repo.api("POST", f"/repos/{fork}/contents/new", {"content": "eA==", "new_branch": "idea"}, user=user)
    number = await repo.open_pull(f"{user}:idea", user=user)
    reason, text = await ask("wait_for_ci", pr=number)
    assert reason == "blocked" and "awaits approval" in text
