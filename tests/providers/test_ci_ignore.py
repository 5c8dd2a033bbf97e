"""`ignore` excuses what it names, and nothing that went wrong beside it or because of it."""

import pytest

from tests.fakes import gitlab as lab_fake
from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.providers.forges import scripted
from tests.providers.test_github_excuses import GREEN, RED, green_pull

github, gitlab = scripted(FakeGitHub), scripted(lab_fake.FakeGitLab)


@pytest.mark.parametrize(("conclusion", "reason"), [("skipped", RED), ("success", GREEN)])
@github
async def test_jobs_that_an_ignored_failure_skipped_count_while_another_ignored_one_runs(hub, wait, conclusion, reason):
    jobs = [Job("build", 5, "failure"), Job("test", 5, conclusion, appears=5), Job("slow", NEVER)]
    green_pull(hub, *jobs, workflow="jobs: {lint: {}, build: {}, test: {}, slow: {}}")
    assert (await wait(pr=7, ignore=["build", "slow"])).reason == reason


@pytest.mark.parametrize(("status", "reason"), [("manual", GREEN), ("skipped", RED)])
@gitlab
async def test_an_optional_manual_job_was_not_skipped_by_an_ignored_failure(lab, wait, status, reason):
    deploy = lab_fake.Job("deploy", 0, status, allow_failure=True)
    lab.pipeline(lab.push(), [lab_fake.Job("test"), lab_fake.Job("flaky", 0, "failed"), deploy])
    assert (await wait(ignore="flaky")).reason == reason


@pytest.mark.parametrize(("may_fail", "reason"), [(True, RED), (False, GREEN)])
@gitlab
async def test_an_ignored_job_that_may_fail_does_not_explain_a_failed_pipeline(lab, wait, may_fail, reason):
    # An outside status fails a pipeline without being among its jobs.
    jobs = [lab_fake.Job("test"), lab_fake.Job("flaky", 0, "failed", allow_failure=may_fail)]
    lab.pipeline(lab.push(), jobs, status="failed")
    assert (await wait(ignore="flaky")).reason == reason


@pytest.mark.parametrize(("name", "reason"), [("docs", GREEN), ("lint", RED)])
@gitlab
async def test_an_ignored_trigger_job_covers_all_that_it_started(lab, wait, name, reason):
    inner = lab.pipeline(sha := lab.push(), [lab_fake.Job("links", 0, "failed")], source="parent_pipeline")
    child = lab.pipeline(sha, [lab_fake.Job("site", downstream=inner)], source="parent_pipeline")
    lab.pipeline(sha, [lab_fake.Job("test"), lab_fake.Job("lint"), lab_fake.Job("docs", downstream=child)])
    assert (await wait(ignore=name)).reason == reason


@pytest.mark.parametrize(("status", "reason"), [("success", GREEN), ("failed", RED)])
@gitlab
async def test_an_ignored_job_excuses_the_trigger_job_that_mirrors_its_pipeline(lab, wait, status, reason):
    jobs = [lab_fake.Job("unit", 20, status), lab_fake.Job("flaky", 20, "failed")]
    child = lab.pipeline(sha := lab.push(), jobs, source="parent_pipeline")
    lab.pipeline(sha, [lab_fake.Job("lint"), lab_fake.Job("child", 20, "failed", downstream=child)])
    assert (await wait(ignore="flaky")).reason == reason


@pytest.mark.parametrize(("more", "reason"), [(None, GREEN), ("", GREEN), ("smoke: {needs: deploy}", "blocked")])
@github
async def test_an_ignored_gate_blocks_only_the_jobs_behind_it(hub, wait, more, reason):
    workflow = more is not None and f"jobs: {{lint: {{}}, deploy: {{}}, {more}}}"
    gate = {"status": "waiting", "gates": {"production": ["octo"]}}
    green_pull(hub, Job("deploy", NEVER, status="waiting"), workflow=workflow, **gate)
    assert (await wait(pr=7, ignore="deploy", grace=20)).reason == reason
