"""Mean delay from an HTTP job's end to the answer, beside tenacity at the same number of requests.

Until a job ends, the times of a waiter's looks do not depend on when it will. So each waiter watches one job that
never ends, and the times of its looks are scored against many durations. Ours come from the state machine alone.
"""

import bisect
import itertools
import math
import random
from statistics import NormalDist, fmean

import tenacity

from tests.benchmarks.common import against, table
from tests.core.paced import defined, watch
from tests.support.virtual import run_virtual, wall_time

SEED = 2027
# Seconds that the job usually takes, and the timeout that its waiter gives.
JOBS = ((30, 300), (120, 900), (600, 3600), (2400, 14400))
HISTORIES, PAST_RUNS, ENDINGS = 8, 10, 400
# This run's usual length over that of the past runs.
MISLEADING = (0.1, 0.25, 0.5, 0.7, 1.5, 2.0)
GROWTHS, CAPS = (1.02, 1.05, 1.1, 1.25, 1.5, 2.0), (2, 8, math.inf)


def draw(rng, usual, variation, times):
    return [usual * rng.lognormvariate(0, variation) for _ in range(times)]


def quantiles(usual, variation):
    """The same distribution as `draw`, without the noise of sampling."""
    return [usual * math.exp(deviation) for deviation in NormalDist(0, variation).quantiles(ENDINGS + 1)]


def our_looks(past, timeout):
    return watch(defined(timeout), past)[0]


async def tenacity_looks(setting, horizon):
    async def look():
        looks.append(wall_time() - began)

    (first, growth, cap), looks, began = setting, [], wall_time()
    wait = tenacity.wait_exponential(multiplier=first, exp_base=growth, max=first * cap)
    await tenacity.AsyncRetrying(wait=wait, retry=tenacity.retry_if_result(lambda _: looks[-1] < horizon))(look)
    return looks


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
        return [our_looks(past, timeout) for past in pasts]

    def row(case, schedules, factor, variation, most):
        endings = quantiles(usual * factor, variation)
        requests, *delays = compare(schedules, endings)
        over_none = against(round(delays[0] / score(unaided, endings)[1], 2), 1.5)
        ratio = round(delays[0] / min(delays[1:]), 2)
        shown = against(ratio, most) if most else f"{ratio:.2f}"
        return f"{usual} s", case, f"{requests:.1f}", *(f"{delay:.2f}" for delay in delays), shown, over_none

    typical, unaided = learned(0.1), our_looks([], timeout)
    yield row("history, 10% variation", typical, 1, 0.1, 0.5)
    for variation in (0.05, 0.2):
        yield row(f"history, {variation:.0%} variation", learned(variation), 1, variation, None)
    yield row("no history", [unaided], 1, 0.1, 1)
    for factor in MISLEADING:
        yield row(f"takes {factor:g} times its history", typical, factor, 0.1, 1.5)


def main():
    rng = random.Random(SEED)
    table(
        ("job", "case", "requests", "delay: ours", "fixed", "backoff", "ours over the better", "over no history"),
        [row for usual, timeout in JOBS for row in rows_for(usual, timeout, rng)],
    )
