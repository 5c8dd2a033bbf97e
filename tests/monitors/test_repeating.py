import asyncio
import socket
from itertools import pairwise

import pytest

from fable_loop.render.monitor import created_text, monitor_text, overview_text
from tests.fakes.job import fake_job
from tests.fakes.reviews import ReviewedGitHub
from tests.monitors.rig import suspend, watching

ANSWERS = {"+": "done", "-": "failed", "?": 401}


@pytest.mark.parametrize(
    ("every", "runs", "told"),
    [
        ("5m", "+++", []),
        ("5m", "---", ["FAILED"]),
        ("5m", "+--++", ["FAILED", "RECOVERED"]),
        ("5m", "+-+", ["FAILED", "RECOVERED"]),
        ("5m", "+??-+", ["CANNOT SEE", "FAILED", "RECOVERED"]),
        ("5s", "+-+?+", []),
        ("5s", "+-+-+?+-+-+-+", ["FLAPPING"]),
        ("5s", "+-+-+-+++++++", ["FLAPPING", "RECOVERED"]),
        ("5s", "+-+-+-------++", ["FLAPPING", "FAILED", "RECOVERED"]),
        ("5s", "--++--++--++--", ["FAILED", "RECOVERED", "FAILED", "RECOVERED", "FAILED", "FLAPPING"]),
        ("5s", "-", ["FAILED"]),
        ("5s", "+--+++", ["FAILED", "RECOVERED"]),
        ("5s", "+?-?-", ["FAILED"]),
        ("5s", "--?+", ["FAILED"]),
    ],
)
async def test_it_tells_when_the_outcome_changes(home, every, runs, told):
    async with fake_job(*map(ANSWERS.get, runs)) as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every=every, repeat=True)
        for run in range(2, len(runs) + 1):
            await suspend(295 * (every == "5m"))
            await rig.after_runs(monitor, run)
        assert (len(job.requests), rig.titles(monitor)) == (len(runs), told)


@pytest.mark.parametrize(
    ("answer", "budget", "title"),
    [
        (503, {}, "CANNOT SEE"),
        ("surprise", {}, "CANNOT SEE"),
        ("running", {}, "NOT MET"),
        ("running", {"timeout_is_failure": True}, "FAILED"),
    ],
)
async def test_not_seeing_it_is_kept_apart_from_its_being_down(home, answer, budget, title):
    async with fake_job("running", answer) as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(budget={"timeout": "20s", **budget}), every="1h", repeat=True)
        await rig.after_runs(monitor, 1)
        assert rig.titles(monitor) == [title]


@pytest.mark.parametrize("kind", ["all", "first"])
@pytest.mark.parametrize("budget", [{"timeout": "20s"}, {"timeout": "10m"}], ids=str)
@pytest.mark.parametrize(
    ("script", "title"), [((503,), "CANNOT SEE"), (("running", 503), "CANNOT SEE"), ((503, "running"), "NOT MET")]
)
async def test_a_group_is_not_seen_while_a_member_is_not(home, kind, budget, script, title):
    async with fake_job(*script) as odd, fake_job("running") as job, watching(home) as rig:
        members = [{part: each.definition()[part] for part in ("probe", "states")} for each in (job, odd)]
        monitor = await rig.monitor({"probe": {"type": kind, "of": members}, "budget": budget}, every="1h", repeat=True)
        await rig.after_runs(monitor, 1)
        assert rig.titles(monitor) == [title]


async def test_on_request_it_tells_every_time(home):
    async with fake_job("done", "done", "failed") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every="5s", repeat=True, every_time=True)
        await rig.after_runs(monitor, 4)
        assert rig.titles(monitor) == ["OK", "OK", "FAILED", "FAILED"]


@pytest.mark.parametrize("last", ["done", "running"])
async def test_expiry_is_told_as_a_deadline_and_raises_no_false_alert(home, last):
    async with fake_job("done", last) as job, watching(home) as rig:
        definition = job.definition(budget={"timeout": "10m", "timeout_is_failure": True})
        record = await rig.ended(await rig.monitor(definition, every="20s", repeat=True, expires="30s"))
        assert [(event["title"], event["stop_reason"]) for event in record["events"]] == [("EXPIRED", "deadline")]
        assert job.age < 32


async def test_occurrences_never_overlap_and_keep_to_the_schedule(home):
    async def slowly(job, request):
        await asyncio.sleep(25)
        return "done"

    async with fake_job(slowly) as job, watching(home) as rig:
        await rig.after_runs(await rig.monitor(job.definition(), every="10s", repeat=True), 3)
        assert [round(at) for at in job.times[1:3]] == [30, 60]


