"""Older servers and narrow tokens: what cannot be read may cost a note, but never the verdict."""

import pytest

from fable_loop.providers.github import shapes, units
from fable_loop.providers.github.facts import Facts
from fable_loop.providers.github.memory import GitHubCommit
from tests.fakes import gitlab as lab_fake
from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.providers.forges import scripted
from tests.providers.test_github_traps import open_pull

github, gitlab = scripted(FakeGitHub), scripted(lab_fake.FakeGitLab)
refusals = pytest.mark.parametrize("status", [403, 404, 500, 502])
HUB_EXTRAS = r"/repos/[^/]+/[^/]+$|/pulls(\?|$)|/git/ref/|/compare/|/commits/[^/]+$|/annotations|/contents/"
LAB_EXTRAS = r"/projects/[^/]+$|/repository/|/merge_requests\?"


@refusals
@pytest.mark.parametrize("length", [7, 40])
@github
async def test_a_commit_is_judged_without_the_optional_endpoints(hub, wait, status, length):
    hub.fail(HUB_EXTRAS, status)
    sha = hub.push("feature")
    hub.run(sha, jobs=[Job("test", 20)])
    ended = await wait(ref=sha[:length])
    assert ended.reason == "condition_met" and "Pull requests could not be read" in ended.text


@refusals
@github
async def test_without_ancestry_a_lagging_head_is_pending_and_a_newer_one_supersedes(hub, wait, status):
    hub.fail(HUB_EXTRAS, status)
    old, pull = open_pull(hub)
    hub.run(old, jobs=[Job("test", -9)], event="pull_request", start=-99)
    pull.head, new = old, hub.push("feature")
    hub.at(100, lambda: setattr(pull, "head", None))
    hub.run(new, jobs=[Job("test", 110, "failure")], event="pull_request")
    assert (await wait(pr=7, ref=new)).reason == "terminal_failure"
    assert (await wait(pr=7, ref=old, timeout="100s")).reason == "superseded"


@github
async def test_without_the_repositorys_details_a_push_to_main_still_replaces_nothing(hub, wait):
    hub.fail(HUB_EXTRAS, 404)
    hub.run(hub.push(), jobs=[Job("test", 100)])
    hub.push(at=40)
    ended = await wait(ref="main")
    assert ended.reason == "condition_met" and "has moved on" in ended.text


@github
async def test_a_branch_is_followed_by_a_token_that_cannot_read_contents(hub, wait):
    hub.fail(r"/branches/|/commits/[^/]+$|/compare/", 403)
    hub.run(hub.push("feature"), jobs=[Job("test", 20)])
    assert (await wait(ref="feature")).reason == "condition_met"
    hub.run(hub.push("feature"), jobs=[Job("test", NEVER)])
    hub.push("feature", at=hub.now + 40)
    assert (await wait(ref="feature")).reason == "superseded"


@github
async def test_required_checks_are_not_given_up_for_a_server_error(hub, wait):
    hub.require("e2e")
    hub.run(open_pull(hub)[0], jobs=[Job("test", 20)], event="pull_request")
    hub.fail("/branches/", 502, end=200)
    assert (await wait(pr=7)).reason == "nothing_ran"


@github
async def test_a_server_without_actions_is_judged_by_statuses_unless_a_workflow_shows(hub, wait):
    hub.fail("/actions/", 404)
    hub.status(sha := hub.push(), "jenkins")
    ended = await wait()
    assert ended.reason == "condition_met" and "No list of workflow runs" in ended.text
    hub.run(sha, jobs=[Job("build"), Job("test", NEVER, appears=NEVER)])
    assert (await wait()).reason == "probe_error"


@github
async def test_replies_need_only_the_fields_that_a_verdict_does(hub, wait):
    sha, statuses = hub.push("feature"), [{"context": name, "state": "success"} for name in "ab"]
    hub.fail("/pulls/7", 200, {"state": "open", "mergeable": True, "head": {"sha": sha}, "base": {"ref": "main"}})
    hub.fail("app/branches/", 200, {"protection": {"required_status_checks": {"contexts": ["b"]}}})
    hub.fail("/status", 200, {"statuses": statuses})
    check = {"id": 1, "name": "c", "status": "completed", "conclusion": "success", "app": {"slug": "scanner"}}
    hub.fail("/check-runs", 200, {"check_runs": [check]})
    ended = await wait(pr=7)
    assert ended.reason == "condition_met" and "3 checks passed, 1 of 1 required" in ended.text


