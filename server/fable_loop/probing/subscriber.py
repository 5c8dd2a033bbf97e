"""A probe whose looks webhooks bring forward. An event changes when it looks, never what it finds."""

import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

import anyio

from fable_loop.core.observation import Observation
from fable_loop.core.topics import Topics
from fable_loop.probing.base import Probe, T
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look, M
from fable_loop.store.events import KEPT_SECONDS

# An API can lag its event. One that shows no change is asked again soon, and then at the usual pace for a while.
_SECOND_LOOK, _LONGEST_LAG = 2.0, 15.0
# How long minor news waits for more.
_MOMENT = 3.0


@dataclass
class _Heard:
    """What one loop has made of the events so far."""

    # The events that the latest look was an answer to, when it began, and what it saw.
    times: dict[str, float] = field(default_factory=dict)
    looked_at: float = -math.inf
    seen: tuple[str, str] | None = None
    news_at: float = -math.inf
    second_look_at: float = math.inf
    # That look answers rare news; it follows an event of any kind.
    is_rare: bool = False
    was_told: bool = False
    # A change came with no event, and there has been none since.
    is_deaf: bool = False

    def unanswered(self, times: dict[str, float], *topics: str) -> list[float]:
        """Clocks may differ, so they are compared only for a topic that the latest look did not know of."""
        known = self.times
        return [
            times[topic]
            for topic in topics
            if topic in times and (times[topic] != known[topic] if topic in known else times[topic] > self.looked_at)
        ]

    def begin_look(self, topics: Topics, times: dict[str, float], now: float) -> list[float]:
        """Returns the times of the events that it answers."""
        news = self.unanswered(times, *topics.any_news)
        is_second_look = self.second_look_at < math.inf
        self.is_rare = bool(self.unanswered(times, *topics.rare_news)) or (self.is_rare and is_second_look)
        self.news_at = now if news else self.news_at
        self.was_told = now < self.news_at + _LONGEST_LAG or bool(self.unanswered(times, topics.sign_of_life))
        self.times = {topic: times.get(topic, 0.0) for topic in (*topics.any_news, topics.sign_of_life)}
        self.looked_at, self.second_look_at = now, math.inf
        return [min(at, now) for at in news]

    def end_look(self, seen: Observation, now: float) -> None:
        has_changed = self.seen not in (None, (seen.state, seen.progress))
        self.seen = seen.state, seen.progress
        self.is_deaf = not self.was_told and (has_changed or self.is_deaf)
        if self.news_at == self.looked_at and not has_changed:
            self.second_look_at = now + _SECOND_LOOK
        # A verdict that the news brought must not wait a long interval to be confirmed.
        if seen.look_again_in is not None and self.looked_at < self.news_at + _LONGEST_LAG:
            self.second_look_at = min(self.second_look_at, now + seen.look_again_in)

    def can_rely_on(self, topics: Topics, times: dict[str, float]) -> bool:
        """Whether the next change is likely to come with an event."""
        are_arriving = self.looked_at < times.get(topics.sign_of_life, -math.inf) + KEPT_SECONDS
        return are_arriving and not self.is_deaf and self.looked_at >= self.news_at + _LONGEST_LAG


class Subscriber(Probe[T, M]):
    """Give `topics`, and mark `look` with `answers_events`."""

    def topics(self, memory: M) -> Topics:
        raise NotImplementedError

    @cached_property
    def heard(self) -> _Heard:
        return _Heard()

    def hears_news(self, context: Context) -> bool:
        return bool(context.events and context.events.are_served())

    async def news(self, memory: M, context: Context) -> None:
        if not (events := context.events) or not events.are_served():
            await super().news(memory, context)
            return
        heard, topics = self.heard, self.topics(memory)
        with anyio.move_on_after(heard.second_look_at - context.now()):
            await events.until(lambda: heard.unanswered(events.times, *topics.any_news))
            with anyio.move_on_after(_MOMENT):
                await events.until(lambda: heard.unanswered(events.times, *topics.news, *topics.rare_news))


S = TypeVar("S", bound=Subscriber[Any, Any])
_Looking = Callable[[S, Look[M]], Coroutine[Any, Any, Observation]]


def answers_events(read: _Looking[S, M]) -> _Looking[S, M]:
    @wraps(read)
    async def look_after_events(probe: S, look: Look[M]) -> Observation:
        if not (events := look.context.events) or not events.are_served():
            return await read(probe, look)
        heard, times = probe.heard, events.times
        # A reply that another loop got before the event is no answer to it.
        look.previous_at = max([look.previous_at, *heard.begin_look(probe.topics(look.memory), times, look.now())])
        seen = await read(probe, look)
        heard.end_look(seen, look.now())
        return seen.changed(announced=heard.can_rely_on(probe.topics(look.memory), times))

    return look_after_events
