"""Whatever is on the commit decides, unless something that was read excuses it. Each case has its honest twin."""

import pytest

from tests.fakes.github import ACTIONS, NEVER, FakeGitHub, Job
from tests.fakes.github_api import NO_LOGO
from tests.providers.forges import checkout, scripted
from tests.providers.test_github_traps import open_pull

github = scripted(FakeGitHub)
GREEN, RED, NOTHING = "condition_met", "terminal_failure", "nothing_ran"


def green_pull(hub, *jobs, **fields):
    sha, _ = open_pull(hub)
    hub.run(sha, jobs=[Job("lint", 5), *jobs], event="pull_request", **fields)
    return sha


@pytest.mark.parametrize(
    ("event", "path", "name", "reason"),
    [
        ("deployment_status", None, "E2E", RED),
        ("pull_request_review", None, "Gate", RED),
        ("an_event_of_next_year", None, "New", RED),
        ("workflow_dispatch", None, "By hand", GREEN),
        ("dynamic", "dynamic/github-code-scanning/codeql", "Push on main", RED),
        ("dynamic", "dynamic/github-code-scanning/codeql", "Scheduled", GREEN),
        ("dynamic", "dynamic/dependabot/dependabot-updates", "pip in / - Update #1", GREEN),
        ("dynamic", "dynamic/agents/copilot-pull-request-reviewer", "Running Copilot Code Review", GREEN),
    ],
)
@github
async def test_a_failed_run_counts_unless_the_push_did_not_cause_it(hub, wait, event, path, name, reason):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test")])
    hub.run(sha, name, [Job("job", 0, "failure")], event=event, path=path)
    hub.run(sha, "Code Quality: Push", [Job("Analyze")], event="dynamic", path="dynamic/github-code-quality/codeql")
    ended = await wait()
    assert ended.reason == reason and name in ended.text


@github
async def test_an_unknown_event_alone_makes_nothing_green(hub, wait):
    hub.run(hub.push(), jobs=[Job("test")], event="an_event_of_next_year")
    assert (await wait(grace=15)).reason == NOTHING


@pytest.mark.parametrize("refused", ["nothing", "check-runs|graphql", "/jobs"])
@pytest.mark.parametrize(("posted", "reason"), [(True, RED), (False, GREEN)])
@github
async def test_a_run_that_passed_excuses_only_its_own_jobs(hub, wait, refused, posted, reason):
    hub.fail(refused, 403)
    workflow = "jobs: {lint: {}, x: {name: 'Try ${{ matrix.v }}', continue-on-error: '${{ matrix.new }}'}}"
    red = Job("Report" if posted else "Try 4", 4, "failure", posted=posted)
    green_pull(hub, red, conclusion="success", workflow=workflow)
    ended = await wait(pr=7)
    assert ended.reason == reason and red.name in ended.text


@pytest.mark.parametrize(("again", "reason"), [(None, RED), ("failure", RED), ("success", GREEN)])
@pytest.mark.parametrize("event", ["pull_request", "schedule"])
@github
async def test_a_posted_check_counts_in_any_suite_until_one_of_its_name_follows(hub, wait, event, again, reason):
    sha, _ = open_pull(hub)
    hub.run(
        sha,
        jobs=[Job("lint", -60), Job("Report", -60, "failure", posted=True, title="1 failed")],
        event=event,
        start=-90,
    )
    later = [Job("Report", 30, again, appears=30, posted=True, title="Done")] if again else []
    hub.run(sha, jobs=[Job("lint", 31), *later], event="pull_request")
    assert (await wait(pr=7)).reason == reason


@pytest.mark.parametrize(("conclusion", "reason"), [("failure", RED), ("success", GREEN), (None, NOTHING)])
@github
async def test_a_required_workflow_must_have_run_and_passed(hub, wait, conclusion, reason):
    hub.require("lint")
    hub.required_workflows.append(".github/workflows/policy.yml")
    sha = green_pull(hub)
    if conclusion:
        path = "octo/rules/.github/workflows/policy.yml@main"
        hub.run(sha, "Policy", [Job("scan", 40, conclusion)], event="pull_request", path=path)
    assert (await wait(pr=7, required_only=True, grace=15)).reason == reason


@pytest.mark.parametrize(("event", "reason"), [("workflow_dispatch", NOTHING), ("push", GREEN)])
@github
async def test_a_dispatched_run_meets_no_requirement(hub, wait, event, reason):
    hub.require("build")
    hub.run(green_pull(hub), "Build", [Job("build")], event=event)
    assert (await wait(pr=7, grace=15)).reason == reason


