"""`wait_for_pr` on a GitHub with other habits than the main fake's."""

import pytest

from tests.fakes.plain import PlainGitHub
from tests.providers.forges import scripted
from tests.providers.test_pull_requests import ready

plain = scripted(PlainGitHub)
RATE_LIMITED = {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}


@pytest.mark.parametrize("has_graphql", [True, False])
@plain
async def test_a_green_one_that_nothing_holds_is_ready(hub, wait, has_graphql):
    hub.has_graphql = has_graphql
    ended = await ready(wait)
    assert ended.reason == "condition_met" and ("GraphQL was not available" in ended.text) != has_graphql


@plain
async def test_without_graphql_a_thread_is_told_and_then_not_taken_for_resolved(hub, wait):
    hub.has_graphql = False
    hub.thread("alice", "Why?")
    first = await ready(wait)
    assert "> Why?" in first.text and (await ready(wait, first)).reason == "unknown_state"


@pytest.mark.parametrize("page_size", [2, 100])
@plain
async def test_a_comment_beyond_an_unchanged_page_is_found_by_its_cursor(hub, wait, page_size):
    hub.page_size, hub.has_etags, hub.checks[0]["status"] = page_size, True, "in_progress"
    for _ in range(2 * page_size):
        hub.write(hub.comments, "vercel[bot]", "Deployed")
    hub.at(20, lambda: hub.write(hub.comments, "alice", "Wait."))
    hub.at(30, lambda: hub.checks[0].update(status="completed"))
    assert "> Wait." in (await ready(wait)).text


@pytest.mark.parametrize("has_etags", [True, False])
@plain
async def test_its_closing_is_seen_at_once_after_a_run_of_comments(hub, wait, has_etags):
    hub.has_etags, hub.pull["mergeable_state"], hub.graph = has_etags, "blocked", {"reviewDecision": "REVIEW_REQUIRED"}
    for at in range(20, 40, 2):
        hub.at(at, lambda: hub.write(hub.comments, "vercel[bot]", "Deployed"))
    hub.at(50, lambda: hub.pull.update(state="closed"))
    ended = await ready(wait)
    assert ended.reason == "target_cancelled" and ended.at < 56


@plain
async def test_the_thread_of_an_unsent_review_that_only_graphql_lists_holds_nothing(hub, wait):
    hub.write(hub.reviews, "me", "", state="PENDING")
    hub.thread("me", "A draft.", listed=False)
    assert (await ready(wait)).reason == "condition_met"


@plain
async def test_a_told_request_for_changes_holds_ready_though_graphql_lists_no_opinion(hub, wait):
    hub.write(hub.reviews, "alice", "No.", state="CHANGES_REQUESTED")
    ended = await ready(wait, await ready(wait), timeout="1m")
    assert ended.reason == "deadline" and 'Changes are requested by: "alice"' in ended.text


@pytest.mark.parametrize(("status", "body"), [(502, None), (200, RATE_LIMITED)])
@plain
async def test_a_long_graphql_outage_hides_no_red_ci_and_reopens_no_thread(hub, wait, status, body):
    hub.fail("graphql", status, body)
    hub.thread("alice", "Old.", resolved=True)
    hub.at(200, lambda: hub.checks[0].update(conclusion="failure"))
    ended = await ready(wait)
    assert ended.reason == "terminal_failure" and ended.at < 240 and "Old." not in ended.text
    assert ended.record["transient_errors"] and hub.count("graphql") < 20


@plain
async def test_a_long_graphql_outage_holds_ready_and_its_end_brings_the_threads(hub, wait):
    hub.fail("graphql", 502, end=200)
    hub.thread("alice", "Why?")
    assert "GraphQL to answer" in (await ready(wait, timeout="100s")).record["final_state"]
    assert "> Why?" in (await ready(wait)).text


@plain
async def test_a_bot_with_a_members_account_wakes_nobody_but_a_workflows_thread_does(hub, wait):
    hub.write(hub.comments, "acme-ci-bot", "Coverage: 91%")
    assert (await ready(wait)).reason == "condition_met"
    hub.thread("github-actions[bot]", "Unused import.")
    assert "> Unused import." in (await ready(wait)).text


@plain
async def test_once_told_that_there_is_no_ci_it_waits_for_the_review(hub, wait):
    hub.checks, hub.pull["mergeable_state"], hub.graph = [], "blocked", {"reviewDecision": "REVIEW_REQUIRED"}
    first = await ready(wait)
    hub.at(hub.now + 200, lambda: hub.write(hub.comments, "alice", "A typo."))
    second = await ready(wait, first)
    hub.pull["mergeable_state"], hub.graph = "clean", {}
    third = await ready(wait, second)
    assert (first.reason, second.reason, third.reason) == ("nothing_ran", "needs_attention", "nothing_ran")


@plain
async def test_an_old_ejection_that_joining_again_undid_does_not_come_back_at_the_merge(hub, wait):
    hub.graph = {"mergeQueueEntry": {"state": "QUEUED"}, "timelineItems": {"nodes": [{"id": "old", "reason": "x"}]}}
    hub.at(30, lambda: hub.graph.update(mergeQueueEntry=None))
    hub.at(70, lambda: hub.pull.update(state="closed", merged=True))
    assert (await ready(wait, until="merged")).record["final_state"] == "merged"