@pytest.mark.parametrize("schedule", [{"every": "1h"}, {"cron": "0 * * * *", "timezone": "UTC"}])
async def test_runs_missed_in_sleep_merge_into_one_and_the_gap_is_recorded(home, schedule):
    async with fake_job("done") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), repeat=True, expires="1d", **schedule)
        await suspend(5.5 * 3600)
        await asyncio.sleep(60)
        record = rig.record(monitor)
        assert (len(job.requests), [gap["missed_runs"] for gap in record["gaps"]]) == (2, [5])
        assert "5 missed runs merged into one" in monitor_text(record)
        assert record["next_look_in_seconds"] == pytest.approx(1800 - 61, abs=2)


async def test_sleeping_through_an_occurrence_is_no_alert(home):
    async with fake_job("running", "done") as job, watching(home) as rig:
        definition = job.definition("1m", pacing={"interval": "5s"})
        monitor = await rig.monitor(definition, every="1h", repeat=True, expires="1d")
        await suspend(3 * 3600)
        record = await rig.after_runs(monitor, 1)
        assert (record["condition"], record["events"], job.age < 3 * 3600 + 20) == ("passing", [], True)


async def test_each_change_between_occurrences_is_told_once(home):
    async with fake_job(lambda job, _: f"v{int(job.age > 15) + int(job.age > 45)}") as job, watching(home) as rig:
        definition = job.definition("1s", states={"field": "status"}, until="changed")
        monitor = await rig.monitor(definition, every="10s", repeat=True)
        record = await rig.after_runs(monitor, 8)
        told = [(event["title"], event["quoted"][0]) for event in record["events"]]
        assert told == [("CHANGED", 'Seen: "v1"'), ("CHANGED", 'Seen: "v2"')]


@pytest.mark.parametrize("states", [{"pattern": "backup done"}, None])
async def test_an_old_line_does_not_pass_a_later_occurrence(home, states):
    (log := home / "backup.log").write_text("starting\n")
    definition = {"probe": {"type": "file", "path": str(log), "since": "now"}, "states": states}
    async with watching(home) as rig:
        loop_id = await rig.service.define({**definition, "budget": {"timeout": "1s"}})
        seen = []
        for run, line in enumerate(["backup done\n", "", "backup done\n"], 1):
            with log.open("a") as file:
                file.write(line)
            if run == 1:
                monitor = await rig.monitor(loop_id, every="5s", repeat=True)
            seen.append((await rig.after_runs(monitor, run))["condition"])
        assert seen == ["passing", "unmet", "passing"]


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        ("+-+", ["FAILED", "RECOVERED"]),
        ("+- -", ["FAILED", "FAILED"]),
        ("+-+-+-", ["FAILED", "RECOVERED", "FAILED", "RECOVERED", "FAILED"]),
        ("+ + + +", []),
    ],
)
async def test_a_failure_in_a_log_is_told_though_no_later_run_sees_it(home, lines, told):
    (log := home / "backup.log").touch()
    states = {"pattern": r"backup (\w+)", "success": "ok", "failure": "FAILED"}
    async with watching(home) as rig:
        probe = {"type": "file", "path": str(log)}
        loop_id = await rig.service.define({"probe": probe, "states": states, "budget": {"timeout": "1s"}})
        for run, line in enumerate(lines, 1):
            with log.open("a") as file:
                file.write({"+": "backup ok\n", "-": "backup FAILED\n", " ": ""}[line])
            if run == 1:
                monitor = await rig.monitor(loop_id, every="5s", repeat=True)
            await rig.after_runs(monitor, run)
        assert rig.titles(monitor) == told


async def test_a_log_that_stays_silent_is_one_failure_and_not_one_a_run(home):
    (log := home / "backup.log").touch()
    definition = {"probe": {"type": "file", "path": str(log)}, "states": {"pattern": "backup ok"}}
    async with watching(home) as rig:
        monitor = await rig.monitor(
            definition | {"budget": {"timeout": 1, "timeout_is_failure": True}}, every=2, repeat=True
        )
        await rig.after_runs(monitor, 3)
        assert rig.titles(monitor) == ["FAILED"]


async def test_a_broken_first_look_is_reported_in_the_chat(home):
    async with fake_job(401) as job, watching(home) as rig:
        said = created_text(await rig.monitor(job.definition(), every="1h", repeat=True))
        assert said.startswith("CANNOT SEE") and "401" in said


async def test_a_monitor_that_cannot_be_run_is_told_once_and_delays_no_other(home):
    async with fake_job("done") as job, fake_job("done") as other, watching(home) as rig:
        broken = await rig.monitor(job.definition(), every="5s", repeat=True, expires="100s")
        await rig.monitor(other.definition(), every="5s", repeat=True)
        rig.service.store.database.run(
            "UPDATE monitors SET plan = replace(plan, ?, ?) WHERE id = ?",
            *('"type":"http"', '"type":"telex"'),
            broken["monitor_id"],
        )
        await asyncio.sleep(70)
        assert "CANNOT RUN" in overview_text(rig.overview())
        await asyncio.sleep(40)
        assert rig.titles(broken) == ["CANNOT SEE", "EXPIRED"]
        assert max(later - earlier for earlier, later in pairwise(other.times)) < 5.1


