"""Success needs evidence from the target itself, and each way to a false one has an honest twin."""

import itertools
import json

import anyio
import pytest

from fable_loop.core.errors import Refusal
from fable_loop.providers.registry import read_definition
from tests.fakes.job import fake_job
from tests.faults.raw import definition, endless, head, raw_server, whole
from tests.support.clients import connected
from tests.support.harness import wait

HTML, XML = {"Content-Type": "text/html"}, {"Content-Type": "application/xml"}
UP, JOB = {"success": [200]}, {"preset": "http-202"}
ALL_DONE = {"field": "jobs[].status", "success": ["done"], "pending": ["running"], "failure": ["failed"]}
MET, FAILED = "condition_met", "terminal_failure"
PASSWORD_FORM = '<form method="post"><input name="u"><input type="password" name="p"></form>'
TEXTS = {
    "id=7&status=failed&reason=no+room": FAILED,
    "id=7&error=no%20room": FAILED,
    "id=7&status=running": "deadline",
    "job=7 state=cancelled by=ann": "target_cancelled",
    "Job 7\r\nStatus: Failed\r\nTook: 3s": FAILED,
    "Job 7 has failed after 3 attempts. " + "See the log. " * 300: FAILED,
    "Traceback (most recent call last):\n" + "  File x\n" * 300: FAILED,
    "reading\nwriting\nERROR no room": FAILED,
    "Something went wrong": FAILED,
    "[ERROR] no room": FAILED,
    "success=0": FAILED,
    "The job was cancelled by Ann": "target_cancelled",
    "Job 7 is still running": "deadline",
    "Your export is ready: https://example.com/a?id=7&state=abc": MET,
    "[INFO] reading\n[INFO] wrote 3 rows": MET,
    "id=7&status=done&error=&failed=0": MET,
    "status=ok&errors=0": MET,
    "No tests failed.": MET,
    "Status: complete\nErrors: none": MET,
    "Attempt 1 failed: no room\nDone": MET,
    "id,status\n1,done\n2,failed": MET,
    "Error handling guide\n" + "Read on.\nerror: an example\n" * 300: MET,
}
SHELL = '<div id="root"></div><noscript>Turn on JavaScript</noscript><script src="/main.js"></script>'


def page(body, title="Acme"):
    return 200, HTML, f"<!DOCTYPE html><html><head><title>{title}</title></head><body>{body}</body></html>".encode()


