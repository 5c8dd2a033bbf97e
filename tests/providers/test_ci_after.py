"""`after` never returns the result that the earlier loop did."""

import pytest

from fable_loop.core.errors import Refusal
from tests.fakes import gitlab as lab_fake
from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.monitors.rig import watching
from tests.providers.forges import GIT_ENVIRON, checkout, commit, scripted
from tests.providers.test_github_excuses import GREEN, NOTHING, RED, green_pull
from tests.support.clients import connected, loop_id_in, run_command

github, gitlab = scripted(FakeGitHub), scripted(lab_fake.FakeGitLab)
either = pytest.mark.parametrize(
    ("first", "second"), [("failure", "success"), ("success", "failure"), ("failure",) * 2]
)


async def result_of(wait, **probe):
    return (await wait(**probe)).record["loop_id"]


@either
@pytest.mark.parametrize("kind", ["re-run", "check", "status"])
@github
async def test_the_newer_result_is_returned(hub, wait, kind, first, second):
    sha, job = green_pull(hub), Job("test", 0, first)
    if kind == "re-run":
        hub.rerun(hub.run(sha, "Tests", [job], event="pull_request"), [Job("test", 70, second)], at=45)
    elif kind == "check":
        hub.check(sha, job)
        hub.at(45, lambda: vars(job).update(start=45, end=70, conclusion=second))
    else:
        hub.status(sha, "test", first)
        hub.status(sha, "test", second, at=70)
    ended = await wait(pr=7, after=await result_of(wait, pr=7))
    assert ended.reason == (GREEN if second == "success" else RED) and ended.at >= 70


@pytest.mark.parametrize("conclusion", ["success", "failure"])
@github
async def test_with_nothing_newer_nothing_ran_however_often_it_is_asked(hub, wait, conclusion):
    green_pull(hub, Job("test", 0, conclusion))
    earlier = await result_of(wait, pr=7)
    for _ in range(2):
        ended = await wait(pr=7, after=earlier, grace=20)
        assert ended.reason == NOTHING and earlier in ended.text
        earlier = ended.record["loop_id"]


@github
async def test_a_failure_that_was_not_re_run_beside_one_that_was_is_still_red(hub, wait):
    sha = green_pull(hub, Job("test", 0, "failure"), end=0)
    hub.rerun(hub.run(sha, "Docs", [Job("build", 0, "failure")], event="pull_request"), [Job("build", 20)], at=15)
    assert (await wait(pr=7, after=await result_of(wait, pr=7), grace=30)).reason == RED


@either
async def test_after_alone_waits_for_the_second_dispatch(tmp_path, first, second):
    async with FakeGitHub() as hub, connected(tmp_path, hub.environ) as agent:
        sha = hub.push()
        hub.run(sha, "Deploy", [Job("ship", -500)], start=-600)
        run = hub.run(sha, "Deploy", [Job("ship", 5, first)], event="workflow_dispatch")
        hub.run(sha, "Deploy", [Job("ship", 70, second)], event="workflow_dispatch", start=45)
        earlier = loop_id_in(await agent.call("wait_for_ci", {"timeout": "5m", "repo": hub.repo, "run_id": run.id}))
        text = await agent.call("wait_for_ci", {"timeout": "5m", "after": earlier, "wait": "5m"})
        assert text.startswith("SUCCESS" if second == "success" else "FAILED") and hub.now >= 70


async def test_after_a_fix_is_pushed_its_result_is_the_newer_one(tmp_path):
    async with FakeGitHub() as hub, connected(tmp_path / "home", GIT_ENVIRON | hub.environ, tmp_path / "app") as agent:
        sha = hub.push("feature", sha=checkout(tmp_path / "app", f"git@github.com:{hub.repo}"))
        hub.run(sha, jobs=[Job("test", 0, "failure")])
        earlier = loop_id_in(await agent.call("wait_for_ci", {"timeout": "5m"}))
        fix = hub.push("feature", sha=commit(tmp_path / "app", "origin/feature"))
        hub.run(fix, jobs=[Job("test", 10)])
        text = await agent.call("wait_for_ci", {"timeout": "5m", "after": earlier})
    assert text.startswith("SUCCESS") and fix[:7] in text


