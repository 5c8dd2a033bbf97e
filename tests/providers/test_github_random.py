"""Random CI, checked against what is true of it."""

import random

import pytest

from tests.fakes.github import FakeGitHub, Job
from tests.providers.forges import scripted
from tests.providers.test_github_traps import WORKFLOW, open_pull

github = scripted(FakeGitHub)


def random_ci(hub, chance):
    """Returns when it is certain to be red, or else None, and when everything has ended."""
    sha, _ = open_pull(hub)
    hub.churn, hub.skew = chance.random() < 0.5, chance.choice([0, 0, 500, -500])
    reds, ends = [], []

    def conclusion():
        return "failure" if chance.random() < 0.12 else "success"

    for number in range(chance.randint(1, 3)):
        start = ready = chance.uniform(0, 9)
        jobs, fails = [], False
        for name in chance.sample(["lint", "test (3.11)", "nightly", "stranger"], chance.randint(1, 4)):
            appears = chance.choice([start, ready + chance.uniform(0, 40)]) if jobs else start
            jobs.append(Job(name, appears + chance.uniform(1, 200), conclusion(), appears=appears))
            ready = max(ready, jobs[-1].end)
            if jobs[-1].conclusion == "failure" and name != "nightly":
                fails = True
                reds += [jobs[-1].end] * (name != "stranger")
        ends.append(ready + chance.uniform(0, 3))
        reds += [ends[-1]] * fails
        outcome = {"conclusion": "failure" if fails else "success", "end": ends[-1]}
        hub.run(sha, f"W{number}", jobs, event="pull_request", start=start, workflow=WORKFLOW, **outcome)
    for number in range(chance.randint(0, 2)):
        appears, state = chance.uniform(0, max(ends) - 1), conclusion()
        ends.append(appears + chance.uniform(0, 400))
        reds += [ends[-1]] * (state == "failure")
        if chance.random() < 0.5:
            hub.check(sha, Job(f"app {number}", ends[-1], state, appears=appears))
        else:
            hub.status(sha, f"bot {number}", "pending", at=appears)
            hub.status(sha, f"bot {number}", state, at=ends[-1])
    return min(reds, default=None), max(ends)


@pytest.mark.parametrize("seed", range(20))
@github
async def test_any_ci_gets_the_true_verdict_never_early_and_within_30_seconds(hub, wait, seed):
    red_at, ends_at = random_ci(hub, random.Random(seed))
    ended = await wait(pr=7, timeout="30m")
    assert ended.reason == ("terminal_failure" if red_at else "condition_met")
    assert 0 <= ended.at - (red_at or ends_at) <= 31
