"""The I/O for one loop under one lease. The machine decides; this sleeps, looks and commits."""

import logging
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from fable_loop.admission.policy import withdrawn
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal, StoreError
from fable_loop.core.events import (
    Action,
    Charge,
    Entry,
    Event,
    Halt,
    LookNow,
    News,
    Observed,
    Resume,
    Sleep,
    Start,
    Stop,
    Wake,
    to_entry,
)
from fable_loop.core.machine import step
from fable_loop.core.observation import LookFailed, Observation, probe_error, retryable, unknown
from fable_loop.core.record import iteration_of
from fable_loop.core.text import digest
from fable_loop.core.transports import NOT_SENT, TIMEOUT
from fable_loop.core.types import Json
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look
from fable_loop.providers.registry import probe_for, read_definition
from fable_loop.runtime.conclusion import OUTPUT, conclude, redacted, sample_log
from fable_loop.runtime.writer import Writer
from fable_loop.store.leases import LeaseLost
from fable_loop.store.loops import Change, StoredLoop
from fable_loop.store.shared import LONGEST_PAUSE
from fable_loop.store.store import Store

# Timers stand still while a machine sleeps, so a long wait looks at the clock this often.
_LONGEST_NAP = 30.0
_SAME_TIME = 0.1
_SAMPLE_LOGS = 20
_log = logging.getLogger(__name__)
# Spends one request of a wider budget. It does not return if that is gone.
Payer = Callable[[], Awaitable[None]]


