"""An event changes when a loop looks, and nothing else."""

import asyncio
import base64
import hmac
import json
from unittest.mock import patch

import pytest

from fable_loop.api.webhooks import BadSignature
from fable_loop.core.topics import Repository, topics_of_event, topics_of_url
from fable_loop.probing import event_watcher
from tests.fakes.github import FakeGitHub, Job
from tests.fakes.job import fake_job
from tests.fakes.reviews import ReviewedGitHub
from tests.fakes.webhooks import events_of, github_event, receiver, sending, signed
from tests.providers.forges import scripted
from tests.providers.test_github_cost import ten_minutes_six_jobs
from tests.support.harness import open_service
from tests.support.harness import wait as wait_on
from tests.support.virtual import run_virtual, wall_time

github = scripted(FakeGitHub)


def one_job(hub, end):
    sha = hub.push("feature")
    hub.pull(7, "feature")
    return hub.run(sha, jobs=[Job("test", end=end)], event="pull_request")


def finished(hub, run):
    return github_event(hub.repo, "workflow_run", run.sha)


def busy_elsewhere(hub, until):
    return [(at, github_event(hub.repo, "workflow_run", "f" * 40)) for at in range(0, until, 7)]


def looks(hub, start, end):
    return sorted({round(served.at, 1) for served in hub.requests if start <= served.at < end})


@github
async def test_a_ten_minute_wait_ends_within_half_a_second_for_no_more_quota(hub, wait):
    async with FakeGitHub() as polled:
        ten_minutes_six_jobs(polled)
        await type(wait)(polled, wait.folder / "polled")(pr=7)
    hub.began += hub.now
    ten_minutes_six_jobs(hub)
    async with sending(hub, wait.folder / "home", events_of(hub, hub.runs[-1]), late=0.01):
        ended = await wait(pr=7)
    assert ended.reason == "condition_met" and 600 <= ended.at < 600.5
    assert hub.quota_used <= polled.quota_used and len(hub.requests) < len(polled.requests)


@github
async def test_a_burst_of_false_events_costs_two_looks_and_decides_nothing(hub, wait):
    run = one_job(hub, end=500)
    async with sending(
        hub, wait.folder / "home", [(0, busy_elsewhere(hub, 1)[0][1])] + [(50, finished(hub, run))] * 200
    ):
        ended = await wait(pr=7, timeout="70s")
    first, second = looks(hub, 50, 54)
    assert ended.reason == "deadline" and first <= 50.2 and second - first == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(("lag", "within"), [(1.5, 1), (9, 5)])
@github
async def test_an_api_that_lags_its_event_is_asked_again(hub, wait, lag, within):
    run = one_job(hub, end=100)
    async with sending(hub, wait.folder / "home", [*busy_elsewhere(hub, 200), (100 - lag, finished(hub, run))]):
        assert 100 <= (await wait(pr=7)).at < 100 + within


@github
async def test_polling_slows_while_events_arrive_finds_what_they_miss_and_recovers(hub, wait):
    one_job(hub, end=520)
    async with sending(hub, wait.folder / "home", busy_elsewhere(hub, 120)):
        ended = await wait(pr=7)
    assert len(looks(hub, 60, 360)) == 10 and len(looks(hub, 460, 520)) >= 12 and ended.at < 525


@github
async def test_a_change_that_no_event_told_of_ends_the_slow_polling(hub, wait):
    run = one_job(hub, end=200)
    hub.check(run.sha, Job("scan", end=50, appears=0))
    async with sending(hub, wait.folder / "home", busy_elsewhere(hub, 1)):
        await wait(pr=7)
    assert len(looks(hub, 10, 50)) <= 2 and len(looks(hub, 100, 160)) >= 12


@github
async def test_events_that_are_not_about_ci_do_not_slow_polling(hub, wait):
    one_job(hub, end=100)
    push = {"ref": "refs/heads/other", "repository": {"full_name": hub.repo}}
    async with sending(hub, wait.folder / "home", [(at, push) for at in range(0, 100, 5)]):
        await wait(pr=7)
    assert len(looks(hub, 30, 90)) >= 12


