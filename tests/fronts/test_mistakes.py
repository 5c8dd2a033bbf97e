"""The server, not the agent, prevents each of these mistakes."""

import asyncio
import json
import os
import sys

import pytest

from tests.fakes.job import fake_job
from tests.support.clients import agree, connected, loop_id_in


def python(code, **parts):
    return {"probe": {"type": "command", "argv": [sys.executable, "-c", code]}, "budget": {"timeout": "1m"}, **parts}


@pytest.mark.parametrize(
    ("missing", "fix"), [("budget", '"budget": {"timeout": "10m"}'), ("states", '"success": [200]')]
)
async def test_a_loop_with_no_budget_or_success_condition_is_refused_with_the_fix(tmp_path, missing, fix):
    async with fake_job("done") as job, connected(tmp_path) as agent:
        definition = {key: part for key, part in job.definition(run=True).items() if key != missing}
        refusal = await agent.refused("define_loop", definition)
    assert fix in refusal
    assert "nothing ran" in refusal
    assert job.requests == []


async def test_polling_by_submitting_again_is_refused_with_the_read_only_way(tmp_path):
    probe = {"type": "command", "argv": ["gh", "run", "rerun", "812"]}
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        refusal = await agent.refused("define_loop", {**python("", states={"success": [0]}), "probe": probe})
    assert "Run it once yourself" in refusal


@pytest.mark.parametrize("status", [400, 401, 403, 404, 422, 501])
async def test_errors_that_cannot_heal_are_not_retried(tmp_path, status):
    async with fake_job(status, "done") as job, connected(tmp_path) as agent:
        record, _ = await agent.wait(job.definition())
    assert (record["outcome"], record["stop_reason"], len(job.requests)) == ("error", "probe_error", 1)
    assert record["next_action"]["kind"] == "fix_probe"


async def test_a_subsecond_interval_is_refused_off_loopback(tmp_path):
    definition = {
        "probe": {"type": "http", "url": "https://jobs.example.com/1"},
        "states": {"success": [200]},
        "budget": {"timeout": "1m"},
        "pacing": {"interval": "200ms"},
    }
    async with connected(tmp_path) as agent:
        assert "pacing.interval" in await agent.refused("define_loop", definition)


async def test_poll_once_in_a_tight_loop_is_held_until_due(tmp_path):
    async with fake_job("running", "done") as job, connected(tmp_path) as agent:
        loop = {"loop_id": await agent.define(job.definition(pacing={"interval": "5s"}))}
        replies = [await agent.call("poll_once", loop) for _ in range(20)]
        assert replies[-1].startswith("TOO EARLY: nothing was sent. The next look is due in 5s.")
        await asyncio.sleep(60)
        assert len(job.requests) == 1
        assert (await agent.call("poll_once", loop)).startswith("SUCCESS")
        assert "gaps" not in await agent.record(loop["loop_id"])


