"""The loops that this process runs: taking them up, attaching to them, and letting them go."""

import gc
import logging
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio

from fable_loop.config.settings import Config
from fable_loop.core.durations import MINUTE
from fable_loop.core.errors import FableLoopError, StoreError
from fable_loop.core.events import Event, Halt
from fable_loop.probing.context import Environment
from fable_loop.probing.tasks import background_tasks
from fable_loop.runtime.group import GroupRunner
from fable_loop.runtime.machines import check_machine
from fable_loop.runtime.network_writer import NetworkWriter
from fable_loop.runtime.runner import Payer, Runner
from fable_loop.runtime.writer import Writer
from fable_loop.store.database import Unreachable
from fable_loop.store.leases import HEARTBEAT, LeaseLost
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

# A loop that costs money or runs a granted command pauses when nobody has asked about it for this long.
UNATTENDED = 2 * MINUTE
# How soon we notice what other processes did: a cancel, a finish or a free lease.
_TICK = 0.5
_GC_YOUNG, _GC_MIDDLE, _GC_FULL = gc.get_threshold()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Running:
    runner: Runner
    # It returns the error that stopped it, so that one loop's trouble does not cancel the others.
    task: anyio.TaskHandle[Exception | None]

    @property
    def fence(self) -> int:
        return self.runner.fence

    async def join(self, seconds: float | None) -> None:
        """A caller that goes away does not cancel the runner."""
        with anyio.move_on_after(seconds):
            await self.task.wait()
        if self.task.status is anyio.TaskHandle.Status.FINISHED and (error := self.task.return_value):
            raise error


