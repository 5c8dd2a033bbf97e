"""The I/O for one monitor. `alerts` decides; this starts its loops, waits for them, and commits."""

import logging
import math
from contextlib import suppress
from dataclasses import replace

import anyio

from fable_loop.core.errors import FableLoopError, StoreError
from fable_loop.core.monitor_state import Monitor, MonitorState
from fable_loop.core.permit import Permit
from fable_loop.core.record import Record
from fable_loop.core.text import one_line
from fable_loop.monitors import alerts
from fable_loop.monitors.delivery import Undelivered, address_of
from fable_loop.monitors.news import event_of
from fable_loop.monitors.planning import next_loop
from fable_loop.probing.context import Environment
from fable_loop.providers.registry import probe_for, read_definition
from fable_loop.runtime.adding import LoopAdder
from fable_loop.runtime.engine import Engine
from fable_loop.runtime.records import summary_of
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

# A run every second would otherwise leave millions of records.
RUNS_KEPT = 100
_log = logging.getLogger(__name__)


class MonitorRunner:
    def __init__(self, store: Store, engine: Engine, environment: Environment) -> None:
        self._store, self._engine, self._environment = store, engine, environment
        self._monitors, self._outbox = store.monitors, store.outbox
        self._adder = LoopAdder(store, environment)

    async def run(self, monitor_id: str, horizon: float, seconds: float = math.inf) -> None:
        """Until it has stopped or has nothing due within `horizon`, or for `seconds`: its loop then runs on."""
        leave_at = anyio.current_time() + seconds
        while (monitor := self._monitors.get(monitor_id)) and not monitor.state.stop_reason:
            if (wait := monitor.state.due_at - self._store.clock.now()) > horizon or anyio.current_time() >= leave_at:
                return
            # Even with nothing to wait for, let the others have their turn.
            await anyio.sleep(max(wait, 0.001))
            if wait > 0:
                continue
            self._environment.secrets.expect(monitor.plan.fingerprints)
            try:
                loop_id = monitor.state.loop
                await (self._see_out(monitor, loop_id, leave_at) if loop_id else self._begin(monitor))
            except StoreError:
                raise
            except Exception as error:
                is_known = isinstance(error, FableLoopError)
                if not is_known and monitor.state.told != "unseen":
                    _log.exception("%s could not be run", monitor_id)
                why = str(error) if is_known else f"An unexpected {type(error).__name__}; worker.log has more."
                why = one_line(self._environment.secrets.hide_known(why), 400)
                self._commit(monitor, alerts.broken(monitor.plan, monitor.state, why, self._store.clock.now()))

    def retime(self) -> None:
        now = self._store.clock.now()
        for monitor_id in self._monitors.not_due(now):
            # One that is damaged is reported when it is due, and must not stop the rest.
            with suppress(StoreError), self._store.database.transaction():
                monitor = self._monitors.get(monitor_id)
                if monitor and (state := alerts.retimed(monitor.plan, monitor.state, now)) != monitor.state:
                    self._monitors.save(monitor_id, state)

    async def _begin(self, monitor: Monitor) -> None:
        store, plan, state, permit = self._store, monitor.plan, monitor.state, Permit(**monitor.plan.permit)
        if not state.occurrences:
            state = replace(state, channel_problems=await self._channel_problems(plan.notify))
        now = store.clock.now()
        if not (definition := next_loop(plan, state, now)):
            self._commit(monitor, alerts.without_a_loop(plan, state, now))
            return
        if plan.repeat and definition.probe.resolves_anew:
            definition = await self._adder.pinned(definition.changed(probe=probe_for(definition).unpinned()), permit)
        with store.database.transaction(about=monitor.id):
            if self._is_current(monitor):
                loop_id = self._adder.add(
                    definition, permit, monitor=monitor.id, baseline=state.baseline, memory=state.memory
                )
                self._monitors.save(monitor.id, alerts.begun(plan, state, loop_id, now))

    async def _see_out(self, monitor: Monitor, loop_id: str, leave_at: float) -> None:
        store, plan, state = self._store, monitor.plan, monitor.state
        if not (loop := store.loops.get(loop_id)):
            # It lapsed and was pruned while no worker ran.
            self._commit(monitor, (replace(state, loop=None), []))
            return
        if state.trouble:
            # It is noted again at once if its cause is still there.
            self._commit(monitor, (replace(state, trouble=""), []))
            return
        # A group stays, as its members' looks would be cut short.
        stays = leave_at == math.inf or loop.permit.members
        await self._engine.attend(loop, None if stays else leave_at - anyio.current_time())
        if not store.loops.is_finished(loop.key):
            return
        loop = store.loops.get(loop_id) or loop
        if plan.repeat:
            state = await self._carried_on(state, loop)
        self._commit(monitor, alerts.ended(plan, state, loop.state, store.clock.now()), summary_of(store, loop))
        if state.occurrences % RUNS_KEPT == RUNS_KEPT - 1:
            self._monitors.thin(monitor, RUNS_KEPT)

    async def _carried_on(self, state: MonitorState, loop: StoredLoop) -> MonitorState:
        """What happens between two occurrences must be seen by the second, and nothing by both."""
        definition = read_definition(loop.given)
        if definition.until == "changed":
            if loop.state.outcome != "success":
                return replace(state, baseline=loop.state.baseline)
            seen = [values for _, kind, values in self._store.loops.journal(loop.key) if kind == "Observed"]
            return replace(state, baseline=seen[-1].get("fingerprint", ""))
        probe = probe_for(definition)
        memory, context = probe.memory_model.model_validate(loop.memory), self._environment.context(loop.permit)
        offset = await probe.next_offset(memory, context)
        return replace(state, offset=list(offset) if offset else None, points=probe.points_raised(memory))

    async def _channel_problems(self, channels: list[str]) -> dict[str, str]:
        problems = {}
        for channel in channels:
            try:
                await address_of(self._environment, channel)
            except Undelivered as error:
                problems[channel] = str(error)
        return problems

    def _commit(self, monitor: Monitor, step: alerts.Step, record: Record | None = None) -> None:
        """The new state and its events, together."""
        store, (state, kinds) = self._store, step
        now, after = store.clock.now(), replace(monitor, state=state)
        with store.database.transaction(about=monitor.id):
            if self._is_current(monitor):
                self._monitors.save(monitor.id, state)
                for kind in kinds:
                    self._outbox.add(after, event_of(store.new_id("event"), kind, after, record, now), now)

    def _is_current(self, monitor: Monitor) -> bool:
        """False if it was cancelled, or another worker moved it on, while this one waited."""
        return self._monitors.get(monitor.id) == monitor