async def watch(home, *script, timeout=60, **parts):
    async with fake_job(*script) as job:
        record, text = await wait(job.definition(timeout, pacing={"interval": 10}, **parts), home=home)
    return job, record, text


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (page(PASSWORD_FORM), "probe_error"),
        (page("<h1>502 Bad Gateway</h1>"), "deadline"),
        ({"error": "no room"}, FAILED),
        ({"errors": [{"message": "no room"}]}, FAILED),
        ({"data": {"errorCode": 28}}, FAILED),
        ({"job": {"phase": "Errored"}}, FAILED),
        ({"job": {"phase": "Melted"}}, "unknown_state"),
        ({"jobs": [{"status": "done"}, {"status": "CREATE_FAILED"}]}, FAILED),
        ({"runtimeStatus": "Failed"}, FAILED),
        ({"runtimeStatus": "Terminated"}, "target_cancelled"),
        ({"status": "completed", "conclusion": "failure"}, FAILED),
        ({"status": "completed", "conclusion": "action_required"}, "unknown_state"),
        ({"status": "finished", "exit_code": 137}, FAILED),
        ({"success": False}, FAILED),
        ({"done": False, "success": False}, "deadline"),
        ({"properties": {"provisioningState": "Creating"}}, "deadline"),
        ((200, XML, b'<?xml version="1.0"?><job xmlns="urn:x"><Status>Failed</Status></job>'), FAILED),
        ((200, XML, b'<job state="running"/>'), "deadline"),
        ((200, XML, b"<Error><Code>InternalError</Code></Error>"), FAILED),
        ((200, XML, b"<job><status>done</status"), "unknown_state"),
        ((200, XML, b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "unknown_state"),
        ((200, {}, b"FAILED\n"), FAILED),
        ((303, {"Location": "/login?next=/jobs/42"}), "probe_error"),
        ({"status": "completed", "result": "partiallySucceeded"}, FAILED),
        ({"status": "done", "hasErrors": True}, FAILED),
        ({"status": "done", "failedReason": "no room"}, FAILED),
        ({"status": "done", "result": "3 failed, 0 errors"}, FAILED),
        ({"code": 500, "message": "no room"}, FAILED),
        ({"message": "Internal server error"}, FAILED),
        ({"id": 7, "percentComplete": 40}, "deadline"),
        ((200, {}, b"Error: there is no room left on the device for this export, so try again later"), FAILED),
        (page("<h1>Export failed</h1>"), FAILED),
        (page("<h1>Processing</h1>"), "deadline"),
        (page('<meta http-equiv="refresh" content="0; url=/login">'), "probe_error"),
        ((200, {"Content-Type": "application/problem+json"}, b'{"title": "Out of credit"}'), "unknown_state"),
        ({"detail": "Authentication credentials were not provided."}, "unknown_state"),
        ({"message": "Missing Authentication Token"}, "unknown_state"),
        ({"detail": "Not found."}, "unknown_state"),
        ((200, {}, b"Unauthorized"), "unknown_state"),
        ((200, {}, b'[{"id": 1, "status": "done"}, {"id": 2, "status": "failed"}]'), FAILED),
        ((200, {}, b'[{"state": "done"}, {"state": "running"}]'), "deadline"),
        ((200, {}, b'[{"status": "done"}, {"status": "done", "error": null}]'), MET),
        ((200, {}, b'[{"status": "shipped"}, {"status": "cancelled"}, {"state": "CA"}]'), MET),
        ({"detail": "Your credentials were rotated."}, MET),
        ({"id": 7, "title": "Error budgets"}, MET),
        ({"id": 7, "progress": 100}, MET),
        ({"status": "done", "progress": 40}, MET),
        ({"status": "done", "result": "12 passed, 0 failed", "error_message": "No errors found"}, MET),
        ({"status": "done", "result": "errors.csv", "errors": {"href": "/jobs/42/errors"}, "error_code": "0000"}, MET),
        (page("<h1>Sign-in activity for March</h1>", "Login report"), MET),
        ({"result": "Error handling guide"}, MET),
        *(({"result": f"Error {why}"}, FAILED) for why in ("generating report", "out of memory", "rate exceeded")),
        ({"errors": [{"row": 1}]}, FAILED),
        ({"status": "done", "errors": [500]}, FAILED),
        ({"finished": True, "passed": False}, FAILED),
        ({"video": {"state": "transcoding"}}, "deadline"),
        ((200, XML, b"<result success='false'/>"), FAILED),
        ((200, {}, b"Job failed: no room"), FAILED),
        ({"status": "done", "payment_status": "pending", "input": {"error": "a sample"}}, MET),
        ({"status": "done", "steps": [{"status": "done"}, {"status": "skipped"}]}, MET),
        ({"status": "done", "steps": [{"status": "running"}]}, "deadline"),
        ({"status": "completed", "conclusion": "skipped"}, "unknown_state"),
        ({"status": "ok", "video": {"status": "processing"}}, "deadline"),
        ({"status": "done", "error": {"code": "NONE", "message": "Nothing went wrong"}}, MET),
        ({"status": "done", "error": {"code": 0, "message": "Connection refused"}}, FAILED),
        ({"status": "done", "failure_reason": "FAILURE_REASON_UNSPECIFIED", "error_msg": "request succeeded"}, MET),
        ({"status": "done", "result": {"error": 0.05, "errors": [{"row": 4}, {"severity": "warning"}]}}, MET),
        ({"id": 7, "statusDetail": "Failed"}, FAILED),
        ({"status": "done", "jobResult": "FAILURE"}, FAILED),
        ({"id": 7, "disposition": "FAILED"}, FAILED),
        ({"status_message": "The export failed because there is no room left on the device that holds it"}, FAILED),
        ({"status": "done", "statusDetail": "Processing", "statusMessage": "Retried 2 failed uploads, all well"}, MET),
        ({"status": "done", "search_result": "Error 404 explained"}, MET),
        ({"id": 7, "statusText": "Your file is at /a.csv", "last_result": "failed"}, MET),
        *(((200, {}, text.encode()), reason) for text, reason in TEXTS.items()),
        (page('<a href="/go"><img src="g.png"> Continue with Google</a>'), "probe_error"),
        (204, MET),
        ((303, {"Location": "/results/42"}), MET),
        ({"error": None, "errors": [], "rows": 3}, MET),
        ({"status": "Succeeded", "error": {"code": 0, "message": ""}, "errors": 2, "last_error": "retried"}, MET),
        ({"name": "Ann", "address": {"state": "CA"}, "orders": [{"status": "cancelled"}], "result": 202}, MET),
        ((200, XML, b"<job><status>Completed</status><error/></job>"), MET),
        ((200, {}, b'{"row": 1}\n{"row": 2}\n'), MET),
        ((200, {}, b"%PDF-" + b"\xff" * 6 * 2**20), MET),
        (page('<h1>Sales report</h1><a href="/login">Log in</a>'), MET),
    ],
    ids=lambda value: str(value)[:70],
)
async def test_after_a_202_only_a_reply_that_does_not_contradict_it_is_success(tmp_path, answer, reason):
    _, record, text = await watch(tmp_path, 202, answer, states=JOB)
    assert record["stop_reason"] == reason, text


