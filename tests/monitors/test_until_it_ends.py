import asyncio
from itertools import pairwise

import pytest

from fable_loop.admission.policy import NeedsGrant
from fable_loop.core.errors import Refusal, StoreError
from fable_loop.render.monitor import created_text, monitor_text, overview_text
from tests.fakes.job import fake_job
from tests.fakes.kubectl import FakeKubectl, recorded, scene
from tests.monitors.rig import Rig, configure, watching, working
from tests.support.harness import open_service


@pytest.mark.parametrize(
    ("last", "title", "reason"),
    [
        ("done", "SUCCESS", "condition_met"),
        ("failed", "FAILED", "terminal_failure"),
        (401, "ERROR", "probe_error"),
        ("running", "EXPIRED", "deadline"),
    ],
)
async def test_it_tells_once_however_the_loop_ends(home, last, title, reason):
    async with fake_job("running", 503, last) as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition("5s"), expires="2m")
        assert len(job.requests) == 1
        await asyncio.sleep(130)
        (event,) = rig.record(monitor)["events"]
        assert (event["title"], event["stop_reason"], rig.record(monitor)["stop_reason"]) == (title, reason, reason)
        assert job.times[-1] < 121


async def test_an_event_is_unread_until_a_chat_has_listed_it(home):
    async with fake_job("running", "failed") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition())
        await rig.ended(monitor)
        assert len(rig.overview()["events"]) == 1
        listed = overview_text(rig.overview(mark_read=True))
        assert "FAILED" in listed and "terminal_failure" in listed and monitor["monitor_id"] in listed
        assert rig.overview()["events"] == []


async def test_a_timeout_offers_a_call_that_works_as_given(home):
    async with fake_job(lambda job, _: "done" if job.age > 60 else "running") as job, watching(home) as rig:
        record = await rig.service.run(await rig.service.define(job.definition("10s")))
        arguments = record["next_action"]["arguments"]
        monitor = await rig.monitor(arguments.pop("loop_id"), **arguments)
        assert (await rig.ended(monitor))["outcome"] == "success"
        assert rig.service.record(record["loop_id"])["stop_reason"] == "deadline"


async def test_a_running_loop_stops_as_handed_off_and_is_not_polled_twice(home):
    async with fake_job("running") as job, watching(home) as rig:
        loop_id = await rig.service.define(job.definition(pacing={"interval": "1s"}))
        waiting = asyncio.create_task(rig.service.run(loop_id))
        await asyncio.sleep(3.5)
        await rig.monitor(loop_id, every="1m", repeat=False)
        assert (await waiting)["stop_reason"] == "handed_off"
        await asyncio.sleep(130)
        assert len(job.requests) == 4 + 3


async def test_the_default_pace_slows_to_fifteen_minutes(home):
    async with fake_job("running") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(pacing={"interval": "4m"}), expires="7d")
        assert "slowing to every 15m" in created_text(monitor) and len(monitor["next_times"]) == 3
        await asyncio.sleep(28 * 60)
    waits = [later - earlier for earlier, later in pairwise(job.times)]
    assert waits[0] == pytest.approx(240, abs=1) and 675 <= waits[2] <= 901


async def test_with_cron_it_looks_at_once_and_then_on_the_calendar(home):
    async with fake_job("running", "running", "done") as job, watching(home) as rig:
        await asyncio.sleep(20)
        monitor = await rig.monitor(job.definition("5s"), cron="*/2 * * * *", timezone="Asia/Tokyo", repeat=False)
        assert monitor["next_times"] == [f"2027-01-15T17:0{minute}:00+09:00" for minute in (2, 4, 6)]
        assert (await rig.ended(monitor))["outcome"] == "success"
        assert [round(at) for at in job.times[1:]] == [120, 240]


