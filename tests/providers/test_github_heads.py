"""Which commit and which run are meant, as heads move, runs repeat and pull requests end."""

import pytest

from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.providers.forges import checkout, commit, scripted
from tests.providers.test_github_traps import open_pull

github = scripted(FakeGitHub)


@github
async def test_follow_moves_to_the_newer_push_under_the_same_deadline(hub, wait):
    old, _ = open_pull(hub)
    hub.run(old, jobs=[Job("test", 100, "cancelled")], event="pull_request")
    new = hub.push("feature", at=99)
    hub.run(new, jobs=[Job("test", 400)], event="pull_request", start=105)
    ended = await wait(pr=7, follow=True, timeout="5m")
    assert ended.reason == "deadline" and ended.at < 330 and new[:7] in ended.text
    assert (await wait(pr=7)).reason == "condition_met"


@pytest.mark.parametrize(("branch", "reason"), [("feature", "superseded"), ("main", "condition_met")])
@github
async def test_a_newer_push_supersedes_except_on_the_default_branch(hub, wait, branch, reason):
    hub.run(hub.push(branch), jobs=[Job("test", 200)])
    newer = hub.push(branch, at=50)
    ended = await wait(ref=branch)
    assert ended.reason == reason and newer[:7] in ended.text


@github
async def test_a_pull_request_closed_unmerged_is_cancelled(hub, wait):
    sha, pull = open_pull(hub)
    hub.run(sha, jobs=[Job("test", 60)], event="pull_request")
    hub.at(30, lambda: setattr(pull, "state", "closed"))
    assert (await wait(pr=7)).reason == "target_cancelled"


@github
async def test_until_merged_outlasts_green_checks_and_an_optional_failure(hub, wait):
    sha, pull = open_pull(hub, auto_merge=True)
    hub.require("test")
    hub.run(sha, jobs=[Job("test", 20), Job("docs", 10, "failure")], event="pull_request")
    hub.at(300, pull.merge)
    ended = await wait(ref="feature", until="merged")
    assert ended.reason == "condition_met" and ended.at >= 300


@github
async def test_until_merged_stops_for_what_prevents_the_merge(hub, wait):
    sha, pull = open_pull(hub, mergeable=False)
    hub.run(sha, jobs=[Job("test", 100, "failure")], event="pull_request")
    assert (await wait(pr=7, until="merged")).reason == "blocked"
    pull.mergeable = True
    assert (await wait(pr=7, until="merged")).reason == "terminal_failure"
    assert "No pull request" in (await wait(ref="main", until="merged")).text


@github
async def test_the_checkout_supplies_repository_commit_and_pull_request(hub, wait):
    sha = hub.push("feature", sha=checkout(wait.folder, "ssh://git@ssh.github.com:443/octo/app.git"))
    hub.pull(7, "feature")
    hub.run(sha, jobs=[Job("test", 20)], event="pull_request")
    ended = await wait(cwd=".")
    assert ended.reason == "condition_met" and f"octo/app#7 feature at {sha[:7]}" in ended.text


@pytest.mark.parametrize("probe", [{}, {"pr": "#7"}, {"ref": "feature"}])
@github
async def test_the_last_pushs_green_is_not_taken_for_a_commit_that_is_unpushed_or_not_shown_yet(hub, wait, probe):
    old = hub.push("feature", sha=checkout(wait.folder, "git@github.com:octo/app.git"))
    hub.pull(7, "feature")
    hub.run(old, jobs=[Job("test")], event="pull_request")
    new = commit(wait.folder)
    ended = await wait(cwd=".", **probe)
    assert ended.reason == "probe_error" and "not pushed" in ended.text and ended.at < 15
    hub.push("feature", sha=new, at=60)
    hub.run(new, jobs=[Job("test", 90, "failure")], event="pull_request", start=65)
    assert (await wait(cwd=".", **probe)).reason == "terminal_failure"


