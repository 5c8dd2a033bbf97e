"""News brings a look forward, and changes nothing else."""

import pytest

from fable_loop.core.enforce import enforce
from fable_loop.core.events import Charge, LookNow, News, Observed, Start, Wake
from fable_loop.core.machine import step
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState
from fable_loop.providers.registry import read_definition

PENDING = Observation("pending", "busy")
FILE = {"probe": {"type": "file", "path": "/tmp/out"}}
REMOTE = {"probe": {"type": "http", "url": "https://example.com/"}, "states": {"success": [200]}}


def defined(target=FILE, budget=(), **parts):
    return enforce(read_definition({**target, "budget": {"timeout": 120, **dict(budget)}, **parts}))


def looked(definition, state, now, seen=PENDING):
    state, action = step(definition, state, Wake(), now)
    for event in (Charge(), Observed(seen)) if isinstance(action, LookNow) else ():
        state, _ = step(definition, state, event, now)
    return state


def after_one_look(definition, seen=PENDING):
    return looked(definition, step(definition, LoopState(), Start(1), 0)[0], 0, seen)


@pytest.mark.parametrize(("target", "at", "due"), [(FILE, 7, 7), (FILE, 0.01, 0.05), (REMOTE, 0.2, 1)])
def test_news_brings_the_next_look_forward_as_far_as_the_least_gap(target, at, due):
    definition = defined(target, pacing={"interval": 30})
    state, action = step(definition, after_one_look(definition), News(), at)
    assert (action.until, state.wait_reason, state.polls) == (due, "news", 1)


def test_news_does_not_shorten_the_wait_that_a_provider_asked_for():
    definition = defined(REMOTE, pacing={"interval": 30})
    state = after_one_look(definition, PENDING.changed(wait_at_least=20))
    assert step(definition, state, News(), 2)[1].until == 20


def test_news_that_gains_nothing_is_not_stored():
    definition = defined(pacing={"interval": 0.01})
    state = after_one_look(definition)
    assert step(definition, state, News(), 0.005)[0] is state


@pytest.mark.parametrize("pacing", [{}, {"interval": 7}, {"interval": 0.5}, {"interval": 1, "max_interval": 20}])
@pytest.mark.parametrize("budget", [{}, {"max_polls": 300}, {"max_requests": 300}])
def test_endless_news_does_not_spend_the_budget_before_the_deadline(pacing, budget):
    definition = defined(budget=budget, pacing=pacing)
    state = after_one_look(definition)
    while not state.stop_reason:
        state, _ = step(definition, state, News(), state.updated_at)
        state = looked(definition, state, state.due_at)
    assert state.stop_reason == "deadline"
    assert state.look_began > 119