@pytest.mark.parametrize(
    ("states", "document", "reason"),
    [
        ({"field": "status", "success": "completed"}, {"status": "completed", "conclusion": "failure"}, FAILED),
        ({"field": "job.state", "success": "done"}, {"job": {"state": "done", "error": {"code": 7}}}, FAILED),
        (ALL_DONE, {"jobs": [{"status": "done"}, {"status": "done", "result": "aborted"}]}, "target_cancelled"),
        ({"field": "status", "success": "completed"}, {"status": "completed", "conclusion": "neutral"}, MET),
        ({"field": "job.state", "success": "done"}, {"job": {"state": "done"}, "other": {"error": "x"}}, MET),
        ({"field": "status", "success": ["done", "failed"]}, {"status": "failed", "error": "no room"}, MET),
        ({"field": "status", "success": "done", "require": "error != 'fatal'"}, {"status": "done", "error": "x"}, MET),
        ({"field": "version", "success": "2.0"}, {"version": "2.0", "license_status": "expired"}, MET),
        ({"field": "up", "success": False}, {"up": False, "error": "refused"}, MET),
        ({"field": "status", "success": "done"}, {"status": "done", "result": {"status": "failed"}}, FAILED),
        ({"field": "status", "success": "done"}, {"status": "done", "result_state": "FAILED"}, FAILED),
        ({"field": "status", "success": "done"}, {"status": "done", "result": {"errors": [], "failed": 0}}, MET),
        (UP, {"status": "ok", "errors": {"4xx": 10, "5xx": 3}}, MET),
        (UP, {"errors": [{"title": "TypeError"}], "total": 1}, MET),
        (UP, {"errors": [{"message": "no database"}], "data": None}, "deadline"),
        (UP, {"status": "failed"}, FAILED),
        (UP, {"status": "DOWN"}, "deadline"),
        (UP, {"error": "no database"}, "deadline"),
        (UP, {"status": "running", "errors": 3, "checks": {"cache": {"status": "error"}}}, MET),
        ({"success": [200], "pending": [202]}, {"job": {"status": "running"}}, "deadline"),
    ],
    ids=str,
)
async def test_what_stands_beside_a_success_can_contradict_it(tmp_path, states, document, reason):
    _, record, text = await watch(tmp_path, document, states=states)
    assert (record["stop_reason"], "The same reply says" in text) == (reason, reason != MET), text