async def test_it_recovers_when_a_broken_config_is_mended(home):
    async with fake_job("done") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every="5s", repeat=True)
        (home / "config.toml").write_text("[channels")
        await asyncio.sleep(70)
        (home / "config.toml").write_text("")
        await asyncio.sleep(50)
        assert rig.titles(monitor) == ["CANNOT SEE", "RECOVERED"]
        assert "config.toml" in rig.record(monitor)["events"][0]["quoted"][0]


async def test_routine_reports_do_not_crowd_an_alert_out_of_the_list(home):
    async with fake_job("failed") as job, watching(home) as rig:
        await rig.after_runs(await rig.monitor(job.definition(), every="1s", repeat=True, every_time=True), 30)
        listing = rig.overview()
        assert (listing["events"][0]["kind"], len(listing["events"])) == ("alert", 10)
        assert listing["more_unread_events"] >= 20


async def test_old_monitors_are_forgotten_once_their_news_is_read(home):
    async with fake_job("done") as job, watching(home) as rig:
        await rig.monitor(job.definition())
        await suspend(31 * 86400)
        assert len(rig.overview(mark_read=True)["events"]) == 1
        await suspend(86400)
        assert rig.overview()["monitors"] == []


async def test_a_quick_schedule_keeps_its_latest_runs_and_those_that_were_news(home):
    async with fake_job("failed", "done") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every=0.1, repeat=True, every_time=True)
        await rig.after_runs(monitor, 200)
        count = rig.service.store.database.one
        assert count("SELECT count(*) FROM loops")[0] < 120 and count("SELECT count(*) FROM events")[0] < 120
        alert = rig.overview()["events"][0]
        assert rig.service.record(alert["loop_id"])["stop_reason"] == "terminal_failure"


async def test_after_the_clock_is_set_back_cron_keeps_to_it_and_intervals_carry_on(home):
    async with fake_job("done") as daily, fake_job("done") as often, watching(home) as rig:
        await asyncio.sleep(5)
        await rig.monitor(daily.definition(), cron="10 8 * * *", timezone="UTC", repeat=True)
        await rig.monitor(often.definition(), every="1m", repeat=True)
        await suspend(-600)
        await asyncio.sleep(1220)
        assert [round(at) for at in daily.times[1:]] == [600]
        assert len(often.requests) == 1 + 20


async def test_after_the_clock_is_set_back_open_and_new_monitors_are_watched(home):
    async with fake_job("running", "running", "done") as job, fake_job("running") as new, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every="10s", repeat=False)
        await suspend(-7200)
        later = await rig.monitor(new.definition(), expires="1m")
        assert later["first_look"]["polls"] == 1 and not later["stop_reason"]
        await asyncio.sleep(65)
        assert (rig.titles(monitor), rig.titles(later)) == (["SUCCESS"], ["EXPIRED"])


@pytest.mark.parametrize("kind", ["tcp", "http"])
async def test_a_local_port_that_refuses_is_down_and_not_unseen(home, kind):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        definition = {
            "tcp": {"probe": {"type": "tcp", "host": "127.0.0.1", "port": port}},
            "http": {"probe": {"type": "http", "url": f"http://127.0.0.1:{port}/"}, "states": {"success": 200}},
        }[kind]
        async with watching(home) as rig:
            monitor = await rig.monitor({**definition, "budget": {"timeout": "3s"}}, every="1h", repeat=True)
            (event,) = (await rig.after_runs(monitor, 1))["events"]
    assert (event["title"], event["text"]) == ("NOT MET", "Nothing is listening there.")


async def test_a_run_whose_looks_are_failing_is_not_listed_as_passing(home):
    async with fake_job("done", 503) as job, watching(home) as rig:
        await rig.monitor(job.definition("30m"), every="10s", repeat=True)
        await asyncio.sleep(30)
        assert "CANNOT SEE" in overview_text(rig.overview())


async def test_an_expiry_in_sleep_says_that_its_last_result_is_old(home):
    async with fake_job("done") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), every="1h", repeat=True, expires="1d")
        await suspend(2 * 86400)
        record = await rig.ended(monitor)
        assert record["events"][0]["text"].endswith("Last result: OK. It was NOT WATCHED for its last 23h.")
        assert "merged" not in monitor_text(record)


async def test_each_new_comment_on_a_pull_request_is_told_once(home):
    async with ReviewedGitHub() as hub, watching(home, hub.environ) as rig:
        hub.open()
        hub.needs_approval = True
        hub.at(700, lambda: hub.comment("alice", "Why?"))
        hub.at(1900, lambda: hub.comment("bob", "Add a test."))
        probe = {"type": "github", "repo": hub.repo, "pr": 7}
        definition = {"probe": probe, "until": "ready", "budget": {"timeout": "1m"}}
        await rig.after_runs(monitor := await rig.monitor(definition, every="10m", repeat=True), 6)
        assert rig.titles(monitor) == ["NOT MET", "NEEDS ATTENTION", "NEEDS ATTENTION"]
