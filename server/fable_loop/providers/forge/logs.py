"""Which of many failed jobs are worth the requests that a log costs."""

from collections import Counter
from collections.abc import Sequence

import anyio

from fable_loop.core.evidence import FailedJob
from fable_loop.core.observation import LookFailed
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.names import without_variant
from fable_loop.providers.forge.replies import Denied

MOST_LOGS = 4


def worth_reading(jobs: Sequence[FailedJob]) -> list[int]:
    """Positions of a few jobs, with one of each matrix and step before a second of any."""
    seen: Counter[tuple[str, str]] = Counter()
    ranks = []
    for position, job in enumerate(jobs):
        kind = (without_variant(job.name), job.step)
        ranks.append((seen[kind], position))
        seen[kind] += 1
    return [position for _, position in sorted(ranks)[:MOST_LOGS]]


async def read_log(api: Api, path: str, delays: list[float]) -> tuple[str, str]:
    """The log, or else a note on why there is none. The address of a log is a secret, so neither holds it.

    While the log is not there yet, it is asked for again after each of `delays`, which are used up.
    """
    try:
        # One slow download must not cost the rest of the evidence.
        with anyio.fail_after((api.look.deadline - api.look.now()) / 2):
            return await api.log(path), ""
    except TimeoutError:
        return "", "The log took too long to read."
    except LookFailed as failed:
        status = failed.status if isinstance(failed, Denied) else None
        if status == 404 and delays:
            await anyio.sleep(delays.pop(0))
            return await read_log(api, path, delays)
        if status == 410:
            return "", "The log has expired."
        advice = "" if api.session.token else " Logs need a token."
        return "", f"The log could not be read ({failed.observation.transport}).{advice}"
