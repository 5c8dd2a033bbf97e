"""The loops that this process runs: taking them up, attaching to them, and letting them go."""

import asyncio
import gc
import logging
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from fable_loop.config import Config
from fable_loop.core.durations import MINUTE
from fable_loop.core.events import Halt
from fable_loop.errors import FableLoopError, StoreError
from fable_loop.runner import Runner
from fable_loop.store.leases import HEARTBEAT, LeaseLost
from fable_loop.store.loops import StoredLoop
from fable_loop.world import World

# A loop that costs money or runs a granted command pauses when nobody has asked about it for this long.
UNATTENDED = 2 * MINUTE
# How soon we notice what other processes did: a cancel, a finish or a free lease.
_TICK = 0.5
_GC_YOUNG, _GC_MIDDLE, _GC_FULL = gc.get_threshold()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Running:
    runner: Runner
    task: asyncio.Task[None]


class Engine:
    def __init__(self, world: World) -> None:
        self._world = world
        self._running: dict[int, _Running] = {}
        self._attached: Counter[int] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._keeper: asyncio.Task[None] | None = None

    def is_running(self, loop: StoredLoop) -> bool:
        return loop.key in self._running or self._world.leases.is_held_elsewhere(loop.key)

    async def attend(self, loop: StoredLoop, window: float | None) -> None:
        """Keep the loop running, here or elsewhere, until it has finished or the window closes."""
        world, key, loop_id, needs_care = self._world, loop.key, loop.id, _needs_care(loop)
        del loop
        timer = asyncio.get_running_loop().time
        closes_at, noted_at = math.inf if window is None else timer() + window, -math.inf
        self._attached[key] += 1
        try:
            while not world.loops.is_finished(key):
                if needs_care and timer() > noted_at + UNATTENDED / 8:
                    world.loops.attend(key, world.clock.now())
                    noted_at = timer()
                running = self._running.get(key) or self._take_up(key, loop_id)
                if (left := closes_at - timer()) <= 0:
                    return
                if running:
                    await _join(running.task, left)
                else:
                    await asyncio.sleep(min(_TICK / 2, left))
        finally:
            self._attached[key] -= 1
            if not self._attached[key]:
                del self._attached[key]
            if needs_care:
                with suppress(StoreError):
                    world.loops.attend(key, world.clock.now())

    async def step_once(self, loop: StoredLoop, window: float | None) -> None:
        """One look if it is due and nobody else is polling; past the deadline, the stop."""
        if loop.key not in self._running and (running := self._take_up(loop.key, loop.id, once=True)):
            await _join(running.task, math.inf if window is None else window)

    async def halt(self, loop: StoredLoop, halt: Halt) -> None:
        """Stop it now, whoever runs it. Its holder finds its lease gone and cuts the probe short."""
        while not self._world.loops.is_finished(loop.key):
            self._world.writer.flush()
            current = self._world.loops.get(loop.id)
            if current and current.state.stop_reason:
                await self.attend(loop, None)
                return
            previous = self._running.get(loop.key)
            running = self._take_up(loop.key, loop.id, halt=halt)
            if previous:
                previous.task.cancel()
                await asyncio.wait([previous.task])
            if running:
                await _join(running.task, math.inf)

    async def close(self) -> None:
        tasks = [*self._tasks, *filter(None, [self._keeper])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._world.writer.flush()
        if self._keeper:
            with suppress(StoreError):
                self._world.leases.retire()

    def _take_up(self, key: int, loop_id: str, *, once: bool = False, halt: Halt | None = None) -> _Running | None:
        world = self._world
        if not halt and world.leases.is_held_elsewhere(key):
            return None
        # One transaction, so that a loop that we cannot run is not left leased to us.
        with world.database.transaction():
            loop = world.loops.get(loop_id)
            claim = loop and not loop.finished and world.leases.claim(key, force=bool(halt))
            if not loop or not claim:
                return None
            # Stopping uses no setting, so a broken config.toml cannot prevent it.
            runner = Runner(world, loop, claim[0], Config() if halt else world.config)
            if halt:
                runner.halt(halt)
        opening = runner.resumption(abandoned=claim[1], once=once)
        may_pause = _needs_care(loop) and not once and not halt

        def may_go_on() -> bool:
            if not may_pause or key in self._attached:
                return True
            return world.clock.now() < world.loops.attended_at(key) + UNATTENDED

        task = asyncio.create_task(runner.run(opening, once=once, may_go_on=may_go_on))
        running = self._running[key] = _Running(runner, task)
        self._tasks.add(task)
        task.add_done_callback(lambda _: self._let_go(key, running))
        if not self._keeper or self._keeper.done():
            self._keeper = asyncio.create_task(self._keep_leases())
        return running

    def _let_go(self, key: int, running: _Running) -> None:
        self._tasks.discard(running.task)
        if self._running.get(key) is running:
            del self._running[key]
        error = None if running.task.cancelled() else running.task.exception()
        if error and not isinstance(error, LeaseLost):
            _log.error("A loop could not go on: %s", error, exc_info=None if isinstance(error, StoreError) else error)
            with suppress(StoreError):
                self._world.leases.abandon(key, running.runner.fence)

    async def _keep_leases(self) -> None:
        world, ticks = self._world, 0
        while self._running:
            await asyncio.sleep(_TICK)
            ticks += 1
            # A full garbage collection stops everything to walk every loop, so it gets rarer as they get more.
            gc.set_threshold(_GC_YOUNG, _GC_MIDDLE, max(_GC_FULL, len(self._running) // 2))
            with suppress(FableLoopError):
                for key, fence in world.leases.take_evictions():
                    if (running := self._running.get(key)) and running.runner.fence == fence:
                        running.task.cancel()
                if ticks % round(HEARTBEAT / _TICK) == 0:
                    world.leases.beat()


def _needs_care(loop: StoredLoop) -> bool:
    runs_granted_command = loop.permit.granted and loop.definition["probe"]["type"] == "command"
    return not loop.monitor and (runs_granted_command or "cost_per_request" in loop.definition["budget"])


async def _join(task: asyncio.Task[None], seconds: float) -> None:
    """Wait for a runner without cancelling it when the caller goes away."""
    await asyncio.wait([task], timeout=None if seconds == math.inf else seconds)
    if task.done() and not task.cancelled():
        with suppress(LeaseLost):
            task.result()
