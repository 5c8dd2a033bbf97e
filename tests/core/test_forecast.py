"""The ETA, and when a job counts as stalled."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fable_loop.core.forecast import forecast
from fable_loop.core.record import facts
from tests.core.paced import BEGAN, HISTORIES, RUNNING, defined, watch
from tests.fakes.job import fake_job
from tests.support.clients import connected

quick = settings(max_examples=40)


def eta_at(age, usual=(), answer=lambda age: RUNNING, **pacing):
    """In the record of a wait that timed out at that age."""
    definition = defined(age, pacing=pacing)
    return facts(definition, watch(definition, usual, answer)[1], (), BEGAN + age).get("eta_seconds")


def steady_progress(seconds):
    return lambda age: RUNNING.changed(fraction=age / seconds or None)


@pytest.mark.parametrize(
    ("known", "eta"),
    [
        ({}, None),
        ({"usual": (0, 0)}, None),
        ({"usual": (290, 300, 310)}, 200),
        ({"usual": (290, 295, 300, 310, 9000)}, 200),
        ({"usual": (20, 25, 30, 35, 290, 300, 310)}, 200),
        ({"usual": (20, 25, 30)}, None),
        ({"usual": (290, 300, 310), "expected": 500}, 400),
        ({"usual": (290, 300, 310), "answer": lambda age: RUNNING.changed(age=age + 150)}, 50),
        ({"answer": steady_progress(400)}, 300),
        ({"answer": steady_progress(400), "usual": (2000,) * 5}, 300),
        ({"answer": steady_progress(40_000), "usual": (290, 300, 310)}, 200),
        ({"answer": lambda age: RUNNING.changed(fraction=0.9 - age / 200)}, None),
    ],
    ids=[
        "nothing known",
        "runs that took no time",
        "history",
        "one odd run",
        "short runs are ruled out",
        "overdue",
        "expected overrules history",
        "the job began before the wait",
        "progress",
        "progress overrules history",
        "a sliver of progress does not",
        "progress that goes back",
    ],
)
def test_the_eta_follows_from_what_is_known(known, eta):
    assert eta_at(100, **known) == (eta and pytest.approx(eta, abs=0.1))


@quick
@given(HISTORIES, st.none() | st.floats(1e-300, 1e6), st.floats(0, 0.2), st.floats(-100, 1e8))
def test_an_ending_is_never_thought_impossible_or_certain(usual, expected, rate, age):
    definition = defined(5, pacing={"expected": expected})
    _, state = watch(definition, [*usual, 60], lambda age: RUNNING.changed(fraction=rate * age or None))
    assert 0 < forecast(definition, state).hazard(BEGAN + age) < math.inf


@quick
@given(st.integers(600, 1500), st.lists(st.floats(0, 100), max_size=4), st.none() | st.floats(1, 100))
def test_without_a_solid_history_a_pending_job_is_never_stalled(timeout, usual, expected):
    assert watch(defined(timeout, pacing={"expected": expected}), usual)[1].stop_reason == "deadline"


@pytest.mark.parametrize(
    ("longest", "parts", "seconds"),
    [(10, {}, 600), (400, {}, 1200), (400, {"stall_after": 90}, 90), (400, {"pacing": {"expected": 1000}}, 3000)],
)
def test_a_stall_is_called_at_three_times_the_longest_run_and_not_before_ten_minutes(longest, parts, seconds):
    looks, state = watch(defined("1h", **parts), (5, 5, 5, 5, longest))
    assert state.stop_reason == "stalled" and seconds <= round(looks[-1], 3) <= seconds + 1


def test_a_job_whose_progress_moves_is_not_stalled_however_overdue():
    _, state = watch(defined("30m"), (10,) * 5, lambda age: RUNNING.changed(progress=str(age // 300)))
    assert state.stop_reason == "deadline"


async def test_a_timeout_says_when_the_job_is_likely_to_end(tmp_path):
    async with fake_job(lambda job, request: {"status": "running", "percent": job.age / 3}) as job:
        definition = job.definition("1m")
        definition["states"]["progress"] = "percent"
        async with connected(tmp_path) as agent:
            _, text = await agent.wait(definition)
    assert text.startswith("TIMEOUT") and "likely to end in about 4m" in text