@pytest.mark.parametrize("schedule", [{"every": "2s", "repeat": False}, {"every": "5s", "repeat": True}])
@pytest.mark.parametrize("limit", [{"max_requests": 9}, {"max_polls": 9}, {"max_cost": 0.9, "cost_per_request": 0.1}])
async def test_given_limits_span_the_loop_and_the_whole_monitor(home, schedule, limit):
    async with fake_job("running") as job, watching(home) as rig:
        loop_id = await rig.service.define(job.definition(budget={"timeout": "2s", **limit}, pacing={"interval": 1}))
        assert (await rig.service.run(loop_id))["stop_reason"] == "deadline"
        record = await rig.ended(await rig.monitor(loop_id, **schedule))
        assert (len(job.requests), record["requests"]) == (9, 9)
        assert record["events"][-1]["stop_reason"] == "budget_exhausted"
        for spent in (loop_id, record["loops"][0]["loop_id"]):
            with pytest.raises(Refusal, match="has spent its budget"):
                await rig.monitor(spent)


async def test_a_repeated_call_gives_the_same_monitor_and_no_second_budget(home):
    async with fake_job("running") as job, watching(home) as rig:
        loop_id = await rig.service.define(job.definition(budget={"timeout": "1m", "max_requests": 50}))
        first, again = await asyncio.gather(rig.monitor(loop_id), rig.monitor(loop_id))
        assert first["monitor_id"] == again["monitor_id"] == (await rig.monitor(loop_id))["monitor_id"]
        with pytest.raises(Refusal, match="already spending"):
            await rig.monitor(loop_id, expires="2h")


async def test_a_change_just_before_the_hand_off_is_not_lost(home):
    async with fake_job("v1", "v2") as job, watching(home) as rig:
        loop_id = await rig.service.define(job.definition(states={"field": "status"}, until="changed"))
        await rig.service.poll_once(loop_id)
        await rig.ended(monitor := await rig.monitor(loop_id))
        assert rig.record(monitor)["stop_reason"] == "condition_met"


async def test_a_line_logged_just_before_the_hand_off_is_not_lost(home):
    (log := home / "app.log").write_text("state: failed\n")
    states = {"pattern": r"state: (\w+)", "success": ["done"], "failure": ["failed"]}
    definition = {"probe": {"type": "file", "path": str(log), "since": "now"}, "states": states}
    async with watching(home) as rig:
        loop_id = await rig.service.define({**definition, "budget": {"timeout": "1m"}})
        await rig.service.poll_once(loop_id)
        with log.open("a") as file:
            file.write("state: done\n")
        assert (await rig.monitor(loop_id))["stop_reason"] == "condition_met"


async def test_a_rollback_after_the_hand_off_is_still_a_failure(home):
    rolling, rolled_back = recorded("deployment-05"), recorded("deployment-07")
    rolling["status"]["conditions"] = []
    kubectl = FakeKubectl(home.parent / "bin", [scene(rolling), scene(rolled_back, *recorded("replicasets"))])
    about = rolling["metadata"]
    probe = {"type": "kubernetes", "resource": f"deploy/{about['name']}", "namespace": about["namespace"]}
    async with watching(home, kubectl.environ) as rig:
        definition = {"probe": {**probe, "context": "test"}, "budget": {"timeout": "1m"}}
        loop_id = await rig.service.define(definition, rig.service.asker(vouched=True))
        assert (await rig.service.poll_once(loop_id))[0]["outcome"] == "running"
        assert (await rig.monitor(loop_id, vouched=True))["stop_reason"] == "terminal_failure"


async def test_a_providers_wait_binds_the_monitor(home):
    async with fake_job((429, {"Retry-After": "300"}), "done") as job, watching(home) as rig:
        record = await rig.service.run(await rig.service.define(job.definition("10s")))
        monitor = await rig.monitor(record["loop_id"])
        assert "asked for none before" in created_text(monitor)
        await rig.ended(monitor)
        assert job.times[1] >= 300


async def test_a_cancel_stops_the_looks_and_is_not_told(home):
    async with fake_job("running") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every="1s", repeat=False)
        record = await rig.service.monitors.cancel(f" {monitor['monitor_id'].upper()} ")
        looks = len(job.requests)
        await asyncio.sleep(20)
        assert (len(job.requests), rig.record(monitor)["events"]) == (looks, [])
        assert record["stop_reason"] == record["loops"][0]["stop_reason"] == "user_cancelled"


