"""Making, reading and cancelling monitors: what the fronts call."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import anyio

from fable_loop.admission.policy import Admission, Asker
from fable_loop.api.groups import check_for_monitor, named_members
from fable_loop.api.room import check_room
from fable_loop.config.paths import Paths
from fable_loop.core.cron import read_timezone
from fable_loop.core.errors import Refusal
from fable_loop.core.events import Halt
from fable_loop.core.grouping import Standing, decider
from fable_loop.core.ids import plain_id
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.core.monitor_state import Monitor, MonitorState, Plan
from fable_loop.core.permit import Permit, may_see
from fable_loop.core.text import count, quote
from fable_loop.core.types import Json
from fable_loop.monitors import alerts
from fable_loop.monitors.channels import add_channel, try_channel
from fable_loop.monitors.launch import START_SECONDS, ensure_worker
from fable_loop.monitors.planning import budget_left, is_same_request, plan_of
from fable_loop.monitors.record import record_of, spending
from fable_loop.probing.context import Environment
from fable_loop.providers.registry import admit, read_definition
from fable_loop.runtime.engine import Engine
from fable_loop.runtime.machines import check_machine
from fable_loop.runtime.records import summary_of
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

MOST_LIVE = 10_000
# Longer than a look's default timeout, and shorter than any known client waits for a call.
FIRST_LOOK_SECONDS = 40.0
# A monitor made this lately answers a call that raced with its own, even if its first look has ended it.
_RACE_SECONDS = 2.0
# A loop that ended so has nothing for a monitor to carry on from.
_VERDICTS = ("condition_met", "terminal_failure", "target_cancelled", "superseded", "sample_complete")


class MonitorService:
    def __init__(self, store: Store, environment: Environment, engine: Engine, paths: Paths, *, person: int) -> None:
        self._store, self._environment, self._engine = store, environment, engine
        self._paths, self._person = paths, person

    async def create(self, source: StoredLoop, request: MonitorRequest, asker: Asker, *, is_new: bool) -> Json:
        """Returns after the worker's first look. With `is_new`, the loop was defined only for this request."""
        monitor = None
        try:
            plan = self._plan(source, request, asker)
            with self._store.database.transaction():
                monitor = self._twin(plan, is_new=is_new)
                if not monitor:
                    self._check_room(plan, source)
            monitor = monitor or await self._take_over(plan, source, is_new=is_new)
        finally:
            if is_new:
                # Refused or a twin, it must not stay listed as a loop that waits to be run.
                with anyio.CancelScope(shield=True):
                    await self._engine.halt(source, Halt("handed_off" if monitor else "user_cancelled"))
        first_look = await self._first_look(monitor.id)
        return self.record(monitor.id) | {
            "first_look": first_look,
            "channels": self.channels(),
            "other_monitors": [other.id for other in self._live_of(plan) if other.id != monitor.id],
        }

    def _plan(self, source: StoredLoop, request: MonitorRequest, asker: Asker) -> Plan:
        environment, maker = self._environment, source.permit
        check_machine(self._store, source)
        source_id, given = self._origin(source)
        asker = replace(asker, project=Path(maker.project), person=maker.person, unattended=True)
        environ = environment.context(maker).environ
        definition, permit = admit(
            read_definition(given), Admission(asker, environment.config, environ, environment.secrets)
        )
        named = filter(None, map(self._store.loops.get, named_members(definition)))
        check_for_monitor(definition, list(named), repeat=bool(request.repeat))
        permit = replace(_in_environment_of(maker, permit), machine=maker.machine)
        timezone = request.timezone or _machine_timezone(needed=bool(request.cron))
        # The worker keeps to the wall clock, which this process's own is ahead of once it has been set back.
        plan = plan_of(request, source_id, definition, permit, self.channels(), timezone, self._store.clock.wall())
        return replace(plan, fingerprints=environment.secrets.fingerprints())

    async def cancel(self, monitor_id: str) -> Json:
        store = self._store
        with store.database.transaction():
            monitor = self._find(monitor_id)
            if not monitor.state.stop_reason:
                store.monitors.save(monitor.id, alerts.stopped(monitor.state, "user_cancelled", store.clock.now()))
        if monitor.state.loop and (loop := store.loops.get(monitor.state.loop)):
            await self._engine.halt(loop, Halt("user_cancelled"))
        return self.record(monitor.id)

    def record(self, monitor_id: str) -> Json:
        return record_of(self._store, self._paths, self._find(monitor_id), person=self._person)

    def _find(self, monitor_id: str) -> Monitor:
        monitor = self._store.monitors.get(plain_id(monitor_id))
        if not monitor or not may_see(self._person, monitor.plan.person):
            raise Refusal(f"There is no monitor {quote(monitor_id, 60)}. list_loops shows the live and recent ones.")
        return monitor

    def _origin(self, source: StoredLoop) -> tuple[str, Json]:
        """The loop that the user defined, and its definition: a monitor's own loops have theirs adapted."""
        if source.parent and not source.finished:
            raise Refusal(f"{source.id} is a member of {source.parent}: hand that to a monitor.")
        if not source.monitor:
            return source.id, source.given
        earlier = self._find(source.monitor)
        if not source.finished:
            raise Refusal(f"{source.id} is already run by {earlier.id}. To change that monitor, cancel it first.")
        return earlier.plan.source, earlier.plan.definition

    def _live_of(self, plan: Plan) -> list[Monitor]:
        return [other for other in self._store.monitors.of_source(plan.source) if not other.state.stop_reason]

    def _twin(self, plan: Plan, *, is_new: bool) -> Monitor | None:
        """The monitor that this same request made before, so that a repeated call doubles no news and no budget."""
        monitors = self._store.monitors
        others = (
            monitors.of_label(plan.label, plan.created - _RACE_SECONDS) if is_new else monitors.of_source(plan.source)
        )
        for other in others:
            has_raced = other.plan.created > plan.created - _RACE_SECONDS and other.state.outcome != "cancelled"
            if (has_raced or not other.state.stop_reason) and is_same_request(other.plan, plan):
                return other
        return None

    def _check_room(self, plan: Plan, source: StoredLoop) -> None:
        monitors, budget = self._store.monitors, read_definition(plan.definition).budget
        if monitors.live_count(source.permit.person) >= MOST_LIVE:
            raise Refusal(f"There are {MOST_LIVE:,} live monitors, which is the limit. Cancel one first.")
        # A loop that is still live gives its place to the monitor.
        adding = int(source.finished)
        check_room(self._store, plan.person, self._environment.config.http.max_live_loops, adding)
        if (rivals := self._live_of(plan)) and (budget.max_polls or budget.request_limit):
            raise Refusal(f"{rivals[0].id} is already spending the budget of {plan.source}. Cancel it first.")
        if not budget_left(budget, spent := self._first_state(plan, source)):
            raise Refusal(
                f"{plan.source} has spent its budget ({count(spent.polls, 'poll')}, "
                f"{count(spent.requests, 'request')}), and a monitor shares it. "
                "Ask the user whether to spend more, then define a new loop."
            )

    def _first_state(self, plan: Plan, source: StoredLoop) -> MonitorState:
        store = self._store
        # Each earlier monitor of this loop began with what those before it had spent.
        earlier = [spending(store, other) for other in store.monitors.of_source(plan.source)]
        polls = max([source.state.polls, *(state.polls for state in earlier)])
        requests = max([source.state.requests, *(state.requests for state in earlier)])
        state = MonitorState(plan.created, polls=polls, requests=requests)
        if source.state.stop_reason in _VERDICTS:
            return state
        resolves_anew = plan.repeat and read_definition(plan.definition).probe.resolves_anew
        return replace(state, baseline=source.state.baseline, memory={} if resolves_anew else source.memory)

    async def _take_over(self, plan: Plan, source: StoredLoop, *, is_new: bool) -> Monitor:
        store = self._store
        was_running = not source.state.stop_reason
        # A caller that goes away must not leave the loop stopped with no monitor to follow it.
        with anyio.CancelScope(shield=True):
            await self._engine.halt(source, Halt("handed_off"))
        with store.database.transaction():
            if twin := self._twin(plan, is_new=is_new):
                return twin
            source = store.loops.get(source.id) or source
            # Again, as another call may have taken the budget meanwhile.
            self._check_room(plan, source)
            if was_running and source.state.stop_reason in _VERDICTS and not plan.repeat:
                raise Refusal(f"{source.id} has just ended, so it needs no monitor. get_record has its verdict.")
            monitor = Monitor(store.new_id("monitor"), plan, self._first_state(plan, source))
            store.monitors.add(monitor)
        self._ensure_worker()
        return monitor

    def _ensure_worker(self) -> None:
        # The reply says so if no worker is running.
        with suppress(OSError):
            ensure_worker(self._store, self._paths, self._environment.environ)

    async def _first_look(self, monitor_id: str) -> Json | None:
        """The summary of the monitor's latest loop, once the worker has looked or is known not to look soon."""
        store, monitors, timer = self._store, self._store.monitors, anyio.current_time
        began = timer()
        while True:
            # Each time round, as a worker that has hung is known for dead only when its heartbeat is old.
            self._ensure_worker()
            monitor = self._find(monitor_id)
            state = monitor.state
            # On a quick schedule the next run may be open already.
            latest = monitors.latest_loops(monitor, 2 if state.loop and state.occurrences else 1)[-1:]
            stored = store.loops.get(latest[0]) if latest else None
            answered = stored and self._goes_on(stored)
            holder, waited = store.worker_lease.serving(monitor.plan.machine), timer() - began
            is_late = waited > (FIRST_LOOK_SECONDS if holder and holder.alive else START_SECONDS)
            if answered or state.stop_reason or state.occurrences or state.trouble or is_late:
                return summary_of(store, stored) if stored else None
            await anyio.sleep(0.05)

    def _goes_on(self, loop: StoredLoop) -> bool:
        """Whether its first look is over, and has not ended it. A group's is that of every member."""
        state, store = loop.state, self._store
        members = list(filter(None, map(store.loops.get, loop.memory.get("members", ()))))
        standings = [Standing(member.state, member.finished) for member in members]
        if state.stop_reason or (members and decider(loop.definition["probe"]["type"], standings) is not None):
            return False
        has_looked = bool(state.look_ended) or state.floor_until > store.clock.now()
        return has_looked and all(member.finished or self._goes_on(member) for member in members)

    def channels(self) -> list[str]:
        return list(self._environment.config.channels)

    async def add_channel(self, name: str, address: str) -> str:
        return await add_channel(self._environment, self._store.outbox, name, address)

    async def try_channel(self, name: str) -> str:
        return await try_channel(self._environment, self._store.outbox, name)


def _in_environment_of(maker: Permit, permit: Permit) -> Permit:
    """The loop says what is watched, whichever shell hands it over."""
    if maker.environ is None:
        return permit
    pairs = zip(maker.members, permit.members, strict=True)
    members = [old and new and asdict(_in_environment_of(Permit(**old), Permit(**new))) for old, new in pairs]
    return replace(permit, environ=maker.environ, secret_digests=maker.secret_digests, members=members)


def _machine_timezone(*, needed: bool) -> str:
    import tzlocal

    try:
        return read_timezone(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, ValueError, OSError):
        if needed:
            raise Refusal('This machine\'s time zone has no IANA name. Give timezone, such as "Asia/Tokyo".') from None
        return "UTC"
