"""A result shows what was seen, and claims nothing else."""

import pytest

from fable_loop.core.results import MAX_LENGTH, line_around, view
from tests.fakes.job import fake_job
from tests.support.harness import wait

LINK = "https://files.example.com/exports/2027/01/" + "a1b2" * 30 + ".csv?version=3"
PADDING = {f"setting_{number}": f"value {number}" for number in range(200)}
BATCH = {
    "id": "batch_abc123",
    "errors": None,
    "status": "done",
    **PADDING,
    "created_at": 1711471533,
    "request_counts": {"total": 40, "completed": 0, "failed": 40},
}


async def watch(home, *script, **states):
    async with fake_job(*script) as job:
        definition = job.definition(60, name="n" * 200)
        definition["probe"]["url"] += "?" + "q" * 300
        return await wait({**definition, "states": definition["states"] | states}, home=home)


@pytest.mark.parametrize(
    ("document", "shown"),
    [
        (BATCH, '"failed": 40'),
        ({"status": "done", **PADDING, "output": {"files": [{"url": LINK}]}}, LINK),
        ({"status": "done", "rows": 3}, '> {"status": "done", "rows": 3}'),
    ],
    ids=["counts", "link", "small"],
)
async def test_a_success_shows_what_matters_in_600_characters_and_in_the_record(tmp_path, document, shown):
    record, text = await watch(tmp_path, 503, document)
    assert shown in text and record["result"] in text and len(text) <= 600
    assert "first look" not in text


async def test_result_chooses_what_is_shown_and_says_when_it_finds_nothing(tmp_path):
    record, text = await watch(tmp_path, BATCH, result="id")
    assert (record["result"], "held at the first look" in text) == ("batch_abc123", True)
    record, text = await watch(tmp_path, {"status": "done"}, result="ulr")
    assert (record["result"], 'result "ulr" found nothing' in text) == ('{"status": "done"}', True)


async def test_a_pattern_shows_its_whole_line(tmp_path):
    body = (200, {}, b"starting\nError: port 3000 already in use\nbye\n")
    _, text = await watch(tmp_path, body, field=None, pattern="ready in", success=None, pending=None, failure=None)
    assert text.endswith("\n> Error: port 3000 already in use")


@pytest.mark.parametrize("padding", [{}, PADDING])
def test_a_view_holds_no_secret_and_no_control(padding):
    document = {"password": "two words", "credentials": {"user": "ann"}, "output": f"\x1b[2J\u202eghp_{'a' * 36}"}
    shown = view(document | padding)
    assert not any(part in shown for part in ("two words", "ann", "ghp_", "\x1b", "\u202e"))


def test_a_huge_name_is_left_out_and_not_repeated_for_each_of_its_fields():
    assert view({"k" * 3_000_000: PADDING, "rows": 3}) == '{"rows": 3, …}'


def test_of_a_very_long_line_the_match_is_shown():
    text = "word " * 5000 + "ready in 3s" + " word" * 5000
    shown = line_around(text, 25000, 25008)
    assert "word ready in 3s word" in shown and len(shown) <= MAX_LENGTH


@pytest.mark.parametrize(
    ("answer", "states", "is_seen"),
    [
        ("running", {}, True),
        (202, {}, True),
        ("exploded", {"pending": ["*"]}, False),
        (404, {"pending_codes": [404]}, False),
        ("done", {"require": "status == 'other'"}, False),
    ],
)
async def test_a_timeout_says_still_running_only_if_the_target_did(tmp_path, answer, states, is_seen):
    record, text = await watch(tmp_path, answer, **states)
    assert (record["stop_reason"], "still running" in text, "not failed" in text) == ("deadline", is_seen, is_seen)


async def test_a_long_state_is_shown_without_the_digest_that_tracks_it(tmp_path):
    record, text = await watch(tmp_path, "step " * 50, pending=["*"])
    assert record["final_state"].endswith("…") and " #" not in text
