"""When looks are made: what always rules, and what learning gains."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fable_loop.core.observation import Observation, retryable
from tests.benchmarks.pacing import quantiles, score
from tests.core.paced import HISTORIES, LOCAL, REMOTE, RUNNING, defined, gap_around, gaps, watch
from tests.fakes.job import fake_job
from tests.support.clients import connected

quick = settings(max_examples=40)
TIMEOUTS = st.integers(5, 900)
EXPECTED = st.none() | st.floats(0.01, 5000)
BACKOFFS = st.sampled_from([None, "fixed", "exponential", "adaptive"])
# What a target answers in turn, over and over.
ANSWERS = st.lists(
    st.just(retryable("Busy.", "HTTP 503"))
    | st.builds(
        Observation,
        st.just("pending"),
        st.just("running"),
        fraction=st.none() | st.floats(0.001, 1),
        look_again_in=st.none() | st.floats(0, 60),
        read_ago=st.floats(0, 40),
        age=st.none() | st.floats(0, 5000),
    ),
    min_size=1,
    max_size=6,
)
TEN_MINUTE_RUNS = (540, 560, 580, 590, 600, 600, 610, 620, 640, 660)


def in_turn(answers):
    """Its progress text always moves, so that the job never stalls."""
    ages = []

    def answer(age):
        ages.append(age)
        return answers[len(ages) % len(answers)].changed(progress=str(len(ages)))

    return answer


@quick
@given(TIMEOUTS, HISTORIES, EXPECTED, ANSWERS)
def test_by_default_looks_at_a_remote_host_are_1_to_30_seconds_apart(timeout, usual, expected, answers):
    looks, _ = watch(defined(timeout, pacing={"expected": expected}), usual, in_turn(answers))
    assert all(1 <= gap <= 30 for gap in gaps(looks))
    assert timeout - looks[-1] <= 30


@pytest.mark.parametrize("usual", [(), (20,) * 10, (4 * 3600,) * 10])
def test_an_early_failure_waits_at_most_30_seconds_in_the_longest_wait_too(usual):
    looks, _ = watch(defined("6h"), usual, in_turn([RUNNING]))
    assert max(gaps([*looks, 6 * 3600])) <= 30


@quick
@given(TIMEOUTS, HISTORIES, EXPECTED, ANSWERS, BACKOFFS, st.integers(1, 90), st.integers(0, 60))
def test_given_intervals_rule_whatever_is_known(timeout, usual, expected, answers, backoff, least, more):
    pacing = {"interval": least, "max_interval": least + more, "backoff": backoff, "expected": expected}
    looks, _ = watch(defined(timeout, pacing=pacing), usual, in_turn(answers))
    # The last wait shrinks to allow one more look before the deadline.
    assert all(least <= gap for gap in gaps(looks)[:-1])
    assert all(gap <= least + more for gap in gaps(looks))


@quick
@given(HISTORIES, EXPECTED)
def test_an_interval_given_alone_is_kept_exactly(usual, expected):
    looks, _ = watch(defined(300, pacing={"interval": 7, "expected": expected}), usual)
    assert set(gaps(looks)[:-1]) == {7}


@quick
@given(TIMEOUTS, HISTORIES, BACKOFFS, st.floats(0.5, 200))
def test_a_providers_wait_is_a_floor(timeout, usual, backoff, asked):
    definition = defined(timeout, pacing={"backoff": backoff, "max_interval": 10})
    looks, _ = watch(definition, usual, in_turn([RUNNING.changed(wait_at_least=asked)]))
    assert all(gap >= asked - 1e-6 for gap in gaps(looks))


@quick
@given(st.integers(60, 3600), HISTORIES, st.sampled_from(["max_polls", "max_requests"]), st.integers(2, 60))
def test_a_limited_budget_is_kept_and_lasts_until_the_timeout(timeout, usual, kind, limit):
    looks, _ = watch(defined(timeout, budget={kind: limit}), usual, in_turn([RUNNING]))
    assert len(looks) <= limit and looks[-1] >= timeout - 1.25


@quick
@given(st.integers(1, 40), st.sampled_from([REMOTE, LOCAL]), HISTORIES, ANSWERS, BACKOFFS, st.none() | st.floats(1, 9))
def test_the_derived_max_polls_never_ends_a_loop_before_its_timeout(timeout, url, usual, answers, backoff, interval):
    definition = defined(timeout, url, pacing={"backoff": backoff, "interval": interval})
    assert watch(definition, usual, in_turn(answers))[1].stop_reason == "deadline"


def test_errors_back_off_from_the_steady_pace():
    looks, _ = watch(defined("10m"), answer=lambda age: retryable("Busy.", "HTTP 503"))
    first, second, *later = gaps(looks)[:-1]
    assert 7.5 <= first <= 10 and 15 <= second <= 20 and min(later) >= 22.5


@pytest.mark.parametrize(
    ("usual", "pacing", "answer"),
    [
        (TEN_MINUTE_RUNS, {}, lambda age: RUNNING),
        ((), {"expected": "10m"}, lambda age: RUNNING),
        ((), {}, lambda age: RUNNING.changed(fraction=min(1, 0.001 + age / 600))),
        ((1500,) * 10, {}, lambda age: RUNNING.changed(fraction=min(1, 0.001 + age / 600))),
    ],
    ids=["history", "expected", "progress", "progress against history"],
)
def test_looks_are_sparse_early_and_dense_when_an_ending_is_likely(usual, pacing, answer):
    looks, _ = watch(defined("30m", pacing=pacing), usual, answer)
    steady = gap_around(600, watch(defined("30m"))[0])
    assert 1.3 * steady < gap_around(200, looks) < 1.5 * steady and gap_around(600, looks) < steady / 2


def test_a_job_with_two_usual_lengths_is_watched_at_both():
    looks, _ = watch(defined("1h"), (290, 300, 305, 310, 880, 890, 900, 905, 920, 930))
    assert gap_around(600, looks) == pytest.approx(80 / 3) and max(gap_around(age, looks) for age in (300, 900)) < 10


@pytest.mark.parametrize(("usual", "timeout"), [(45, 200), (200, 1200), (900, 3600)])
def test_a_misleading_history_costs_at_most_half_as_much_delay_again_as_none(usual, timeout):
    past = [usual * took / 600 for took in TEN_MINUTE_RUNS]
    misled, unaided = watch(defined(timeout), past)[0], watch(defined(timeout))[0]
    for step in range(50):
        endings = quantiles(usual * 0.02 * 1.1**step, 0.1)
        assert score(misled, endings)[1] <= 1.5 * score(unaided, endings)[1]


@quick
@given(st.floats(20, 1200), st.floats(1.5, 8))
def test_an_overdue_job_is_noticed_nearly_as_soon_as_by_a_fixed_interval_with_as_many_looks(usual, times):
    age, past = usual * times, [usual * took / 600 for took in TEN_MINUTE_RUNS]
    looks, _ = watch(defined(10 * usual), past, in_turn([RUNNING]))
    assert gap_around(age, looks) <= 1.5 * age / sum(look < age for look in looks)


async def test_a_wait_learns_from_earlier_ones_and_those_that_watched_together_count_once(tmp_path):
    ends_at = 100

    async with (
        fake_job(lambda job, request: "done" if job.age > ends_at else "running") as job,
        connected(tmp_path) as agent,
    ):
        together = await asyncio.gather(*(agent.wait(job.definition("1h")) for _ in range(6)))
        ends_at = job.age + 100
        record, _ = await agent.wait(job.definition("1h"))
    assert record["usual_seconds"] == pytest.approx(100, abs=2) and record["elapsed_seconds"] < 101
    assert {each["wait_reason"] for each in record["iterations"]} == {"learned", None}
    assert "usual_seconds" not in together[0][0] and "stall_after_seconds" not in record
