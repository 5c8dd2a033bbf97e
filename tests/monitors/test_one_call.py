"""`create_monitor` with a definition, and calls that repeat or race."""

import asyncio
import json
import re
import sys

import pytest

from fable_loop.core.errors import Refusal
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, working
from tests.support.clients import connected, run_command
from tests.support.harness import open_service


def monitor_ids(*texts):
    return {re.search(r"monitor_\w+", text)[0] for text in texts}


@pytest.mark.parametrize("answer", ["running", "done"])
async def test_two_identical_calls_with_a_definition_make_one_monitor(home, answer):
    async with fake_job(answer) as job, working(home), connected(home) as one, connected(home) as other:
        call = {"definition": job.definition() | {"budget": {"max_requests": 5}}, "expires": "1h"}
        replies = await asyncio.gather(*(agent.call("create_monitor", call) for agent in (one, other)))
        await asyncio.sleep(3700)
        assert 1 <= len(job.requests) <= 5
        (made,) = monitor_ids(*replies)
        assert len((await one.record(made))["events"]) == 1


async def test_another_target_or_other_settings_make_another_monitor(home):
    async with fake_job("running") as job, fake_job("running") as second, working(home):
        replies = []
        for target, environ in ((job, {}), (second, {}), (job, {"NO_PROXY": "db"})):
            async with connected(home, environ) as agent:
                replies.append(await agent.call("create_monitor", {"definition": target.definition(), "expires": "1h"}))
        assert len(monitor_ids(*replies)) == 3


async def test_a_refused_call_says_why_and_leaves_no_loop_waiting(home):
    async with fake_job("running") as job, connected(home) as agent, open_service(home) as service:
        untimed = {key: value for key, value in job.definition().items() if key != "budget"}
        for arguments, words in (
            ({}, "either definition"),
            ({"definition": untimed, "loop_id": "loop_1"}, "either definition"),
            ({"definition": untimed, "every": "1h", "repeat": True}, "time limit"),
            ({"definition": untimed, "notify": "nobody"}, "no channel"),
        ):
            assert words in await agent.refused("create_monitor", {"expires": "1d", **arguments})
        assert not service.store.database.all("SELECT id FROM loops WHERE finished IS NULL")


async def test_racing_calls_that_differ_do_not_each_get_the_budget(home):
    async with fake_job("running") as job, working(home), open_service(home) as one, open_service(home) as other:
        loop_id = await one.define(job.definition(budget={"timeout": "1h", "max_requests": 5}))
        calls = (Rig(one).monitor(loop_id, expires="1h"), Rig(other).monitor(loop_id, expires="2h"))
        (refusal,) = [end for end in await asyncio.gather(*calls, return_exceptions=True) if isinstance(end, Refusal)]
        assert "already spending" in str(refusal)


@pytest.mark.real_time
async def test_commands_that_race_with_one_file_make_one_monitor(home):
    async with fake_job("running") as job:
        (home / "job.json").write_text(json.dumps(job.definition()))
        runs = await asyncio.gather(*(run_command(home, "monitor", "job.json", "--expires", "1h") for _ in range(2)))
    assert [ran.code for ran in runs] == [0, 0] and len(monitor_ids(*(ran.out for ran in runs))) == 1


@pytest.mark.real_time
@pytest.mark.skipif(sys.platform == "win32", reason="runs a job")
async def test_a_jobs_id_or_a_file_with_no_time_limit_is_enough(home):
    job = (await run_command(home, "start", "--", "false")).out.split()[0]
    (home / "job.json").write_text(json.dumps({"probe": {"type": "job", "job": job}}))
    async with working(home), connected(home) as agent:
        await agent.wait({"probe": {"type": "job", "job": job}, "budget": {"timeout": "1m"}})
        assert "exited with status 1" in await agent.call("create_monitor", {"loop_id": job, "expires": "1h"})
        for source in (job, "job.json"):
            assert (await run_command(home, "monitor", source, "--expires", "1h")).code == 1


@pytest.mark.parametrize(("answer", "begins"), [(401, "NOT MONITORING"), ("running", "MONITORING")])
async def test_the_first_look_at_several_things_is_that_of_every_member(home, answer, begins):
    async def slowly(*_):
        await asyncio.sleep(5)
        return answer

    async with fake_job(slowly) as slow, fake_job("running") as quick, working(home), connected(home) as agent:
        members = [{"probe": job.definition()["probe"], "states": job.definition()["states"]} for job in (slow, quick)]
        call = {"definition": {"probe": {"type": "all", "of": members}}, "expires": "1h"}
        reply = await agent.call("create_monitor", call)
    assert reply.startswith(begins) and "not ended, no answer" not in reply
