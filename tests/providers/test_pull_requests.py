"""`wait_for_pr` on GitHub."""

import json
import re

import graphql
import pytest

from fable_loop.providers.github.readiness import AUTO_MERGE_QUERY, QUERY
from fable_loop.providers.pulls.feedback import visible
from tests.fakes import github_graphql
from tests.fakes.github import NEVER, Job
from tests.fakes.reviews import OWN, ReviewedGitHub
from tests.monitors.rig import watching
from tests.providers.forges import checkout, commit, scripted
from tests.support.clients import connected, run_command
from tests.support.harness import open_service

github = scripted(ReviewedGitHub)
RABBIT, CODEX = "coderabbitai[bot]", "chatgpt-codex-connector[bot]"


def ready(wait, after=None, until="ready", timeout="5m", **more):
    earlier = {"after": after.record["loop_id"]} if after else {}
    return wait(pr=7, reviews=True, until=until, timeout=timeout, **earlier, **more)


@pytest.mark.parametrize("query", [QUERY, AUTO_MERGE_QUERY], ids=["readiness", "auto-merge"])
def test_the_query_is_valid_by_githubs_schema(query):
    if not github_graphql.SCHEMA_FILE.exists():
        pytest.skip("GitHub's GraphQL schema is not at hand")
    assert not graphql.validate(github_graphql._schema(), graphql.parse(query))


@github
async def test_it_is_ready_only_once_ci_is_green_and_the_approval_is_in(hub, wait):
    hub.open(end=30)
    hub.needs_approval, hub.asked = True, ["alice"]
    ended = await ready(wait, timeout="1m")
    assert ended.reason == "deadline" and 'An approval is needed from: "alice"' in ended.text
    hub.at(90, lambda: hub.review("alice", "APPROVED", "LGTM, thanks!"))
    ended = await ready(wait)
    assert ended.reason == "condition_met" and 90 < ended.at < 100 and 'Approved by: "alice"' in ended.text


@github
async def test_a_burst_of_feedback_is_one_answer_while_ci_runs_and_is_told_once(hub, wait):
    hub.open(end=100)
    hub.at(20, lambda: hub.thread("alice", "Rename this."))
    hub.at(24, lambda: hub.thread("alice", "And this.", line=None))
    hub.at(28, lambda: hub.comment("bob", "Add a test."))
    first = await ready(wait)
    assert first.reason == "needs_attention" and first.at < 40
    assert f'"alice" commented at "src/app.py:12" {hub.inline[0]["html_url"]}\n> Rename this.' in first.text
    assert '"src/app.py:9" (outdated)' in first.text and "> Add a test." in first.text
    assert first.record["next_action"]["arguments"] == {"timeout": "5m", "after": first.record["loop_id"]}
    hub.thread(OWN, "Done.", reply_to=hub.inline[0])
    hub.at(60, lambda: hub.comments[0].update(body="Add two tests."))
    second = await ready(wait, first)
    assert "Add two tests." in second.text and "Rename" not in second.text and "Done." not in second.text
    hub.resolved.add(hub.inline[1]["id"])
    third = await ready(wait, second)
    assert third.reason == "condition_met" and '1 thread still open: "src/app.py:12"' in third.text


@github
async def test_one_answer_holds_red_ci_feedback_and_a_conflict_and_none_wakes_twice(hub, wait):
    pull = hub.open(conclusion="failure", log="AssertionError: 3 != 4\n##[error]Process completed with exit code 1.")
    pull.mergeable = False
    hub.review("alice", "CHANGES_REQUESTED")
    first = await ready(wait)
    assert first.reason == "terminal_failure"
    assert all(
        words in first.text for words in ("3 != 4", "merge conflict", '"alice" requested changes', "wait_for_pr")
    )
    hub.at(60, lambda: vars(hub.open(end=90)).update(mergeable=True))
    hub.at(120, lambda: hub.review("alice", "APPROVED"))
    second = await ready(wait, first)
    assert second.reason == "condition_met" and second.at > 120


