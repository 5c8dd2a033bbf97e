"""`all` and `first`: one call, one budget, and the name of the member that decided."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from tests.fakes.job import fake_job
from tests.monitors.rig import watching
from tests.support.clients import agree, connected, loop_id_in, run_command
from tests.support.harness import open_service


def ends(after, how="done"):
    return lambda job, request: "running" if job.age < after else how


@asynccontextmanager
async def jobs(*scripts):
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(fake_job(script)) for script in scripts]


def member(job, **parts):
    return {key: value for key, value in job.definition(**parts).items() if key != "budget"}


def group(kind, *members, timeout="5m", **budget):
    return {"probe": {"type": kind, "of": list(members)}, "budget": {"timeout": timeout, **budget}}


def outcomes(record):
    return [(each["outcome"], each["decided"]) for each in record["members"]]


async def test_all_succeeds_as_its_last_member_does_and_looks_no_more_at_the_others(tmp_path):
    async with jobs(ends(5), ends(40), ends(0)) as three, connected(tmp_path) as agent:
        names = ("database", "api", "web")
        record, text = await agent.wait(group("all", *(member(j, name=n) for j, n in zip(three, names, strict=True))))
        assert (await agent.call("list_loops")).count("loop_") == 1
    assert text.startswith("SUCCESS") and all(f" {name}: success" in text for name in names)
    assert outcomes(record) == [("success", False), ("success", True), ("success", False)]
    assert record["elapsed_seconds"] - three[1].times[-1] < 0.1
    assert three[0].times[-1] < 8 and record["requests"] == sum(len(job.requests) for job in three)


async def test_all_fails_at_the_first_failure_with_its_diagnosis_and_stops_the_rest(tmp_path):
    failure = {"status": "failed", "error": "AssertionError: the schema is missing"}
    async with jobs("running", ends(10, failure)) as (slow, bad), connected(tmp_path) as agent:
        record, text = await agent.wait(group("all", member(slow), member(bad, name="migration")))
        log = await agent.call("read_log", {"loop_id": record["loop_id"]})
        await asyncio.sleep(60)
    assert (record["stop_reason"], outcomes(record)) == ("terminal_failure", [("running", False), ("failure", True)])
    assert "migration: terminal_failure" in text and "the schema is missing" in text and "schema is missing" in log
    assert slow.times[-1] < 14


@pytest.mark.parametrize(
    ("answer", "reason"), [("done", "condition_met"), ("failed", "terminal_failure"), (401, "probe_error")]
)
async def test_first_ends_as_its_first_member_to_end_does(tmp_path, answer, reason):
    async def hangs(job, request):
        await asyncio.sleep(1000)

    async with jobs(hangs, ends(6, answer), ends(20)) as three, connected(tmp_path) as agent:
        record, _ = await agent.wait(group("first", *map(member, three)))
    assert record["stop_reason"] == reason and record["elapsed_seconds"] < 9
    assert [each["decided"] for each in record["members"]] == [False, True, False]


async def test_a_success_does_not_win_among_members_that_were_all_over_before(tmp_path):
    async with jobs("done", "failed", "running") as (good, bad, going), connected(tmp_path) as agent:
        assert (await agent.wait(group("first", member(good), member(bad))))[0]["outcome"] == "failure"
        record, _ = await agent.wait(group("first", member(going), member(good)))
    assert record["outcome"] == "success" and record["elapsed_seconds"] < 1.5


async def test_a_member_that_cannot_be_seen_is_no_failure_and_no_success(tmp_path):
    async with jobs("done", 401) as two, connected(tmp_path) as agent:
        record, text = await agent.wait(group("all", *map(member, two)))
    assert record["outcome"] == "error" and "Authentication failed" in text


async def test_a_timeout_names_what_had_not_ended(tmp_path):
    async with jobs("done", "queued") as two, connected(tmp_path) as agent:
        record, text = await agent.wait(group("all", *map(member, two)))
    assert (record["stop_reason"], record["elapsed_seconds"]) == ("deadline", 300)
    assert 'not ended, last seen "queued"' in text and "create_monitor" in text


async def test_a_timeout_does_not_call_a_member_running_that_was_never_seen(tmp_path):
    async with connected(tmp_path) as agent:
        record, text = await agent.wait(group("all", {"type": "file", "path": "absent"}, timeout=1))
    assert record["stop_reason"] == "deadline" and "still running" not in text


@pytest.mark.parametrize(
    ("script", "reason", "sent"), [("running", "budget_exhausted", 2), ("done", "condition_met", 2)]
)
async def test_one_limit_on_requests_covers_all_members(tmp_path, script, reason, sent):
    async with jobs(script, script) as two, connected(tmp_path) as agent:
        record, _ = await agent.wait(group("all", *map(member, two), max_cost="1.00", cost_per_request="0.5"))
    assert (record["stop_reason"], sum(len(job.requests) for job in two), record["cost"]) == (reason, sent, "1.0")


async def test_a_loop_given_by_its_id_is_run_and_outlives_the_group(tmp_path):
    async with jobs(ends(50), ends(5)) as (ci, preview), connected(tmp_path) as agent:
        ci_loop = await agent.define(ci.definition())
        record, _ = await agent.wait(group("first", ci_loop.upper(), group("all", member(preview))["probe"]))
        assert outcomes(record) == [("running", False), ("success", True)]
        assert (await agent.call("run_loop", {"loop_id": ci_loop, "wait": "1h"})).startswith("SUCCESS")
        assert (await agent.wait(group("all", ci_loop)))[0]["outcome"] == "success"


async def test_cancelling_stops_its_members_and_another_process_can_resume_it(tmp_path):
    async with jobs(ends(30), "running") as (job, endless):
        async with open_service(tmp_path) as first:
            resumed, cancelled = [await first.define(group("all", member(each))) for each in (job, endless)]
            await first.run(resumed, 5)
        async with open_service(tmp_path) as second, open_service(tmp_path) as third:
            await second.run(cancelled, 5)
            assert (await third.cancel(cancelled))["stop_reason"] == "user_cancelled"
            assert (await second.run(resumed))["outcome"] == "success"
    assert endless.times[-1] < 11


async def test_poll_once_looks_once_at_each_member(tmp_path):
    async with jobs("done", ends(1)) as two, connected(tmp_path) as agent:
        loop = {"loop_id": await agent.define(group("all", *map(member, two)))}
        assert (await agent.call("poll_once", loop)).startswith("STILL WAITING")
        await asyncio.sleep(20)
        assert [len(job.requests) for job in two] == [1, 1]
        assert (await agent.call("poll_once", loop)).startswith("SUCCESS")


async def test_each_member_is_admitted_and_a_person_is_asked_once_for_all(tmp_path):
    commands = [
        {"probe": {"type": "command", "argv": [sys.executable, "-c", f"print({n})"]}, "states": {"success": 0}}
        for n in (1, 2)
    ]
    async with connected(tmp_path) as agent:
        assert (await agent.refused("define_loop", group("all", *commands))).count("fable-loop allow") == 2
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        assert (await agent.wait(group("all", *commands)))[0]["outcome"] == "success"


PORT = {"type": "tcp", "port": 1}


@pytest.mark.parametrize(
    ("definition", "said"),
    [
        (group("all"), "at least 1"),
        (group("all", PORT, {"probe": PORT, "budget": {"timeout": 5}}), "member 2 has a budget"),
        (group("all", PORT, {"probe": {"type": "tcp"}}), "member 2: probe.port is required"),
        (group("all", "loop_000000000000"), "There is no loop"),
        (group("all", "loop_000000000000", max_requests=5), "keeps its own budget"),
        (group("all", *[PORT] * 51), "at most 50"),
        (group("all", *[{"type": "all", "of": [PORT] * 30}] * 2), "at most 50"),
        (group("all", {"type": "all", "of": [{"type": "all", "of": [{"type": "all", "of": [PORT]}]}]}), "3 deep"),
        ({**group("first", PORT), "until": "gone"}, "not taken"),
        (group("all", {"probe": {"type": "command", "argv": ["git", "push"]}, "states": {"success": 0}}), "Member 1"),
    ],
)
async def test_a_bad_group_is_refused_with_its_cause_and_stores_nothing(tmp_path, definition, said):
    async with connected(tmp_path) as agent:
        assert said in await agent.refused("define_loop", definition)
        assert "loop_" not in await agent.call("list_loops")


async def test_a_monitor_carries_a_group_on_and_repeats_one(tmp_path):
    async with jobs(ends(600), "done", ends(200, "failed")) as (slow, quick, breaks), watching(tmp_path) as rig:
        repeating = await rig.monitor(group("first", member(quick), member(breaks)), every="5m", repeat=True)
        loop_id = await rig.service.define(group("all", member(slow), member(quick)))
        await rig.service.run(loop_id, 5)
        assert (await rig.ended(await rig.monitor(loop_id, every="1m", repeat=False)))["outcome"] == "success"
        assert rig.record(repeating)["occurrences"] >= 2
    assert len([at for at in slow.times if at > 10]) <= 11


@pytest.mark.real_time
async def test_a_toml_file_runs_at_the_command_line(tmp_path, tmp_path_factory):
    (tmp_path / "a").touch()
    home = tmp_path_factory.mktemp("home")
    lines = [
        'budget.timeout = "20s"',
        "[probe]",
        'type = "First"',
        "of = [{type = 'file', path = 'a'}, {type = 'file', path = 'b'}]",
    ]
    (tmp_path / "up.toml").write_text("\n".join(lines))
    ran = await run_command(home, "run", "up.toml", project=tmp_path)
    assert ran.code == 0, ran
    record = json.loads((await run_command(home, "record", loop_id_in(ran.out), "--json", project=tmp_path)).out)
    assert outcomes(record) == [("success", True), ("running", False)]


async def test_a_monitors_news_names_the_member_that_failed(tmp_path):
    async with jobs("done", "done", ends(200, "failed")) as targets, watching(tmp_path) as rig:
        members = [member(target) | {"name": name} for target, name in zip(targets, ("db", "web", "api"), strict=True)]
        (event,) = (await rig.ended(await rig.monitor(group("all", *members))))["events"]
    assert any(line.startswith("3. api: terminal_failure") for line in event["quoted"])