@github
async def test_a_named_branch_is_the_forges_when_the_checkout_is_behind(hub, wait):
    hub.push(sha=checkout(wait.folder, "git@github.com:octo/app.git", "main"))
    newest = hub.push()
    hub.run(newest, jobs=[Job("test")])
    ended = await wait(cwd=".", ref="main")
    assert ended.reason == "condition_met" and f"main at {newest[:7]}" in ended.text


@github
async def test_a_run_that_the_list_does_not_show_yet_is_found_through_its_check(hub, wait):
    hub.run(hub.push(), jobs=[Job("build", 2), Job("test", 90, "failure", appears=60)])
    hub.fail("head_sha=", 200, {"total_count": 0, "workflow_runs": []}, end=45)
    assert (await wait()).reason == "terminal_failure"


@github
async def test_an_older_run_that_is_re_run_outranks_a_newer_one(hub, wait):
    sha = hub.push()
    older = hub.run(sha, jobs=[Job("test", -200)], start=-300)
    hub.run(sha, jobs=[Job("test", -50)], start=-100)
    hub.rerun(older, [Job("test", 60, "failure")], at=0)
    assert (await wait()).reason == "terminal_failure"


@pytest.mark.parametrize(("end", "reason"), [(60, "condition_met"), (-5, "target_cancelled")])
@github
async def test_a_cancelled_run_yields_only_to_a_twin_that_went_on(hub, wait, end, reason):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", end)], start=-10)
    hub.run(sha, start=-10, end=0, conclusion="cancelled")
    assert (await wait()).reason == reason


@pytest.mark.parametrize(("newer_at", "reason"), [(19, "superseded"), (-400, "target_cancelled")])
@github
async def test_a_run_cancelled_before_any_job_is_superseded_if_a_newer_one_began_just_then(hub, wait, newer_at, reason):
    sha = hub.push("feature")
    hub.run(sha, start=-500, end=20, status="pending", conclusion="cancelled")
    hub.run(hub.push("feature"), jobs=[Job("test", NEVER)], start=newer_at)
    assert (await wait(ref=sha)).reason == reason


@pytest.mark.parametrize(("shown_at", "reason"), [(70, "terminal_failure"), (NEVER, "superseded")])
@github
async def test_a_force_push_is_given_the_grace_period_to_show(hub, wait, shown_at, reason):
    old, pull = open_pull(hub)
    hub.run(old, jobs=[Job("test", -9)], event="pull_request", start=-99)
    pull.head, amended = old, hub.push("feature", parent=hub.branches["main"])
    hub.at(shown_at, lambda: setattr(pull, "head", None))
    hub.run(amended, jobs=[Job("test", 100, "failure")], event="pull_request")
    assert (await wait(pr=7, ref=amended)).reason == reason


@pytest.mark.parametrize(("start", "reason"), [(3, "condition_met"), (NEVER, "probe_error")])
@github
async def test_a_dispatched_run_may_be_unknown_for_a_moment(hub, wait, start, reason):
    run = hub.run(hub.push(), jobs=[Job("test", 20)], event="workflow_dispatch")
    hub.fail(f"runs/{run.id}", 404, end=start)
    ended = await wait(run_id=run.id)
    assert ended.reason == reason and ended.at < 40


@pytest.mark.parametrize(
    ("state", "is_ours", "reason"),
    [("success", True, "condition_met"), ("failure", True, "terminal_failure"), ("success", False, "nothing_ran")],
)
@github
async def test_a_required_status_on_the_trial_merge_of_our_commit_counts(hub, wait, state, is_ours, reason):
    sha, pull = open_pull(hub)
    hub.require("jenkins")
    hub.run(sha, jobs=[Job("test", 20)], event="pull_request")
    pull.trial = hub.push(None, parent=sha if is_ours else hub.branches["main"])
    hub.status(pull.trial, "jenkins", "pending")
    hub.status(pull.trial, "jenkins", state, at=200 if is_ours else 1)
    assert (await wait(pr=7)).reason == reason
