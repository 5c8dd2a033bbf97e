"""Decisions that are awkward to reach through a socket."""

import socket

import pytest

from fable_loop.core.definition import Cron
from fable_loop.core.enforce import enforce
from fable_loop.core.events import Observed, Start, Wake
from fable_loop.core.machine import step
from fable_loop.core.observation import Observation, retryable
from fable_loop.core.state import LoopState
from fable_loop.probing.connecting import judge_connect_error
from fable_loop.providers.registry import read_definition

PENDING = Observation("pending", "404", "HTTP 404")
NO_SUCH_NAME = judge_connect_error("jobs.example.com", socket.gaierror(socket.EAI_NONAME, "unknown"))


def after(*observations, **changes):
    probe = {"type": "http", "url": "https://jobs.example.com/1"}
    given = read_definition({"probe": probe, "states": {"success": 200}, "budget": {"timeout": "7d"}})
    definition = enforce(given.changed(**changes))
    state, _ = step(definition, LoopState(), Start(seed=1), 1000.0)
    for seen in observations:
        now = state.due_at
        state, _ = step(definition, state, Wake(), now)
        state, _ = step(definition, state, Observed(seen), now)
    return state


@pytest.mark.parametrize(("before", "reason"), [([], "probe_error"), ([PENDING], None)])
def test_a_name_is_given_up_on_only_if_it_never_answered(before, reason):
    assert after(*before, *[NO_SUCH_NAME] * 5).stop_reason == reason


@pytest.mark.parametrize(("errors", "wait_reason"), [(1, "error_backoff"), (5, "error_backoff"), (6, "schedule")])
def test_a_failed_look_on_a_calendar_is_retried_a_few_times_before_the_next_date(errors, wait_reason):
    daily = Cron(expression="0 9 * * *", timezone="UTC")
    assert after(*[retryable("Offline.", "timeout")] * errors, cron=daily).wait_reason == wait_reason
