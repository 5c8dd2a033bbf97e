"""A six-job GitHub wait on the virtual clock: requests, delay, text, and ten agents on one commit."""

import asyncio
import random
from statistics import fmean
from typing import NamedTuple

from tests.benchmarks.common import against, scratch, table
from tests.benchmarks.pacing import PAST_RUNS, draw
from tests.fakes.github import FakeGitHub
from tests.providers.forges import Waiter
from tests.providers.test_github_cost import ten_minutes_six_jobs
from tests.support.virtual import run_virtual

SEED = 2027
WAITS, CROWDS, AGENTS = 40, 4, 10
# Minutes that the run usually takes, the timeout, the minutes that its past runs took, and how many waits are measured.
CASES = (
    (10, "20m", 10, WAITS),
    (10, "20m", None, WAITS),
    (10, "1h", 30, WAITS // 2),
    (3, "20m", 3, WAITS // 4),
    (30, "1h", 30, WAITS // 4),
)
FAILING_LOG = "\n".join(
    [
        *(f"tests/test_shop.py::test_case_{number} PASSED" for number in range(3000)),
        *(f"FAILED tests/test_cart.py::test_total_{number} - assert {number} == 4" for number in range(200)),
        "##[error]Process completed with exit code 1.",
    ]
)


class Cost(NamedTuple):
    quota: int
    requests: int
    delay: float
    characters: int


def script(hub, seconds, past, *, red=False):
    """Pull request 7, whose last job fails if `red`. Returns its run."""
    ten_minutes_six_jobs(hub, history=False, seconds=seconds)
    run = hub.runs[-1]
    hub.history("CI", past, event="pull_request")
    if red:
        run.jobs[-1].conclusion, run.jobs[-1].log = "failure", FAILING_LOG
    return run


async def measure(seconds, past, timeout="20m", *, red=False, joining=(0,)):
    """Each agent has a service of its own, and they share only the store."""

    async def agent(after):
        await asyncio.sleep(after)
        return await Waiter(hub, folder)(pr=7, timeout=timeout)

    with scratch() as folder:
        async with FakeGitHub() as hub:
            script(hub, seconds, past, red=red)
            endings = await asyncio.gather(*map(agent, joining))
    assert {ended.reason for ended in endings} == {"terminal_failure" if red else "condition_met"}
    delay = fmean(ended.at - seconds for ended in endings)
    return Cost(hub.quota_used, len(hub.requests), delay, len(endings[0].text))


def report_waits(rng):
    rows = []
    for minutes, timeout, before, waits in CASES:
        costs = []
        for seconds in draw(rng, 60 * minutes, 0.1, waits):
            past = draw(rng, 60 * before, 0.1, PAST_RUNS) if before else []
            costs.append(run_virtual(measure(seconds, past, timeout)))
        quotas, requests, delays, _ = zip(*costs, strict=True)
        is_target = minutes == 10
        rows.append(
            (
                f"{minutes} min, timeout {timeout}, history {f'{before} min' if before else 'none'}",
                waits,
                f"{fmean(quotas):.1f}",
                against(max(quotas), 30) if is_target else max(quotas),
                f"{fmean(requests):.0f}",
                against(max(requests), 200) if is_target else max(requests),
                against(fmean(delays), 2.5) if is_target and before in (10, None) else f"{fmean(delays):.2f}",
            )
        )
    table(("run", "waits", "quota: mean", "most", "requests: mean", "most", "mean delay, s"), rows)


def report_text(rng):
    for red, most in ((False, 600), (True, 4500)):
        cost = run_virtual(measure(600, draw(rng, 600, 0.1, PAST_RUNS), red=red))
        print(f"Characters returned, {'red' if red else 'green'}: {against(cost.characters, most)}")


def report_sharing(rng):
    for within in (10, 300):
        ones, crowds = [], []
        for seconds in draw(rng, 600, 0.1, CROWDS):
            past, joining = draw(rng, 600, 0.1, PAST_RUNS), [0, *(rng.uniform(0, within) for _ in range(AGENTS - 1))]
            ones.append(run_virtual(measure(seconds, past)))
            crowds.append(run_virtual(measure(seconds, past, joining=joining)))
        one, crowd = (Cost(*map(fmean, zip(*costs, strict=True))) for costs in (ones, crowds))
        print(
            f"{AGENTS} agents that join within {within} s: {crowd.requests:.0f} requests against {one.requests:.0f} "
            f"for one, {against(crowd.requests / one.requests, 2, ' times')}; quota {crowd.quota:.0f} against "
            f"{one.quota:.0f}; delay {crowd.delay:.1f} s against {one.delay:.1f} s"
        )


def main():
    for report in (report_waits, report_text, report_sharing):
        report(random.Random(SEED))