@pytest.mark.parametrize(
    ("path", "answer", "reason"),
    [
        ("/gate", page(PASSWORD_FORM), "probe_error"),
        ("/u/1", page('<form><input name="email"><button>Next</button></form>', "Sign in to Acme"), "probe_error"),
        ("/x", page('<form><input type="hidden" name="SAMLRequest" value="a"></form>'), "probe_error"),
        ("/auth?client_id=a&redirect_uri=b", page('<div id="root"></div>'), "probe_error"),
        ("/app/", page(f'<a href="/login">Log in</a><script>const form = `{PASSWORD_FORM}`</script>'), MET),
        ("/s", page('<form><input type="email"><input type="submit" value="Log in"></form>'), "probe_error"),
        ("/g", page(f'{PASSWORD_FORM}<a href="/out">Log out</a>', "Acme login"), "probe_error"),
        ("/g", page(f'{PASSWORD_FORM}<form><input type="password"><input type="password"></form>'), "probe_error"),
        ("/en/", page(f"<header>{PASSWORD_FORM}</header><h1>Shop</h1>"), MET),
        ("/home", page('<form><input name="q"><button>Search</button></form><button>Log in</button>'), MET),
        ("/docs", page("<h1>How to add login to your app</h1>"), MET),
        ("/gate?next=/jobs/42", page(SHELL), "probe_error"),
        ("/gate?rd=%2Fjobs%2F42", page('<h1>Acme</h1><a href="/oauth2/start">Go on</a>'), "probe_error"),
        ("/gate", page("<h1>Acme</h1><button>Sign in with Okta</button>"), "probe_error"),
        ("/#/login", page(SHELL), "probe_error"),
        ("/app", page(SHELL), MET),
        ("/en?from=/jobs/42", page("<h1>Dashboard</h1>"), MET),
        ("/shop", page(f"<p>{'Fine shoes. ' * 30}</p><button>Sign in with Google</button>"), MET),
        ("/settings", page(f"{PASSWORD_FORM}<button>Sign out</button>"), MET),
        ("/docs/oauth2/login-tips", page("<h1>Tips</h1>"), MET),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_redirect_to_a_sign_in_is_told_from_one_to_the_app(tmp_path, path, answer, reason):
    _, record, text = await watch(tmp_path, (307, {"Location": path}), answer, states=UP)
    assert (record["stop_reason"], "list 307 in success" in text) == (reason, reason != MET)


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/start", SHELL, "probe_error"),
        ("/jobs/42", "Redirecting…<script>location = '/authorize'</script>", "probe_error"),
        ("/jobs/42", SHELL, MET),
        ("/start", f"<h1>Dashboard</h1>{SHELL}", MET),
    ],
)
async def test_a_bare_page_at_another_origin_is_a_sign_in_unless_the_app_has_moved(tmp_path, path, body, reason):
    async with fake_job(page(body)) as other:
        _, record, _ = await watch(tmp_path, (302, {"Location": other.url.replace("/jobs/42", path)}), states=UP)
    assert record["stop_reason"] == reason


@pytest.mark.parametrize(("answer", "status"), [((302, {"Location": "/login"}), 302), (page(PASSWORD_FORM), 200)])
async def test_a_sign_in_that_was_asked_for_shows_that_the_app_is_up(tmp_path, answer, status):
    _, record, _ = await watch(tmp_path, answer, states={"success": [status]})
    assert (record["stop_reason"], record["requests"]) == (MET, 1)


async def test_one_odd_page_is_no_change_and_a_real_one_is_confirmed_soon(tmp_path):
    script = (page("", "Service Unavailable"), "a", page("Oops"), "a", "b")
    job, record, _ = await watch(tmp_path, *script, states=None, until="changed", timeout=600)
    assert (record["stop_reason"], record["polls"]) == (MET, 6)
    assert job.times[-1] - job.times[-2] <= 2


def jobs(*statuses, link=None, headers=None, **more):
    body = json.dumps({"jobs": [{"status": status} for status in statuses], **more}).encode()
    return 200, {"Link": f'</first>; rel="first", <{link}>; rel="next"'} if link else headers or {}, body


@pytest.mark.parametrize(
    ("pages", "reason"),
    [
        ([jobs("done", link="?page=2"), jobs("done", link="?page=3"), jobs("done")], MET),
        ([jobs("done", link="?page=2"), jobs("failed")], FAILED),
        ([jobs("done", next="/jobs?page=2"), jobs("failed", next=None)], FAILED),
        ([jobs("done", link="?page=2"), jobs("running")], "budget_exhausted"),
        ([jobs("done", link="?page=2"), 503], "budget_exhausted"),
        ([jobs("done", link="?page=2"), {"error": "bad cursor"}], "budget_exhausted"),
        ([jobs("done", nextPageToken="abc")], "budget_exhausted"),
        ([jobs("done", page=1, total_pages=3)], "budget_exhausted"),
        ([jobs("done", page=1, totalPages=1)], MET),
        ([jobs("done", next_cursor="abc", has_more=False)], MET),
        *(([jobs("done", **{key: 2})], "budget_exhausted") for key in ("total_count", "total", "count", "totalJobs")),
        ([jobs("done", next=None, count=2)], "budget_exhausted"),
        ([jobs("done", has_more=False, total=2)], "budget_exhausted"),
        ([jobs("done", next=None, count=1)], MET),
        ([jobs("done", next="?page=2", count=2), jobs("done", next=None, count=2)], MET),
        ([jobs("done", has_more=True)], "budget_exhausted"),
        ([jobs("done", has_more="false")], MET),
        ([jobs("done", isLast=False)], "budget_exhausted"),
        ([jobs("done", id=7, total=2, per_page=1)], "budget_exhausted"),
        ([jobs("done", headers={"Content-Range": "items 0-0/2"})], "budget_exhausted"),
        ([jobs("done", meta={"pagination": {"total": "2"}})], "budget_exhausted"),
        ([jobs("done", headers={"X-Total": "2"})], "budget_exhausted"),
        ([jobs("done", headers={"X-Next-Page": "2"}), jobs("failed", headers={"X-Next-Page": ""})], FAILED),
        ([jobs("done", headers={"X-Next-Page": "2"}), jobs("done", headers={"X-Next-Page": "", "X-Total": "2"})], MET),
        ([jobs("done", headers={"X-Next-Page": "2"})] * 2, "budget_exhausted"),
        ([jobs("done", link="second", total=2), jobs("done", total=2)], MET),
        ([jobs("done", "done", total_count=2, headers={"X-Total-Count": "2"})], MET),
        ([jobs("done", id=7, total=500, total_bytes=9, retry_count=3, logs={"has_more": True})], MET),
    ],
)
async def test_a_list_is_judged_only_with_all_its_pages(tmp_path, pages, reason):
    _, record, _ = await watch(tmp_path, *pages, states=ALL_DONE, budget={"timeout": 60, "max_polls": 1})
    assert (record["stop_reason"], record["requests"]) == (reason, len(pages))


