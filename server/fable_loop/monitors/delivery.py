"""Sending events to channels: at least once, in order, and with no channel waiting for another."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

import anyio

from fable_loop.core.durations import DAY, MINUTE, show_duration
from fable_loop.core.errors import FableLoopError, Refusal
from fable_loop.core.observation import LookFailed
from fable_loop.core.permit import Permit
from fable_loop.core.types import Json
from fable_loop.monitors.news import message_of
from fable_loop.probing.context import Environment
from fable_loop.store.database import CannotWrite
from fable_loop.store.loops import encode
from fable_loop.store.outbox import Outbox
from fable_loop.store.store import Store

GROUPED_WITHIN, MOST_GROUPED, MOST_AFTER_FAILURES = 2.0, 100, 10
FIRST_RETRY, SLOWEST_RETRY, GIVE_UP_AFTER = 2.0, 10 * MINUTE, 7 * DAY
_SEND_SECONDS = 60.0


class Undelivered(FableLoopError):
    """Its text holds nothing of the channel's address."""


def retry_wait(failures: int) -> float:
    return min(SLOWEST_RETRY, FIRST_RETRY * 2.0 ** min(failures - 1, 40))


def due_channels(outbox: Outbox, now: float) -> list[str]:
    # A time far ahead means that the clock has been set back.
    return [
        channel
        for channel, oldest, retry_at in outbox.waiting_channels()
        if not 0 < max(oldest + GROUPED_WITHIN, retry_at) - now <= SLOWEST_RETRY
    ]


async def deliver(store: Store, environment: Environment, channel: str) -> None:
    """Send first and mark second: a crash in between repeats a message, and never loses one."""
    outbox = store.outbox
    # A group may itself be what the channel cannot take.
    events = outbox.waiting(channel, MOST_GROUPED if outbox.failures(channel) < 3 else MOST_AFTER_FAILURES)
    if not events:
        return
    try:
        await send(await address_of(environment, channel), message_of(list(events.values())), environment.environ)
    except Undelivered as error:
        failures, now = outbox.failures(channel) + 1, store.clock.now()
        with store.database.transaction():
            outbox.mark_failed(channel, failures, now + retry_wait(failures), str(error))
            # A machine that wakes after a long sleep, with no network yet, has not tried for long.
            if retry_wait(failures) == SLOWEST_RETRY:
                outbox.give_up(channel, now - GIVE_UP_AFTER)
    else:
        await _mark_sent(outbox, channel, list(events))


async def _mark_sent(outbox: Outbox, channel: str, keys: list[int]) -> None:
    """Giving up would send the message again and again for as long as the disk is full."""
    while True:
        with suppress(CannotWrite):
            return outbox.mark_sent(channel, keys)
        await anyio.sleep(FIRST_RETRY)


async def address_of(environment: Environment, channel: str) -> str:
    try:
        template = environment.config.channels.get(channel)
    except Refusal:
        raise Undelivered("config.toml cannot be read") from None
    if not template:
        raise Undelivered("it is no longer in config.toml")
    return await filled(environment, template)


async def filled(environment: Environment, template: str) -> str:
    try:
        return await environment.context(Permit("", "")).fill_secrets(template.strip())
    except LookFailed as failed:
        raise Undelivered(failed.observation.detail.rstrip(".")) from None


async def send(url: str, message: Json | None, environ: Mapping[str, str]) -> None:
    """With no message, only check the address. It travels by pipe, where other users cannot see it."""
    command = (sys.executable, "-P", "-m", "fable_loop.monitors.apprise_process")
    try:
        with anyio.fail_after(_SEND_SECONDS):
            given = encode({"url": url, "message": message}).encode()
            done = await anyio.run_process(command, input=given, env=environ, stderr=subprocess.DEVNULL, check=False)
    except TimeoutError:
        raise Undelivered(f"it did not answer within {show_duration(_SEND_SECONDS)}") from None
    except (OSError, anyio.BrokenResourceError) as error:
        raise Undelivered(f"no process could be started to send it ({error})") from None
    if done.returncode or done.stdout.strip():
        raise Undelivered(done.stdout.decode(errors="replace").strip() or "Apprise failed")