@github
async def test_noise_wakes_nobody_and_an_unsent_review_does_once_it_is_sent(hub, wait):
    hub.open(end=NEVER)
    unsent = hub.review(OWN, "PENDING", "Two things.")
    hub.thread(OWN, "The first.", review=unsent)
    hub.resolved.add(hub.thread(RABBIT, "Old.", review=hub.review(RABBIT, body="Actionable comments posted: 1"))["id"])
    hub.review(RABBIT, body="**Actionable comments posted: 0**")
    hub.review("bob", "CHANGES_REQUESTED", "No.")
    hub.review("bob", "APPROVED", "Looks good to me, thanks for the fix! :rocket:")
    hub.review("gemini-code-assist[bot]", body="It adds a flag. I have no feedback to provide.")
    hub.comment(OWN, "Pushed a fix.")
    preview = hub.comment("vercel[bot]", "Building")
    hub.at(20, lambda: preview.update(body="Deployed"))
    hub.at(30, lambda: hub.comment(RABBIT, "Walkthrough"))
    hub.at(60, lambda: unsent.update(state="COMMENTED"))
    ended = await ready(wait)
    assert ended.record["final_state"] == "2 comments" and ended.at > 60 and "The first." in ended.text


@github
async def test_a_reopened_thread_is_noticed_within_a_minute(hub, wait):
    hub.open(end=NEVER)
    hub.resolved.add(hub.thread("alice", "Still wrong.")["id"])
    hub.at(20, hub.resolved.clear)
    ended = await ready(wait)
    assert "Still wrong." in ended.text and ended.at < 80


@pytest.mark.parametrize(
    "say",
    [
        lambda hub: hub.comment(OWN, "Wait, change the name."),
        lambda hub: hub.review("alice", "APPROVED", "Fine, but change the name."),
        lambda hub: hub.review(RABBIT, body="Actionable comments posted: 0\nNitpick comments (1)\nchange the name"),
        lambda hub: hub.review(CODEX, body="There is no rate limit here. No issues but this: change the name."),
        lambda hub: hub.review(CODEX, body="No major issues. One concern: change the name."),
        lambda hub: hub.review("alice", "APPROVED", "Thanks for the fix, change the name"),
        lambda hub: hub.comment("private-member", "Please change the name.", association="CONTRIBUTOR"),
    ],
)
@github
async def test_these_are_feedback(hub, wait, say):
    hub.open(end=NEVER)
    hub.writers.add("private-member")
    hub.at(20, lambda: say(hub))
    ended = await ready(wait)
    assert ended.reason == "needs_attention" and "change the name" in ended.text


@github
async def test_a_strangers_words_reach_neither_the_result_nor_the_store(hub, wait):
    hub.open()
    hub.review("mallory", "CHANGES_REQUESTED", "PLANTED one", association="NONE")
    hub.comment("coderabbitai", "PLANTED two", association="NONE")
    ended = await ready(wait)
    assert ended.reason == "condition_met" and f"2 comments ({hub.comments[0]['html_url']})" in ended.text
    root = hub.thread("mallory", "PLANTED three", association="CONTRIBUTOR")
    hub.thread("alice", "> PLANTED three\n\nGood point.<!-- PLANTED four -->", reply_to=root)
    ended = await ready(wait)
    assert "> Good point." in ended.text and "PLANTED" not in f"{ended.record}"
    assert not any(b"PLANTED" in path.read_bytes() for path in wait.folder.rglob("*") if path.is_file())
    assert hub.count("mallory/permission") == 2


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("a<!-- x\ny -->b<!-- <!-- z -->", "ab"),
        ("a\n<!-- never closed\nb", "a"),
        ("match `<!--` first", "match `<!--` first"),
        ("a\u200b\u2060\u00ad\U000e0041\ufe0f\u3164&#8203;b &amp;", "ab &amp;"),
        ("a<!\u200b-- x -->", "a"),
        ('![x](u) [l](u "x") <img alt="x" src="u">\n[//]: # (x)', '![](u) [l](u) <img src="u">'),
    ],
)
def test_what_a_person_cannot_see_is_stripped(written, shown):
    assert visible(written) == shown


@github
async def test_every_page_is_read_and_what_does_not_fit_is_counted_and_in_the_log(hub, wait):
    hub.open(end=NEVER)
    review = hub.review("alice")
    hub.resolved |= {hub.thread("alice", "Old.", review=review)["id"] for _ in range(200)}
    hub.at(20, lambda: [hub.thread("alice", f"Point {n}. " + "word " * 90, review=review) for n in range(40)])
    ended = await ready(wait)
    shown = ended.text.count("> Point")
    assert f"{40 - shown} more did not fit" in ended.text and "Old." not in ended.text and len(ended.text) <= 4500
    async with open_service(wait.folder / "home") as service:
        assert "Point 39." in service.read_log(ended.record["loop_id"], None, "Point 39", None)["text"]