@pytest.mark.parametrize(("test", "reason"), [("length(a.jobs) > `0`", MET), ("length(a.jobs) < `2`", "unknown_state")])
async def test_part_of_a_list_meets_only_what_the_rest_cannot_undo(tmp_path, test, reason):
    _, record, _ = await watch(tmp_path, {"a": {"jobs": [1], "total": 9}}, states={"require": test})
    assert record["stop_reason"] == reason


async def test_pages_are_read_within_the_budget(tmp_path):
    budget = {"timeout": 60, "max_requests": 4}
    job, record, _ = await watch(tmp_path, jobs("done", link="?more"), states=ALL_DONE, budget=budget)
    assert (record["stop_reason"], len(job.requests)) == ("budget_exhausted", 4)


@pytest.mark.parametrize("field", ["jobs[0].status", "jobs[?status == 'done'] | [0].status"])
async def test_the_first_item_needs_no_second_page(tmp_path, field):
    _, record, _ = await watch(tmp_path, jobs("done", link="?page=2"), states={**ALL_DONE, "field": field})
    assert (record["stop_reason"], record["requests"]) == (MET, 1)


async def test_no_header_follows_a_page_to_another_origin(tmp_path):
    async with fake_job(jobs("done")) as other, fake_job(jobs("done", link=other.url)) as job:
        probe = {"type": "http", "url": job.url, "headers": {"X-Team": "blue"}}
        record, _ = await wait(job.definition(probe=probe, states=ALL_DONE), home=tmp_path)
    assert (record["stop_reason"], "X-Team" in other.requests[0][1].headers) == (MET, False)


@pytest.mark.parametrize(
    "script",
    [
        lambda: [head("Content-Type: text/event-stream"), 999],
        lambda: itertools.chain([head("Content-Type: application/x-ndjson")], itertools.cycle([b"{}\n", 0.4])),
        lambda: endless(head("Content-Type: text/html") + b"<html>", b"<p>a</p>" * 8000),
        lambda: whole(json.dumps(["a" * 100] * 100_000).encode()),
    ],
    ids=["events", "rows", "endless page", "10 MB"],
)
async def test_a_status_check_reads_only_the_start(tmp_path, script):
    async with raw_server(lambda _: script()) as (url, _):
        record, _ = await wait(definition(url, **UP), home=tmp_path)
    assert (record["stop_reason"], record["polls"], record["elapsed_seconds"] < 2) == (MET, 1, True)


async def test_a_status_check_accepts_html(tmp_path):
    _, record, _ = await watch(tmp_path, lambda _, ask: 200 if "text/html" in ask.headers["Accept"] else 404, states=UP)
    assert record["stop_reason"] == MET


