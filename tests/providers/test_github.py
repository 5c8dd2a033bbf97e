"""Verdicts, and what comes with them."""

import asyncio

import pytest

from tests.fakes.github import ACTIONS, NEVER, FakeGitHub, Job
from tests.providers.forges import scripted
from tests.providers.test_github_traps import WORKFLOW, open_pull

github = scripted(FakeGitHub)


@pytest.mark.parametrize(
    ("conclusion", "reason"),
    [
        ("success", "condition_met"),
        ("neutral", "condition_met"),
        ("skipped", "nothing_ran"),
        ("failure", "terminal_failure"),
        ("timed_out", "terminal_failure"),
        ("cancelled", "target_cancelled"),
        ("action_required", "blocked"),
        ("stale", "unknown_state"),
        ("splendid", "unknown_state"),
        (None, "unknown_state"),
    ],
)
@github
async def test_every_conclusion_of_a_check_or_a_run_has_its_verdict(hub, wait, conclusion, reason):
    hub.check(hub.push("app"), Job("scan", 0, conclusion))
    hub.run(hub.push("actions"), jobs=[Job("test", 0, conclusion)], conclusion=conclusion)
    assert [(await wait(ref=ref)).reason for ref in ("app", "actions")] == [reason, reason]


@pytest.mark.parametrize("status", ["requested", "queued", "pending", "waiting", "in_progress", "dozing"])
@github
async def test_a_known_unfinished_status_is_pending_and_any_other_is_unknown(hub, wait, status):
    hub.run(hub.push(), status=status, end=NEVER)
    assert (await wait(timeout="3m")).reason == ("unknown_state" if status == "dozing" else "deadline")


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("success", "condition_met"),
        ("failure", "terminal_failure"),
        ("error", "terminal_failure"),
        ("odd", "unknown_state"),
    ],
)
@github
async def test_an_outside_status_is_awaited_after_actions_has_passed(hub, wait, state, reason):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", 20)])
    hub.status(sha, "jenkins", "pending", at=15)
    hub.status(sha, "jenkins", state, at=200)
    ended = await wait()
    assert ended.reason == reason and 200 <= ended.at < 240


@github
async def test_a_status_that_fails_soon_after_another_passed_is_seen_while_actions_runs(hub, wait):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", 900)])
    hub.status(sha, "cla", at=20)
    hub.status(sha, "jenkins", "failure", at=70)
    ended = await wait()
    assert ended.reason == "terminal_failure" and ended.at <= 101


@github
async def test_a_failure_on_a_later_page_is_found(hub, wait):
    sha = hub.push()
    for number in range(130):
        hub.status(sha, f"shard {number}", "failure" if number == 129 else "success")
    assert (await wait()).reason == "terminal_failure"


@github
async def test_a_list_that_lacks_items_is_never_green(hub, wait):
    hub.run(hub.push(), jobs=[Job("test")])
    hub.fail("/status", 200, {"total_count": 2, "statuses": [{"id": 1, "context": "a", "state": "success"}]})
    ended = await wait(timeout="2m")
    assert ended.reason == "deadline" and ended.record["transient_errors"]


@github
async def test_a_usual_workflow_is_awaited_for_the_grace_period_and_then_named(hub, wait):
    hub.history("CI", [30] * 10)
    hub.history("Docs", [30] * 9)
    hub.history("Rare", [30] * 8)
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", 5)])
    ended = await wait()
    assert ended.reason == "condition_met" and 120 <= ended.at < 125
    assert '"Docs"' in ended.text and "Rare" not in ended.text
    hub.run(sha, "Docs", [Job("build", hub.now + 100, "failure")], start=hub.now + 90)
    assert (await wait()).reason == "terminal_failure"


@pytest.mark.parametrize("set_at", [0.5, 2])
@pytest.mark.parametrize(("has_early_run", "late_start"), [(True, 8), (False, 40)])
@github
async def test_a_clock_set_forward_shortens_neither_the_quiet_nor_the_grace_period(
    hub, wait, set_at, has_early_run, late_start
):
    loop, sha = asyncio.get_running_loop(), hub.push()

    def set_forward():
        loop.wall_offset += 120
        hub.began, hub.skew = hub.began + 120, -120

    if has_early_run:
        hub.run(sha, "CI", [Job("test", 1)])
    hub.run(sha, "Deploy", [Job("deploy", late_start + 5, "failure")], start=late_start)
    loop.call_later(set_at, set_forward)
    assert (await wait(timeout="5m")).reason == "terminal_failure"