@github
async def test_a_named_check_and_a_new_push_are_heard_of_at_once(hub, wait):
    sha = hub.push("feature")
    hub.pull(7, "feature")
    run = hub.run(sha, jobs=[Job("lint", end=50), Job("test", end=500)], event="pull_request")
    hub.push("feature", at=100)
    pushed = {"action": "synchronize", "pull_request": {"number": 7}, "repository": {"full_name": hub.repo.upper()}}
    async with sending(hub, wait.folder / "home", [*events_of(hub, run), (100, pushed)], late=0.01):
        named, whole = await asyncio.gather(wait(pr=7, checks="lint"), wait(pr=7))
    assert named.reason == "condition_met" and named.at < 50.5
    assert whole.reason == "superseded" and whole.at < 100.5


@pytest.mark.parametrize("more", [{"review": {"id": 1}}, {}])
@scripted(ReviewedGitHub)
async def test_a_wait_on_a_pull_request_looks_when_it_is_reviewed_or_changed(hub, wait, more):
    hub.open(end=5)
    hub.needs_approval = True
    hub.at(63, lambda: hub.review("alice", "APPROVED"))
    event = {"pull_request": {"number": 7}, "repository": {"full_name": hub.repo}, **more}
    async with sending(hub, wait.folder / "home", [(63, event)]):
        ended = await wait(pr=7, reviews=True, until="ready")
    assert ended.reason == "condition_met" and looks(hub, 63, 63.2)


@scripted(ReviewedGitHub)
async def test_what_an_event_brought_is_confirmed_without_waiting_out_a_long_interval(hub, wait):
    hub.open()
    hub.needs_approval = True
    hub.at(63, lambda: hub.review("alice", "APPROVED"))
    event = {"pull_request": {"number": 7}, "repository": {"full_name": hub.repo}, "review": {"id": 1}}
    probe, home = {"type": "github", "repo": hub.repo, "pr": 7}, wait.folder / "home"
    definition = {"probe": probe, "until": "ready", "budget": {"timeout": "2h"}, "pacing": {"interval": "10m"}}
    async with sending(hub, home, [(63, event)]):
        record, _ = await wait_on(definition, home=home, environ=hub.environ)
    assert record["stop_reason"] == "condition_met" and hub.now < 70


@github
async def test_a_reply_that_was_shared_before_the_event_does_not_answer_it(hub, wait):
    async def join(after):
        await asyncio.sleep(after)
        return await wait(pr=7)

    run = one_job(hub, end=100)
    async with sending(hub, wait.folder / "home", events_of(hub, run), late=0.01):
        first, _ = await asyncio.gather(join(0), join(99.5))
    assert first.at < 100.5


@github
async def test_events_do_not_shorten_a_wait_that_the_forge_asked_for(hub, wait):
    run = one_job(hub, end=50)
    hub.fail("", 429, headers={"Retry-After": "120"}, times=1, start=20)
    async with sending(hub, wait.folder / "home", [(at, finished(hub, run)) for at in range(0, 200, 3)]):
        ended = await wait(pr=7)
    assert ended.reason == "condition_met" and not looks(hub, 24, 140)


@github
async def test_a_badly_signed_event_causes_no_look(hub, wait):
    run = one_job(hub, end=100)
    async with sending(hub, wait.folder / "home", busy_elsewhere(hub, 100)), receiver(wait.folder / "home") as hooks:
        waiting = asyncio.create_task(wait(pr=7))
        await asyncio.sleep(45)
        with pytest.raises(BadSignature):
            hooks.receive("ci", *signed(finished(hub, run), "another-secret"))
        await waiting
    assert not looks(hub, 45, 55)


