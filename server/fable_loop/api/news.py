"""A conversation's news: the endings of the waits and jobs that it began, and its monitors' events."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import anyio

from fable_loop.core.errors import FableLoopError, Refusal
from fable_loop.core.ids import id_pattern, is_job, plain_id
from fable_loop.core.types import Json
from fable_loop.render import news as words
from fable_loop.render.result import result
from fable_loop.store.conversations import Conversation
from fable_loop.store.job_folder import Jobs
from fable_loop.store.store import Store

if TYPE_CHECKING:
    from fable_loop.api.service import Service

GLANCE = 0.2
_ATTEND_EVERY = 5.0
_MOST_EVENTS, _MOST_AWAITED = 10, 50
_LOOP_OR_JOB = id_pattern("loop", "job")
# Claude Code cuts what a hook says at 10,000 characters.
_MOST_IN_FULL = 2


@dataclass(frozen=True)
class Item:
    id: str
    # One of our own fixed words, such as a stop reason. Empty while there is nothing to tell.
    word: str = ""
    is_over: bool = False
    events: tuple[Json, ...] = ()
    # The last event that had been told before these.
    told: str = ""


class News:
    def __init__(self, service: "Service", store: Store, conversation: Conversation) -> None:
        self._service, self._store, self.conversation = service, store, conversation
        self._attended_at = -math.inf

    def expect_loop(self, loop_id: str) -> bool:
        """False if it will not be told of. Every call reads all that is awaited, so there is a limit."""
        return len(self.conversation.awaited()) < _MOST_AWAITED and self.conversation.add(loop_id)

    def expect_monitor(self, created: Json) -> bool:
        """What the reply to its creation shows is not news."""
        told = created["events"][-1]["event_id"] if created["events"] else ""
        name = created["monitor_id"]
        return not created["stop_reason"] and (name in self.conversation.awaited() or self.conversation.add(name, told))

    @contextmanager
    def waiting_on(self, loop_id: str) -> Iterator[None]:
        """While a call waits on a loop, that call is what tells of it, and of the jobs and loops that it watches."""
        awaited, loop_id = self.conversation.awaited(), plain_id(loop_id)
        names = filter(_LOOP_OR_JOB.fullmatch, {loop_id, *self._watched_by(loop_id)}) if awaited else ()
        held = [name for name in names if self.conversation.take(name)]
        told: set[str] = set()
        try:
            yield
            told = self._told_with(loop_id) if held and self._item(loop_id).is_over else set()
        finally:
            for name in held:
                if name not in told:
                    self.conversation.add(name)

    def unread(self) -> list[Item]:
        """An ending that an awaited loop is about to report is left to that loop."""
        items = self._items()
        if not any(item.word or item.is_over for item in items):
            return []
        loops = [item for item in items if item.id.startswith("loop_")]
        held = {name for loop in loops if not loop.is_over for name in self._watched_by(loop.id)}
        repeats = {name for loop in loops if loop.word for name in self._told_with(loop.id) - {loop.id}}
        self.take(item for item in items if item.id in repeats or (item.is_over and not item.word))
        return [item for item in items if item.word and item.id not in held | repeats]

    def take(self, items: Iterable[Item]) -> list[Item]:
        """Those that nobody else has taken. They are no longer news."""
        taken = [item for item in items if self.conversation.take(item.id)]
        for item in taken:
            if not item.is_over:
                self.conversation.add(item.id, item.events[-1]["event_id"])
        return taken

    def put_back(self, items: Iterable[Item]) -> None:
        for item in items:
            self.conversation.add(item.id, item.told)

    async def attend(self) -> None:
        """Called again and again, it does for the awaited loops what an open call does: they run, and do not pause."""
        if anyio.current_time() < self._attended_at + _ATTEND_EVERY:
            return
        for name in self.conversation.awaited():
            if name.startswith("loop_"):
                self._attended_at = anyio.current_time()
                with suppress(FableLoopError):
                    await self._service.run(name, 0)

    def in_full(self, items: list[Item]) -> str:
        """Events that it shows are read in the inbox too."""
        full, rest = items[:_MOST_IN_FULL], items[_MOST_IN_FULL:]
        shown = {event["event_id"] for item in full for event in item.events}
        with suppress(FableLoopError):
            inbox = self._store.outbox.unread(False, 1000) if shown else {}
            self._store.outbox.mark_read([key for key, event in inbox.items() if event["event_id"] in shown])
        return "\n\n".join(filter(None, [*map(self._text, full), in_brief(rest)]))

    def others_in_inbox(self) -> int:
        """Unread events of monitors that this conversation does not await."""
        own = self.conversation.awaited()
        return sum(event["monitor_id"] not in own for event in self._store.outbox.unread(False, 1000).values())

    def _text(self, item: Item) -> str:
        if item.events:
            return words.of_events(list(item.events))
        try:
            if is_job(item.id):
                return words.of_job(self._service.job_record(item.id))
            return result(self._service.record(item.id))
        except FableLoopError:
            return in_brief([item])

    def _items(self) -> list[Item]:
        awaited = self.conversation.awaited()
        # Every tool call asks this, so loops that go on are not read one by one.
        going_on = self._store.loops.unfinished(awaited)
        return [Item(name) if name in going_on else self._item(name, told) for name, told in awaited.items()]

    def _item(self, name: str, told: str = "") -> Item:
        try:
            if is_job(name):
                status, _ = Jobs.of(self.conversation.paths, self.conversation.project).find(name)[0].status()
                return Item(name) if status == "running" else Item(name, status, is_over=True)
            return self._loop(name) if name.startswith("loop_") else self._monitor(name, told)
        except Refusal:
            return Item(name, "deleted", is_over=True)

    def _loop(self, name: str) -> Item:
        loop = self._service.find(name)
        reason = loop.state.stop_reason if loop.finished else None
        return Item(name, "" if reason == "handed_off" else reason or "", is_over=bool(reason))

    def _monitor(self, name: str, told: str) -> Item:
        # The monitor first: it stops in the same transaction as its last event.
        monitor, events = self._store.monitors.get(name), self._store.outbox.of_monitor(name, _MOST_EVENTS)
        ids = [event["event_id"] for event in events]
        fresh = events[ids.index(told) + 1 :] if told in ids else events
        item = Item(name, is_over=not monitor or bool(monitor.state.stop_reason), events=tuple(fresh), told=told)
        return replace(item, word=fresh[-1]["stop_reason"] or fresh[-1]["kind"]) if fresh else item

    def _watched_by(self, loop_id: str) -> set[str]:
        loop = self._store.loops.get(loop_id)
        return set(_LOOP_OR_JOB.findall(json.dumps(loop.given))) if loop else set()

    def _told_with(self, loop_id: str) -> set[str]:
        """The endings that an ended loop's result shows. That a job was ready does not tell how it ended."""
        loop = self._store.loops.get(loop_id)
        if not loop or (loop.state.outcome == "success" and {"states", "until", "served_by"} & loop.given.keys()):
            return {loop_id}
        return {loop_id, *(name for name in self._watched_by(loop_id) if self._item(name).is_over)}


def in_brief(items: list[Item]) -> str:
    return words.in_brief({item.id: item.word for item in items})