@github
async def test_a_long_run_pays_no_quiet_period_even_for_a_late_job_or_a_rarely_read_status(hub, wait):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", 299), Job("sum up", 300, appears=299)])
    hub.status(sha, "first", at=40)
    hub.status(sha, "coverage", at=200)
    ended = await wait()
    assert ended.reason == "condition_met" and ended.record["iterations"][-2]["state"].endswith("done")


@pytest.mark.parametrize(
    ("name", "workflow", "required", "early"),
    [
        ("test (3.12)", WORKFLOW, False, True),
        ("nightly", WORKFLOW, True, True),
        ("nightly", WORKFLOW, False, False),
        ("stranger", WORKFLOW, False, False),
        ("lint", None, False, False),
    ],
)
@github
async def test_red_comes_early_only_when_the_failure_is_certain(hub, wait, name, workflow, required, early):
    sha, _ = open_pull(hub)
    hub.require(*[name] * required)
    hub.run(sha, jobs=[Job(name, 30, "failure"), Job("slow", 600)], event="pull_request", workflow=workflow)
    ended = await wait(pr=7)
    assert ended.reason == "terminal_failure" and (ended.at < 65 if early else ended.at >= 600)


@github
async def test_a_failure_comes_with_step_annotation_link_log_and_the_state_of_the_base_branch(hub, wait):
    hub.run(hub.branches["main"], jobs=[Job("lint", -50, "failure")], start=-60)
    sha, _ = open_pull(hub)
    note, log = ("app.py", 3, "unused import"), f"token {hub.token}\n##[error]F401 os imported but unused"
    job = Job("lint", 10, "failure", step="Run ruff", annotations=[note], log=log)
    run = hub.run(sha, jobs=[job], event="pull_request")
    hub.fail("/logs", 404, times=1)
    ended = await wait(pr=7)
    for part in ("CI / lint", "Run ruff", "app.py:3: unused import", f"job/{job.id}", "F401", "already red on"):
        assert part in ended.text
    everything = ended.text + str(ended.record)
    assert f"gh run rerun {run.id} --failed" in everything
    assert hub.token not in everything and "signed-for" not in everything
    assert hub.downloads and not any("Authorization" in headers for headers in hub.downloads)


@pytest.mark.parametrize("status", [410, 500])
@github
async def test_evidence_that_cannot_be_read_does_not_change_the_verdict(hub, wait, status):
    hub.run(hub.push(), jobs=[Job("test", 5, "failure")])
    hub.fail("/logs|/jobs|/annotations|/contents|status=completed", status)
    ended = await wait()
    assert ended.reason == "terminal_failure" and "CI / test" in ended.text


@github
async def test_an_apps_failure_shows_its_own_report(hub, wait):
    hub.check(hub.push(), Job("scan", 0, "failure", log="error: CVE-1 in left-pad"), summary="1 finding")
    assert "CVE-1 in left-pad" in (await wait()).text


@pytest.mark.parametrize(
    ("annotation", "reason"),
    [
        ("The job has exceeded the maximum execution time of 5m0s", "terminal_failure"),
        ("The job was not acquired by Runner of type hosted", "terminal_failure"),
        ("Canceling since a higher priority waiting request for ci exists", "superseded"),
        ("The run was canceled by @octo.", "target_cancelled"),
        ("Words that we have never seen", "target_cancelled"),
    ],
)
@github
async def test_a_cancelled_job_is_judged_by_why_and_not_by_the_job_that_sums_it_up(hub, wait, annotation, reason):
    sha, _ = open_pull(hub)
    hub.require("all green")
    jobs = [Job("test", 30, "cancelled", annotations=[annotation]), Job("all green", 35, "failure", appears=31)]
    hub.run(sha, jobs=jobs, conclusion="cancelled", event="pull_request")
    ended = await wait(pr=7)
    assert ended.reason == reason and "all green" not in ended.text
    assert ("Runner" in annotation) == (ended.record.get("diagnosis", {}).get("cause") == "infrastructure")


@github
async def test_a_named_jobs_pass_in_the_last_attempt_does_not_count_for_a_re_run(hub, wait):
    run = hub.run(hub.push(), jobs=[Job("test", -60)], start=-100)
    hub.rerun(run, [Job("test", 90, "failure", appears=45)], at=0)
    assert (await wait(checks="test", min_attempt=2)).reason == "terminal_failure"


@github
async def test_a_skipped_required_job_that_a_re_run_left_alone_still_counts(hub, wait):
    sha, _ = open_pull(hub)
    hub.require("docs")
    jobs = [Job("docs", -90, "skipped"), Job("test", -60, "failure")]
    hub.rerun(hub.run(sha, jobs=jobs, event="pull_request", start=-100), [Job("test", 30)], at=0)
    assert (await wait(pr=7)).reason == "condition_met"