@pytest.mark.parametrize("app", [ACTIONS, 77, NO_LOGO, None])
@pytest.mark.parametrize("pin", [ACTIONS, NO_LOGO])
@github
async def test_a_status_meets_a_requirement_pinned_to_the_app_that_posted_it(hub, wait, pin, app):
    hub.require("gate", app=pin)
    hub.status(green_pull(hub), "gate", app=app)
    assert (await wait(pr=7, grace=15)).reason == (GREEN if app == pin else NOTHING)


@pytest.mark.parametrize("refused", ["nothing", "/contents/"])
@pytest.mark.parametrize(("conclusion", "reason"), [("success", GREEN), ("failure", RED)])
@github
async def test_a_required_job_is_awaited_in_every_run_that_will_have_it(hub, wait, conclusion, reason, refused):
    hub.fail(refused, 403)
    hub.require("build")
    sha = green_pull(hub, Job("test", 40), Job("build", 50, conclusion, appears=40))
    hub.run(sha, jobs=[Job("build")], workflow="jobs: {lint: {}, test: {}, build: {needs: test}}")
    assert (await wait(pr=7, required_only=True)).reason == reason


@pytest.mark.parametrize(
    ("conclusion", "title", "reason"),
    [("success", "3 passed", GREEN), ("failure", None, RED), ("success", None, GREEN)],
)
@github
async def test_a_posted_check_counts_in_the_suite_of_a_replaced_run(hub, wait, conclusion, title, reason):
    sha, _ = open_pull(hub)
    hub.require("Report" if title else "test")
    report = Job("Report", 20, conclusion, appears=20, posted=True, title=title)
    hub.run(sha, jobs=[Job("test", -80, "cancelled"), report], event="pull_request", start=-90)
    hub.run(sha, jobs=[Job("test", 21)], event="pull_request", start=-80)
    assert (await wait(pr=7, grace=20)).reason == reason


@pytest.mark.parametrize("kind", ["status", "check", "deployment"])
@pytest.mark.parametrize(("times", "reason"), [(10, RED), (7, GREEN)])
@github
async def test_what_came_to_the_last_ten_commits_is_awaited_after_a_long_run(hub, wait, kind, times, reason):
    def report(sha, state, at):
        if kind == "status":
            hub.status(sha, "coverage", state, at=at)
        elif kind == "check":
            hub.check(sha, Job("coverage", at, state, appears=at))
        else:
            hub.run(sha, "E2E", [Job("e2e", at, state)], event="deployment_status", start=at)

    for sha in hub.history("CI", [130] * 10, event="pull_request")[-times:]:
        report(sha, "success", -900)
    report(green_pull(hub, Job("test", 130)), "failure", 200)
    assert (await wait(pr=7)).reason == reason


@github
async def test_with_outside_ci_alone_the_earlier_commits_say_what_is_usual(hub, wait):
    for _ in range(10):
        sha = hub.push()
        hub.status(sha, "fast", at=-900)
        hub.status(sha, "slow", at=-900)
    hub.status(hub.push(), "fast")
    ended = await wait(grace=40)
    assert ended.reason == GREEN and ended.at >= 40 and 'absent: "slow"' in ended.text


@pytest.mark.parametrize(("is_ours", "reason"), [(True, RED), (False, GREEN)])
@github
async def test_a_red_status_on_the_trial_merge_decides_unless_that_is_an_older_heads(hub, wait, is_ours, reason):
    sha = green_pull(hub)
    hub.pulls[7].trial = hub.push(None, parent=sha if is_ours else hub.branches["main"])
    hub.status(hub.pulls[7].trial, "jenkins", "failure")
    assert (await wait(pr=7)).reason == reason


@pytest.mark.parametrize(("skipped_at", "reason"), [(-30, GREEN), (-80, RED)])
@github
async def test_a_skipped_run_clears_the_failure_that_it_follows(hub, wait, skipped_at, reason):
    sha = green_pull(hub)
    hub.run(sha, "Changelog", [Job("check", -60, "failure")], event="pull_request", start=-90)
    hub.run(sha, "Changelog", [Job("check", skipped_at, "skipped")], event="pull_request", start=skipped_at)
    ended = await wait(pr=7)
    assert ended.reason == reason and "Changelog" in ended.text


