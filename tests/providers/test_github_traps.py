"""Each of the ways in which GitHub's answers mislead a waiter."""

import pytest

from tests.fakes.github import ACTIONS, NEVER, FakeGitHub, Job
from tests.providers.forges import checkout, scripted

github = scripted(FakeGitHub)
WORKFLOW = """
on: [push, pull_request]
jobs:
  lint: {runs-on: ubuntu-latest}
  test: {runs-on: ubuntu-latest, strategy: {matrix: {python: ["3.11", "3.12"]}}}
  nightly: {runs-on: ubuntu-latest, continue-on-error: true}
"""


def open_pull(hub, **fields):
    sha = hub.push("feature")
    return sha, hub.pull(7, "feature", **fields)


@github
async def test_trap_01_empty_lists_after_a_push_are_pending_and_then_nothing_ran(hub, wait):
    hub.run(hub.push("late"), jobs=[Job("test", 70)], start=60)
    assert (await wait(ref="late")).reason == "condition_met"
    began = hub.now
    ended = await wait(ref=hub.push("empty"))
    assert ended.reason == "nothing_ran" and 120 <= ended.at - began < 125
    assert "No checks appeared" in ended.text


@github
async def test_trap_02_a_fast_check_is_not_green_before_slower_ones_register(hub, wait):
    sha = hub.push()
    hub.check(sha, Job("cla"))
    hub.run(sha, jobs=[Job("test", 50, "failure")], start=8)
    assert (await wait()).reason == "terminal_failure"


@github
async def test_trap_03_green_jobs_do_not_end_a_run_whose_later_jobs_have_no_check_yet(hub, wait):
    hub.run(hub.push(), jobs=[Job("build", 20), Job("deploy", 300, "failure", appears=200)])
    assert (await wait()).reason == "terminal_failure"


