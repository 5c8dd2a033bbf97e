"""Gitea on recorded replies, and Forgejo by its source's field names. `tests/gitea` runs the real server."""

import pytest

from fable_loop.providers.forge.hosts import forges
from tests.fakes.gitea import FakeGitea
from tests.providers.forges import checkout, scripted
from tests.providers.test_checkout import pin

on_gitea = scripted(FakeGitea)
HOME = {"GITEA_HOST": "https://code.example:3000/git/"}


@on_gitea
async def test_a_job_and_the_status_that_mirrors_it_are_one_check(tea, wait):
    ending = await wait(pr=1)
    assert ending.reason == "condition_met" and "2 checks passed" in ending.text


@on_gitea
async def test_a_red_status_on_a_later_page_fails_it_though_it_links_to_a_green_run(tea, wait):
    tea.page_size = 2
    tea.status("coverage", "failure", target_url=tea.statuses[0]["target_url"])
    assert (await wait(pr=1)).reason == "terminal_failure"
    assert (await wait(pr=1, checks=["CI / test"])).reason == "condition_met"


@on_gitea
async def test_a_scheduled_run_that_is_called_a_push_hides_no_failure(tea, wait):
    tea.runs[0]["event"] = "push"
    tea.runs.append({**tea.runs[0], "id": 900, "html_url": "/runs/9", "actor": {"id": -2, "login": "gitea-actions"}})
    tea.runs[0]["conclusion"] = tea.jobs[0]["conclusion"] = "failure"
    tea.statuses.clear()
    ending = await wait(pr=1)
    assert ending.reason == "terminal_failure" and "(schedule)" in ending.text


@on_gitea
async def test_a_number_that_is_one_runs_id_and_anothers_link_is_not_guessed_at(tea, wait):
    tea.replies[f"actions/runs/{tea.runs[0]['id']}"] = tea.runs[0]
    tea.replies["actions/runs/1"] = {**tea.runs[0], "id": 1, "html_url": "/runs/7", "conclusion": "failure"}
    assert (await wait(run_id=1)).reason == "probe_error"
    assert (await wait(url=f"{tea.url}/o/r/actions/runs/1")).reason == "condition_met"


@pytest.mark.parametrize(
    ("state", "description", "reason"),
    [
        ("failure", "Has been cancelled", "target_cancelled"),
        ("success", "Has been skipped", "nothing_ran"),
        ("success", "Successful in 2s", "condition_met"),
        ("new-word", "", "unknown_state"),
    ],
)
@on_gitea
async def test_statuses_decide_on_a_server_that_lists_no_runs(tea, wait, state, description, reason):
    del tea.replies["actions/runs"]
    for status in tea.statuses:
        status.update(status=state, description=description)
    assert (await wait(pr=1)).reason == reason


@pytest.mark.parametrize("lists_jobs", [True, False])
@pytest.mark.parametrize(
    ("state", "status", "reason"),
    [
        ("success", "success", "condition_met"),
        ("failure", "failure", "terminal_failure"),
        ("blocked", "pending", "blocked"),
    ],
)
@on_gitea
async def test_forgejos_runs_are_read_with_or_without_their_jobs(tea, wait, lists_jobs, state, status, reason):
    kept = {name: tea.runs[0][name] for name in ("id", "html_url", "event")}
    tea.runs[0] = {**kept, "commit_sha": tea.sha, "workflow_id": "ci.yml", "status": state, "need_approval": True}
    del tea.replies[tea.jobs_path]
    if lists_jobs:
        tea.replies[tea.jobs_path] = [{"id": job["id"], "name": job["name"], "status": state} for job in tea.jobs]
    for each in tea.statuses:
        each["status"] = status
    assert (await wait(pr=1)).reason == reason


@pytest.mark.parametrize(
    ("first", "reason", "words"),
    [("waiting", "blocked", "awaits approval"), ("queued", "deadline", 'waits for a runner labelled "linux"')],
)
@on_gitea
async def test_a_forks_queued_run_awaits_approval_or_a_runner(tea, wait, first, reason, words):
    tea.pull["head"]["repo"] = {"full_name": "newcomer/r"}
    tea.runs[0]["status"], tea.jobs[0]["status"], tea.jobs[1]["status"] = "queued", first, "waiting"
    for status in tea.statuses:
        status["status"] = "pending"
    ending = await wait(pr=1, timeout="30s")
    assert ending.reason == reason and words in ending.text


@on_gitea
async def test_a_moment_of_working_out_whether_it_merges_is_no_conflict(tea, wait):
    tea.pull["mergeable"] = False
    assert "merge conflict" in (await wait(pr=1, until="ready")).text
    tea.at(tea.now + 15, lambda: tea.pull.update(mergeable=True))
    assert (await wait(pr=1, until="ready")).reason == "condition_met"