@github
async def test_a_workflow_that_is_always_skipped_on_main_is_not_missing(hub, wait):
    hub.require("title")
    for sha in hub.history("Preview", [1] * 10, conclusion="skipped"):
        hub.run(sha, jobs=[Job("test", -900)], start=-990)
    hub.run(hub.push(), jobs=[Job("test", 5)])
    ended = await wait()
    assert ended.reason == GREEN and ended.at < 20


@pytest.mark.parametrize("probe", [{}, {"checks": "test"}, {"required_only": True}])
@pytest.mark.parametrize("job", [{"end": 5, "stuck": True}, {"end": NEVER}])
@github
async def test_a_stuck_job_is_judged_after_the_grace_period(hub, wait, job, probe):
    hub.require("test")
    green_pull(hub, Job("test", **job), end=6)
    ended = await wait(pr=7, grace=30, **probe)
    assert ended.reason == GREEN and 30 < ended.at < 65 and "Stuck" in ended.text


@pytest.mark.parametrize(("conclusion", "reason"), [("success", GREEN), ("failure", RED), (None, "deadline")])
@github
async def test_a_stuck_run_is_judged_only_by_a_conclusion(hub, wait, conclusion, reason):
    green_pull(hub)
    body = hub._run_body
    hub._run_body = lambda run: {**body(run), "status": "in_progress", "conclusion": conclusion}
    assert (await wait(pr=7, grace=15, timeout=40)).reason == reason


@pytest.mark.parametrize(
    ("job", "reason"),
    [({"stuck": True}, GREEN), ({"stuck": True, "conclusion": "failure"}, RED), ({"end": NEVER}, "deadline")],
)
@github
async def test_an_apps_stuck_check_is_judged_only_by_a_conclusion(hub, wait, job, reason):
    hub.check(green_pull(hub), Job("scan", **job))
    assert (await wait(pr=7, grace=20, timeout=60)).reason == reason


@pytest.mark.parametrize(
    ("name", "says", "reason"),
    [
        ("CodeRabbit", "Review rate limited", GREEN),
        ("Cursor Bugbot", "You have reached your usage limit", GREEN),
        ("Cursor Bugbot", "Found 2 bugs: the client is not rate limited", RED),
        ("CodeRabbit", "Changes requested", RED),
        ("CodeRabbit", "Login is not rate-limited", RED),
        ("CodeRabbit", "No rate limit on login", RED),
        ("CodeRabbit", "No credits left", GREEN),
        ("Claude Code Review", "You've hit your limit", GREEN),
        ("Claude Code Review", "Line limit exceeded in cart.py", RED),
        ("integration", "Rate limit exceeded", RED),
    ],
)
@github
async def test_a_review_bot_that_did_not_run_is_not_red_unless_it_is_required(hub, wait, name, says, reason):
    hub.status(green_pull(hub), name, "failure", description=says)
    ended = await wait(pr=7)
    assert ended.reason == reason and name in ended.text
    hub.require(name)
    assert (await wait(pr=7)).reason == RED


@pytest.mark.parametrize(("conclusion", "reason"), [("success", GREEN), ("failure", RED)])
@github
async def test_the_pushs_run_is_found_under_a_thousand_scheduled_ones(hub, wait, conclusion, reason):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", -9000, conclusion)], start=-9100)
    for age in range(1010):
        hub.run(sha, "Tick", [Job("tick", -age, "cancelled")] * (age < 20), event="schedule", start=-age)
    assert (await wait()).reason == reason and hub.quota_used < 30


@github
async def test_nothing_is_read_about_runs_that_are_left_out(hub, wait):
    sha = hub.push()
    hub.run(sha, jobs=[Job("test", 30)])
    for number in range(9):
        hub.run(sha, f"Bot {number}", [Job("a", 0, "cancelled"), Job("b", 0, "failure")], event="issue_comment")
    assert (await wait()).reason == GREEN
    assert not hub.count("/annotations|/jobs|/contents/|/workflows/|branch=")


@github
async def test_a_transferred_repositorys_pull_request_is_found_from_the_old_remote(hub, wait):
    hub.old_names.append("founder/app")
    sha = hub.push("feature", sha=checkout(wait.folder, "git@github.com:founder/app.git"))
    hub.pull(7, "feature")
    hub.require("e2e")
    hub.run(sha, jobs=[Job("test")], event="pull_request")
    ended = await wait(cwd=".", grace=15)
    assert ended.reason == NOTHING and "#7" in ended.text