async def test_a_secret_that_only_the_chat_has_is_reported_in_the_chat(home):
    async with fake_job("running") as job, working(home), open_service(home, {"JOB_TOKEN": "hunter2-77"}) as service:
        probe = {"type": "http", "url": job.url, "headers": {"Authorization": "Bearer ${JOB_TOKEN}"}}
        said = created_text(await Rig(service).monitor(job.definition(probe=probe), vouched=True))
        assert said.startswith("NOT MONITORING") and "JOB_TOKEN is not set" in said and not job.requests


async def test_the_reply_says_when_it_runs_where_news_goes_and_what_it_survives(home):
    configure(home, team="json://127.0.0.1:9/${HOOK_PATH}")
    async with fake_job("done") as job, watching(home) as rig:
        schedule = {"cron": "0 9 * * 1-5", "timezone": "Europe/London", "repeat": True, "expires": "2027-03-01"}
        said = created_text(await rig.monitor(job.definition(), notify="TEAM", **schedule))
    for words in (
        "at 09:00 on Monday through Friday (Europe/London)",
        "Fri 2027-01-15 09:00, Mon 2027-01-18 09:00, Tue 2027-01-19 09:00",
        "Expires Mon 2027-03-01 23:59",
        'News goes to "team"',
        "HOOK_PATH is not set",
        "reboot",
        "only while this machine is awake",
        "always-on server",
    ):
        assert words in said


async def test_a_refused_monitor_leaves_the_loop_running(home):
    async with watching(home) as rig:
        probe = {"type": "tcp", "host": "build.example.com", "port": 22}
        loop_id = await rig.service.define({"probe": probe, "budget": {"timeout": "1m"}, "hold_for": "30s"})
        for request, said in [
            ({"every": 0.5, "repeat": True}, "hammer"),
            ({"expires": 0}, "in the future"),
            ({"expires": "2001-01-01"}, "in the future"),
            ({"expires": "10s"}, "hold_for"),
            ({"notify": "team"}, "no channel"),
            ({"notify": "json://example.com/s3cret"}, "never by its address"),
        ]:
            with pytest.raises(Refusal, match=said) as refusal:
                await rig.monitor(loop_id, **request)
            assert "s3cret" not in str(refusal.value)
        assert rig.service.record(loop_id)["stop_reason"] is None and not rig.overview()["monitors"]


async def test_a_granted_command_needs_a_grant_for_running_unattended(home):
    grant = f'[[grants]]\ncommand = ["true"]\ncwd = "{home}"\n'
    (home / "config.toml").write_text(grant)
    definition = {"probe": {"type": "command", "argv": ["true"]}, "states": {"success": 0}, "budget": {"timeout": 9}}
    async with watching(home) as rig:
        loop_id = await rig.service.define(definition)
        with pytest.raises(NeedsGrant, match="--unattended"):
            await rig.monitor(loop_id)
        (home / "config.toml").write_text(f"{grant}unattended = true\n")
        assert (await rig.monitor(loop_id))["outcome"] == "success"


@pytest.mark.parametrize("request_", [{}, {"every": "1m", "repeat": True}])
async def test_a_command_is_not_run_again_once_its_grant_is_deleted(home, request_):
    argv, config = ["sh", "check.sh"], home / "config.toml"
    (home / "check.sh").write_text("echo ran >> runs; exit 3\n")
    grant = f'[[grants]]\ncommand = ["sh", "check.sh"]\ncwd = "{home}"\nunattended = true\n'
    config.write_text(grant)
    states = {"success": 0, "pending": 3}
    definition = {"probe": {"type": "command", "argv": argv}, "states": states, "budget": {"timeout": 30}}

    async def runs_within(seconds):
        before = (home / "runs").read_text().count("ran")
        await asyncio.sleep(seconds)
        return (home / "runs").read_text().count("ran") - before

    async with watching(home) as rig:
        monitor = await rig.monitor({**definition, "pacing": {"interval": 10, "backoff": "fixed"}}, **request_)
        config.write_text(f"{grant}[half typed")
        assert await runs_within(15) == 0
        config.write_text(grant)
        assert await runs_within(100) > 0
        config.write_text("")
        assert await runs_within(600) == 0
        assert "no longer has the grant to run sh check.sh" in str(rig.record(monitor)["events"])


