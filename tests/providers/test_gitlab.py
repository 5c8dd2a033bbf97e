import pytest

from tests.fakes.forge import NEVER
from tests.fakes.gitlab import FakeGitLab, Job
from tests.providers.forges import checkout, commit, scripted

gitlab = scripted(FakeGitLab)
UNFINISHED = "created waiting_for_resource preparing waiting_for_callback pending running scheduled canceling"
VERDICTS = {
    **dict.fromkeys(UNFINISHED.split(), "deadline"),
    "manual": "blocked",
    "success": "condition_met",
    "failed": "terminal_failure",
    "canceled": "target_cancelled",
    "skipped": "nothing_ran",
    "cancelled": "unknown_state",
}


@pytest.mark.parametrize(("status", "reason"), VERDICTS.items())
@gitlab
async def test_every_state_has_its_verdict(lab, wait, status, reason):
    pipeline = lab.pipeline(lab.push(), [Job("test", status=status)], status=status)
    assert (await wait(timeout="1m")).reason == reason
    assert (await wait(timeout="1m", run_id=pipeline.id)).reason == reason
    assert (await wait(timeout="1m", checks="test")).reason == reason


@gitlab
async def test_a_pipeline_is_awaited_for_the_grace_period(lab, wait):
    lab.pipeline(lab.push("late"), [Job("test", 70)], start=60)
    assert (await wait(ref="late")).reason == "condition_met"
    assert (await wait(ref=lab.push("excluded"))).reason == "nothing_ran"


@gitlab
async def test_the_newest_pipeline_of_each_source_and_ref_counts(lab, wait):
    sha = lab.push("feature")
    lab.pipeline(sha, [Job("test", status="failed")])
    lab.pipeline(sha, [Job("test", 20)])
    lab.pipeline(sha, [Job("soak", status="failed")], source="schedule")
    assert (await wait(ref=sha)).reason == "condition_met"
    lab.pipeline(sha, [Job("test", status="failed")], source="merge_request_event", ref="refs/merge-requests/3/head")
    assert (await wait(ref=sha)).reason == "terminal_failure"


@pytest.mark.parametrize("kind", ["merge", "train"])
@gitlab
async def test_a_temporary_commits_pipeline_counts_but_not_the_previous_pushs(lab, wait, kind):
    def on_trial_merge(sha, job):
        merged = lab.push(None, parent=sha)
        return lab.pipeline(merged, [job], source="merge_request_event", ref=f"refs/merge-requests/3/{kind}")

    request = lab.merge_request(3, "feature", head_pipeline=on_trial_merge(lab.push("feature"), Job("test")))
    sha = lab.push("feature")
    lab.pipeline(sha, [Job("lint")])
    ours = on_trial_merge(sha, Job("test", 200, "failed"))
    lab.at(60, lambda: setattr(request, "head_pipeline", ours))
    assert (await wait(pr="!3")).reason == "terminal_failure"


@gitlab
async def test_a_retried_job_is_judged_by_its_last_try(lab, wait):
    lab.pipeline(lab.push(), [Job("test", 19, "failed"), Job("test", 100, appears=22), Job("lint", 50)])
    ended = await wait()
    assert ended.reason == "condition_met" and ended.at >= 100


@gitlab
async def test_allowed_failures_and_optional_manual_jobs_do_not_decide(lab, wait):
    optional = [Job("audit", 5, "failed", allow_failure=True), Job("deploy", 0, "manual", allow_failure=True)]
    lab.pipeline(lab.push(), [Job("test", 100), *optional, Job("smoke", 0, "created")])
    ended = await wait()
    assert ended.reason == "condition_met" and ended.at < 115 and "audit" in ended.text


@gitlab
async def test_a_manual_gate_is_named(lab, wait):
    lab.pipeline(lab.push(), [Job("test", 30), Job("approve release", 0, "manual")])
    ended = await wait()
    assert ended.reason == "blocked" and "approve release" in ended.text


@gitlab
async def test_a_failed_job_ends_the_wait_early_with_its_log_and_history(lab, wait):
    lab.pipeline(lab.branches["main"], [Job("test", -5, "failed")], start=-60)
    log = "section_start:1:step_script\r\x1b[0K$ pytest\nE   assert 1 == 2\nERROR: Job failed: exit code 1"
    pipeline = lab.pipeline(lab.push("feature"), [Job("test", 30, "failed", log=log), Job("slow", 900)])
    ended = await wait(ref="feature")
    assert ended.reason == "terminal_failure" and ended.at < 75
    assert "assert 1 == 2" in ended.text and "already red" in ended.text
    assert f"pipelines/{pipeline.id}/retry" in ended.text + str(ended.record)
    assert lab.downloads and not any(lab.token in str(headers) for headers in lab.downloads)


@pytest.mark.parametrize("reason", ["runner_system_failure", "stuck_pending_no_matching_runners", "script_failure"])
@gitlab
async def test_only_a_runners_failure_is_infrastructure(lab, wait, reason):
    lab.pipeline(lab.push(), [Job("test", 5, "failed", failure_reason=reason)])
    assert ((await wait()).record["diagnosis"].get("cause") == "infrastructure") == (reason != "script_failure")


