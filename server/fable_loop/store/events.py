"""When each topic last had a webhook's event, for every process that shares the store."""

import uuid
from collections.abc import Iterable

from fable_loop.core.durations import DAY, MINUTE
from fable_loop.store.shared import Shared

KEPT_SECONDS = 5 * MINUTE
_MOST_TOPICS = 1000
_SERVED_SECONDS = 30 * DAY
# The version is apart, so that asking whether anything has happened reads a few bytes.
_VERSION, _TIMES = "events:version", "events:times"


def note_event(shared: Shared, topics: Iterable[str]) -> None:
    """Call it in a transaction. With no topics, it only tells other processes that events may come."""
    now = shared.now()
    times = {**event_times(shared), **dict.fromkeys(topics, now)}
    recent = sorted((at, topic) for topic, at in times.items() if at > now - KEPT_SECONDS)
    shared.put(_TIMES, {topic: at for at, topic in recent[-_MOST_TOPICS:]}, KEPT_SECONDS)
    shared.put(_VERSION, uuid.uuid4().hex, _SERVED_SECONDS)


def events_version(shared: Shared) -> str | None:
    """None if no server has taken webhooks for this store lately."""
    version: str | None = shared.get(_VERSION)
    return version


def event_times(shared: Shared) -> dict[str, float]:
    return shared.get(_TIMES) or {}
