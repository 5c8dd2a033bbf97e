"""The I/O for one monitor. `alerts` decides; this starts its loops, waits for them, and commits."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from fable_loop.core.definition import Definition
from fable_loop.core.permit import Permit
from fable_loop.core.record import Record
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.targets.plain import FileTarget
from fable_loop.core.text import one_line
from fable_loop.errors import FableLoopError, StoreError
from fable_loop.monitors import alerts
from fable_loop.monitors.delivery import Undelivered, address_of
from fable_loop.monitors.news import event_of
from fable_loop.monitors.planning import next_loop
from fable_loop.monitors.state import Monitor, MonitorState
from fable_loop.probes.base import probe_for
from fable_loop.service import Service
from fable_loop.store.loops import StoredLoop
from fable_loop.store.monitors import Monitors
from fable_loop.store.outbox import Outbox

# A run every second would otherwise leave millions of records.
RUNS_KEPT = 100
_log = logging.getLogger(__name__)


class Tender:
    def __init__(self, service: Service) -> None:
        self._service, self._world = service, service.world
        self._monitors, self._outbox = Monitors(self._world.database), Outbox(self._world.database)

    async def tend(self, monitor_id: str, horizon: float) -> None:
        """Until it has stopped, or has nothing due within `horizon` seconds."""
        while (monitor := self._monitors.get(monitor_id)) and not monitor.state.stop_reason:
            if (wait := monitor.state.due_at - self._world.clock.now()) > horizon:
                return
            # Even with nothing to wait for, let the others have their turn.
            await asyncio.sleep(max(wait, 0.001))
            if wait > 0:
                continue
            try:
                await (self._see_out(monitor, monitor.state.loop) if monitor.state.loop else self._begin(monitor))
            except StoreError:
                raise
            except Exception as error:
                is_known = isinstance(error, FableLoopError)
                if not is_known and monitor.state.told != "unseen":
                    _log.exception("%s could not be run", monitor_id)
                why = str(error) if is_known else f"An unexpected {type(error).__name__}; worker.log has more."
                why = one_line(self._world.secrets.hide_known(why), 400)
                self._commit(monitor, alerts.broken(monitor.plan, monitor.state, why, self._world.clock.now()))

    def retime(self) -> None:
        now = self._world.clock.now()
        for monitor_id in self._monitors.not_due(now):
            # One that is damaged is reported when it is due, and must not stop the rest.
            with suppress(StoreError), self._world.database.transaction():
                monitor = self._monitors.get(monitor_id)
                if monitor and (state := alerts.retimed(monitor.plan, monitor.state, now)) != monitor.state:
                    self._monitors.save(monitor_id, state)

    async def _begin(self, monitor: Monitor) -> None:
        world, plan, state, permit = self._world, monitor.plan, monitor.state, Permit(**monitor.plan.permit)
        if not state.occurrences:
            state = replace(state, channel_problems=await self._channel_problems(plan.notify))
        now = world.clock.now()
        if not (definition := next_loop(plan, state, now)):
            self._commit(monitor, alerts.without_a_loop(plan, state, now))
            return
        if plan.repeat and isinstance(definition.probe, CiTarget):
            definition = await self._service.pinned(definition.changed(probe=probe_for(definition).unpinned()), permit)
        with world.database.transaction():
            if self._is_current(monitor):
                loop_id = self._service.add(
                    definition, permit, monitor=monitor.id, baseline=state.baseline, memory=state.memory
                )
                self._monitors.save(monitor.id, alerts.begun(plan, state, loop_id, now))

    async def _see_out(self, monitor: Monitor, loop_id: str) -> None:
        world, service, plan, state = self._world, self._service, monitor.plan, monitor.state
        if not (loop := world.loops.get(loop_id)):
            # It lapsed and was pruned while no worker ran.
            self._commit(monitor, (replace(state, loop=None), []))
            return
        if state.trouble:
            # It is noted again at once if its cause is still there.
            self._commit(monitor, (replace(state, trouble=""), []))
            return
        await service.engine.attend(loop, None)
        loop = service.find(loop_id)
        if plan.repeat:
            state = await self._carried_on(state, loop)
        self._commit(monitor, alerts.ended(plan, state, loop.state, world.clock.now()), service.summary(loop_id))
        if state.occurrences % RUNS_KEPT == RUNS_KEPT - 1:
            self._monitors.thin(monitor, RUNS_KEPT)

    async def _carried_on(self, state: MonitorState, loop: StoredLoop) -> MonitorState:
        """What happens between two occurrences must be seen by the second, and nothing by both."""
        definition = Definition.model_validate(loop.given)
        probe = definition.probe
        if definition.until == "changed":
            if loop.state.outcome != "success":
                return replace(state, baseline=loop.state.baseline)
            seen = [values for _, kind, values in self._world.loops.journal(loop.key) if kind == "Observed"]
            return replace(state, baseline=seen[-1].get("fingerprint", ""))
        if not isinstance(probe, FileTarget) or definition.until or probe.since == "start":
            return state
        if definition.states and definition.states.pattern:
            return replace(state, offset=loop.memory.get("read_to") or state.offset)
        offset = (await self._service.pinned(definition, loop.permit)).probe.as_json().get("offset")
        return replace(state, offset=offset)

    async def _channel_problems(self, channels: list[str]) -> dict[str, str]:
        problems = {}
        for channel in channels:
            try:
                await address_of(self._world, channel)
            except Undelivered as error:
                problems[channel] = str(error)
        return problems

    def _commit(self, monitor: Monitor, step: alerts.Step, record: Record | None = None) -> None:
        """The new state and its events, together."""
        world, (state, kinds) = self._world, step
        now, after = world.clock.now(), replace(monitor, state=state)
        with world.database.transaction():
            if self._is_current(monitor):
                self._monitors.save(monitor.id, state)
                for kind in kinds:
                    self._outbox.add(after, event_of(world.new_id("event"), kind, after, record, now), now)

    def _is_current(self, monitor: Monitor) -> bool:
        """False if it was cancelled, or another worker moved it on, while this one waited."""
        return self._monitors.get(monitor.id) == monitor