@pytest.mark.parametrize("source", ["duo_workflow", "container_registry_push", "dangling_next_year"])
@gitlab
async def test_a_pipeline_that_is_not_the_commits_ci_is_neither_green_nor_red(lab, wait, source):
    lab.dangling.append(source)
    lab.pipeline(sha := lab.push(), [Job("work")], source=source)
    assert (await wait(grace=15)).reason == "nothing_ran"
    lab.pipeline(sha, [Job("test")])
    lab.pipeline(sha, [Job("work", status="failed")], source=source)
    ended = await wait()
    assert ended.reason == "condition_met" and source in ended.text


@pytest.mark.parametrize("source", ["schedule", "ci_next_year"])
@gitlab
async def test_the_pipeline_that_the_merge_request_shows_decides(lab, wait, source):
    lab.pipeline(sha := lab.push("feature"), [Job("test")])
    lab.merge_request(3, "feature", head_pipeline=lab.pipeline(sha, [Job("test", status="failed")], source=source))
    assert (await wait(pr=3)).reason == "terminal_failure"


@pytest.mark.parametrize(
    ("pushed_at", "refused", "reason"),
    [(-200, "nothing", "terminal_failure"), (-200, "versions", "terminal_failure"), (-5, "nothing", "nothing_ran")],
)
@gitlab
async def test_a_squashed_train_that_failed_after_our_push_is_red(lab, wait, pushed_at, refused, reason):
    lab.fail(refused, 404)
    lab.push("feature")
    train = {"source": "merge_request_event", "ref": "refs/merge-requests/3/train", "start": -100}
    failed = lab.pipeline(lab.push(None, parent=lab.branches["main"]), [Job("test", -20, "failed")], **train)
    lab.merge_request(3, "feature", head_pipeline=failed, pushed_at=pushed_at)
    assert (await wait(pr=3, grace=40)).reason == reason


@gitlab
async def test_a_stall_is_measured_from_the_jobs_own_start(lab, wait):
    for _ in range(5):
        lab.pipeline(lab.push(), [Job("test", -9000)], start=-9000 - 21 * 60)
    lab.pipeline(lab.push(), [Job("test", NEVER, start=-94 * 60)], start=-95 * 60)
    ended = await wait()
    assert ended.reason == "stalled" and ended.at < 10


@pytest.mark.parametrize("path", ["trigger_jobs", "bridges"])
@gitlab
async def test_a_child_pipeline_decides_although_its_trigger_job_passed(lab, wait, path):
    lab.triggers_path, sha = path, lab.push()
    grandchild = lab.pipeline(sha, [Job("e2e", 200, "failed", log="Error: boom")], source="parent_pipeline")
    child = lab.pipeline(sha, [Job("inner", downstream=grandchild)], source="parent_pipeline")
    lab.pipeline(sha, [Job("outer", downstream=child)])
    ended = await wait()
    assert ended.reason == "terminal_failure" and "inner / e2e" in ended.text and "Error: boom" in ended.text


@gitlab
async def test_a_failure_past_the_first_page_of_jobs_is_found(lab, wait):
    lab.pipeline(lab.push(), [Job("needle", 0, "failed"), *(Job(f"shard {n}", NEVER) for n in range(120))])
    assert "needle" in (await wait()).text


@gitlab
async def test_invalid_yaml_is_shown(lab, wait):
    lab.pipeline(lab.push(), status="failed", yaml_errors="jobs:test config contains unknown keys: scrpt")
    ended = await wait()
    assert ended.reason == "terminal_failure" and "scrpt" in ended.text


@gitlab
async def test_a_job_with_no_runner_is_reported(lab, wait):
    lab.pipeline(lab.push(), [Job("train", NEVER, before="pending")])
    assert "waits for a runner" in (await wait(timeout="2m")).text


@pytest.mark.parametrize("branch", ["main", "feature"])
@gitlab
async def test_a_pipeline_cancelled_by_a_newer_push_is_superseded(lab, wait, branch):
    lab.pipeline(lab.push(branch), [Job("test", 41, "canceled")])
    lab.push(branch, at=40)
    assert (await wait(ref=branch)).reason == "superseded"


@gitlab
async def test_a_merge_request_is_awaited_until_merged_closed_or_in_conflict(lab, wait):
    lab.pipeline(lab.push("feature"), [Job("test", 20)])
    request = lab.merge_request(3, "feature", has_conflicts=True)
    assert (await wait(pr=3, until="merged")).reason == "blocked"
    request.has_conflicts = False
    lab.at(200, lambda: setattr(request, "state", "merged"))
    ended = await wait(ref="feature", until="merged")
    assert ended.reason == "condition_met" and ended.at >= 200
    request.state = "closed"
    assert (await wait(pr=3, until="merged")).reason == "target_cancelled"


