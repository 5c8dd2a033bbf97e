"""Mean delay from an HTTP job's end to the answer, beside tenacity at the same number of requests.

Until a job ends, the times of a waiter's looks do not depend on when it will. So each waiter watches one job that
never ends, and the times at which the target saw it are scored against many durations.
"""

import bisect
import itertools
import math
import random
from dataclasses import replace
from statistics import NormalDist, fmean

import httpx
import tenacity

from fable_loop.probing.network import HttpNetwork
from tests.benchmarks.common import against, job_at, scratch, table
from tests.fakes.job import fake_job
from tests.support.harness import open_service
from tests.support.virtual import run_virtual, wall_time

SEED = 2027
# Seconds that the job usually takes, and the timeout that its waiter gives.
JOBS = ((30, 300), (120, 900), (600, 3600), (2400, 14400))
HISTORIES, PAST_RUNS, ENDINGS = 8, 10, 1000
# This run's usual length over that of the past runs.
MISLEADING = (0.1, 0.25, 0.5, 0.7, 1.5, 2.0)
GROWTHS, CAPS = (1.02, 1.05, 1.1, 1.25, 1.5, 2.0), (2, 8, math.inf)


class ToLoopback(HttpNetwork):
    """Sends every request to the fake, so that a loop can be paced as it is for a remote host."""

    def __init__(self, url):
        super().__init__({})
        self._url = url

    async def send(self, request, *, public_only):
        return await super().send(replace(request, url=self._url), public_only=public_only)


def draw(rng, usual, variation, times):
    return [usual * rng.lognormvariate(0, variation) for _ in range(times)]


def quantiles(usual, variation):
    """The same distribution as `draw`, without the noise of sampling."""
    return [usual * math.exp(deviation) for deviation in NormalDist(0, variation).quantiles(ENDINGS + 1)]


async def our_looks(past, timeout, horizon):
    """After really waiting for each past run."""
    ends_at = math.inf
    async with fake_job(lambda job, request: "done" if wall_time() >= ends_at else "running") as job:
        with scratch() as home:
            async with open_service(home, network=ToLoopback(job.url)) as service:
                for number, seconds in enumerate([*past, math.inf]):
                    job.requests.clear()
                    job.began, ends_at = wall_time(), wall_time() + seconds
                    loop_id = await service.define(job_at(f"https://jobs.example/jobs/{number}", timeout))
                    await service.run(loop_id, horizon)
        return job.times


async def tenacity_looks(setting, horizon):
    first, growth, cap = setting
    wait = tenacity.wait_exponential(multiplier=first, exp_base=growth, max=first * cap)
    async with fake_job("running") as job, httpx.AsyncClient(trust_env=False) as client:
        await tenacity.AsyncRetrying(wait=wait, retry=tenacity.retry_if_result(lambda _: job.age < horizon))(
            client.get, job.url
        )
        return job.times


def planned_looks(setting, horizon):
    first, growth, cap = setting
    looks, wait = [0.0], first
    while looks[-1] <= horizon:
        looks.append(looks[-1] + wait)
        wait = min(wait * growth, first * cap)
    return looks


def score(looks, endings):
    """Mean requests and mean delay."""
    answers = [bisect.bisect_left(looks, end) for end in endings]
    return fmean(answers) + 1, fmean(looks[answer] - end for answer, end in zip(answers, endings, strict=True))


def setting_with(requests, growth, cap, endings):
    """The first wait is searched for that makes this many requests on average."""
    low, high = 1e-6, max(endings)
    for _ in range(22):
        middle = math.sqrt(low * high)
        is_dense = middle * cap * requests * 4 < min(endings)
        if is_dense or score(planned_looks((middle, growth, cap), max(endings)), endings)[0] > requests:
            low = middle
        else:
            high = middle
    return high, growth, cap


def compare(schedules, endings):
    """Our requests and delay, and the delays of a fixed interval and of the best backoff."""
    requests, delay = map(fmean, zip(*(score(looks, endings) for looks in schedules), strict=True))
    horizon = max(endings)
    backoffs = [setting_with(requests, *shape, endings) for shape in itertools.product(GROWTHS, CAPS)]
    best = min(backoffs, key=lambda setting: score(planned_looks(setting, horizon), endings)[1])
    peers = (setting_with(requests, 1, 1, endings), best)
    return requests, delay, *(score(run_virtual(tenacity_looks(peer, horizon)), endings)[1] for peer in peers)


def rows_for(usual, timeout, rng):
    def learned(variation):
        pasts = [draw(rng, usual, variation, PAST_RUNS) for _ in range(HISTORIES)]
        return [run_virtual(our_looks(past, timeout, 3.2 * usual)) for past in pasts]

    def row(case, schedules, factor, variation, most):
        requests, *delays = compare(schedules, quantiles(usual * factor, variation))
        ratio = round(delays[0] / min(delays[1:]), 2)
        shown = against(ratio, most) if most else f"{ratio:.2f}"
        return f"{usual} s", case, f"{requests:.1f}", *(f"{delay:.2f}" for delay in delays), shown

    typical = learned(0.1)
    yield row("history, 10% variation", typical, 1, 0.1, 0.5)
    for variation in (0.05, 0.2):
        yield row(f"history, {variation:.0%} variation", learned(variation), 1, variation, None)
    yield row("no history", [run_virtual(our_looks([], timeout, 2 * usual))], 1, 0.1, 1)
    for factor in MISLEADING:
        yield row(f"takes {factor:g} times its history", typical, factor, 0.1, 1.5)


def main():
    rng = random.Random(SEED)
    table(
        ("job", "case", "requests", "delay: ours", "fixed", "backoff", "ours over the better"),
        [row for usual, timeout in JOBS for row in rows_for(usual, timeout, rng)],
    )