@pytest.mark.parametrize(("queued_for", "reason"), [(0, "stalled"), (90, "deadline")])
@github
async def test_a_stall_is_measured_from_the_jobs_own_start(hub, wait, queued_for, reason):
    hub.history("CI", [21 * 60] * 10)
    hub.run(hub.push(), jobs=[Job("test", NEVER, start=(queued_for - 94) * 60)], start=-94 * 60)
    ended = await wait(timeout="1m")
    assert ended.reason == reason and (queued_for or ended.at < 10)


@pytest.mark.parametrize(("again", "is_told"), [("skipped", True), ("success", False)])
@github
async def test_a_failure_that_the_next_run_only_skipped_is_named(hub, wait, again, is_told):
    sha = green_pull(hub)
    hub.run(sha, "Changelog", [Job("check", -60, "failure")], event="pull_request", start=-90)
    hub.run(sha, "Changelog", [Job("label", -30), Job("check", -30, again)], event="pull_request", start=-31)
    ended = await wait(pr=7)
    assert ended.reason == GREEN and ("Changelog (failure)" in ended.text) == is_told


@github
async def test_after_a_fast_forward_the_branchs_own_run_is_awaited(hub, wait):
    hub.history("CI", [60] * 10)
    hub.run(sha := hub.push("feature"), jobs=[Job("test", -90)], start=-200)
    hub.branches["main"] = sha
    hub.run(sha, jobs=[Job("deploy", 50, "failure")], branch="main", start=25)
    assert (await wait(ref="main")).reason == RED


@pytest.mark.parametrize(
    ("old", "probe", "reason"),
    [
        ({"start": -94 * 60}, {"checks": "old"}, "stalled"),
        ({"start": -94 * 60}, {"checks": "new"}, GREEN),
        ({"start": -94 * 60}, {"ignore": "old"}, GREEN),
        ({"start": -94 * 60}, {"ignore": "CI"}, GREEN),
        ({"start": 20}, {}, GREEN),
    ],
)
@github
async def test_only_a_job_that_is_watched_and_has_started_is_stalled_at_once(hub, wait, old, probe, reason):
    hub.history("CI", [21 * 60] * 10)
    hub.run(sha := hub.push(), jobs=[Job("old", 40, **old), Job("new", 40, start=-20)], start=-94 * 60)
    hub.check(sha, Job("scan", 30))
    assert (await wait(**probe)).reason == reason


@github
async def test_a_status_meets_its_requirement_in_any_letter_case(hub, wait):
    hub.require("CI/Jenkins")
    hub.status(green_pull(hub), "ci/jenkins")
    assert (await wait(pr=7)).reason == GREEN


@pytest.mark.parametrize(("conclusion", "reason"), [("success", GREEN), ("failure", RED)])
@pytest.mark.parametrize("is_required", [True, False])
@github
async def test_a_check_that_the_head_lacks_is_looked_for_on_the_trial_merge(hub, wait, is_required, conclusion, reason):
    hub.require(*["build"] * is_required)
    sha = green_pull(hub)
    hub.pulls[7].trial = hub.push(None, parent=sha)
    hub.check(hub.pulls[7].trial, Job("build", 30, conclusion))
    assert (await wait(pr=7, checks=[] if is_required else ["build"])).reason == reason


@pytest.mark.parametrize(("conclusion", "reason"), [("success", GREEN), ("failure", RED)])
@github
async def test_any_check_on_the_trial_merge_is_waited_for_and_decides(hub, wait, conclusion, reason):
    sha = green_pull(hub)
    hub.pulls[7].trial = hub.push(None, parent=sha)
    hub.check(hub.pulls[7].trial, Job("build", 200, conclusion))
    ended = await wait(pr=7)
    assert (ended.reason, ended.at >= 200) == (reason, True)


@github
async def test_what_does_not_count_puts_off_no_verdict_by_coming_and_going(hub, wait):
    hub.run(sha := hub.push(), jobs=[Job("test", 5, stuck=True)], end=6)
    for at in range(0, 120, 6):
        hub.run(sha, "Bot", [Job("reply", at + 1)], event="issue_comment", start=at)
        hub.status(sha, "tide", "pending" if at % 12 else "failure", at=at)
    ended = await wait(ignore="tide", grace=30)
    assert ended.reason == GREEN and ended.at < 70


@github
async def test_a_pull_requests_earlier_commits_say_what_is_usual_where_no_runs_do(hub, wait):
    for _ in range(10):
        hub.status(hub.push("feature"), "coverage", at=-900)
    hub.status(green_pull(hub), "coverage", "failure", at=60)
    assert (await wait(pr=7)).reason == RED