class Runner:
    def __init__(self, store: Store, writer: Writer, context: Context, loop: StoredLoop, fence: int) -> None:
        self._store, self._writer, self._context = store, writer, context
        self._id, self._key, self._target, self._family = loop.id, loop.key, loop.target, loop.family
        self.fence = fence
        self.state = loop.state
        self.definition = read_definition(loop.definition)
        self._probe = probe_for(self.definition)
        self._memory = self._probe.memory_model.model_validate(loop.memory)
        self._stored_memory = self._memory_json()
        self._output = ""
        self._logged: set[str] = set()
        self._events: list[Entry] = []
        self._iterations: list[tuple[Json, bool]] = []
        self._skew = self._find_skew()
        self.payer: Payer | None = None
        # It frees its lease after the next look, so that another process can carry on with no gap.
        self.is_leaving = False

    async def run(self, opening: Event | None, *, once: bool, may_go_on: Callable[[], bool]) -> None:
        """Until the loop has finished, or has made one look (`once`), or should pause."""
        if opening:
            self._step(opening)
        if self.state.started_at is None:
            history = self._store.history
            usual = history.durations(self._family, person=self._context.permit.person)
            floor = history.floor_until(self._target)
            floor = floor if floor <= self._now() + LONGEST_PAUSE else 0.0
            self._step(Start(zlib.crc32(self._id.encode()), usual, floor, self.state.baseline))
        await self._poll(once=once, may_go_on=may_go_on)
        await self._commit()
        if self.state.stop_reason:
            await conclude(self._store, self._id, self.fence, self._probe, self._context)
        else:
            self._store.leases.release(self._key, self.fence)

    async def _poll(self, *, once: bool, may_go_on: Callable[[], bool]) -> None:
        while not self.state.stop_reason and may_go_on():
            action = self._step(Wake(on_request=once))
            if isinstance(action, LookNow):
                await self._look(action)
            await self._commit()
            if once or (self.is_leaving and isinstance(action, LookNow)):
                break
            if isinstance(action, Sleep) or self.state.due_at > self._now():
                await self._sleep()

    def halt(self, halt: Halt) -> None:
        """Call it in the transaction that took the lease, so that nobody can take it back before the stop."""
        self._step(halt)
        if self._events:
            self._store.loops.apply(self._take_change())

    def resumption(self, *, abandoned: bool, once: bool) -> Resume | None:
        if self.state.started_at is None:
            return None
        if abandoned:
            return Resume("its process ended")
        is_late = self._now() > self.state.due_at + (self.definition.pacing.interval or 0)
        return Resume("no call was attached") if is_late and not once else None

    def _find_skew(self) -> float:
        """If the clock was set back since the loop last ran, it carries on from its own time."""
        clock, shared, key = self._store.clock, self._store.shared, f"clock:{self._id}"
        if self.state.started_at is None:
            return 0.0
        # Without this note, the time between one holder and the next would never count.
        noted = shared.get(key)
        now = clock.now()
        own_time = max(self.state.updated_at, now if noted is None else clock.wall() + noted)
        if own_time > now + _SAME_TIME:
            shared.put(key, own_time - clock.wall(), max(self.state.deadline, own_time) - now)
        return max(0.0, own_time - now)

    def _now(self) -> float:
        return self._store.clock.now() + self._skew

    def _step(self, event: Event) -> Action:
        before, now = self.state, self._now()
        self.state, action = step(self.definition, before, event, now)
        if self.state is not before:
            self._events.append(to_entry(event, now))
            if before.look_open and not self.state.look_open:
                was_read = isinstance(event, Observed) and self.state.transport == event.observation.transport
                seen = event.observation if isinstance(event, Observed) and was_read else None
                self._iterations.append((iteration_of(self.definition, self.state, seen), self.state.is_news))
        return action

    def _take_change(self) -> Change:
        change = Change(self._key, self.fence, self.state, self._events, None, self._iterations)
        self._events, self._iterations = [], []
        return change

    async def _commit(self, logs: dict[str, str] | None = None) -> None:
        if not self._events:
            return
        change = self._take_change()
        change.logs.update(logs or {})
        if change.iterations and (memory := self._memory_json()) != self._stored_memory:
            change.memory = self._stored_memory = memory
        if self.state.stop_reason and self.state.outcome != "success" and self._output and not self.definition.sample:
            change.logs[OUTPUT] = await redacted(self._context.secrets, self._output)
        await self._writer.commit(change)

    async def _sleep(self) -> None:
        # The provider's wait is slept whole, so that a clock that jumps ahead cannot shorten it.
        floor_ends = anyio.current_time() + min(self.state.floor_until, self.state.due_at) - self._now()

        def nap() -> float:
            return max(floor_ends - anyio.current_time(), min(self.state.due_at - self._now(), _LONGEST_NAP), 0.0001)

        # A plain sleep costs less than one that is cancelled.
        if self._probe.hears_news(self._context):
            with anyio.move_on_after(nap()) as quiet:
                await self._news()
            if quiet.cancelled_caught:
                return
            self._step(News())
        await anyio.sleep(nap())

    async def _news(self) -> None:
        try:
            await self._probe.news(self._memory, self._context)
        except Exception:
            # Polling goes on, and a look tells of any trouble that matters.
            _log.debug("No news can be had for %s", self._id, exc_info=True)
            await anyio.sleep_forever()

    def _memory_json(self) -> str:
        return self._memory.model_dump_json(exclude_defaults=True)

    async def _charge(self) -> bool:
        """Whether the request may be sent."""
        if self.payer:
            await self.payer()
        if isinstance(self._step(Charge()), Stop):
            return False
        await self._commit()
        return True

    def _check_permit(self) -> None:
        """What a person takes out of config.toml also ends the loops that rely on it."""
        context = self._context
        if not (context.permit.grants or context.permit.remote):
            return
        try:
            context.config = context.config_file.current()
        except Refusal:
            # It may be half edited, so the loop waits for it rather than ending.
            detail = "config.toml has an error, so what it allows is unknown. `fable-loop doctor` shows the error."
            raise LookFailed(retryable(detail, NOT_SENT)) from None
        if reason := withdrawn(context.permit, context.config):
            raise LookFailed(probe_error(reason, NOT_SENT))

    async def _look(self, action: LookNow) -> None:
        state, skew = self.state, self._skew
        started_at = (state.started_at or 0) - skew
        previous_at = state.look_ended - skew if state.look_ended else started_at
        # A refused request cancels the look, as no probe can swallow that.
        refusal, store_errors = anyio.CancelScope(), list[Exception]()

        async def charge() -> None:
            try:
                if await self._charge():
                    return
            except (LeaseLost, StoreError) as error:
                store_errors.append(error)
            refusal.cancel()
            await anyio.sleep_forever()

        look = Look(self._context, self._memory, charge, started_at, state.deadline - skew, previous_at)
        with refusal:
            seen = await self._seen_by(look, action)
        if store_errors:
            raise store_errors[0]
        if not refusal.cancel_called:
            await self._observe(self._hidden(self._context.noting_withheld(seen, self.definition.probe)))

    async def _seen_by(self, look: Look[Any], action: LookNow) -> Observation:
        allowed = action.cut_at - self.state.look_began
        try:
            self._check_permit()
            with anyio.fail_after(allowed):
                await self._context.recover_secrets()
                return await self._probe.look(look)
        except TimeoutError:
            # A timer can fire a moment early.
            await anyio.sleep(max(0.0, action.cut_at - self._now()))
            seen = retryable(f"No answer within {show_duration(allowed)}.", TIMEOUT)
            return seen.changed(output=look.partial_output)
        except LookFailed as failed:
            return failed.observation
        except StoreError:
            raise
        except Exception as error:
            _log.exception("A look of %s failed", self._id)
            return unknown(f"The reply was not of the expected shape ({type(error).__name__}).", "unreadable")

    async def _observe(self, seen: Observation) -> None:
        self._output = seen.output or (self._output if seen.classification == "retryable_error" else "")
        if not self.definition.sample or seen.classification == "success":
            self._step(Observed(seen))
            return
        signature, log = await sample_log(self._context.secrets, seen)
        signature = signature or digest(f"{seen.transport} {seen.state}")
        is_new = signature not in self._logged and len(self._logged) < _SAMPLE_LOGS
        if is_new:
            self._logged.add(signature)
        self._step(Observed(seen.changed(failure=signature)))
        await self._commit({f"run {self.state.polls}": log} if is_new and log else None)

    def _hidden(self, seen: Observation) -> Observation:
        hide = self._context.secrets.hide_known
        return seen.changed(**{name: hide(getattr(seen, name)) for name in ("state", "detail", "progress", "result")})
