"""Which of many failed jobs are worth the requests that a log costs."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence

from fable_loop.core.evidence import FailedJob
from fable_loop.core.observation import LookFailed
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.replies import Denied

MOST_LOGS = 4
_VARIANT = re.compile(r" \(.*|: \[.*| \d+/\d+$")


def worth_reading(jobs: Sequence[FailedJob]) -> list[int]:
    """Positions of a few jobs, with one of each matrix and step before a second of any."""
    seen: Counter[tuple[str, str]] = Counter()
    ranks = []
    for position, job in enumerate(jobs):
        kind = (_VARIANT.sub("", job.name), job.step)
        ranks.append((seen[kind], position))
        seen[kind] += 1
    return [position for _, position in sorted(ranks)[:MOST_LOGS]]


async def read_log(api: Api, path: str) -> tuple[str, str]:
    """The log, or else a note on why there is none. The address of a log is a secret, so neither holds it."""
    try:
        # One slow download must not cost the rest of the evidence.
        async with asyncio.timeout((api.look.deadline - api.look.now()) / 2):
            return await api.log(path), ""
    except TimeoutError:
        return "", "The log took too long to read."
    except LookFailed as failed:
        if isinstance(failed, Denied) and failed.status == 410:
            return "", "The log has expired."
        advice = "" if api.session.token else " Logs need a token."
        return "", f"The log could not be read ({failed.observation.transport}).{advice}"