@on_gitea
async def test_a_wait_for_the_merge_is_told_that_auto_merge_was_cancelled(tea, wait):
    events = tea.replies["issues/1/timeline"] = [{"id": 1, "type": "pull_scheduled_merge"}]
    tea.at(20, lambda: events.append({"id": 2, "type": "pull_cancel_scheduled_merge"}))
    assert (await wait(pr=1, until="merged", reviews=True)).record["final_state"] == "auto-merge turned off"


@on_gitea
async def test_feedback_and_a_conflict_are_one_answer(tea, wait):
    tea.pull["mergeable"] = False
    tea.review("COMMENT", "Why?")
    assert (await wait(pr=1, until="ready")).record["final_state"] == "1 comment, merge conflict"


@on_gitea
async def test_the_time_to_work_out_whether_it_merges_starts_again_with_a_push(tea, wait):
    tea.pull["mergeable"], new = False, "b" * 40
    tea.replies[f"commits/{new}/status"] = {}
    tea.at(20, lambda: tea.pull["head"].update(sha=new))
    tea.at(45, lambda: tea.pull.update(mergeable=True))
    assert (await wait(pr=1, until="ready")).reason == "condition_met"


@on_gitea
async def test_a_page_that_an_unsent_review_left_short_is_not_the_last(tea, wait):
    tea.page_size = 2
    tea.review("PENDING")
    tea.review("REQUEST_CHANGES", "No.")
    assert "> No." in (await wait(pr=1, until="ready")).text
    tea.review("APPROVED")
    assert (await wait(pr=1, until="ready")).reason == "condition_met"


@on_gitea
async def test_one_whose_role_cannot_be_read_is_not_taken_for_an_outsider(tea, wait):
    tea.replies["issues/1/comments"] = [{"id": 1, "user": {"id": 9, "login": "bob"}, "body": "Wait."}]
    assert (await wait(pr=1, until="ready")).reason == "unknown_state"
    tea.replies["assignees"] = []
    assert (await wait(pr=1, until="ready")).reason == "condition_met"


@pytest.mark.parametrize(
    ("change", "is_ready"),
    [({}, True), ({"official": False}, False), ({"dismissed": True}, False), ({"stale": True}, False)],
)
@on_gitea
async def test_only_an_approval_that_gitea_counts_makes_it_ready(tea, wait, change, is_ready):
    tea.base.update(protected=True, required_approvals=1)
    tea.replies["branch_protections/main"] = {"ignore_stale_approvals": True}
    tea.reviews[0].update(change)
    ending = await wait(pr=1, until="ready", timeout="1m")
    assert (ending.reason == "condition_met", "approval is needed" in ending.text) == (is_ready, not is_ready)


@pytest.mark.parametrize(
    ("written", "environ", "meant"),
    [
        ("https://codeberg.org/o/r/actions/runs/9/jobs/0", {}, {"run_id": 9, "run_is_linked": True}),
        ("https://forgejo.example/o/r/commits/branch/fix/it", {}, {"ref": "fix/it"}),
        ("https://code.example/o/r/pulls/3/files", {}, {"pr": 3}),
        ("https://code.example/o/r/src/tag/v1", {}, {"ref": "v1"}),
        ("https://code.example:3000/git/o/r/actions/runs/9", HOME, {"run_id": 9}),
        ("o/r#3", HOME, {"pr": 3, "host": "code.example:3000"}),
    ],
)
def test_its_links_are_told_from_githubs_by_host_or_form(tmp_path, written, environ, meant):
    target = pin(tmp_path, environ, url=written).as_json()
    assert target.items() >= {"type": "gitea", "repo": "o/r", **meant}.items()


def test_an_ssh_remote_finds_its_server(tmp_path):
    checkout(tmp_path, "ssh://git@code.example:2222/o/r.git")
    target = pin(tmp_path, HOME, url="o/r#3")
    assert forges()[target.type].endpoint(target.host, HOME).api == "https://code.example:3000/git/api/v1"


@pytest.mark.parametrize(
    ("host", "environ", "tokens"),
    [
        ("codeberg.org", {}, ()),
        ("codeberg.org", {**HOME, "FORGEJO_HOST": "codeberg.org"}, ("FORGEJO_TOKEN",)),
        ("code.example:3000", {**HOME, "FORGEJO_HOST": "codeberg.org"}, ("GITEA_TOKEN",)),
        ("code.example:4000", HOME, ()),
        ("gitea.example", HOME, ()),
    ],
)
def test_a_token_belongs_only_to_the_host_that_its_own_variable_names(host, environ, tokens):
    assert forges()["gitea"].endpoint(host, environ).token_names == tokens