@gitlab
async def test_a_private_project_is_not_found_or_no_access(lab, wait):
    ended = await wait(environ={"GITLAB_TOKEN": ""})
    assert ended.reason == "probe_error" and "no access" in ended.text and "GITLAB_TOKEN" in ended.text


@gitlab
async def test_a_rate_limit_in_plain_text_is_waited_out(lab, wait):
    lab.pipeline(lab.push(), [Job("test")])
    lab.fail(".", 429, "Retry later", headers={"Retry-After": "45"}, times=1)
    assert (await wait()).reason == "condition_met" and lab.requests[1].at >= 45


@scripted(lambda: FakeGitLab(prefix="/code"))
async def test_a_self_managed_server_under_a_folder_is_reached_from_the_checkout(lab, wait):
    sha = lab.push("fix/a", sha=checkout(wait.folder, f"{lab.url}/code/{lab.repo}.git", "fix/a"))
    lab.merge_request(3, "fix/a", head_pipeline=lab.pipeline(sha, [Job("test", 20)]))
    ended = await wait(cwd=".")
    assert ended.reason == "condition_met" and f"group/sub/app!3 fix/a at {sha[:7]}" in ended.text
    commit(wait.folder)
    assert "not pushed" in (await wait(cwd=".")).text


@pytest.mark.parametrize(("is_head", "reason"), [(True, "terminal_failure"), (False, "condition_met")])
@gitlab
async def test_a_failed_side_pipeline_decides_only_if_the_merge_request_shows_it(lab, wait, is_head, reason):
    own = lab.pipeline(sha := lab.push("feature"), [Job("test")])
    scan = lab.pipeline(sha, [Job("scan", 0, "failed")], source="security_orchestration_policy")
    lab.merge_request(3, "feature", head_pipeline=scan if is_head else own)
    assert (await wait(pr=3)).reason == reason


@gitlab
async def test_a_named_job_behind_a_manual_gate_is_blocked(lab, wait):
    lab.pipeline(lab.push(), [Job("build"), Job("approve", 0, "manual"), Job("smoke", 0, "created")])
    ended = await wait(checks="smoke")
    assert ended.reason == "blocked" and "approve" in ended.text
    assert (await wait(checks="build")).reason == "condition_met"


@pytest.mark.parametrize(
    ("job", "ref", "reason"),
    [
        ({"name": "test"}, "feature", "condition_met"),
        ({"name": "test", "status": "failed", "allow_failure": True}, "feature", "terminal_failure"),
        ({"name": "deploy"}, "feature", "terminal_failure"),
        ({"name": "test"}, "refs/merge-requests/3/head", "terminal_failure"),
    ],
)
@gitlab
async def test_a_pipeline_run_by_hand_replaces_the_one_whose_red_jobs_it_ran_again(lab, wait, job, ref, reason):
    lab.pipeline(sha := lab.push("feature"), [Job("test", -50, "failed")], start=-99)
    lab.merge_request(3, "feature", head_pipeline=lab.pipeline(sha, [Job(end=20, **job)], source="web", ref=ref))
    ended = await wait(pr=3)
    assert ended.reason == reason and ("then run again" in ended.text) == (reason == "condition_met")


@pytest.mark.parametrize(("status", "reason"), [("failed", "terminal_failure"), ("success", "condition_met")])
@pytest.mark.parametrize(("trigger", "may_fail"), [("docs", False), ("docs", True), ("docs: [en]", False)])
@gitlab
async def test_a_named_trigger_job_covers_all_that_it_started(lab, wait, trigger, may_fail, status, reason):
    inner = lab.pipeline(sha := lab.push(), [Job("links", 60, status)], source="parent_pipeline")
    child = lab.pipeline(sha, [Job("site", downstream=inner)], source="parent_pipeline")
    lab.pipeline(sha, [Job("slow", NEVER), Job(trigger, downstream=child, allow_failure=may_fail)])
    ended = await wait(checks="docs")
    assert ended.reason == reason and ended.at >= 60


@gitlab
async def test_a_status_from_outside_ci_goes_by_its_name(lab, wait):
    lab.pipeline(lab.push(), [Job("test"), Job("sonar", posted=True), Job("jenkins", 20, "failed", posted=True)])
    ended = await wait()
    assert ended.reason == "terminal_failure" and "jenkins" in ended.text and "https://ci.example/" in ended.text
    assert [(await wait(**names)).reason for names in ({"checks": "sonar"}, {"ignore": "jenkins"})] == [
        "condition_met"
    ] * 2


@gitlab
async def test_after_a_fast_forward_the_branchs_own_pipeline_is_awaited(lab, wait):
    lab.pipeline(lab.branches["main"], [Job("deploy", -900)], start=-990)
    lab.pipeline(sha := lab.push("feature"), [Job("test", -90)], start=-200)
    lab.branches["main"] = sha
    lab.pipeline(sha, [Job("deploy", 50, "failed")], ref="main", start=25)
    assert (await wait(ref="main")).reason == "terminal_failure"