@gitlab
async def test_a_retried_job_is_a_newer_result_of_the_same_pipeline(lab, wait):
    lab.pipeline(lab.push(), [lab_fake.Job("test", -60, "failed"), lab_fake.Job("test", 70, appears=45)], start=-90)
    ended = await wait(after=await result_of(wait))
    assert ended.reason == GREEN and ended.at >= 70


@pytest.mark.parametrize(("job", "reason"), [("test", GREEN), ("deploy", NOTHING)])
@gitlab
async def test_a_pipeline_started_by_hand_is_the_newer_result_if_it_has_the_failed_job(lab, wait, job, reason):
    lab.pipeline(sha := lab.push(), [lab_fake.Job("test", -60, "failed")], start=-90)
    lab.pipeline(sha, [lab_fake.Job(job, 30)], source="api", start=10)
    assert (await wait(after=await result_of(wait), grace=20)).reason == reason


@pytest.mark.parametrize(("status", "reason"), [("success", GREEN), ("manual", NOTHING)])
@gitlab
async def test_a_manual_job_that_is_started_is_a_newer_result(lab, wait, status, reason):
    job = lab_fake.Job("deploy", 0, "manual", allow_failure=True)
    lab.pipeline(lab.push(), [lab_fake.Job("test"), job])
    lab.at(20, lambda: status == "manual" or vars(job).update(start=20, end=60, status=status))
    assert (await wait(after=await result_of(wait), grace=30)).reason == reason


@pytest.mark.parametrize("other", [{"pr": 8}, {"repo": "octo/site"}])
@github
async def test_a_loop_on_another_subject_is_refused(hub, wait, other):
    green_pull(hub, Job("test", 0, "failure"))
    with pytest.raises(Refusal, match="waited on octo/app#7"):
        await wait(after=await result_of(wait, pr=7), **other)


@github
async def test_a_monitor_keeps_after_and_ignore(hub, wait):
    hub.status(sha := hub.push(), "tide", "pending")
    hub.rerun(hub.run(sha, jobs=[Job("test", 0, "failure")]), [Job("test", 70)], at=45)
    probe = {"type": "github", "after": await result_of(wait), "ignore": "tide"}
    async with watching(wait.folder / "home", hub.environ) as rig:
        ended = await rig.ended(await rig.monitor({"probe": probe, "budget": {"timeout": "10m"}}))
    assert ended["stop_reason"] == GREEN and hub.now >= 70


@github
async def test_a_loop_that_is_unknown_or_of_another_kind_is_refused(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", NEVER)])
    with pytest.raises(Refusal, match="there is no loop"):
        await wait(after="loop_0")
    with pytest.raises(Refusal, match="with a github probe"):
        await wait(type="gitlab", after=await result_of(wait, timeout=5), environ={"GITLAB_HOST": hub.url})


@pytest.mark.real_time
async def test_the_command_takes_after_and_ignore(tmp_path):
    async with FakeGitHub() as hub:
        hub.run(hub.push(), jobs=[Job("test", 0, "failure"), Job("docs", 0, "failure")])
        arguments = ("ci", "--timeout", "1m", "--grace", "0s")
        first = await run_command(tmp_path, *arguments, "--repo", hub.repo, "--ignore", "docs", environ=hub.environ)
        second = await run_command(tmp_path, *arguments, "--after", loop_id_in(first.out), environ=hub.environ)
    assert first.code == 1 and 'Failed: "CI / test".' in first.out and "Nothing newer" in second.out


@pytest.mark.parametrize(("rerun_at", "reason"), [(40, RED), (NEVER, GREEN)])
@github
async def test_a_bots_first_status_does_not_stand_in_for_the_re_run(hub, wait, rerun_at, reason):
    hub.status(green_pull(hub), "labeler", at=12)
    hub.rerun(hub.runs[0], [Job("lint", 70, "failure")], at=rerun_at)
    assert (await wait(pr=7, after=await result_of(wait, pr=7), grace=40)).reason == reason