def test_a_standard_event_wakes_the_http_wait_whose_address_has_its_id(tmp_path):
    key = b"0123456789abcdef01234567"

    async def play():
        async with fake_job("running", "done") as job, receiver(tmp_path, "standard", secret) as hooks:
            definition = job.definition(pacing={"interval": "5m"}, budget={"timeout": "1h"})
            definition["probe"]["url"] += "?batch=batch_42"
            waiting, began = asyncio.create_task(wait_on(definition, home=tmp_path)), wall_time()
            for batch in ("batch_41", "batch_42"):
                await asyncio.sleep(20)
                body, sent = json.dumps({"id": "evt_1", "data": {"id": batch}}).encode(), str(int(wall_time()))
                signature = base64.b64encode(hmac.digest(key, f"m.{sent}.".encode() + body, "sha256")).decode()
                headers = {"webhook-id": "m", "webhook-timestamp": sent, "webhook-signature": f"v1,{signature}"}
                hooks.receive("ci", headers, body)
            record, _ = await waiting
            assert record["stop_reason"] == "condition_met" and 40 <= wall_time() - began < 40.5

    secret = f"whsec_{base64.b64encode(key).decode()}"
    run_virtual(play())


def test_one_watcher_reads_the_store_for_all_the_loops_of_a_process(tmp_path):
    async def play():
        async with fake_job("running") as job, receiver(tmp_path), open_service(tmp_path) as service:
            definition = job.definition(pacing={"interval": 4}, budget={"timeout": 10})
            loops = []
            for number in range(20):
                probe = {**definition["probe"], "url": f"{definition['probe']['url']}?n={number}"}
                loops.append(await service.define({**definition, "probe": probe}, service.asker()))
            await asyncio.gather(*map(service.run, loops))

    with patch.object(event_watcher, "events_version", wraps=event_watcher.events_version) as read:
        run_virtual(play())
    assert 80 <= read.call_count <= 120


LAB, TEA = Repository("gitlab", "group/sub/app"), Repository("gitea", "octo/app")
PROJECT, REPOSITORY = {"project": {"path_with_namespace": LAB.name}}, {"repository": {"full_name": TEA.name}}


@pytest.mark.parametrize(
    ("kind", "payload", "topics"),
    [
        (
            "gitlab",
            {"object_kind": "pipeline", "object_attributes": {"sha": "a"}, "merge_request": {"iid": 7}, **PROJECT},
            [LAB.checks(), LAB.commit("a"), LAB.pull_checks(7)],
        ),
        (
            "gitlab",
            {"object_kind": "build", "sha": "a", "ref": "main", "build_status": "failed", **PROJECT},
            [LAB.checks(), LAB.commit("a")],
        ),
        ("gitlab", {"object_kind": "build", "sha": "a", "build_status": "running", **PROJECT}, [LAB.checks()]),
        ("gitlab", {"object_kind": "merge_request", "object_attributes": {"iid": 7}, **PROJECT}, [LAB.pull(7)]),
        ("gitlab", {"object_kind": "note", "merge_request": {"iid": 7}, **PROJECT}, [LAB.reviews(7)]),
        ("gitlab", {"object_kind": "push", "ref": "refs/heads/a/b", **PROJECT}, [LAB.branch("a/b")]),
        ("gitea", {"sha": "a", "state": "success", **REPOSITORY}, [TEA.checks(), TEA.commit("a")]),
        ("gitea", {"run": {"commit_sha": "a", **REPOSITORY}}, [TEA.checks(), TEA.commit("a")]),
        ("gitea", {"pull_request": {"number": 7}, "review": None, **REPOSITORY}, [TEA.pull(7)]),
        ("gitea", {"pull_request": {"number": 7}, "review": {"type": "x"}, **REPOSITORY}, [TEA.reviews(7)]),
        *(
            ("standard", {"type": "job.done", "data": data}, [*topics_of_url("https://host/7").news])
            for data in ({"jobID": 7}, {"job": {"uuid": "7"}}, {"id": "batches/7", "paid": True})
        ),
        ("github", {"zen": "A ping.", **REPOSITORY}, []),
        *((kind, odd, []) for kind in ("github", "gitlab", "standard") for odd in (None, [], {"sha": {}, "data": 1})),
    ],
)
def test_each_kind_of_event_names_what_it_concerns(kind, payload, topics):
    assert topics_of_event(kind, payload) == topics
