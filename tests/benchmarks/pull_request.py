"""A 30-minute pull request with two review rounds, on the virtual clock, beside the reads that babysit-pr makes."""

import asyncio
import random
from statistics import fmean

from tests.benchmarks.common import against, scratch, table
from tests.fakes.github import Job
from tests.fakes.reviews import OWN, ReviewedGitHub
from tests.providers.forges import Waiter
from tests.support.virtual import run_virtual

SEED, PULLS = 2027, 4
# Codex's babysit-pr, by its source: this many `gh` calls this often. None is conditional.
PEER_CALLS, PEER_INTERVAL = 7, 30
# When each of six jobs appears and ends, after a push.
JOBS = {
    "lint": (3, 40),
    "types": (3, 70),
    "test (a)": (3, 200),
    "test (b)": (3, 230),
    "build": (72, 150),
    "e2e": (232, 300),
}
FIXING = 60


def push(hub):
    now, sha = hub.now, hub.push("feature")
    jobs = [Job(name, now + end, appears=now + at, start=now + at + 8) for name, (at, end) in JOBS.items()]
    hub.run(sha, jobs=jobs, event="pull_request", start=now + 3)
    (hub.pulls.get(7) or hub.pull(7, "feature")).trial = hub.push(None, parent=sha)


def request_changes(hub, at):
    """A review with two threads, and one more two seconds later. Returns when it is over."""

    def review():
        sent = hub.review("alice", "CHANGES_REQUESTED", "Two things.")
        hub.thread("alice", "Rename this.", review=sent)
        hub.thread("alice", "Test this.", review=sent)

    hub.at(at, review)
    hub.at(at + 2, lambda: hub.thread("alice", "And this."))
    return at + 2


async def tick(hub, moments):
    """The fake acts only when it is asked, which would date each comment by our own look."""
    for moment in moments:
        await asyncio.sleep(moment - hub.now + 0.001)
        hub.catch_up()


async def measure(rounds, approval, *, busy):
    """The quota used, the requests made, and the delay of each answer."""
    with scratch() as folder:
        async with ReviewedGitHub() as hub:
            hub.churn, hub.needs_approval = busy, True
            hub.history("CI", [300] * 10, event="pull_request")
            push(hub)
            preview = hub.comment("vercel[bot]", "Deployed")
            events = [*(request_changes(hub, at) for at in rounds), approval]
            hub.at(approval, lambda: hub.review("alice", "APPROVED"))
            ticking = asyncio.create_task(tick(hub, sorted([*rounds, *events])))
            delays, after = [], {}
            for event in events:
                ended = await Waiter(hub, folder)(pr=7, until="ready", timeout="1h", **after)
                assert ended.reason == ("condition_met" if event == approval else "needs_attention"), ended.text
                delays.append(ended.at - event)
                after = {"after": ended.record["loop_id"]}
                await asyncio.sleep(FIXING)
                for thread in [each for each in hub.inline if each["id"] in set(hub._roots()) - hub.resolved]:
                    hub.thread(OWN, "Done.", reply_to=thread)
                    hub.resolved.add(thread["id"])
                preview["body"] += "."
                push(hub)
            await ticking
    assert min(delays) > 0
    return hub.quota_used, len(hub.requests), delays


def main():
    rows, peer_quota, peer_delay = [], PEER_CALLS * 1800 // PEER_INTERVAL, PEER_INTERVAL / 2
    for busy in (False, True):
        rng = random.Random(SEED)
        plans = [((rng.uniform(400, 600), rng.uniform(1050, 1250)), rng.uniform(1770, 1800)) for _ in range(PULLS)]
        quotas, requests, delays = zip(*(run_virtual(measure(*plan, busy=busy)) for plan in plans), strict=True)
        rows.append(
            (
                f"wait_for_pr, {'busy' if busy else 'quiet'} repository",
                against(fmean(quotas), peer_quota / 4),
                f"{fmean(requests):.0f}",
                against(fmean(delay for each in delays for delay in each), peer_delay / 2),
                len(delays[0]),
            )
        )
    rows.append(("babysit-pr, computed", peer_quota, peer_quota, peer_delay, "-"))
    table(("", "quota", "requests", "mean delay, s", "calls by the model"), rows)