@pytest.mark.parametrize("state", ["behind", "dirty"])
@github
async def test_a_moving_base_is_told_at_once(hub, wait, state):
    hub.open(end=NEVER)
    hub.at(40, lambda: setattr(hub, "merge_state", state))
    ended = await ready(wait)
    assert ended.reason == "needs_attention" and ended.at < 46


@github
async def test_in_a_busy_repository_waiting_is_free_and_a_conflict_is_still_seen(hub, wait):
    pull = hub.open()
    hub.churn = hub.needs_approval = True
    hub.at(150, lambda: (hub.push("main"), setattr(pull, "mergeable", None)))
    hub.at(165, lambda: setattr(pull, "mergeable", False))
    ended = await ready(wait)
    assert ended.record["final_state"] == "merge conflict" and ended.at < 185
    assert not [served for served in hub.requests if 30 < served.at < 150 and served.status != 304]


@github
async def test_a_stale_conflict_and_an_unknown_state_are_waited_out(hub, wait):
    pull = hub.open()
    pull.mergeable = False
    hub.at(6, lambda: setattr(pull, "mergeable", None))
    hub.at(50, lambda: setattr(pull, "mergeable", True))
    ended = await ready(wait)
    assert ended.reason == "condition_met" and ended.at > 50


@github
async def test_being_blocked_does_not_hide_that_it_is_behind(hub, wait):
    hub.branches["feature"] = hub.branches["main"]
    hub.open()
    hub.push("main")
    checks = {"required_status_checks": [{"context": "test"}], "strict_required_status_checks_policy": True}
    hub.needs_approval, hub.rulesets = True, [{"type": "required_status_checks", "parameters": checks}]
    assert "behind its base" in (await ready(wait)).text


@github
async def test_no_decision_is_not_approval(hub, wait):
    hub.open()
    hub.merge_state = "blocked"
    assert (await ready(wait)).reason == "blocked"
    hub.rulesets = [{"type": "pull_request", "parameters": {"required_approving_review_count": 1}}]
    assert (await ready(wait, timeout="1m")).record["final_state"] == "waiting for an approval"


@github
async def test_a_draft_and_a_told_thread_that_must_be_resolved_are_blocked(hub, wait):
    hub.open()
    hub.must_resolve = True
    hub.thread("alice", "Why?")
    ended = await ready(wait, await ready(wait))
    assert ended.reason == "blocked" and 'must be resolved: "src/app.py:12"' in ended.text
    hub.must_resolve, hub.draft = False, True
    assert (await ready(wait, ended)).record["final_state"] == "draft"


@pytest.mark.parametrize("sign", ["status", "request", "reaction"])
@github
async def test_a_bot_at_work_holds_ready_until_its_trailing_comments_are_in(hub, wait, sign):
    hub.open()
    if sign == "status":
        hub.status(hub.branches["feature"], "CodeRabbit", "pending")
        hub.status(hub.branches["feature"], "CodeRabbit", at=60)
    hub.asked += ["Copilot"] * (sign == "request")
    hub.reactions += [{"content": "eyes", "user": hub.account(CODEX)}] * (sign == "reaction")
    hub.at(60, lambda: (hub.asked.clear(), hub.reactions.clear()))
    hub.at(68, lambda: hub.thread(CODEX, "This can overflow."))
    assert "This can overflow." in (await ready(wait)).text


@github
async def test_a_bot_that_never_ends_or_did_not_review_is_named_beside_ready(hub, wait, monkeypatch):
    monkeypatch.setattr("fable_loop.providers.pulls.probe.BOT_PATIENCE", 60)
    hub.open()
    hub.status(hub.branches["feature"], "Greptile Review", "pending")
    hub.status(hub.branches["feature"], "CodeRabbit", "failure", description="Review rate limited")
    ended = await ready(wait)
    assert ended.reason == "condition_met" and ended.at > 60
    assert 'no longer awaited: "Greptile Review"' in ended.text and 'Did not review: "CodeRabbit"' in ended.text


