"""The ten-minute GitHub wait on the virtual clock, with webhooks and without."""

import random
from contextlib import nullcontext
from statistics import fmean

from tests.benchmarks.ci import SEED, script
from tests.benchmarks.common import against, scratch, table
from tests.benchmarks.pacing import PAST_RUNS, draw
from tests.fakes.github import FakeGitHub
from tests.fakes.webhooks import events_of, sending
from tests.providers.forges import Waiter
from tests.support.virtual import run_virtual

WAITS = 16
# Seconds from a change in the API to its event, the share of events that arrive, and whether the target applies.
CASES = (
    ("No webhook", 0, 0, False),
    ("Events at once", 0.001, 1, True),
    ("Events 1 s late", 1, 1, False),
    ("The API 1.5 s behind them", -1.5, 1, False),
    ("Half of them lost", 0.001, 0.5, False),
)


async def measure(seconds, past, late, share):
    rng = random.Random(seconds)
    with scratch() as folder:
        async with FakeGitHub() as hub:
            events = [each for each in events_of(hub, script(hub, seconds, past)) if rng.random() < share]
            async with sending(hub, folder / "home", events, late=late) if share else nullcontext():
                ended = await Waiter(hub, folder)(pr=7)
    assert ended.reason == "condition_met"
    return ended.at - seconds, hub.quota_used, len(hub.requests)


def main():
    rng = random.Random(SEED)
    # Every other wait has a history.
    runs = [(each, draw(rng, 600, 0.1, PAST_RUNS * (n % 2))) for n, each in enumerate(draw(rng, 600, 0.1, WAITS))]
    rows, without = [], None
    for name, late, share, is_target in CASES:
        delays, quotas, requests = zip(*(run_virtual(measure(*run, late, share)) for run in runs), strict=True)
        without = without or fmean(quotas)
        delay = against(fmean(delays), 0.5) if is_target else f"{fmean(delays):.2f}"
        quota = against(fmean(quotas), without) if is_target else f"{fmean(quotas):.1f}"
        rows.append((name, delay, f"{max(delays):.2f}", quota, max(quotas), f"{fmean(requests):.0f}"))
    table(("events", "delay, s: mean", "most", "quota: mean", "most", "requests"), rows)