async def test_cookies_last_through_one_looks_redirects_at_their_own_origin(tmp_path):
    def app(request):
        if "Cookie: a=1; b=2\r\n" in request:
            return whole(b"", f"Location: {other.url}", status=302)
        cookies = "Set-Cookie: a=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT", "Set-Cookie: b=2; HttpOnly"
        return whole(b"", "Location: /", *cookies, status=302)

    async with fake_job("running", "done") as other, raw_server(app) as (url, requests):
        record, _ = await wait(definition(url), home=tmp_path)
    assert (record["stop_reason"], ["Cookie" in request for request in requests]) == (MET, [False, True] * 2)
    assert not any(request.cookies for _, request in other.requests)


@pytest.mark.parametrize(
    ("script", "reason", "errors"),
    [
        (("running", 404, "running", 404, 404, "done"), MET, 3),
        (("running", 404, 404, 404), "probe_error", 2),
        (("running", 410), "probe_error", 0),
        ((404,), "probe_error", 0),
    ],
)
async def test_a_404_is_transient_only_briefly_and_in_a_job_that_was_seen(tmp_path, script, reason, errors):
    _, record, text = await watch(tmp_path, *script, timeout=600)
    assert (record["stop_reason"], record["polls"], record["transient_error_count"]) == (reason, len(script), errors)
    assert ("pending_codes" in text) == (len(script) == 1)


@pytest.mark.parametrize(
    ("states", "script", "reason"),
    [
        ({"success": ["2xx"]}, (503, 202, 204), MET),
        ({"success": ["2XX"], "pending": ["4xx", 200]}, (404, 200, 201), MET),
        ({"require": "ready"}, (503, {"ready": False}, {"ready": True}), MET),
        ({"require": "status"}, ("running", "done"), MET),
        ({"field": "status", "success": "done", "pending": "running", "failure": "*"}, ("running", 502, "odd"), FAILED),
        ({"success": [200], "failure": ["*"]}, (503, 202, 400), FAILED),
        ({"success": [200], "failure": ["*"]}, (401,), "probe_error"),
    ],
)
async def test_a_short_condition_has_its_one_safe_meaning(tmp_path, states, script, reason):
    _, record, _ = await watch(tmp_path, *script, states=states, timeout=600)
    assert (record["stop_reason"], record["polls"]) == (reason, len(script))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("localhost:3000/health", "http://localhost:3000/health"),
        ("127.0.0.1:8080", "http://127.0.0.1:8080"),
        ("[::1]:8080/?next=http://a", "http://[::1]:8080/?next=http://a"),
        ("app.example.com/health", "https://app.example.com/health"),
        ("app.example.com:8080/health", None),
        ("10.0.0.5/health", None),
        ("health", None),
    ],
)
def test_an_address_without_a_scheme_is_accepted_where_it_can_mean_one_thing(written, meant):
    if meant:
        assert read_definition(definition(written)).probe.url == meant
    else:
        with pytest.raises(Refusal, match="http:// or https://"):
            read_definition(definition(written))


def test_a_probe_with_no_condition_is_refused_with_the_line_to_add():
    with pytest.raises(Refusal, match=r'add "states": \{"success": \[200\]\}'):
        read_definition({**definition("localhost:3000"), "states": None})


@pytest.mark.parametrize(
    ("there", "reason"),
    [
        (page(PASSWORD_FORM), "probe_error"),
        ({"status": "failed"}, FAILED),
        ({"name": "Ann", "state": "CA"}, MET),
        (403, MET),
        (lambda *_: anyio.sleep_forever(), MET),
    ],
    ids=["sign-in", "failed", "resource", "not ours to read", "silent"],
)
async def test_a_jobs_303_is_success_unless_what_it_points_at_says_otherwise(tmp_path, there, reason):
    _, record, text = await watch(tmp_path, 202, (303, {"Location": "/portal"}), there, states=JOB)
    assert record["stop_reason"] == reason and (reason != MET or "/portal" in text), text


@pytest.mark.parametrize(
    ("states", "script", "reason"),
    [
        ({"success": ["2xx"]}, (503, 204), MET),
        ({"require": "ready"}, ({"ready": False}, {"ready": "false"}, {"ready": True}), MET),
        ({"field": "status", "success": "done", "pending": "running", "failure": ["*"]}, ("running", "odd"), FAILED),
    ],
    ids=str,
)
async def test_short_forms_work_through_mcp(tmp_path, states, script, reason):
    async with fake_job(*script) as job, connected(tmp_path) as agent:
        probe = {"type": "http", "url": job.url.removeprefix("http://")}
        record, text = await agent.wait(job.definition(probe=probe, states=states))
    assert (record["stop_reason"], record["polls"]) == (reason, len(script)), text