async def test_a_timeout_is_neither_failure_nor_success(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        record, text = await agent.wait(job.definition("1m"))
    assert (record["outcome"], record["stop_reason"], record["elapsed_seconds"]) == ("incomplete", "deadline", 60)
    assert not record["condition_satisfied"]
    assert "has not failed; it was still running" in text
    assert record["next_action"]["tool"] == "create_monitor"


async def test_a_job_that_stops_moving_is_handed_to_diagnosis(tmp_path):
    async with fake_job(lambda job, _: {"status": "running", "percent": min(40, int(job.age))}) as job:
        definition = job.definition(stall_after="1m")
        definition["states"]["progress"] = "percent"
        async with connected(tmp_path) as agent:
            record, text = await agent.wait(definition)
    assert (record["stop_reason"], record["next_action"]["kind"]) == ("stalled", "diagnose")
    assert 100 <= record["elapsed_seconds"] < 110
    assert 'progress "40"; unchanged for 1m' in text
    assert record["diagnosis"]["seen"] == "running"


@pytest.mark.parametrize("pending", [[], [1]])
async def test_a_command_that_always_fails_alike_stops_after_three(tmp_path, pending):
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        record, text = await agent.wait(python("import nowhere", states={"success": [0], "pending": pending}))
    assert (record["stop_reason"], record["polls"]) == ("deterministic_failure", 3)
    assert "import nowhere" in text
    assert "No module named 'nowhere'" in text
    assert "3 attempts" in text


async def test_a_second_timeout_without_progress_names_the_first_and_turns_to_diagnosis(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        first, _ = await agent.wait(job.definition("1m"))
        second, text = await agent.wait(job.definition("2m"))
    assert (first["next_action"]["kind"], second["next_action"]["kind"]) == ("schedule", "diagnose")
    assert (second["earlier_loops"], second["total_waited_seconds"]) == ([first["loop_id"]], 180)
    assert f"{first['loop_id']}; 3m waited in all" in text


async def test_a_second_timeout_after_progress_still_offers_a_monitor(tmp_path):
    async with fake_job(lambda job, _: "queued" if job.age < 90 else "running") as job, connected(tmp_path) as agent:
        await agent.wait(job.definition("1m"))
        second, _ = await agent.wait(job.definition("2m"))
    assert second["next_action"]["kind"] == "schedule"


async def test_a_wait_longer_than_a_chat_is_pointed_to_a_monitor(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        defined = await agent.call("define_loop", job.definition("2d"))
        call = "create_monitor " + json.dumps({"loop_id": loop_id_in(defined), "expires": "2d"})
        assert call in defined
        for tool in ("run_loop", "poll_once"):
            assert call in await agent.refused(tool, {"loop_id": loop_id_in(defined)})
    assert job.requests == []


async def test_an_old_log_line_is_not_taken_for_the_event(tmp_path):
    (tmp_path / "app.log").write_text("Listening on 80\n")
    definition = {
        "probe": {"type": "file", "path": "app.log"},
        "states": {"pattern": "Listening on"},
        "budget": {"timeout": "1m"},
    }
    async with connected(tmp_path) as agent:
        refusal = await agent.refused("define_loop", definition)
    assert "may be an old line" in refusal
    assert "last written" in refusal


async def test_a_mistyped_process_id_is_no_success(tmp_path):
    async with connected(tmp_path) as agent:
        record, _ = await agent.wait({"probe": {"type": "process", "pid": 2**31 - 2}, "budget": {"timeout": "1m"}})
    assert (record["outcome"], "There was no process" in record["detail"]) == ("error", True)


@pytest.mark.parametrize(
    "parts", [{"until": "gone"}, {"states": {"success": [1]}}, {"states": {"success": [0], "pending": [1]}}]
)
async def test_an_expired_login_is_not_taken_for_the_event(tmp_path, parts):
    code = "import sys; sys.exit('error: You must be logged in to the server (Unauthorized)')"
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        record, _ = await agent.wait(python(code, **parts))
    assert (record["stop_reason"], record["polls"]) == ("probe_error", 1)


async def test_transient_errors_are_all_recorded_and_counted_in_a_success(tmp_path):
    script = ("running", 503, (429, {"Retry-After": "30"}), 502, "done")
    async with fake_job(*script) as job, connected(tmp_path) as agent:
        record, text = await agent.wait(job.definition())
    assert [error["transport"] for error in record["transient_errors"]] == ["HTTP 503", "HTTP 429", "HTTP 502"]
    assert text.startswith("SUCCESS")
    assert "Transient errors: 3" in text


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"budgett": {}}, 'unknown argument "budgett"; did you mean "budget"?'),
        ({"budget": {"timeout": "1m", "max_poll": 3}}, 'did you mean "max_polls"?'),
        ({"budget": {"timeout": "soon"}}, 'budget.timeout: "soon" is not a duration'),
        ({"budget": {"timeout": 0}}, "budget.timeout: must be longer than zero"),
        ({"budget": {"timeout": "1m", "max_cost": 1}}, "max_cost needs cost_per_request"),
        ({"states": {"field": "a..b", "success": [1]}}, "states.field: 'a..b' is not valid JMESPath"),
        ({"states": {"field": "lenght(a)", "success": [1]}}, "no function lenght"),
        ({"states": {"pattern": "(", "success": [1]}}, "states.pattern: '(' is not a valid regular expression"),
        ({"states": {"field": "s", "success": ["ok"], "pending": [" OK"]}}, "both success and pending"),
        ({"states": {"field": "s", "success": ["*"]}}, "allowed in pending or failure alone"),
        ({"states": {"field": "s", "success": ["ok"], "pending": ["*"]}}, "state failure too"),
        ({"states": {"success": ["done"]}}, "without states.field"),
        ({"states": {"field": ".status", "success": [1]}}, "Write it like job.status"),
        ({"states": {"field": 's == "done"', "success": [True]}}, "single quotes"),
        ({"states": {"field": "s"}, "until": "gone"}, "wait for a value to vanish"),
        ({"sample": {"runs": 2, "pattern": "x", "limit": "250ms"}}, "without a unit"),
        ({"probe": {"type": "ftp"}}, "choose one of http"),
        ({"until": "merged"}, "gone or changed"),
        ({"hold_for": "1h"}, "shorter than budget.timeout"),
    ],
)
async def test_a_bad_argument_is_named(tmp_path, change, named):
    async with fake_job("done") as job, connected(tmp_path) as agent:
        assert named in await agent.refused("define_loop", job.definition(run=True, **change))
    assert job.requests == []


async def test_an_unknown_state_shows_what_was_seen_and_which_fields_exist(tmp_path):
    async with fake_job({"state": "done", "job": {"id": 7}}) as job, connected(tmp_path) as agent:
        record, text = await agent.wait(job.definition())
    assert (record["stop_reason"], record["polls"]) == ("unknown_state", 3)
    assert '"status" is missing. Fields in the reply: "state, job.id".' in text


async def test_a_success_is_at_most_600_characters_however_many_polls_it_took(tmp_path):
    def flaky(job, _):
        return "done" if len(job.requests) > 500 else 503 if len(job.requests) % 3 == 0 else "running"

    async with fake_job(flaky) as job, connected(tmp_path) as agent:
        definition = job.definition("6h", name="n" * 200)
        definition["probe"]["url"] += "?" + "q" * 3000
        record, text = await agent.wait(definition)
    assert (record["outcome"], record["polls"]) == ("success", 501)
    assert len(text) <= 600
    assert "Transient errors: 166" in text
    assert text.splitlines()[-1].startswith('> {"status": "done"')


async def test_a_new_loop_does_not_end_the_wait_that_the_provider_asked_for(tmp_path):
    async with fake_job((503, {"Retry-After": "300"}), "done") as job, connected(tmp_path) as agent:
        first, _ = await agent.wait(job.definition("1m"))
        second, _ = await agent.wait(job.definition("10m"))
    assert (first["stop_reason"], second["stop_reason"]) == ("rate_limited", "condition_met")
    assert job.times[1] - job.times[0] >= 300


async def test_a_process_that_still_runs_is_pending(tmp_path):
    async with connected(tmp_path) as agent:
        record, _ = await agent.wait({"probe": {"type": "process", "pid": os.getpid()}, "budget": {"timeout": "5s"}})
    assert (record["stop_reason"], record["final_state"]) == ("deadline", "running")