@github
async def test_trap_04_check_suites_are_never_waited_on(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", 20)])
    assert (await wait()).reason == "condition_met"
    assert hub.count("check-suites") == 0


@github
async def test_trap_05_a_combined_status_that_is_pending_with_no_statuses_holds_nothing_up(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", 20)])
    ended = await wait()
    assert ended.reason == "condition_met" and ended.at < 35 and hub.count("/status")


@github
async def test_trap_06_a_fork_run_awaiting_approval_is_blocked_although_bots_pass(hub, wait):
    sha, _ = open_pull(hub, source="guest/app")
    hub.check(sha, Job("cla"))
    hub.run(sha, event="pull_request", conclusion="action_required")
    ended = await wait(pr=7)
    assert ended.reason == "blocked" and "maintainer to approve" in ended.text


@pytest.mark.parametrize("conclusion", ["startup_failure", "failure"])
@github
async def test_trap_07_a_broken_workflow_fails_with_its_path_and_link(hub, wait, conclusion):
    sha = hub.push()
    hub.run(sha, "Lint", [Job("lint")])
    run = hub.run(sha, "Broken", conclusion=conclusion)
    ended = await wait()
    assert ended.reason == "terminal_failure"
    assert ".github/workflows/broken.yml" in ended.text and f"/actions/runs/{run.id}" in ended.text


@github
async def test_trap_08_a_conflict_that_prevents_pull_request_runs_is_blocked_although_others_pass(hub, wait):
    sha, pull = open_pull(hub, mergeable=None)
    hub.at(15, lambda: setattr(pull, "mergeable", False))
    hub.run(sha, jobs=[Job("lint")])
    ended = await wait(pr=7)
    assert ended.reason == "blocked" and "merge conflict" in ended.text


@pytest.mark.parametrize("ruleset", [False, True])
@github
async def test_trap_09_a_required_check_that_never_reports_is_named_with_likely_causes(hub, wait, ruleset):
    sha, _ = open_pull(hub)
    hub.require("e2e", ruleset=ruleset)
    hub.run(sha, jobs=[Job("lint")], event="pull_request")
    ended = await wait(pr=7)
    assert ended.reason == "nothing_ran" and '"e2e"' in ended.text and "path or branch filter" in ended.text


@pytest.mark.parametrize("by_id", [False, True])
@github
async def test_trap_10_a_minimum_attempt_waits_past_the_old_result_of_a_re_run(hub, wait, by_id):
    run = hub.run(hub.push(), jobs=[Job("lint", -90), Job("test", -60, "failure")], start=-100, workflow=WORKFLOW)
    hub.rerun(run, [Job("test", 90, appears=45)], at=15)
    ended = await wait(min_attempt=2, run_id=run.id if by_id else None)
    assert ended.reason == "condition_met" and ended.at >= 90
    assert "re-run" in ended.text and "attempt 2" in ended.text


@github
async def test_trap_11_only_the_newest_run_of_a_workflow_and_event_counts(hub, wait):
    sha = hub.push("replaced")
    hub.run(sha, jobs=[Job("test", 0, "cancelled")])
    hub.run(sha, jobs=[Job("test", 30)], start=5)
    assert (await wait(ref=sha)).reason == "condition_met"
    sha = hub.push("namesakes")
    hub.run(sha, jobs=[Job("test", 0, "failure")], event="pull_request")
    hub.run(sha, jobs=[Job("test")])
    assert (await wait(ref=sha)).reason == "terminal_failure"


@github
async def test_trap_12_an_apps_failure_waits_for_its_unfinished_namesake(hub, wait):
    sha = hub.push()
    hub.check(sha, Job("scan", 60))
    hub.check(sha, Job("scan", 0, "failure"))
    ended = await wait()
    assert ended.reason == "terminal_failure" and ended.at >= 60


@github
async def test_trap_13_the_failed_matrix_job_outranks_the_siblings_that_it_cancelled(hub, wait):
    jobs = [Job("test (3.11)", 31, "cancelled"), Job("test (3.12)", 30, "failure", log="AssertionError: boom")]
    hub.run(hub.push(), jobs=jobs, conclusion="cancelled")
    ended = await wait()
    assert ended.reason == "terminal_failure" and "AssertionError: boom" in ended.text
    assert hub.count(f"jobs/{jobs[1].id}/logs") == 1 and hub.count(f"jobs/{jobs[0].id}/logs") == 0


@github
async def test_trap_14_a_job_that_may_fail_is_listed_and_decides_only_when_required(hub, wait):
    sha, _ = open_pull(hub)
    jobs = [Job("nightly", 10, "failure"), Job("lint", 100)]
    hub.run(sha, jobs=jobs, conclusion="success", event="pull_request", workflow=WORKFLOW)
    ended = await wait(pr=7)
    assert ended.reason == "condition_met" and "nightly" in ended.text
    hub.require("nightly")
    assert (await wait(pr=7)).reason == "terminal_failure"


@github
async def test_trap_15_a_workflow_run_workflow_counts_only_when_named_and_started_after_ours(hub, wait):
    sha, _ = open_pull(hub)
    hub.run(sha, jobs=[Job("test", 20)], event="pull_request")
    hub.run(hub.branches["main"], "Preview", [Job("publish", 5)], event="workflow_run", start=-30)
    hub.run(hub.branches["main"], "Preview", [Job("publish", 200, "failure")], event="workflow_run", start=23)
    assert (await wait(pr=7)).reason == "condition_met"
    assert (await wait(pr=7, checks=["Preview"])).reason == "terminal_failure"


@github
async def test_trap_16_scheduled_and_comment_runs_are_left_out_and_listed(hub, wait):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test")])
    hub.run(sha, "Nightly", [Job("soak", 0, "failure")], event="schedule")
    hub.run(sha, "Bot", [Job("reply", NEVER)], event="issue_comment")
    ended = await wait()
    assert ended.reason == "condition_met" and "Nightly (schedule)" in ended.text
    assert (await wait(checks="nightly")).reason == "terminal_failure"


@github
async def test_trap_17_a_head_that_moves_is_superseded_and_one_that_lags_is_pending(hub, wait):
    old, pull = open_pull(hub)
    hub.run(old, jobs=[Job("test")], event="pull_request")
    pull.head, ours = old, hub.push("feature")
    hub.at(200, lambda: setattr(pull, "head", None))
    hub.run(ours, jobs=[Job("test", 900)], event="pull_request", start=200)
    newer = hub.push("feature", at=300)
    ended = await wait(pr=7, ref=ours)
    assert ended.reason == "superseded" and 300 <= ended.at < 345 and newer[:7] in ended.text


@github
async def test_trap_18_a_pull_requests_own_job_waits_on_the_head_and_not_the_trial_merge(hub, wait):
    sha, _ = open_pull(hub, source="guest/app")
    hub.run(sha, jobs=[Job("test")], event="pull_request")
    merge = checkout(wait.folder, "https://github.com/octo/app")
    ended = await wait(cwd=".", environ={"GITHUB_SHA": merge, "GITHUB_REF": "refs/pull/7/merge"})
    assert ended.reason == "condition_met" and sha[:7] in ended.text


@github
async def test_trap_19_a_forks_runs_are_found_by_commit_in_the_base_repository(hub, wait):
    sha = hub.push("feature", sha=checkout(wait.folder, "git@github.com:guest/app.git"))
    hub.forks.append("guest/app")
    hub.pull(7, "feature", source="guest/app")
    hub.run(sha, jobs=[Job("test", 20, "failure")], event="pull_request")
    ended = await wait(cwd=".")
    assert ended.reason == "terminal_failure" and "octo/app#7" in ended.text


@pytest.mark.parametrize("merges", [True, False])
@github
async def test_trap_20_merged_is_its_own_wait_and_a_vanished_queue_entry_was_ejected(hub, wait, merges):
    sha, pull = open_pull(hub, auto_merge=True)
    hub.run(sha, jobs=[Job("test", 20)], event="pull_request")
    queued = hub.push("gh-readonly-queue/main/pr-7")
    hub.run(queued, jobs=[Job("test", 190, "failure", log="Error: clash")], event="merge_group", start=40)
    hub.at(40, lambda: vars(pull).update(queue="AWAITING_CHECKS", queue_sha=queued))
    hub.at(200, lambda: setattr(pull, "queue", None))
    if merges:
        hub.at(205, pull.merge)
    ended = await wait(pr=7, until="merged")
    assert ended.at >= 200 and ended.reason == ("condition_met" if merges else "terminal_failure")
    assert merges or "Error: clash" in ended.text


@github
async def test_trap_21_a_token_that_cannot_read_checks_uses_jobs_and_says_what_it_missed(hub, wait):
    sha, _ = open_pull(hub)
    hub.fail("check-runs", 403, {"message": "Resource not accessible by personal access token"})
    hub.require("test")
    hub.run(sha, jobs=[Job("test", 20)], event="pull_request")
    ended = await wait(pr=7)
    assert ended.reason == "condition_met" and "invisible" in ended.text
    hub.require("scan", app=77)
    assert (await wait(pr=7)).reason == "unknown_state"


@github
async def test_trap_22_a_renamed_repository_is_followed_once_with_the_token(hub, wait):
    hub.old_names.append("octo/old")
    hub.run(hub.push(), jobs=[Job("test", 60)])
    assert (await wait(repo="octo/old", ref="main")).reason == "condition_met"
    assert hub.count("octo/old") == 1 and all(served.authorization for served in hub.requests)


@github
async def test_trap_23_a_repository_that_the_token_cannot_see_stops_at_once(hub, wait):
    for probe in ({"ref": "main"}, {"ref": "a" * 40}, {"pr": 1}, {"run_id": 1}, {}):
        ended = await wait(repo="octo/secret", **probe)
        assert ended.reason == "probe_error" and "Not found, or no access" in ended.text
        assert ended.record["polls"] == 1


@github
async def test_trap_24_changes_show_within_the_minute_that_a_cache_would_hide(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", 25)])
    assert (await wait()).at < 40
    assert any(served.status == 304 for served in hub.requests)


@github
async def test_trap_25_a_waiter_inside_actions_does_not_wait_for_itself(hub, wait):
    sha, _ = open_pull(hub)
    hub.require("gate", "test", app=ACTIONS)
    hub.history("Gate", [60] * 10, event="pull_request")
    own = hub.run(sha, "Gate", [Job("gate", NEVER)], event="pull_request")
    hub.run(sha, jobs=[Job("test", 30)], event="pull_request")
    ended = await wait(pr=7, environ={"GITHUB_RUN_ID": str(own.id)})
    assert ended.reason == "condition_met" and ended.at < 45


@github
async def test_trap_26_a_run_id_is_not_confused_with_a_newer_dispatch(hub, wait):
    sha = hub.push()
    ours = hub.run(sha, jobs=[Job("deploy", 60, "failure")], event="workflow_dispatch")
    hub.run(sha, jobs=[Job("deploy", 10)], event="workflow_dispatch", start=1)
    assert (await wait(run_id=ours.id)).reason == "terminal_failure"
