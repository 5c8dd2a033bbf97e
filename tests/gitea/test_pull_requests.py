"""`wait_for_pr` against the real server."""

import pytest

from tests.gitea.server import SCOPES, new_token
from tests.support.clients import loop_id_in

pytestmark = pytest.mark.real_time


async def green_pull(repo, **rules):
    await repo.push({"sum.py": "one\n"})
    if rules:
        await repo.api("POST", "branch_protections", {"rule_name": "main", **rules})
    await repo.status(await repo.push({"sum.py": "two\n"}, branch="fix/it"), "test", "success")
    return await repo.open_pull("fix/it")


async def test_it_is_seen_through_a_request_for_changes_an_approval_and_the_merge(repo, ask, tmp_path):
    number = await green_pull(repo, required_approvals=1)
    reviewer, outsider = await repo.collaborator(), await repo.collaborator("read")
    # Not an admin's, so it can read neither the rules nor people's permissions.
    token = {"GITEA_TOKEN": await new_token(repo.url, await repo.collaborator(), *SCOPES)}
    await repo.api("POST", f"pulls/{number}/requested_reviewers", {"reviewers": [reviewer]})
    await repo.review(number, outsider, "APPROVED", "Words of an outsider")
    _, text = await ask("wait_for_pr", token, timeout="1m")
    assert text.startswith("TIMEOUT") and "approval is needed from" in text and reviewer in text
    assert not any(b"Words of an outsider" in file.read_bytes() for file in (tmp_path / "home").rglob("*.*"))

    finding = {"path": "sum.py", "new_position": 1, "body": "This drops the carry"}
    await repo.review(number, reviewer, "REQUEST_CHANGES", "Please add a test", [finding])
    reason, text = await ask("wait_for_pr", token)
    assert reason == "needs_attention"
    assert all(part in text for part in ("Please add a test", "This drops the carry", "sum.py:1"))

    await repo.review(number, reviewer, "APPROVED", "LGTM")
    reason, text = await ask("wait_for_pr", token, after=loop_id_in(text))
    assert reason == "condition_met" and reviewer in text and "1 thread still open" in text

    await repo.api("POST", f"pulls/{number}/merge", {"Do": "merge"})
    assert (await ask("wait_for_pr", token, until="merged"))[0] == "condition_met"


async def test_a_draft_is_no_conflict_and_a_conflict_is_told(repo, ask):
    number = await green_pull(repo)
    await repo.api("PATCH", f"pulls/{number}", {"title": "WIP: Change"})
    reason, text = await ask("wait_for_pr")
    assert reason == "blocked" and "draft" in text
    await repo.api("PATCH", f"pulls/{number}", {"title": "Change"})
    await repo.git("checkout", "main")
    await repo.push({"sum.py": "three\n"})
    reason, text = await ask("wait_for_pr", pr=number)
    assert reason == "needs_attention" and "merge conflict" in text


async def test_a_branch_that_must_be_up_to_date_is_ready_only_once_it_is(repo, ask):
    number = await green_pull(repo, block_on_outdated_branch=True, enable_push=True)
    await repo.git("checkout", "main")
    await repo.push()
    reason, text = await ask("wait_for_pr", pr=number)
    assert reason == "needs_attention" and "behind its base" in text
    await repo.git("checkout", "fix/it")
    await repo.git("rebase", "main")
    await repo.status(await repo.push(), "test", "success")
    assert (await ask("wait_for_pr", pr=number))[0] == "condition_met"


async def test_someone_elses_unsent_review_hides_no_later_page(repo, ask):
    number = await green_pull(repo)
    reviewer = await repo.collaborator()
    token = {"GITEA_TOKEN": await new_token(repo.url, reviewer, *SCOPES)}
    await repo.review(number, "root", "PENDING", "Not sent")
    for _ in range(4):
        await repo.review(number, reviewer, "APPROVED")
    await repo.review(number, reviewer, "REQUEST_CHANGES", "On second thought")
    assert len(await repo.api("GET", f"pulls/{number}/reviews?page=1", user=reviewer)) == 4
    reason, text = await ask("wait_for_pr", token)
    assert reason == "needs_attention" and "On second thought" in text and "Not sent" not in text
