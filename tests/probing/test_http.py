import asyncio
import socket
from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.fakes.job import fake_job
from tests.support.harness import wait


async def watch(home, *script, **parts):
    async with fake_job(*script) as job:
        record, text = await wait(job.definition(**parts), home=home)
    return job, record, text


def gaps(job):
    return [round(later - earlier, 1) for earlier, later in pairwise(job.times)]


@pytest.mark.parametrize(
    "answer",
    [
        (429, {"Retry-After": "90"}),
        (503, {"Retry-After": "89.5"}),
        (503, {"Date": formatdate(1000, usegmt=True), "Retry-After": formatdate(1090, usegmt=True)}),
        (503, {"Date": formatdate(1000, usegmt=True), "Retry-After": "Thursday, 01-Jan-70 00:18:10 GMT"}),
        (503, {"Date": formatdate(1000, usegmt=True), "Retry-After": "Thu Jan  1 00:18:10 1970"}),
        (429, {"Retry-After": "5, 90"}),
        (429, {"retry-after-ms": "90000"}),
        (429, {"RateLimit": '"a";r=5;t=500, "b";r=0;t=90'}),
        (429, {"RateLimit": "limit=100, remaining=0, reset=90"}),
        (429, {"X-RateLimit-Reset": "1m30s"}),
        (403, {"Date": formatdate(2e9, usegmt=True), "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "2000000090"}),
        (200, {"Retry-After": "90"}, b'{"status": "running"}'),
        {"status": "running", "again_in": 90},
    ],
)
async def test_a_requested_wait_is_a_floor_above_max_interval(tmp_path, answer):
    states = {"field": "status", "success": "done", "pending": "running", "wait_hint": "again_in"}
    job, record, _ = await watch(tmp_path, answer, "done", states=states, pacing={"interval": 1, "max_interval": 5})
    assert gaps(job) == [90]
    assert record["iterations"][0]["wait_reason"] == "retry_after"


@pytest.mark.parametrize("header", ["-1", "nan", "inf", "", "soon", "0"])
async def test_a_useless_retry_after_falls_back_to_backoff(tmp_path, header):
    job, _, _ = await watch(tmp_path, (429, {"Retry-After": header}), "done", pacing={"interval": 4})
    assert 6 <= gaps(job)[0] <= 8


async def test_a_reset_header_alone_is_no_reason_to_wait(tmp_path):
    running = (200, {"RateLimit-Remaining": "9", "RateLimit-Reset": "500"}, b'{"status": "running"}')
    job, _, _ = await watch(tmp_path, running, "done", pacing={"interval": 4})
    assert gaps(job) == [4]


async def test_retry_after_past_the_deadline_stops_without_another_probe(tmp_path):
    job, record, _ = await watch(tmp_path, (429, {"Retry-After": "3600"}), "done")
    assert (record["stop_reason"], record["next_action"]["kind"], len(job.requests)) == ("rate_limited", "schedule", 1)
    assert record["elapsed_seconds"] < 1


async def test_exponential_backoff_grows_with_jitter_up_to_its_cap(tmp_path):
    pacing = {"interval": 2, "max_interval": 30, "backoff": "exponential"}
    job, _, _ = await watch(tmp_path, *["running"] * 9, "done", pacing=pacing)
    for gap, full in zip(gaps(job), [2, 4, 8, 16, 30, 30, 30, 30, 30], strict=True):
        assert max(2, full * 0.75) <= gap <= full
    assert len(set(gaps(job)[4:])) > 1


async def test_a_last_look_just_before_the_deadline_catches_a_late_finish(tmp_path):
    finishing = lambda job, _: "done" if job.age > 55 else "running"  # noqa: E731
    job, record, _ = await watch(tmp_path, finishing, timeout="60s", pacing={"interval": "50s"})
    assert record["stop_reason"] == "condition_met"
    assert 59 < job.times[-1] < 60


async def test_the_deadline_cuts_a_hung_look_short(tmp_path):
    _, record, text = await watch(tmp_path, lambda job, _: asyncio.sleep(3600), timeout="10s")
    assert (record["stop_reason"], record["elapsed_seconds"], record["next_action"]["kind"]) == (
        "deadline",
        10,
        "diagnose",
    )
    assert "could not be seen" in text


async def test_a_timeout_is_a_failure_only_when_the_definition_says_so(tmp_path):
    _, record, _ = await watch(tmp_path, "running", budget={"timeout": 5, "timeout_is_failure": True})
    assert (record["outcome"], record["stop_reason"]) == ("failure", "deadline")


@pytest.mark.parametrize(
    ("limits", "sent"),
    [
        ({"max_polls": 4, "max_requests": 9}, 4),
        ({"max_polls": 9, "max_requests": 4}, 4),
        ({"max_cost": 0.3, "cost_per_request": 0.1, "max_requests": 9}, 3),
    ],
)
async def test_the_tightest_limit_wins_and_is_spread_over_the_timeout(tmp_path, limits, sent):
    job, record, _ = await watch(tmp_path, "running", budget={"timeout": "10m", **limits})
    assert (record["stop_reason"], len(job.requests)) == ("budget_exhausted", sent)
    assert job.times[-1] > 590


async def test_redirects_count_as_requests(tmp_path):
    hop = (302, {"Location": "/elsewhere"})
    job, record, _ = await watch(tmp_path, hop, "running", hop, "done", budget={"timeout": 60, "max_requests": 3})
    assert (record["stop_reason"], record["requests"], len(job.requests)) == ("budget_exhausted", 3, 3)


async def test_a_redirect_to_a_login_page_is_not_a_200(tmp_path):
    _, record, _ = await watch(tmp_path, (302, {"Location": "/users/sign_in"}), 200, states={"success": [200]})
    assert record["stop_reason"] == "probe_error"


async def test_a_502_or_a_lapse_restarts_the_hold_and_is_reported(tmp_path):
    script = ("done", "done", 502, "done", "running", "done")
    job, record, text = await watch(tmp_path, *script, hold_for="30s", pacing={"interval": 10})
    assert (record["stop_reason"], record["hold_lapses"]) == ("condition_met", 2)
    assert job.times[-1] - job.times[5] >= 30
    assert "restarted after 2 lapses" in text


async def test_a_success_that_has_not_lasted_by_the_deadline_is_incomplete(tmp_path):
    late = lambda job, _: "done" if job.age > 45 else "running"  # noqa: E731
    _, record, text = await watch(tmp_path, late, timeout="60s", hold_for="30s")
    assert record["outcome"] == "incomplete"
    assert "not yet for as long" in text


async def test_the_same_500_for_a_minute_is_deterministic(tmp_path):
    _, record, _ = await watch(tmp_path, (500, {}, b"KeyError: 'id'"))
    assert record["stop_reason"] == "deterministic_failure"
    assert record["polls"] >= 5
    assert record["elapsed_seconds"] >= 60


@pytest.mark.parametrize("answer", [429, 502, 503, 504, lambda job, _: (500, {}, str(job.age).encode())])
async def test_outages_are_retried_for_the_whole_budget(tmp_path, answer):
    _, record, _ = await watch(tmp_path, answer)
    assert record["stop_reason"] == "deadline"
    assert record["transient_error_count"] == record["polls"] < 40


@pytest.mark.parametrize(
    ("script", "reason", "never_seen"),
    [
        ((200, 503, 404, 404), "condition_met", None),
        ((200, 404, 200, 404, 503, 404, 404), "condition_met", None),
        ((410, 410), "condition_met", True),
        ((200, 403), "probe_error", None),
    ],
)
async def test_only_a_definite_not_found_is_gone(tmp_path, script, reason, never_seen):
    _, record, text = await watch(tmp_path, *script, states=None, until="gone")
    assert (record["stop_reason"], record["polls"], record.get("never_seen")) == (reason, len(script), never_seen)
    assert ("never seen" in text) == bool(never_seen)


async def test_changed_compares_the_field_with_the_first_good_look(tmp_path):
    script = (503, {"v": "1", "at": 1}, 503, {"v": "1", "at": 2}, {"at": 3}, {"v": "2"})
    _, record, _ = await watch(tmp_path, *script, states={"field": "v"}, until="changed")
    assert (record["stop_reason"], record["polls"], record["final_state"]) == ("condition_met", 7, "2")


async def test_changed_compares_the_body_when_no_value_is_named(tmp_path):
    _, record, _ = await watch(tmp_path, "a", "a", 502, "b", states=None, until="changed")
    assert (record["stop_reason"], record["polls"]) == ("condition_met", 5)


async def test_pending_codes_wait_for_something_to_appear(tmp_path):
    states = {"field": "status", "success": ["done"], "pending_codes": [404]}
    _, record, _ = await watch(tmp_path, 404, 404, (202, {}, b'{"status": "done"}'), "done", states=states)
    assert (record["stop_reason"], record["polls"], record["transient_errors"]) == ("condition_met", 4, [])


async def test_any_other_status_does_not_cover_an_expired_login(tmp_path):
    _, record, _ = await watch(tmp_path, 404, 401, states={"success": [200], "pending": ["*"], "failure": []})
    assert (record["stop_reason"], record["polls"]) == ("probe_error", 2)


async def test_a_refused_connection_on_loopback_is_plain_pending(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        probe = {"type": "http", "url": f"http://127.0.0.1:{unused.getsockname()[1]}/"}
        record, _ = await wait({"probe": probe, "states": {"success": 200}, "budget": {"timeout": 3}}, home=tmp_path)
    assert {iteration["classification"] for iteration in record["iterations"]} == {"pending"}
    assert (record["transient_errors"], record["next_action"]["kind"]) == ([], "diagnose")


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_localhost_is_tried_over_both_ipv4_and_ipv6(tmp_path, host):
    try:
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError:
        pytest.skip(f"this machine has no {host}")
    async with fake_job("done", host=host) as job:
        job.url = "http://localhost:" + job.url.rpartition(":")[2]
        record, _ = await wait(job.definition(), home=tmp_path)
    assert (record["stop_reason"], record["polls"]) == ("condition_met", 1)


async def test_a_page_without_the_value_is_no_baseline_for_a_change(tmp_path):
    pages = [(200, {}, page) for page in (b"maintenance", b"version 1", b"version 1", b"version 2")]
    _, record, _ = await watch(tmp_path, *pages, states={"pattern": r"version (\d+)"}, until="changed")
    assert (record["polls"], record["final_state"]) == (5, "2")


async def test_head_sees_a_change_by_the_etag(tmp_path):
    async with fake_job(*[(200, {"ETag": tag}) for tag in "aab"]) as job:
        probe = {"type": "http", "url": job.url, "method": "HEAD"}
        record, _ = await wait(job.definition(probe=probe, states=None, until="changed"), home=tmp_path)
    assert (record["stop_reason"], record["polls"]) == ("condition_met", 4)


async def test_not_modified_is_pending(tmp_path):
    _, record, _ = await watch(tmp_path, "running", 304, "done")
    assert (record["stop_reason"], record["transient_errors"]) == ("condition_met", [])
