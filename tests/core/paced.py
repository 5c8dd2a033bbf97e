"""Drives the machine alone through a wait, with looks that take no time."""

from itertools import pairwise

from hypothesis import strategies as st

from fable_loop.core.enforce import enforce
from fable_loop.core.events import Charge, LookNow, Observed, Start, Wake
from fable_loop.core.machine import step
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState
from fable_loop.providers.registry import read_definition
from tests.fakes.job import FakeJob

BEGAN = 1000.0
REMOTE, LOCAL = "https://jobs.example/jobs/42", "http://127.0.0.1:8080/jobs/42"
RUNNING = Observation("pending", "running")
HISTORIES = st.lists(st.floats(0, 5000), max_size=20)


def defined(timeout, url=REMOTE, budget=None, **parts):
    written = FakeJob(url).definition(timeout, **parts)
    written["budget"].update(budget or {})
    return enforce(read_definition(written))


def watch(definition, usual=(), answer=lambda age: RUNNING):
    """The age of the job at each look, and the last state."""
    state, _ = step(definition, LoopState(), Start(7, tuple(usual)), BEGAN)
    looks = []
    while not state.stop_reason:
        now = state.due_at
        state, action = step(definition, state, Wake(), now)
        if isinstance(action, LookNow):
            looks.append(now - BEGAN)
            for event in (Charge(), Observed(answer(now - BEGAN))):
                state, _ = step(definition, state, event, now)
    return looks, state


def gaps(looks):
    return [round(later - earlier, 6) for earlier, later in pairwise(looks)]


def gap_around(age, looks):
    return next(later - earlier for earlier, later in pairwise(looks) if later > age)