class Engine(anyio.AsyncContextManagerMixin):
    """Loops run while it is entered. Leaving it cuts their looks short and frees their leases."""

    def __init__(self, store: Store, environment: Environment) -> None:
        self._store, self._environment = store, environment
        self._writer = (NetworkWriter if store.database.machine else Writer)(store.database, store.loops)
        self._running: dict[int, _Running] = {}
        self._attached: Counter[int] = Counter()
        # What is left to do when the database is back: (loop, fence) of leases to free, and loops to take up again.
        self._to_abandon: set[tuple[int, int]] = set()
        self._to_resume: set[tuple[int, str]] = set()
        self._in_background: set[int] = set()
        self._keeper: anyio.TaskHandle[None] | None = None

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncIterator["Engine"]:
        try:
            async with background_tasks() as self._tasks:
                yield self
        finally:
            await self._writer.close()
            if self._keeper:
                with suppress(StoreError):
                    self._store.leases.retire()

    def is_running(self, loop: StoredLoop) -> bool:
        return loop.key in self._running or self._store.leases.is_held_elsewhere(loop.key)

    async def attend(self, loop: StoredLoop, window: float | None, payer: Payer | None = None) -> None:
        """Keep the loop running, here or elsewhere, until it has finished or the window closes."""
        store, key, loop_id, needs_care = self._store, loop.key, loop.id, _needs_care(loop)
        is_new = loop.state.started_at is None
        ends_at = store.clock.now() + loop.definition["budget"]["timeout"] if is_new else loop.state.deadline
        del loop
        closes_at, noted_at = math.inf if window is None else anyio.current_time() + window, -math.inf
        self._attached[key] += 1
        try:
            while True:
                try:
                    if store.loops.is_finished(key):
                        return
                    if needs_care and anyio.current_time() > noted_at + UNATTENDED / 8:
                        store.loops.attend(key, store.clock.now())
                        noted_at = anyio.current_time()
                    running = self._running.get(key) or self._take_up(key, loop_id, payer)
                    if (left := closes_at - anyio.current_time()) <= 0:
                        return
                    await (running.join(left) if running else anyio.sleep(min(_TICK / 2, left)))
                except Unreachable as error:
                    if anyio.current_time() >= closes_at or store.clock.now() >= ends_at:
                        raise Unreachable(f"{error} Then ask about {loop_id} again.") from None
                    await anyio.sleep(_TICK)
        finally:
            self._attached[key] -= 1
            if not self._attached[key]:
                del self._attached[key]
            if needs_care:
                with suppress(StoreError):
                    store.loops.attend(key, store.clock.now())

    def attend_in_background(self, loop: StoredLoop) -> None:
        async def attend() -> None:
            try:
                # Its runner has logged the error, and whoever asks next tries again.
                with suppress(Exception):
                    await self.attend(loop, None)
            finally:
                self._in_background.remove(loop.key)

        if loop.key not in self._in_background:
            self._in_background.add(loop.key)
            self._tasks.start_soon(attend)

    async def step_once(self, loop: StoredLoop, window: float | None, payer: Payer | None = None) -> None:
        """One look if it is due and nobody else is polling; past the deadline, the stop."""
        if loop.key not in self._running and (running := self._take_up(loop.key, loop.id, payer, once=True)):
            await running.join(window)

    async def halt(self, loop: StoredLoop, halt: Halt) -> None:
        """Stop it now, whoever runs it. Its holder finds its lease gone and cuts the probe short."""
        while not self._store.loops.is_finished(loop.key):
            self._writer.flush()
            current = self._store.loops.get(loop.id)
            if current and current.state.stop_reason:
                await self.attend(loop, None)
                return
            previous = self._running.get(loop.key)
            running = self._take_up(loop.key, loop.id, halt=halt)
            if previous:
                previous.task.cancel()
                await previous.task.wait()
            if running:
                await running.join(None)

    def let_go(self, loop: StoredLoop) -> None:
        """Cut its look short and free its lease, without stopping it."""
        if running := self._running.get(loop.key):
            running.task.cancel()
            self._abandon(loop.key, running.fence)

    async def let_all_go(self) -> None:
        for running in self._running.values():
            running.task.cancel()
        await self._writer.drain()
        self._store.leases.abandon_all()

    async def hand_over(self, loop: StoredLoop) -> None:
        """Free its lease after its next look."""
        if running := self._running.get(loop.key):
            running.runner.is_leaving = True
            await running.join(None)

    def _abandon(self, key: int, fence: int) -> None:
        self._to_abandon.discard((key, fence))
        try:
            self._store.leases.abandon(key, fence)
        except Unreachable:
            self._to_abandon.add((key, fence))
        except StoreError:
            pass

    def _resume(self, key: int, loop_id: str) -> None:
        self._to_resume.discard((key, loop_id))
        try:
            if key not in self._running:
                self._take_up(key, loop_id)
        except Unreachable:
            self._to_resume.add((key, loop_id))
        except FableLoopError:
            pass

    def _take_up(
        self, key: int, loop_id: str, payer: Payer | None = None, *, once: bool = False, halt: Halt | None = None
    ) -> _Running | None:
        store = self._store
        if not halt and store.leases.is_held_elsewhere(key):
            return None
        # One transaction, so that a loop that we cannot run is not left leased to us.
        with store.database.transaction(about=loop_id):
            claim = None if store.loops.is_finished(key) else store.leases.claim(key, force=bool(halt))
            # Only now, as the last holder could write until the fence was raised.
            if not claim or not (loop := store.loops.get(loop_id)):
                return None
            if not halt:
                check_machine(store, loop)
            # Stopping uses no setting, so a broken config.toml cannot prevent it.
            context = self._environment.context(loop.permit, Config() if halt else None)
            parts = store, self._writer, context, loop, claim[0]
            runner = GroupRunner(*parts, self) if loop.permit.members else Runner(*parts)
            runner.payer = payer
            if halt:
                runner.halt(halt)
        opening = runner.resumption(abandoned=claim[1], once=once)
        may_pause = _needs_care(loop) and not once and not halt

        def may_go_on() -> bool:
            if not may_pause or key in self._attached:
                return True
            return store.clock.now() < store.loops.attended_at(key) + UNATTENDED

        # A monitor or a group takes up its own loops.
        resumes = None if once or loop.monitor or loop.parent else loop_id
        task = self._tasks.start_soon(self._run, key, runner, opening, once, may_go_on, resumes)
        self._running[key] = _Running(runner, task)
        if not self._keeper or self._keeper.status is anyio.TaskHandle.Status.FINISHED:
            self._keeper = self._tasks.start_soon(self._keep_leases)
        return self._running[key]

    async def _run(
        self,
        key: int,
        runner: Runner,
        opening: Event | None,
        once: bool,
        may_go_on: Callable[[], bool],
        resumes: str | None,
    ) -> Exception | None:
        try:
            with suppress(LeaseLost):
                await runner.run(opening, once=once, may_go_on=may_go_on)
        except Exception as error:
            # An outage would otherwise be told once for each loop.
            level = logging.DEBUG if isinstance(error, Unreachable) else logging.ERROR
            _log.log(level, "A loop could not go on: %s", error, exc_info=not isinstance(error, StoreError))
            self._abandon(key, runner.fence)
            if resumes and isinstance(error, Unreachable):
                self._to_resume.add((key, resumes))
            return error
        finally:
            if self._under(key, runner.fence):
                del self._running[key]
        return None

    def _under(self, key: int, fence: int) -> _Running | None:
        running = self._running.get(key)
        return running if running and running.fence == fence else None

    async def _keep_leases(self) -> None:
        leases, ticks = self._store.leases, 0
        while self._running or self._to_abandon or self._to_resume:
            await anyio.sleep(_TICK)
            for lease in list(self._to_abandon):
                self._abandon(*lease)
            for loop in list(self._to_resume):
                self._resume(*loop)
            ticks += 1
            # A full collection stops everything to walk every loop: for 10,000, half a second every few seconds.
            gc.set_threshold(_GC_YOUNG, _GC_MIDDLE, max(_GC_FULL, len(self._running) // 2))
            with suppress(FableLoopError):
                for key, fence in leases.take_evictions():
                    if running := self._under(key, fence):
                        running.task.cancel()
                if ticks % round(HEARTBEAT / _TICK) == 0:
                    leases.beat()


def _needs_care(loop: StoredLoop) -> bool:
    runs_granted_command = loop.permit.granted and loop.definition["probe"]["type"] in ("command", "all", "first")
    return not (loop.monitor or loop.parent) and (
        runs_granted_command or "cost_per_request" in loop.definition["budget"]
    )
