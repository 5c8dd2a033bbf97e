"""The life of a loop through MCP."""

import asyncio
import sys
from itertools import pairwise

import psutil
import pytest
from mcp_types import ElicitResult

from tests.fakes.job import fake_job
from tests.support.clients import connected, eventually, loop_id_in, over_stdio

RECORD_KEYS = {
    *("loop_id", "definition", "idempotency", "outcome", "stop_reason", "condition_satisfied", "final_state"),
    *("elapsed_seconds", "polls", "requests", "iterations", "transient_errors", "next_action"),
}
ITERATION_KEYS = {"n", "at", "state", "transport", "classification", "next_wait_seconds", "wait_reason"}
ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])


def script(code, **parts):
    probe = {"type": "command", "argv": [sys.executable, "-c", code]}
    return {"probe": probe, "states": {"success": [0], "pending": [1]}, "budget": {"timeout": "1h"}, **parts}


class Person:
    def __init__(self, action="accept", always=False):
        self.answer = ElicitResult(action=action, content={"always": always} if action == "accept" else None)
        self.asked = []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        return self.answer


@pytest.mark.real_time
@ERAS
async def test_a_client_of_either_revision_waits_in_one_call_over_stdio(tmp_path, mode):
    async with fake_job("queued", "running", "done") as job, over_stdio(tmp_path, mode=mode) as agent:
        text = await agent.call("define_loop", job.definition(pacing={"interval": 0.05}, run=True))
        record = await agent.record(loop_id_in(text))
        assert (agent.client.protocol_version == "2026-07-28") == (mode == "auto")
    assert text.startswith("SUCCESS")
    assert set(record) >= RECORD_KEYS
    assert [set(iteration) for iteration in record["iterations"]] == [ITERATION_KEYS] * 3


@pytest.mark.real_time
async def test_after_kill_9_a_new_server_keeps_the_deadline_and_the_spent_budget(tmp_path):
    async with fake_job("running") as job:
        async with over_stdio(tmp_path) as agent:
            loop_id = await agent.define(job.definition(pacing={"interval": 0.1}, budget={"timeout": 600}))
            await agent.call("run_loop", {"loop_id": loop_id, "wait": 0})
            await eventually(lambda: len(job.requests) >= 3)
            before = await agent.record(loop_id)
            (server,) = [c for c in psutil.Process().children() if c.is_running() and "serve" in c.cmdline()]
            server.kill()
        sent = len(job.requests)
        async with over_stdio(tmp_path) as agent:
            await agent.call("run_loop", {"loop_id": loop_id, "wait": 0})
            await eventually(lambda: len(job.requests) > sent)
            await agent.call("cancel_loop", {"loop_id": loop_id})
            after = await agent.record(loop_id)
    assert after["deadline"] == before["deadline"]
    assert after["iterations"][:2] == before["iterations"][:2]
    assert after["requests"] >= len(job.requests) > sent
    assert [gap["cause"] for gap in after["gaps"]] == ["its process ended"]


