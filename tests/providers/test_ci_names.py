"""`checks` and `ignore`."""

import pytest

from fable_loop.providers.forge.names import answers_to
from fable_loop.providers.forge.snapshot import Unit
from tests.fakes import gitlab as lab_fake
from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.providers.forges import scripted
from tests.providers.test_github_excuses import GREEN, NOTHING, RED, green_pull

github, gitlab = scripted(FakeGitHub), scripted(lab_fake.FakeGitLab)


@pytest.mark.parametrize(
    ("name", "job", "covers"),
    [
        ("test", "test / unit (3.12)", True),
        ("test / unit", "test / unit (3.12)", True),
        ("test", "test (linux) / unit", True),
        ("unit", "test / unit (3.12)", True),
        ("ci / TEST", "test / unit", True),
        ("CI / test (push)", "test", True),
        ("rspec", "rspec 1/2", True),
        ("test", "test: [3.12, linux]", True),
        ("test", "test-e2e", False),
        ("test", "test docs", False),
        ("test (3.1)", "test (3.12)", False),
        ("CI", "test", False),
    ],
)
def test_a_name_covers_the_jobs_that_people_mean_by_it(name, job, covers):
    assert answers_to(name, Unit("job", 1, job, "passed", parent="CI", event="push")) is covers


@pytest.mark.parametrize(
    ("name", "first", "second", "jobs"),
    [
        ("test*", "test-unit", "test-e2e", None),
        ("test*", "test-unit", "test-e2e", "test-unit: {}, test-e2e: {needs: build}"),
        ("test*", "test-unit", "test-e2e", "test-unit: {}, b: {name: 'test-${{ matrix.kind }}'}"),
        ("test", "test / unit", "test / e2e", None),
        ("test", "test / unit", "test / e2e", "test: {uses: ./test.yml}"),
    ],
)
@github
async def test_a_name_waits_for_its_jobs_that_are_still_behind_needs(hub, wait, name, first, second, jobs):
    workflow = jobs and f"jobs: {{lint: {{}}, build: {{}}, {jobs}}}"
    green_pull(hub, Job(first, 5), Job("build", 25), Job(second, 60, "failure", appears=26), workflow=workflow)
    assert (await wait(pr=7, checks=name)).reason == RED


@github
async def test_a_name_does_not_wait_for_jobs_that_the_workflow_shows_it_cannot_cover(hub, wait):
    workflow = "jobs: {lint: {}, test-unit: {}, build: {}, deploy: {needs: build}}"
    green_pull(hub, Job("test-unit", 5), Job("build", NEVER), workflow=workflow)
    assert (await wait(pr=7, checks="test*")).at < 20


@github
async def test_last_nights_job_does_not_stand_in_for_its_namesake_that_is_to_come(hub, wait):
    sha = green_pull(hub, Job("test", 60, "failure", appears=40))
    hub.run(sha, "Nightly", [Job("test", -900)], event="schedule", start=-990)
    assert (await wait(pr=7, checks="test")).reason == RED


@pytest.mark.parametrize("refused", ["nothing", "/actions/workflows/"])
@github
async def test_a_workflow_with_a_run_name_is_found_by_its_own_name(hub, wait, refused):
    hub.fail(refused, 404)
    hub.run(hub.push(), "Deploy", [Job("ship", 5)], run_name="To staging, by @octo", workflow="name: Deploy")
    assert [(await wait(checks=name)).reason for name in ("deploy", "Deploy / ship")] == [GREEN, GREEN]


@github
async def test_a_status_that_stays_pending_until_the_merge_can_be_ignored_as_the_timeout_suggests(hub, wait):
    hub.require("tide")
    hub.status(green_pull(hub), "tide", "pending")
    assert "name it in ignore" in (await wait(pr=7, timeout=40)).text
    ended = await wait(pr=7, ignore="Tide")
    assert ended.reason == GREEN and 'Ignored: "tide (pending)"' in ended.text


@pytest.mark.parametrize(
    ("jobs", "reason"),
    [
        ([("flaky (1)", 10, "failure"), ("test", 30)], GREEN),
        ([("flaky", NEVER), ("test", 30)], GREEN),
        ([("flaky", 30, "failure"), ("deploy", 0, "skipped")], GREEN),
        ([("flaky", 10, "failure"), ("test", 30, "failure")], RED),
        ([("flaky", NEVER), ("test", 30, "failure")], RED),
        ([("flaky", 10, "failure"), ("test", 10, "skipped")], RED),
    ],
)
@github
async def test_a_run_is_judged_by_the_jobs_that_are_not_ignored(hub, wait, jobs, reason):
    green_pull(hub, *(Job(*job) for job in jobs))
    assert (await wait(pr=7, ignore=["flaky"], grace=40)).reason == reason


@github
async def test_a_job_behind_an_ignored_one_is_still_awaited(hub, wait):
    jobs = Job("flaky", 60), Job("test", 70, "failure", appears=61)
    green_pull(hub, *jobs, workflow="jobs: {lint: {}, flaky: {}, test: {needs: flaky}}")
    assert (await wait(pr=7, ignore="flaky", grace=20)).reason == RED


@pytest.mark.parametrize("name", ["CI", "lint", "*"])
@github
async def test_ignoring_everything_is_not_green(hub, wait, name):
    green_pull(hub)
    assert (await wait(pr=7, ignore=name, grace=15)).reason == NOTHING


@gitlab
async def test_parallel_jobs_go_by_one_name_in_checks_and_ignore(lab, wait):
    jobs = [lab_fake.Job("rspec 1/2"), lab_fake.Job("rspec 2/2", 20, "failed"), lab_fake.Job("lint")]
    lab.pipeline(lab.push(), jobs)
    assert [(await wait(**{key: "rspec"})).reason for key in ("checks", "ignore")] == [RED, GREEN]
