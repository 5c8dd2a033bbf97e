"""Telling the channels that the store takes no writes. This news cannot go through the store, as all other does."""

from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from fable_loop.core.durations import MINUTE
from fable_loop.core.errors import FableLoopError, StoreError
from fable_loop.core.types import Json
from fable_loop.monitors.delivery import Undelivered, address_of, retry_wait, send
from fable_loop.monitors.news import inert
from fable_loop.probing.context import Environment
from fable_loop.store.database import CannotWrite
from fable_loop.store.store import Store

# A disk that is nearly full takes some writes, so one that works does not end an outage.
_CALM = MINUTE / 2
# About a day's worth.
_MOST_TRIES = 150
_RESUMED = {"title": "fable-loop: MONITORING AGAIN", "body": "The store can be written again.", "level": "success"}


class Outage:
    def __init__(self, store: Store, environment: Environment) -> None:
        self._store, self._environment = store, environment
        self._failed_at: float | None = None
        # Each channel's latest message, which the next one waits for.
        self._telling: dict[str, anyio.TaskHandle[None]] = {}

    def note(self, error: Exception, tasks: TaskGroup) -> None:
        if not isinstance(error, CannotWrite):
            return
        if self._failed_at is None:
            body = f"No monitor is being watched. {inert(str(error))} Monitoring then goes on by itself."
            message = {"title": "fable-loop: MONITORING HAS STOPPED", "body": body, "level": "failure"}
            self._tell(self._channels(), message, tasks)
        self._failed_at = anyio.current_time()

    def end_if_calm(self, tasks: TaskGroup) -> None:
        if self._failed_at is not None and anyio.current_time() > self._failed_at + _CALM:
            self._failed_at = None
            self._tell(list(self._telling), _RESUMED, tasks)

    def _channels(self) -> list[str]:
        with suppress(StoreError):
            return self._store.monitors.channels_in_use()
        with suppress(FableLoopError):
            return list(self._environment.config.channels)
        return []

    def _tell(self, channels: list[str], message: Json, tasks: TaskGroup) -> None:
        self._telling = {
            channel: tasks.start_soon(self._send, channel, message, self._telling.get(channel)) for channel in channels
        }

    async def _send(self, channel: str, message: Json, earlier: anyio.TaskHandle[None] | None) -> None:
        if earlier:
            await earlier.wait()
        for failures in range(1, _MOST_TRIES + 1):
            with suppress(Undelivered):
                await send(await address_of(self._environment, channel), message, self._environment.environ)
                return
            await anyio.sleep(retry_wait(failures))
