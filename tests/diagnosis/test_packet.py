"""What a failed loop hands to diagnosis."""

import sys

import pytest

from fable_loop.core.evidence import PastResult, Subject
from fable_loop.diagnosis.history import recollections, streak
from fable_loop.diagnosis.signature import signature_of
from tests.benchmarks.real_tools import recorded
from tests.fakes.job import fake_job
from tests.support.clients import agree, connected

PYTEST_LOG = """
for n in range(3000): print(f"tests/test_m{n}.py::test_fine PASSED")
print("tests/test_pay.py:41: in test_refund")
print("E   AssertionError: assert 9 == 10")
print("FAILED tests/test_pay.py::test_refund - AssertionError: assert 9 == 10")
raise SystemExit(1)
"""


async def fail_with(agent, home, code):
    (home / "check.py").write_text(code)
    probe = {"type": "command", "argv": [sys.executable, "check.py"]}
    return await agent.wait({"probe": probe, "states": {"success": 0, "failure": 1}, "budget": {"timeout": "1m"}})


async def test_a_failure_comes_with_its_test_place_cause_and_a_log_to_search(tmp_path):
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        record, text = await fail_with(agent, tmp_path, PYTEST_LOG)
        loop = {"loop_id": record["loop_id"]}
        found = await agent.call("read_log", {**loop, "search": "TEST_M1234."})
        page = await agent.call("read_log", {**loop, "lines": "1-3000"})
        prompt = await agent.client.get_prompt("diagnose", loop)
        assert "lines is a range" in await agent.refused("read_log", {**loop, "lines": "9-3"})
    diagnosis = record["diagnosis"]
    assert (diagnosis["cause"], diagnosis["streak"]) == ("code", 1)
    assert diagnosis["failed_tests"] == ["tests/test_pay.py::test_refund"]
    assert "tests/test_pay.py:41" in diagnosis["locations"]
    assert "> E   AssertionError: assert 9 == 10" in text
    assert len(text) <= 4500
    assert "> 1235: tests/test_m1234.py::test_fine PASSED" in found
    assert len(page) < 8500
    assert "for more, pass lines=" in page
    assert "assert 9 == 10" in prompt.messages[0].content.text


async def test_a_cascade_reaches_the_agent_grouped_by_kind(tmp_path):
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        _, text = await fail_with(agent, tmp_path, f"raise SystemExit({recorded()['tsc cascade']['log']!r})")
    assert all(said in text for said in ("[300 like this, in", "TS2307", "Found 301 errors"))


async def test_an_infrastructure_failure_gets_one_rerun_and_then_diagnosis(tmp_path):
    outage = "import time; raise SystemExit(f'{time.time()} fatal: write error: No space left on device')"
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        first, _ = await fail_with(agent, tmp_path, outage)
        second, text = await fail_with(agent, tmp_path, outage)
        other, _ = await fail_with(agent, tmp_path, PYTEST_LOG)
    assert "Re-run it once" in first["next_action"]["text"]
    assert "do not re-run" in second["next_action"]["text"]
    assert "The same failure as last time." in text
    assert [record["diagnosis"]["streak"] for record in (first, second, other)] == [1, 2, 1]


async def test_watching_one_failed_job_twice_is_no_streak_but_its_successor_is(tmp_path):
    async with fake_job({"status": "failed", "error": "bad input"}) as job, connected(tmp_path) as agent:
        records = [(await agent.wait(job.definition()))[0] for _ in range(2)]
        job.url = job.url.replace("/jobs/42", "/jobs/43")
        records.append((await agent.wait(job.definition()))[0])
    assert [record["diagnosis"]["streak"] for record in records] == [1, 1, 2]


@pytest.mark.parametrize(
    ("now", "past", "count", "said"),
    [
        (["x"], [("r1", "old", ("x",))], 2, "as on your last push"),
        (["x"], [("r1", "new", ("y", "x"))], 2, "last attempt of this commit"),
        (["x"], [("r1", "old", ()), ("r0", "older", ("x",))], 1, None),
        (["x"], [("r1", "new", ())], 1, "flaky"),
        (["x"], [("r1", "old", (signature_of("y"),))], 1, "A different failure"),
        # As the first release wrote them, by other rules.
        (["x"], [("r1", "old", ("3f2a9c1e04b7",))], 1, None),
        ([], [("r1", "new", ("x",))], 1, "passed on a re-run of this commit, so it is flaky"),
        ([], [("r1", "old", ("x",))], 1, None),
    ],
)
def test_history_is_told_across_attempts_and_commits(now, past, count, said):
    subject, results = Subject("", "branch", "r2", commit="new"), [PastResult(*result) for result in past]
    notes = recollections(subject, now, results)
    assert streak(subject, now, results) == count
    assert said in notes[0] if said else notes == []
