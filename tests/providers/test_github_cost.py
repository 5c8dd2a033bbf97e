"""Requests, quota, tokens and the size of results."""

import asyncio

import pytest

from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.providers.forges import program, scripted
from tests.providers.test_github_traps import open_pull

github = scripted(FakeGitHub)
NO_TOKEN = {"GH_TOKEN": ""}


def ten_minutes_six_jobs(hub, *, history=True, seconds=600):
    """Every job is queued, starts and ends at a time of its own, and two wait for others."""
    hub.churn = True
    for _ in range(10):
        hub.push()
    sha = hub.push("feature", parent=hub.branches["main"])
    hub.pull(7, "feature").trial = hub.push(None, parent=sha)
    hub.require("test (3.12)")
    if history:
        hub.history("CI", [560, 640, 600, 540, 660, 590, 620, 575, 610, 630], event="pull_request")
    times = {"lint": (3, 14, 65), "types": (3, 27, 130), "test (3.11)": (3, 42, 410), "test (3.12)": (3, 85, 455)}
    times |= {"build": (132, 155, 290), "e2e": (457, 475, 599)}
    scale = seconds / 600
    jobs = [Job(name, end * scale, start=start * scale, appears=at * scale) for name, (at, start, end) in times.items()]
    hub.run(sha, jobs=jobs, event="pull_request", start=3 * scale, end=seconds)


@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("probe", [{"pr": 7}, {"ref": "feature"}])
@github
async def test_a_ten_minute_wait_costs_30_of_the_quota_and_600_characters(hub, wait, history, probe):
    ten_minutes_six_jobs(hub, history=history)
    # Or a look falls on the very moment when the run ends, and rounding decides which comes first.
    await asyncio.sleep(0.1)
    ended = await wait(**probe)
    assert ended.reason == "condition_met" and 600 <= ended.at < 612
    assert hub.quota_used <= 30 and len(hub.requests) <= 200 and len(ended.text) <= 600


@pytest.mark.parametrize("apart", [1.7, 33])
@github
async def test_ten_waiters_cost_at_most_twice_one(hub, wait, apart):
    async def join(delay):
        await asyncio.sleep(delay)
        return await wait(pr=7)

    async with FakeGitHub() as alone:
        ten_minutes_six_jobs(alone)
        await type(wait)(alone, wait.folder / "alone")(pr=7)
    hub.began += hub.now
    ten_minutes_six_jobs(hub)
    endings = await asyncio.gather(*(join(number * apart) for number in range(10)))
    assert {ended.reason for ended in endings} == {"condition_met"}
    assert len(hub.requests) <= 2 * len(alone.requests) and hub.quota_used <= 2 * alone.quota_used


@pytest.mark.parametrize("conclusion", ["success", "failure"])
@github
async def test_a_256_job_matrix_gives_a_short_result(hub, wait, conclusion):
    log = "\n".join(f"error: assertion {number} failed in a rather long module name" for number in range(500))
    hub.run(hub.push(), jobs=[Job(f"test (shard {n}, {'x' * 60})", 5, conclusion, log=log) for n in range(256)])
    ended = await wait()
    assert "256" in ended.text and len(ended.text) <= (600 if conclusion == "success" else 4500)
    assert hub.count("/logs") <= 4


@github
async def test_green_with_every_caveat_stays_short_and_drops_none(hub, wait):
    hub.history("A usual workflow with a long name " * 3, [30] * 10, event="pull_request")
    sha, _ = open_pull(hub, mergeable=False)
    jobs = [Job("test"), *(Job(f"{'optional ' * 9}{n}", 0, "failure") for n in range(9))]
    hub.run(sha, jobs=jobs, conclusion="success", event="pull_request", attempt=2)
    hub.run(sha, "By hand " * 9, event="workflow_dispatch")
    hub.fail("/rules/", 403)
    text = (await wait(pr=7)).text
    assert len(text) <= 600
    assert all(words in text for words in ("not counted", "absent", "re-run", "conflict", "required", "Left out"))