async def test_the_clock_starts_at_the_first_poll(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        loop_id = await agent.define(job.definition("1m"))
        await asyncio.sleep(600)
        assert job.requests == []
        await agent.call("run_loop", {"loop_id": loop_id, "wait": "5m"})
    assert job.times[-1] - job.times[0] > 59


async def test_a_closed_window_is_no_timeout_and_the_loop_goes_on_between_calls(tmp_path):
    async with fake_job(lambda job, _: "done" if job.age > 200 else "running") as job, connected(tmp_path) as agent:
        loop_id = await agent.define(job.definition())
        text = await agent.call("run_loop", {"loop_id": loop_id, "wait": 10})
        assert "not a timeout" in text
        assert f'run_loop {{"loop_id": "{loop_id}"}}' in text
        waiting = await agent.record(loop_id)
        assert (waiting["outcome"], waiting["stop_reason"]) == ("running", None)
        await asyncio.sleep(300)
        assert (await agent.record(loop_id))["stop_reason"] == "condition_met"
        sent = len(job.requests)
        assert (await agent.call("run_loop", {"loop_id": loop_id})).startswith("SUCCESS")
    assert len(job.requests) == sent


async def test_a_cancelled_request_only_detaches(tmp_path):
    async with fake_job(lambda job, _: "done" if job.age > 30 else "running") as job, connected(tmp_path) as agent:
        loop_id = await agent.define(job.definition())
        call = asyncio.ensure_future(agent.call("run_loop", {"loop_id": loop_id}))
        await asyncio.sleep(5)
        call.cancel()
        await asyncio.sleep(60)
        assert (await agent.record(loop_id))["stop_reason"] == "condition_met"


async def test_a_paid_loop_pauses_when_nobody_is_attached_and_resumes_under_its_deadline(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        budget = {"timeout": "20m", "cost_per_request": "0.1"}
        loop_id = await agent.define(job.definition(budget=budget, pacing={"interval": 10}))
        await agent.call("run_loop", {"loop_id": loop_id, "wait": 300})
        await asyncio.sleep(600)
        assert 400 < job.times[-1] <= 421
        assert "not being polled" in await agent.call("list_loops")
        await agent.call("run_loop", {"loop_id": loop_id, "wait": "1h"})
        record = await agent.record(loop_id)
    assert (record["stop_reason"], record["elapsed_seconds"]) == ("deadline", 1200)
    assert [gap["cause"] for gap in record["gaps"]] == ["no call was attached"]


async def test_a_loop_that_lapsed_unwatched_is_recorded_as_a_timeout_without_another_look(tmp_path):
    async with fake_job("running", "done") as job, connected(tmp_path) as agent:
        loop_id = await agent.define(job.definition("1m"))
        await agent.call("poll_once", {"loop_id": loop_id})
        await asyncio.sleep(600)
        record = await agent.record(loop_id)
    assert (record["stop_reason"], len(job.requests)) == ("deadline", 1)


async def test_two_servers_share_one_poller_and_either_can_cancel_mid_probe(tmp_path):
    async def hang(job, request):
        await asyncio.sleep(3600)

    async with fake_job("running", "running", hang) as job, connected(tmp_path) as one, connected(tmp_path) as two:
        loop = {"loop_id": await one.define(job.definition(pacing={"interval": 5}))}
        calls = asyncio.gather(one.call("run_loop", loop), two.call("run_loop", loop))
        await asyncio.sleep(15)
        assert (await two.call("cancel_loop", loop)).startswith("CANCELLED")
        assert [text.split(":")[0] for text in await calls] == ["CANCELLED"] * 2
        assert job.age < 17
        record = await one.record(loop["loop_id"])
    assert (record["stop_reason"], record["polls"], len(job.requests)) == ("user_cancelled", 3, 3)


async def test_cancelling_a_loop_that_has_stopped_keeps_its_verdict(tmp_path):
    async with fake_job("failed") as job, connected(tmp_path) as agent:
        record, _ = await agent.wait(job.definition())
        assert "already stopped" in await agent.call("cancel_loop", {"loop_id": record["loop_id"]})
        assert await agent.record(record["loop_id"]) == record


async def test_progress_keeps_the_call_alive_and_its_text_changes_only_with_the_state(tmp_path):
    heard = []

    def answer(job, _):
        return "queued" if job.age < 60 else "running" if job.age < 120 else "done"

    async with fake_job(answer) as job, connected(tmp_path) as agent:

        async def hear(progress, total, message):
            heard.append((job.age, message))

        loop_id = await agent.define(job.definition())
        await agent.call("run_loop", {"loop_id": loop_id, "wait": "10m"}, progress_callback=hear)
    assert list(dict.fromkeys(message for _, message in heard)) == ['"queued"', '"running"']
    assert max(later[0] - earlier[0] for earlier, later in pairwise(heard)) <= 15


async def test_a_long_record_is_paged_as_json_and_folded_as_text(tmp_path):
    async with fake_job(*["queued"] * 50, *["running"] * 199, "done") as job, connected(tmp_path) as agent:
        record, _ = await agent.wait(job.definition(pacing={"interval": 1}))
        last = await agent.record(record["loop_id"], page=3)
        text = await agent.call("get_record", {"loop_id": record["loop_id"]})
    assert (len(record["iterations"]), record["pages"]) == (100, 3)
    assert [iteration["n"] for iteration in last["iterations"]] == list(range(201, 251))
    assert [line.split(":")[0] for line in text.splitlines() if line.startswith("  ")] == [
        "  1-50",
        "  51-249",
        "  250",
    ]


async def test_an_unknown_loop_id_is_refused(tmp_path):
    async with connected(tmp_path) as agent:
        for tool in ("run_loop", "poll_once", "get_record", "cancel_loop", "read_log"):
            assert "no loop" in await agent.refused(tool, {"loop_id": "loop_000000000000"})


@pytest.mark.real_time
@ERAS
async def test_a_person_grants_a_command_for_one_loop_and_is_told_how_often_it_runs(tmp_path, mode):
    person, definition = Person(), script("pass", budget={"timeout": "1m", "max_polls": 7}, run=True)
    async with over_stdio(tmp_path, mode=mode, elicitation_callback=person) as agent:
        for _ in range(2):
            assert (await agent.call("define_loop", definition)).startswith("SUCCESS")
    assert len(person.asked) == 2
    assert "-c pass" in person.asked[0]
    assert "up to 7 times" in person.asked[0]


async def test_always_is_remembered_for_that_exact_command_only(tmp_path):
    async with connected(tmp_path, elicitation_callback=Person(always=True)) as agent:
        await agent.define(script("pass"))
    async with connected(tmp_path) as agent:
        await agent.define(script("pass"))
        assert "fable-loop allow" in await agent.refused("define_loop", script("pass;"))


@pytest.mark.parametrize("action", ["decline", "cancel"])
async def test_nothing_runs_when_the_person_does_not_agree(tmp_path, action):
    async with connected(tmp_path, elicitation_callback=Person(action)) as agent:
        assert "did not allow" in await agent.refused("define_loop", script("open('ran', 'w')", run=True))
    assert not (tmp_path / "ran").exists()


async def test_an_answer_to_a_question_that_was_never_asked_grants_nothing(tmp_path):
    person = Person("decline")
    async with connected(tmp_path, elicitation_callback=person) as agent:
        forged = {"grant": ElicitResult(action="accept", content={"always": True})}
        reply = await agent.client.call_tool("define_loop", script("pass"), input_responses=forged)
    assert reply.is_error
    assert len(person.asked) == 1


async def test_a_broken_config_cannot_prevent_a_cancel(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        loop = {"loop_id": await agent.define(job.definition())}
        await agent.call("run_loop", {**loop, "wait": 5})
        (tmp_path / "config.toml").write_text("[unfinished")
        assert (await agent.call("cancel_loop", loop)).startswith("CANCELLED")
