"""`wait_for_pr` on GitLab."""

import pytest

from tests.fakes.gitlab import Job
from tests.fakes.reviews import OWN, ReviewedGitLab
from tests.providers.forges import scripted
from tests.providers.test_pull_requests import ready

gitlab = scripted(ReviewedGitLab)


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ("mergeable", "condition_met"),
        *((status, "deadline") for status in ("checking", "not_approved", "ci_must_pass", "merge_time")),
        *((status, "needs_attention") for status in ("conflict", "need_rebase", "requested_changes", "title_regex")),
        *((status, "blocked") for status in ("draft_status", "merge_request_blocked", "discussions_not_resolved")),
        ("external_status_checks", "deadline"),
        ("broken_status", "needs_attention"),
        ("a_new_value", "unknown_state"),
    ],
)
@gitlab
async def test_each_merge_status_has_its_verdict(lab, wait, status, reason):
    lab.open()
    lab.status = status
    assert (await ready(wait, timeout="40s")).reason == reason


@gitlab
async def test_a_missing_approval_hides_neither_a_red_pipeline_nor_a_thread(lab, wait):
    lab.open(end=0, status="failed", log="AssertionError: 3 != 4")
    lab.status = "not_approved"
    lab.note("alice", "Rename this.", line=12)
    ended = await ready(wait)
    assert ended.reason == "terminal_failure" and "3 != 4" in ended.text
    assert (
        '"alice" commented at "src/app.py:12" https://gitlab.com/group/sub/app/-/merge_requests/7#note_' in ended.text
    )


@gitlab
async def test_only_developers_open_notes_are_feedback_and_only_once(lab, wait):
    lab.open()
    lab.note("alice", "added 1 commit", system=True)
    lab.note("alice", "Old.", line=3)["notes"][0]["resolved"] = True
    lab.note("project_77_bot_1f", "Coverage: 91%")
    lab.note("coverage", "Coverage: 92%")
    lab.note("reporter", "PLANTED")
    lab.note("mallory", "PLANTED", line=4)
    thread = lab.note("alice", "Rename this.", line=12)
    first = await ready(wait)
    assert first.record["final_state"] == "1 comment" and "PLANTED" not in f"{first.record}"
    lab.note(OWN, "Done.", reply_to=thread)
    lab.approvals_left, lab.reviewers = 1, {"alice": "reviewed"}
    second = await ready(wait, first, timeout="40s")
    assert second.reason == "deadline" and 'needed from: "alice"' in second.text
    lab.approvals_left = 0
    third = await ready(wait, second)
    assert third.reason == "condition_met" and "1 thread still open" in third.text


@gitlab
async def test_a_request_for_changes_wakes_once_and_holds_ready(lab, wait):
    lab.open()
    lab.reviewers = {"alice": "requested_changes"}
    first = await ready(wait)
    assert '"alice" requested changes' in first.text
    assert (await ready(wait, first, timeout="40s")).reason == "deadline"


@gitlab
async def test_leaving_the_merge_train_is_told(lab, wait):
    lab.open()
    lab.train = "fresh"
    said = "removed this merge request from the merge train because the pipeline did not succeed"
    lab.at(40, lambda: (setattr(lab, "train", None), lab.note(OWN, said, system=True)))
    ended = await ready(wait, until="merged")
    assert ended.reason == "needs_attention" and "did not succeed" in ended.text and ended.at < 46


@gitlab
async def test_an_old_removal_does_not_come_back_as_the_train_merges_it(lab, wait):
    request = lab.open()
    lab.note(OWN, "removed this merge request from the merge train because the pipeline failed", system=True)
    lab.note(OWN, "added this merge request to the merge train at position 2", system=True)
    lab.train = "fresh"
    lab.at(30, lambda: setattr(lab, "train", "merged"))
    lab.at(70, lambda: setattr(request, "state", "merged"))
    assert (await ready(wait, until="merged")).record["final_state"] == "merged"


@pytest.mark.parametrize(("until", "reason"), [("merged", "needs_attention"), ("ready", "deadline")])
@gitlab
async def test_the_end_of_auto_merge_matters_only_to_a_wait_for_the_merge(lab, wait, until, reason):
    lab.open()
    lab.status = "not_approved"
    lab.at(20, lambda: lab.note(OWN, "aborted the automatic merge because target branch was changed", system=True))
    ended = await ready(wait, until=until, timeout="40s")
    assert ended.reason == reason and ("target branch was changed" in ended.text) == (until == "merged")


@pytest.mark.parametrize(("status", "reason"), [(403, "unknown_state"), (404, "condition_met")])
@gitlab
async def test_one_whose_role_cannot_be_read_is_not_taken_for_an_outsider(lab, wait, status, reason):
    lab.open()
    lab.note("alice", "PLANTED", line=3)
    lab.fail("/members/", status)
    ended = await ready(wait)
    assert ended.reason == reason and "PLANTED" not in ended.text


@gitlab
async def test_a_long_wait_for_people_reads_little_and_still_sees_ci_turn_red(lab, wait):
    lab.open()
    lab.status = "not_approved"
    lab.at(400, lambda: lab.pipeline(lab.branches["feature"], [Job("test", 0, "failed")]))
    ended = await ready(wait, timeout="10m")
    assert ended.reason == "terminal_failure" and ended.at < 440
    assert len(lab.requests) < 4 * lab.count("/discussions")