@github
async def test_server_errors_are_retried_and_recorded(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", 60)])
    hub.fail(".", 502, "<html>Bad gateway</html>", start=5, end=70)
    ended = await wait()
    assert ended.reason == "condition_met" and ended.record["transient_errors"]


@pytest.mark.parametrize(
    ("status", "headers", "message", "pause"),
    [(403, {"Retry-After": "90"}, "Slow down", 90), (429, {}, "", 60), (403, {}, "A secondary rate limit", 60)],
)
@github
async def test_a_rate_limit_pauses_every_loop_with_that_token(hub, wait, status, headers, message, pause):
    for branch in ("one", "two"):
        hub.run(hub.push(branch), jobs=[Job("test", 200)])
    hub.fail(".", status, {"message": message}, headers=headers, start=15, times=1)
    endings = await asyncio.gather(wait(ref="one"), wait(ref="two"))
    limited = next(served.at for served in hub.requests if served.status == status)
    assert {ended.reason for ended in endings} == {"condition_met"}
    assert not [served for served in hub.requests if limited + 0.5 < served.at < limited + pause]


@github
async def test_a_spent_quota_that_outlasts_the_deadline_stops_at_once_by_the_servers_clock(hub, wait):
    hub.remaining, hub.skew = 0, -7200
    ended = await wait()
    assert ended.reason == "rate_limited" and len(hub.requests) == 1


@github
async def test_part_of_the_quota_is_left_for_the_person(hub, wait):
    ten_minutes_six_jobs(hub)
    hub.remaining = 255
    ended = await wait(pr=7)
    assert ended.reason == "rate_limited" and "kept for you" in ended.text and hub.remaining >= 245


@github
async def test_a_short_wait_without_a_token_is_not_paced_past_its_deadline(hub, wait):
    hub.private, hub.limit, hub.remaining = False, 60, 60
    hub.run(hub.push(), jobs=[Job("test", 50)])
    assert (await wait(timeout="2m", environ=NO_TOKEN)).reason == "condition_met"


@github
async def test_without_a_token_the_anonymous_quota_lasts_and_the_result_says_so(hub, wait):
    hub.private, hub.limit, hub.remaining = False, 60, 60
    ten_minutes_six_jobs(hub)
    ended = await wait(pr=7, environ=NO_TOKEN)
    assert ended.reason == "condition_met" and "anonymous" in ended.text and hub.quota_used <= 30


@github
async def test_a_missing_token_a_bad_token_and_a_missing_permission_each_have_their_message(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", NEVER)])
    hub.fail("actions/runs", 403, headers={"X-Accepted-GitHub-Permissions": "actions=read"})
    cases = (
        (NO_TOKEN, "No token was found"),
        ({"GH_TOKEN": "wrong-token"}, "Authentication failed"),
        ({}, "actions=read"),
    )
    for environ, words in cases:
        ended = await wait(environ=environ)
        assert ended.reason == "probe_error" and words in ended.text


@github
async def test_the_stored_login_is_used_and_read_again_when_it_expires(hub, wait):
    stored = wait.folder / "token"
    stored.write_text(hub.token)
    program(wait.folder, "gh", f'[ -z "$GH_ENTERPRISE_TOKEN" ] && read token < {stored}; echo "$token"')
    hub.run(hub.push(), jobs=[Job("test", 60)])
    hub.at(30, lambda: (setattr(hub, "token", "renewed-token-0123456789"), stored.write_text(hub.token)))
    assert (await wait(environ={**NO_TOKEN, "GH_ENTERPRISE_TOKEN": "for-another-host"})).reason == "condition_met"
    kept = b"".join(path.read_bytes() for path in (wait.folder / "home").rglob("*") if path.is_file())
    assert b"octo/app" in kept and b"token-0123456789" not in kept


@github
async def test_a_next_page_on_another_origin_is_not_asked_for(hub, wait):
    async with FakeGitHub() as other:
        hub.fail(
            "check-runs", 200, {"total_count": 1, "check_runs": []}, headers={"Link": f'<{other.url}/x>; rel="next"'}
        )
        assert (await wait()).reason == "unknown_state" and not other.requests