@pytest.mark.parametrize(
    ("setting", "said"), [("allow_files", "allow_files is no longer set"), ("allow_private_network", "private network")]
)
async def test_a_setting_that_is_turned_off_ends_the_loops_of_token_holders(home, setting, said):
    (home / "config.toml").write_text(f"[http]\n{setting} = true\n")
    async with fake_job("running") as job, open_service(home, person=1) as service:
        file = {"probe": {"type": "file", "path": "/tmp/fable-loop-never-written"}, "budget": {"timeout": 60}}
        loop_id = await service.define(file if setting == "allow_files" else job.definition())
        assert (await service.run(loop_id, 5))["stop_reason"] is None
        (home / "config.toml").write_text("")
        record = await service.run(loop_id)
    assert record["stop_reason"] == "probe_error" and said in str(record)


async def test_token_holders_see_and_cancel_only_their_own(home):
    (home / "config.toml").write_text("[http]\nallow_private_network = true\n")
    async with fake_job("failed") as job, watching(home) as local, open_service(home, person=1) as service:
        remote = Rig(service)
        mine, theirs = [await rig.monitor(job.definition(), every="1m", repeat=True) for rig in (local, remote)]
        for rig, monitor in ((local, mine), (remote, theirs)):
            listing = rig.overview(mark_read=True)
            assert [each["monitor_id"] for each in listing["monitors"] + listing["events"]] == [
                monitor["monitor_id"]
            ] * 2
        assert str(home) not in str(theirs["worker"])
        with pytest.raises(Refusal, match="no monitor"):
            await service.monitors.cancel(mine["monitor_id"])


async def test_a_monitor_that_expired_while_no_worker_ran_says_so_and_records_the_gap(home):
    async with fake_job("running") as job, open_service(home) as service:
        rig = Rig(service)
        async with working(home):
            monitor = await rig.monitor(job.definition(), expires="1m")
        await asyncio.sleep(600)
        listed = overview_text(rig.overview())
        assert "NOT RUNNING (last heartbeat 10m" in listed and "NOT WATCHED" in listed and "next look" not in listed
        async with working(home):
            record = await rig.ended(monitor)
    assert (len(job.requests), record["events"][0]["stop_reason"]) == (1, "deadline")
    assert "Not watched for 10m" in monitor_text(record) and "NOT WATCHED for its last" in record["events"][0]["text"]


@pytest.mark.parametrize("answer", [503, {"stauts": "running"}])
async def test_a_first_look_that_shows_nothing_does_not_pass_for_a_working_monitor(home, answer):
    async with fake_job(answer) as job, watching(home) as rig:
        assert "UNPROVEN" in created_text(await rig.monitor(job.definition(), every="10m", repeat=False))
        assert "CANNOT SEE" in overview_text(rig.overview())


async def test_a_loop_that_cannot_be_resumed_is_told_once_and_carries_on_when_it_can(home):
    async with fake_job("running", "done") as job, open_service(home) as service:
        rig = Rig(service)
        async with working(home):
            monitor = await rig.monitor(job.definition())
        (home / "config.toml").write_text("[channels")
        async with working(home):
            await asyncio.sleep(100)
            assert "CANNOT RUN" in overview_text(rig.overview())
            (home / "config.toml").write_text("")
            await rig.ended(monitor)
        assert rig.titles(monitor) == ["CANNOT SEE", "SUCCESS"]


async def test_a_second_monitor_of_one_loop_names_the_first(home):
    async with fake_job("running") as job, watching(home) as rig:
        first = await rig.monitor(job.definition())
        assert "also watches" not in created_text(first)
        second = await rig.monitor(first["source_loop_id"], expires="2h")
        assert f"{first['monitor_id']} also watches" in created_text(second)


@pytest.mark.parametrize("damage", ["monitors SET state", "events SET event"])
async def test_a_damaged_row_is_reported_as_a_damaged_store(home, damage):
    async with fake_job("done") as job, watching(home) as rig:
        await rig.monitor(job.definition())
        rig.service.store.database.run(f"UPDATE {damage} = 'torn'")
        with pytest.raises(StoreError, match="damaged"):
            rig.overview()
