import asyncio
import sys

import pytest

from fable_loop.core.sampling import rate_bounds
from tests.fakes.job import fake_job
from tests.support.harness import wait

COUNTED = "import sys; f = open('n', 'a'); n = f.tell() + 1; f.write('x'); f.close()\n"


async def sample(home, code, timeout="5m", **plan):
    probe = {"type": "command", "argv": [sys.executable, "-c", COUNTED + code]}
    return await wait({"probe": probe, "sample": plan, "budget": {"timeout": timeout}}, home=home, vouched=True)


@pytest.mark.parametrize(
    ("failures", "runs", "bounds"), [(0, 20, (0, 0.139)), (20, 20, (0.861, 1)), (3, 10, (0.087, 0.607))]
)
def test_the_interval_is_the_exact_binomial_one(failures, runs, bounds):
    assert rate_bounds(failures, runs) == pytest.approx(bounds, abs=0.001)


@pytest.mark.parametrize(
    ("code", "verdict", "outcome"),
    [
        ("pass", "no_failures", "success"),
        ("assert n != 1", "flaky", "failure"),
        ("import nowhere", "always_fails", "failure"),
    ],
)
async def test_a_sample_makes_exactly_its_runs(tmp_path, code, verdict, outcome):
    record, _ = await sample(tmp_path, code, runs=6)
    assert (tmp_path / "n").read_text() == "x" * 6
    assert (record["stop_reason"], record["sample"]["verdict"], record["outcome"]) == (
        "sample_complete",
        verdict,
        outcome,
    )


async def test_failures_are_grouped_by_signature(tmp_path):
    code = "import os\nif n % 2: raise TimeoutError(f'port {40000 + n} at /tmp/tmp{os.getpid()}x')\nassert n != 4"
    record, text = await sample(tmp_path, code, runs=6)
    assert [(group["count"], group["first_run"]) for group in record["sample"]["failure_groups"]] == [(3, 1), (1, 4)]
    assert "TimeoutError" in text
    assert "AssertionError" in text


@pytest.mark.parametrize(("limit", "outcome"), [(50, "success"), (49, "failure")])
async def test_a_number_from_the_output_is_summarised_and_judged(tmp_path, limit, outcome):
    record, _ = await sample(tmp_path, "print(f'took {n * 10} ms')", runs=5, pattern=r"took (\d+)", limit=limit)
    measure = record["sample"]["measure"]
    assert (measure["median"], measure["p95"], measure["min"], record["outcome"]) == (30, 50, 10, outcome)


async def test_a_number_that_is_never_found_is_not_within_the_limit(tmp_path):
    record, _ = await sample(tmp_path, "pass", runs=2, pattern=r"took (\d+)", limit=50)
    assert (record["outcome"], record["sample"]["within_limit"]) == ("failure", False)


async def test_runs_that_could_not_start_are_counted_apart(tmp_path):
    definition = {"probe": {"type": "command", "argv": ["no-such"]}, "sample": {"runs": 3}, "budget": {"timeout": 60}}
    record, _ = await wait(definition, home=tmp_path, vouched=True)
    summary = record["sample"]
    assert (summary["could_not_start"], summary["failures"], summary["verdict"]) == (3, 0, None)
    assert record["stop_reason"] == "probe_error"


async def test_passes_give_no_verdict_if_the_other_runs_could_not_start(tmp_path):
    script = tmp_path / "once.sh"
    script.write_text('#!/bin/sh\nchmod -x "$0"\n')
    script.chmod(0o755)
    definition = {"probe": {"type": "command", "argv": [str(script)]}, "sample": {"runs": 3}, "budget": {"timeout": 60}}
    record, text = await wait(definition, home=tmp_path, vouched=True)
    assert (record["stop_reason"], record["outcome"], record["sample"]["verdict"]) == ("probe_error", "error", None)
    assert "2 more could not run" in text and "ermission" in text


async def slow(job, request):
    await asyncio.sleep(3600 if len(job.requests) == 3 else 2)
    return "done"


async def test_a_hang_is_a_failed_run_cut_at_five_times_the_slowest(tmp_path):
    async with fake_job(slow) as job:
        record, text = await wait(job.definition(sample={"runs": 5}), home=tmp_path)
    assert [round(run["seconds"]) for run in record["iterations"]] == [2, 2, 10, 2, 2]
    assert (record["sample"]["verdict"], record["sample"]["failures"]) == ("flaky", 1)
    assert "1 x hung" in text


async def test_a_sample_cut_short_has_no_verdict_and_blames_no_run(tmp_path):
    async with fake_job(slow) as job:
        record, text = await wait(job.definition("5s", sample={"runs": 5}), home=tmp_path)
    summary = record["sample"]
    assert (record["outcome"], summary["verdict"], summary["runs"], summary["failures"]) == ("incomplete", None, 2, 0)
    assert "cut short" in text


async def test_a_sample_whose_every_run_is_unknown_has_no_verdict(tmp_path):
    async with fake_job({"state": "done"}) as job:
        record, text = await wait(job.definition(sample={"runs": 3}), home=tmp_path)
    assert (record["stop_reason"], record["sample"]["verdict"]) == ("unknown_state", None)
    assert '"status" is missing' in text