@pytest.mark.parametrize(("reviewers", "reason"), [(["release-team"], "blocked"), ([], "condition_met")])
@github
async def test_an_environment_blocks_for_reviewers_but_not_for_a_timer(hub, wait, reviewers, reason):
    jobs = [Job("build", 40), Job("deploy", 400, status="waiting", appears=41)]
    run = hub.run(hub.push(), jobs=jobs, gates={"production": reviewers})
    hub.at(41, lambda: setattr(run, "status", "waiting"))
    ended = await wait()
    assert ended.reason == reason
    assert not reviewers or ("release-team" in ended.text and "production" in ended.text and ended.at < 60)


@github
async def test_named_checks_end_the_wait_without_the_rest(hub, wait):
    jobs = [Job("Test (3.11)", 20), Job("Test (3.12)", 60), Job("docs", 5, "failure"), Job("slow", NEVER)]
    workflow = "jobs: {test: {name: Test, strategy: {}}, docs: {}, slow: {}, late: {}, deploy: {}}"
    hub.run(hub.push(), jobs=[*jobs, Job("late", 400, appears=390), Job("deploy", 0, "skipped")], workflow=workflow)
    ended = await wait(checks=[" test "])
    assert ended.reason == "condition_met" and 60 <= ended.at < 75 and "docs" in ended.text
    assert (await wait(checks=["CI / la*"])).reason == "condition_met"


@pytest.mark.parametrize("name", ["tset", "deploy"])
@github
async def test_a_named_check_that_is_absent_or_skipped_is_not_green(hub, wait, name):
    hub.run(hub.push(), jobs=[Job("test"), Job("deploy", 0, "skipped")])
    ended = await wait(checks=["test", name])
    assert ended.reason == "nothing_ran" and name in ended.text


@github
async def test_required_only_ignores_the_rest_but_not_a_failure_that_skipped_a_required_job(hub, wait):
    sha, _ = open_pull(hub)
    hub.require("lint")
    hub.run(sha, "Lint", [Job("lint", 20)], event="pull_request")
    hub.run(sha, jobs=[Job("build", 5, "failure"), Job("test", 5, "skipped")], event="pull_request")
    assert (await wait(pr=7, required_only=True)).reason == "condition_met"
    hub.require("test")
    assert (await wait(pr=7, required_only=True)).reason == "terminal_failure"


@github
async def test_required_only_with_nothing_required_counts_everything(hub, wait):
    hub.run(open_pull(hub)[0], jobs=[Job("test", 5, "failure")], event="pull_request")
    assert (await wait(pr=7, required_only=True)).reason == "terminal_failure"


@github
async def test_a_required_check_from_the_wrong_app_does_not_satisfy_it(hub, wait):
    sha, _ = open_pull(hub)
    hub.require("test", app=ACTIONS)
    hub.check(sha, Job("test"))
    hub.status(sha, "test")
    assert (await wait(pr=7)).reason == "nothing_ran"


@github
async def test_rules_that_cannot_be_read_are_owned_up_to(hub, wait):
    hub.run(open_pull(hub)[0], jobs=[Job("test")], event="pull_request")
    hub.fail("/rules/", 403, {"message": "Upgrade to GitHub Pro"})
    ended = await wait(pr=7)
    assert ended.reason == "condition_met" and "required checks could be read" in ended.text


@github
async def test_a_timeout_says_where_the_jobs_are(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", NEVER, step="Run pytest"), Job("gpu", NEVER, start=NEVER)])
    ended = await wait(timeout="2m")
    assert ended.reason == "deadline" and "Run pytest" in ended.text and "waits for a runner" in ended.text


@pytest.mark.parametrize(
    ("before", "reason"), [(None, "nothing_ran"), (["test", "e2e"], "nothing_ran"), (["test"], "condition_met")]
)
@github
async def test_a_push_may_lack_a_required_check_only_if_the_last_push_did_too(hub, wait, before, reason):
    hub.require("e2e")
    if before:
        hub.run(hub.push(), jobs=[Job(name, -900) for name in before], start=-1000)
    hub.run(hub.push(), jobs=[Job("test", 20)])
    ended = await wait(ref="main")
    assert ended.reason == reason
    assert '"e2e"' in ended.text


@github
async def test_an_error_that_a_look_gets_past_is_still_counted(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", -5, "failure")], start=-60)
    hub.fail("/contents/", 503)
    ended = await wait()
    assert ended.reason == "terminal_failure" and "Transient errors: 1 (HTTP 503 on poll 1)" in ended.text
