import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fable_loop.core.classify import Content, classify
from fable_loop.core.durations import parse_duration, show_duration
from fable_loop.providers.registry import read_definition

JOBS = {"field": "jobs[].s", "success": "ok", "pending": "run", "failure": "bad", "cancelled": "off", "blocked": "ask"}


def judge(states, body):
    probe = {"type": "http", "url": "http://127.0.0.1/"}
    definition = read_definition({"probe": probe, "states": states, "budget": {"timeout": 1}})
    return classify(definition, Content(body if isinstance(body, bytes) else json.dumps(body).encode()), 200)


@pytest.mark.parametrize(
    ("listed", "seen", "matches"),
    [
        ("Done", " DONE ", True),
        (200, "200", True),
        ("200", 200, True),
        (100, 100.0, True),
        ("true", True, True),
        (True, 1, False),
        (0, False, False),
        ("2.10", "2.1", False),
        ("2.1", "2.10", False),
        ("done", "done!", False),
        ("none", None, False),
        ("done", {"done": True}, False),
    ],
)
def test_matching_ignores_case_and_spaces_but_not_meaning(listed, seen, matches):
    assert judge({"field": "v", "success": [listed]}, {"v": seen}).classification == (
        "success" if matches else "unknown"
    )


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([], "pending"),
        (["ok", "ok"], "success"),
        (["ok", "run"], "pending"),
        (["run", "ask"], "blocked"),
        (["ask", "off"], "cancelled"),
        (["off", "new"], "unknown"),
        (["new", "bad"], "terminal_failure"),
        (["ok", None], "unknown"),
    ],
)
def test_the_worst_item_of_a_list_decides(values, verdict):
    assert judge(JOBS, {"jobs": [{"s": value} if value else {} for value in values]}).classification == verdict


@pytest.mark.parametrize(
    "test",
    [
        "stauts != 'failed'",
        "!eror",
        "eror == null",
        "!(stauts == 'failed')",
        "length(jobs[?stauts == 'failed']) == `0`",
        "length(jobs[?failed]) == `0`",
        "!contains(jobs[].stauts, 'failed')",
        "to_string(stauts) != 'failed'",
        "count != '3'",
        "status == 'done' && stauts != 'failed'",
        "(stauts == 'failed' && 'bad') || 'good'",
        "jobs[5] != 'failed'",
    ],
)
def test_an_expression_over_a_missing_or_mistyped_field_cannot_pass(test):
    body = {"status": "done", "count": 3, "jobs": [{"status": "failed"}]}
    assert judge({"field": "status", "success": "done", "require": test}, body).classification == "unknown"
    assert judge({"field": test, "success": [True, "good"]}, body).classification == "unknown"


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        ("error == null", "success"),
        ("count >= `3`", "success"),
        ("count > `3`", "pending"),
        ("missing == `1` || count == `3`", "success"),
        ("not_null(missing, `false`) == `false`", "success"),
        ("jobs[].ok", "pending"),
    ],
)
def test_require_must_also_hold(test, verdict):
    body = {"status": "done", "count": 3, "error": None, "jobs": [{"ok": True}, {"ok": False}]}
    assert judge({"field": "status", "success": "done", "require": test}, body).classification == verdict


def test_any_other_value_is_pending_only_when_present_and_null_only_when_absent():
    star = {"field": "v", "success": "2", "pending": "*", "failure": []}
    null = {"field": "v", "success": "2", "pending": [None]}
    verdicts = [judge(states, body).classification for states in (star, null) for body in ({"v": "1"}, {})]
    assert verdicts == ["pending", "unknown", "unknown", "pending"]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (b"", "pending"),
        (b"is ok\r\nis bad\r\n", "terminal_failure"),
        (b"is bad\nis \x1b[32mOK\x1b[0m\nIS bad\nis ", "success"),
    ],
)
def test_a_patterns_last_match_decides(text, verdict):
    assert judge({"pattern": r"is (\w+)$", "success": "ok", "failure": "bad"}, text).classification == verdict


@given(st.lists(st.fixed_dictionaries({}, optional={"s": st.sampled_from(["ok", "ok", "run", "new", None, 1])})))
def test_a_list_succeeds_exactly_when_it_has_items_and_all_are_listed_as_success(jobs):
    all_ok = bool(jobs) and all(job.get("s") == "ok" for job in jobs)
    assert (judge(JOBS, {"jobs": jobs}).classification == "success") == all_ok


@pytest.mark.parametrize(
    "written", [5400, "5400", "90m", "1h30m", "1H 30M", "1.5 hours", "90 min", "PT1H30M", " 1 hr, 30 mins "]
)
def test_every_spelling_of_a_duration_gives_the_same_seconds(written):
    assert parse_duration(written) == 5400


@pytest.mark.parametrize("written", ["1:30", "1,5h", "1 month", "P1M"])
def test_an_ambiguous_duration_says_why(written):
    with pytest.raises(ValueError, match="ambiguous"):
        parse_duration(written)


@pytest.mark.parametrize("written", [True, -1, "-5s", "nan", float("nan"), float("inf"), "", "P", "1h30", "5 parsecs"])
def test_what_is_no_duration_is_refused(written):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(written)


@given(st.integers(0, 3599))
def test_a_shown_duration_reads_back(seconds):
    assert parse_duration(show_duration(seconds)) == seconds


@pytest.mark.parametrize(("values", "stop"), [(["not_run"], "nothing_ran"), (["not_run", "off"], None)])
def test_skipped_work_is_nothing_ran_and_never_a_pass(values, stop):
    seen = judge({**JOBS, "skipped": "NOT_RUN"}, {"jobs": [{"s": value} for value in values]})
    assert (seen.classification, seen.stop) == ("cancelled", stop)


@pytest.mark.parametrize(("listed", "verdict"), [("2.10", "success"), ("2.1", "unknown")])
def test_a_json_number_keeps_its_spelling(listed, verdict):
    states = {"field": "v", "success": listed, "require": "abs(v) > `2`"}
    assert judge(states, b'{"v": 2.10}').classification == verdict


def test_a_group_that_caught_nothing_is_no_match():
    assert judge({"pattern": r"status=(\w*)"}, b"status=").classification == "pending"


def test_a_progress_field_that_is_never_found_is_named():
    seen = judge({"field": "s", "success": "ok", "pending": "run", "progress": "pct"}, {"s": "run", "percent": 3})
    assert 'progress "pct" found nothing' in seen.detail
