import asyncio
from typing import Literal

import pytest
from mcp import Method
from mcp.client.extension import ClientExtension, ResultClaim
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolResult, Result, TextContent

from fable_loop.fronts.mcp.tasks import TASKS, TaskParams, TaskResult
from tests.fakes.job import fake_job
from tests.support.clients import connected, over_stdio


class Created(Result):
    result_type: Literal["task"]
    task_id: str
    status: str
    created_at: str
    last_updated_at: str
    ttl_ms: int
    poll_interval_ms: int


class WithTasks(ClientExtension):
    """A call that becomes a task returns its id."""

    identifier = TASKS

    def claims(self):
        async def resolve(created, context):
            assert created.status == "working"
            return CallToolResult(content=[TextContent(text=created.task_id)])

        return [ResultClaim(result_type="task", model=Created, resolve=resolve)]


DECLARED = {"extensions": [WithTasks()]}


async def ask(agent, verb, task_id):
    method = Method(f"tasks/{verb}", TaskParams, TaskResult, name_param="taskId")
    return (await agent.client.request(method, TaskParams(task_id=task_id))).model_dump()


async def ended(agent, task_id, every=1):
    while (task := await ask(agent, "get", task_id))["status"] == "working":
        await asyncio.sleep(every)
    return task


def after(seconds, ending):
    return lambda job, _: "running" if job.age < seconds else ending


async def test_a_long_wait_becomes_a_task_and_a_failed_job_completes_it(tmp_path):
    async with fake_job(after(100, "failed")) as job, connected(tmp_path, **DECLARED) as agent:
        task_id = await agent.call("define_loop", job.definition(run=True))
        assert job.age < 5
        assert "running" in (await ask(agent, "get", task_id))["statusMessage"]
        await ask(agent, "update", task_id)
        task = await ended(agent, task_id, 20)
    assert task["status"] == "completed"
    assert task["result"]["content"][0]["text"].startswith("FAILED: the job failed.")


async def test_a_quick_verdict_and_a_stated_wait_are_answered_directly(tmp_path):
    async with fake_job("done", "running") as job, connected(tmp_path, **DECLARED) as agent:
        assert (await agent.call("define_loop", job.definition(run=True))).startswith("SUCCESS")
        loop_id = await agent.define(job.definition())
        assert (await agent.call("run_loop", {"loop_id": loop_id, "wait": 20})).startswith("STILL WAITING")


async def test_a_paid_loop_does_not_pause_while_its_task_is_open(tmp_path):
    async with fake_job(after(500, "done")) as job, connected(tmp_path, **DECLARED) as agent:
        budget = {"timeout": "20m", "max_cost": "1", "cost_per_request": "0.01"}
        task_id = await agent.call("define_loop", job.definition(budget=budget, run=True))
        await asyncio.sleep(900)
        record = await agent.record(task_id)
    assert record["stop_reason"] == "condition_met" and "gaps" not in record


async def test_cancelling_a_task_cancels_its_loop(tmp_path):
    async with fake_job("running") as job, connected(tmp_path, **DECLARED) as agent:
        task_id = await agent.call("define_loop", job.definition(run=True))
        await ask(agent, "cancel", task_id)
        sent = len(job.requests)
        await asyncio.sleep(120)
        assert (await ask(agent, "get", task_id))["status"] == "cancelled"
        assert (await agent.record(task_id))["stop_reason"] == "user_cancelled"
    assert len(job.requests) == sent


async def test_a_slip_in_the_config_does_not_end_a_running_task(tmp_path):
    async with fake_job("running") as job, connected(tmp_path, **DECLARED) as agent:
        task_id = await agent.call("define_loop", job.definition(run=True))
        (tmp_path / "config.toml").write_text("window = ")
        assert (await ask(agent, "get", task_id))["status"] == "working"


async def test_a_task_that_ran_out_of_time_with_no_server_ends_as_a_timeout(tmp_path):
    async with fake_job("running") as job:
        async with connected(tmp_path, **DECLARED) as agent:
            task_id = await agent.call("define_loop", job.definition("1m", run=True))
        await asyncio.sleep(600)
        async with connected(tmp_path, **DECLARED) as agent:
            task = await ended(agent, task_id)
    assert task["result"]["content"][0]["text"].startswith("TIMEOUT")
    assert max(job.times) < 60


@pytest.mark.real_time
async def test_a_later_server_process_resumes_the_task(tmp_path):
    status = ["running"]
    async with fake_job(lambda *_: status[0]) as job:
        async with over_stdio(tmp_path, **DECLARED) as agent:
            task_id = await agent.call("define_loop", job.definition(pacing={"interval": 0.1}, run=True))
        status[0] = "done"
        async with over_stdio(tmp_path, **DECLARED) as agent:
            task = await ended(agent, task_id, 0.05)
    assert task["result"]["content"][0]["text"].startswith("SUCCESS")


@pytest.mark.parametrize("verb", ["get", "update", "cancel"])
async def test_what_is_no_task_is_an_error_and_starts_nothing(tmp_path, verb):
    async with fake_job("running") as job, connected(tmp_path, **DECLARED) as agent, connected(tmp_path) as plain:
        never_run = await agent.define(job.definition())
        for asker, task_id, code in (
            (agent, "nothing", -32602),
            (agent, never_run, -32602),
            (plain, never_run, -32021),
        ):
            with pytest.raises(MCPError) as raised:
                await ask(asker, verb, task_id)
            assert raised.value.code == code
    assert not job.requests
