"""GitHub's own view of a commit can veto a green, and its absence costs only a note."""

import random

import pytest

from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.fakes.github_graphql import state_of
from tests.providers.forges import scripted
from tests.providers.test_github_excuses import GREEN, RED, green_pull
from tests.providers.test_github_traps import open_pull

github = scripted(FakeGitHub)


@pytest.mark.parametrize("kind", ["check", "status"])
@pytest.mark.parametrize(("state", "reason"), [("failure", RED), ("success", GREEN)])
@github
async def test_what_only_the_rollup_shows_is_awaited_and_decides(hub, wait, kind, state, reason):
    sha = green_pull(hub, *(Job(f"shard {number}") for number in range(110 * (kind == "status"))))
    if kind == "check":
        hub.check(sha, Job("scan", 50, state))
    else:
        hub.status(sha, "scan", "pending")
        hub.status(sha, "scan", state, at=50)
    hub.unlisted.add("scan")
    ended = await wait(pr=7)
    assert ended.reason == reason and 50 <= ended.at < 75


@github
async def test_the_rollup_tells_that_a_tolerated_job_is_required_when_the_rules_are_hidden(hub, wait):
    hub.require("nightly", ruleset=True)
    hub.fail("/rules/", 403)
    green_pull(hub, Job("nightly", 0, "failure"), conclusion="success")
    assert (await wait(pr=7)).reason == RED


@pytest.mark.parametrize(
    ("status", "body", "headers"),
    [
        (404, None, {}),
        (401, None, {}),
        (502, "<html>", {}),
        (200, "<html>", {}),
        (200, {"errors": [{"type": "RATE_LIMITED"}]}, {}),
        (200, {"data": {"repository": {"object": {"statusCheckRollup": {"contexts": 5}}}}}, {}),
        (403, {"message": "API rate limit exceeded"}, {"Retry-After": "3000"}),
    ],
)
@github
async def test_without_graphql_green_says_that_it_was_not_cross_checked(hub, wait, status, body, headers):
    hub.fail("graphql", status, body, headers=headers)
    green_pull(hub)
    ended = await wait(pr=7)
    assert ended.reason == GREEN and "No cross-check" in ended.text and ended.at < 60


@pytest.mark.parametrize(("ends", "conclusion", "reason"), [(20, "success", GREEN), (0, "failure", "unknown_state")])
@github
async def test_a_token_that_sees_no_checks_is_not_green_while_the_page_is_not(hub, wait, ends, conclusion, reason):
    hub.fail("check-runs|graphql", 403)
    hub.check(green_pull(hub), Job("scan", ends, conclusion))
    ended = await wait(pr=7, grace=40)
    assert ended.reason == reason and ended.at >= 20


def answer(state, nodes, **beside):
    return {
        "data": {"repository": {"object": {"statusCheckRollup": {"state": state, "contexts": {"nodes": nodes}}}}}
    } | beside


@pytest.mark.parametrize(("state", "reason"), [("FAILURE", "unknown_state"), ("SUCCESS", GREEN)])
@pytest.mark.parametrize(("nodes", "errors"), [([None], [{"type": "FORBIDDEN"}]), ([None], None), ([], None)])
@github
async def test_a_red_rollup_whose_cause_is_hidden_is_not_green(hub, wait, nodes, errors, state, reason):
    hub.fail("graphql", 200, answer(state, nodes, errors=errors))
    hub.run(green_pull(hub), "By hand", [Job("try", 0, "failure")], event="workflow_dispatch")
    assert (await wait(pr=7, grace=15)).reason == reason


@pytest.mark.parametrize("name", ["lint", "a job that the re-run lacks"])
@github
async def test_an_earlier_attempts_failure_in_the_rollup_is_excused(hub, wait, name):
    green_pull(hub, attempt=2)
    suite = {"workflowRun": {"databaseId": hub.runs[0].id, "event": "pull_request"}}
    old = {"databaseId": 5, "name": name, "status": "COMPLETED", "conclusion": "FAILURE", "checkSuite": suite}
    hub.fail("graphql", 200, answer("FAILURE", [old]))
    assert (await wait(pr=7)).reason == GREEN


@github
async def test_a_query_that_fails_at_the_server_is_asked_again(hub, wait):
    hub.fail("graphql", 200, {"data": None, "errors": [{"message": "Something went wrong"}]}, times=1)
    hub.check(green_pull(hub), Job("scan", 0, "failure"))
    hub.unlisted.add("scan")
    assert (await wait(pr=7)).reason == RED


def generated_commit(hub, chance):
    """Returns the ids of the checks that have an excuse, by the rules in references/ci.md."""
    (sha, _), excused = open_pull(hub), set()

    def outcome():
        return chance.choices([(0, "success"), (0, "failure"), (0, "cancelled"), (NEVER, None)], [20, 2, 1, 1])[0]

    hub.run(sha, "Base", [Job("base")], event="pull_request")
    for number in range(chance.randint(1, 3)):
        event = chance.choice(["push", "pull_request", "deployment_status", "dynamic", "schedule"])
        for is_latest in [False] * chance.randint(0, 1) + [True]:
            job, tolerated = Job(f"job {number}", *outcome()), Job("may fail", 0, chance.choice(["success", "failure"]))
            report = Job(f"report {len(hub.runs)}", 0, outcome()[1] or "failure", posted=True, title="Tests")
            jobs = [job, tolerated, *[report] * chance.randint(0, 1)]
            hub.run(sha, f"W{number}", jobs, event=event, conclusion=job.conclusion)
            excused |= {tolerated.id} | (set() if is_latest else {job.id})
    for number in range(chance.randint(0, 3)):
        end, conclusion = outcome()
        if chance.random() < 0.5:
            hub.check(sha, Job(f"outside {number}", end, conclusion))
        else:
            hub.status(sha, f"outside {number}", {None: "pending", "cancelled": "error"}.get(conclusion, conclusion))
        hub.unlisted |= {f"outside {number}"} if chance.random() < 0.4 else set()
    return sha, excused


@pytest.mark.parametrize("seed", range(40))
@github
async def test_green_never_contradicts_the_rollup(hub, wait, seed):
    sha, excused = generated_commit(hub, random.Random(seed))
    against = [n for n in hub.contexts(sha) if state_of(n) != "SUCCESS" and n.get("databaseId") not in excused]
    jobs = [job for run in hub.runs for job in run.jobs]
    is_clean = not against and all(job.conclusion == "success" for job in jobs if job.posted or job.end == NEVER)
    is_green = (await wait(pr=7, timeout=30)).reason == GREEN
    assert not (is_green and against)
    # Or never being green would pass.
    assert is_green or not is_clean