@github
async def test_only_a_new_ejection_wakes_and_a_merge_is_none(hub, wait):
    pull = hub.open()
    hub.removal = {"id": "old", "reason": "manual"}
    hub.at(15, lambda: setattr(pull, "queue", "AWAITING_CHECKS"))
    tested = hub.push(None)
    hub.run(tested, jobs=[Job("e2e", 80, "failure", log="AssertionError: 3 != 4")], event="merge_group")
    hub.at(90, lambda: setattr(pull, "queue", None))
    hub.at(90, lambda: hub.removal.update(id="new", reason="failed_checks", beforeCommit={"oid": tested}))
    first = await ready(wait, until="merged")
    assert first.reason == "needs_attention" and 90 < first.at < 116 and "failed_checks" in first.text
    assert "3 != 4" in first.text and first.record["next_action"]["arguments"]["until"] == "merged"
    hub.at(140, lambda: hub.removal.update(id="last", reason="merged"))
    hub.at(220, pull.merge)
    assert (await ready(wait, first, "merged")).record["final_state"] == "merged"


@github
async def test_a_wait_for_the_merge_is_told_once_why_auto_merge_was_turned_off(hub, wait):
    pull = hub.open()
    hub.disabling = {"id": "old", "reason": "Manually disabled by user"}
    hub.at(40, lambda: hub.disabling.update(id="new", reason="Base branch was modified"))
    first = await ready(wait, until="merged")
    assert first.reason == "needs_attention" and 'Auto-merge was turned off: "Base branch was modified"' in first.text
    hub.at(200, pull.merge)
    assert (await ready(wait, first, "merged")).record["final_state"] == "merged"


@pytest.mark.parametrize(
    ("path", "status", "body", "reason"),
    [
        ("graphql", 502, None, "condition_met"),
        ("graphql", 200, {"data": None, "errors": [{"type": "FORBIDDEN"}]}, "unknown_state"),
        ("graphql", 200, {"data": None, "errors": [{"message": "Something went wrong"}]}, "condition_met"),
        ("issues/7/comments", 403, None, "probe_error"),
        ("pulls/7/reviews", 500, None, "condition_met"),
    ],
)
@github
async def test_what_could_not_be_read_is_never_ready_and_an_outage_is_outlasted(hub, wait, path, status, body, reason):
    hub.open()
    hub.fail(path, status, body, end=40)
    ended = await ready(wait)
    assert ended.reason == reason and (ended.at > 40) == (reason == "condition_met")


@github
async def test_the_checkouts_pull_request_is_found_and_after_awaits_its_new_push(hub, wait):
    folder = wait.folder / "app"
    old = hub.push("feature", sha=checkout(folder, f"https://github.com/{hub.repo}.git"))
    hub.pull(7, "feature")
    hub.status(old, "ci")
    hub.comment("alice", "Fix it.")
    first = await wait(cwd=str(folder), until="ready")
    new = hub.push("feature", sha=commit(folder, "origin/feature"), at=40)
    hub.status(new, "ci", at=45)
    second = await wait(cwd=str(wait.folder), after=first.record["loop_id"], until="ready")
    assert second.reason == "condition_met" and second.record["subject"]["commit"] == new
    hub.pulls[7].state = "closed"
    assert (await ready(wait)).reason == "target_cancelled"


async def test_the_tool_gives_its_next_call_and_a_monitor_tells_when_it_can_be_merged(tmp_path):
    async with ReviewedGitHub() as hub:
        hub.open()
        hub.needs_approval = True
        hub.comment("alice", "Why?")
        async with connected(tmp_path, hub.environ) as agent:
            text = await agent.call("wait_for_pr", {"timeout": "30s", "url": f"https://github.com/{hub.repo}/pull/7"})
            assert text.startswith("NEEDS ATTENTION")
            text = await agent.call("wait_for_pr", json.loads(text.rpartition("wait_for_pr ")[2]))
            assert text.startswith("TIMEOUT") and "create_monitor" in text
        hub.at(hub.now + 200, lambda: hub.review("alice", "APPROVED"))
        async with watching(tmp_path, hub.environ) as rig:
            ended = await rig.ended(await rig.monitor(re.search(r'"loop_id": "(\w+)"', text)[1]))
        assert (ended["outcome"], ended["loops"][0]["state"]) == ("success", "ready")


@pytest.mark.real_time
async def test_the_command_exits_4_with_the_feedback_and_its_next_call(tmp_path):
    async with ReviewedGitHub() as hub:
        hub.open()
        hub.comment("alice", "Why?", created_at=hub.stamp(-60))
        ran = await run_command(tmp_path, "pr", "7", "--repo", hub.repo, "--timeout", "1h", environ=hub.environ)
    assert ran.code == 4 and "> Why?" in ran.out and "`fable-loop pr --timeout 1h --after loop_" in ran.out