@pytest.mark.parametrize(("status", "shown"), [("in_progress", []), ("completed", ["passed"])])
def test_the_last_attempts_failure_is_dropped_even_without_times(status, shown):
    run = shapes.Run(id=1, workflow_id=1, check_suite_id=5, event="push", head_sha="", status=status, run_attempt=2)
    checks = [
        shapes.Check(id=number, name="test", status="completed", conclusion=conclusion, check_suite={"id": 5})
        for number, conclusion in enumerate(["failure", "success"])
    ]
    assert [job.result for job in units.run_units(Facts(GitHubCommit(), [run], checks))[0].jobs] == shown


@github
async def test_a_time_limit_is_named_when_the_run_reads_failure(hub, wait):
    job = Job("test", 0, "cancelled", annotations=("The job has exceeded the maximum execution time of 1m",))
    hub.run(hub.push(), jobs=[job], conclusion="failure")
    assert "hit its time limit" in (await wait()).text


@refusals
@gitlab
async def test_a_late_pipeline_is_judged_without_the_optional_endpoints(lab, wait, status):
    lab.fail(LAB_EXTRAS, status)
    sha = lab.push()
    lab.pipeline(sha, [lab_fake.Job("test", 90, "failed")], start=70)
    assert (await wait(ref=sha)).reason == "terminal_failure"


@gitlab
async def test_a_trial_merge_that_cannot_be_read_is_not_taken_from_the_last_push(lab, wait):
    lab.fail(LAB_EXTRAS, 403)
    lab.push("feature")
    merged = {"ref": "refs/merge-requests/3/merge", "source": "merge_request_event"}
    request = lab.merge_request(3, "feature", head_pipeline=lab.pipeline("a" * 40, [lab_fake.Job("test")], **merged))
    ours = lab.pipeline("b" * 40, [lab_fake.Job("test", 60, "failed")], start=20, **merged)
    lab.at(20, lambda: setattr(request, "head_pipeline", ours))
    assert (await wait(pr=3)).reason == "terminal_failure"
    assert "only presumed" in (await wait(pr=3)).text


@gitlab
async def test_jobs_that_cannot_be_read_are_owned_up_to(lab, wait):
    lab.fail("/jobs", 403)
    lab.pipeline(lab.push(), [lab_fake.Job("test")])
    ended = await wait()
    assert ended.reason == "condition_met" and "could not be read" in ended.text


@gitlab
async def test_a_next_page_is_followed_by_its_number_alone(lab, wait):
    sha = lab.push()
    child = lab.pipeline(sha, [lab_fake.Job("deep", status="failed")], source="parent_pipeline")
    triggers = [lab_fake.Job(f"t{n}", allow_failure=True, downstream=child) for n in range(100)]
    parent = lab.pipeline(sha, [lab_fake.Job("child", downstream=child), *triggers])
    lab.fail(rf"{parent.id}/trigger_jobs\?per_page=100$", 200, "[]", headers={"X-Next-Page": "2"})
    assert (await wait()).reason == "terminal_failure"


@gitlab
async def test_a_pipeline_cancelled_for_a_newer_commit_is_superseded(lab, wait):
    sha = lab.push("feature")
    lab.pipeline(sha, [lab_fake.Job("test", 0, "canceled")])
    lab.pipeline(lab.push("feature"), [lab_fake.Job("test", NEVER)])
    assert (await wait(ref=sha)).reason == "superseded"


@github
async def test_another_commits_run_does_not_count_where_the_server_ignores_the_filter(hub, wait):
    old = hub.run(hub.push(), jobs=[Job("test", -50)], start=-90)
    hub.push()
    hub.fail("head_sha", 200, {"total_count": 1, "workflow_runs": [hub._run_body(old)]})
    assert (await wait(grace=15)).reason == "nothing_ran"


@pytest.mark.parametrize("error", [{"type": "FORBIDDEN"}, {"locations": [], "extensions": {"code": "undefinedField"}}])
@github
async def test_a_query_that_is_refused_is_not_asked_again(hub, wait, error):
    hub.fail("graphql", 200, {"errors": [error]})
    hub.run(hub.push(), jobs=[Job("test")])
    ended = await wait()
    assert ended.reason == "condition_met" and "No cross-check" in ended.text and hub.count("graphql") == 1


@github
async def test_a_query_that_keeps_failing_costs_a_few_seconds_and_is_on_record(hub, wait):
    hub.fail("graphql", 200, {"errors": [{"message": "Something went wrong"}]})
    hub.run(hub.push(), jobs=[Job("test")])
    ended = await wait()
    assert ended.reason == "condition_met" and ended.at < 20 and ended.record["transient_errors"]
