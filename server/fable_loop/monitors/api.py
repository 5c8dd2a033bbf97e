"""Making, reading and cancelling monitors: what the fronts call."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import tzlocal

from fable_loop.admission.policy import Asker, admit
from fable_loop.core.cron import read_timezone
from fable_loop.core.definition import Definition
from fable_loop.core.events import Halt
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.text import count, quote
from fable_loop.errors import Refusal
from fable_loop.monitors import alerts
from fable_loop.monitors.launch import START_SECONDS, ensure_worker
from fable_loop.monitors.planning import budget_left, plan_of
from fable_loop.monitors.record import record_of, spending
from fable_loop.monitors.request import MonitorRequest
from fable_loop.monitors.state import Monitor, MonitorState, Plan
from fable_loop.service import Service
from fable_loop.store.loops import Json, StoredLoop
from fable_loop.store.monitors import Monitors
from fable_loop.store.seat import Seat

MOST_LIVE = 1000
# Longer than a look's default timeout, and shorter than any known client waits for a call.
FIRST_LOOK_SECONDS = 40.0
# A loop that ended so has nothing for a monitor to carry on from.
_VERDICTS = ("condition_met", "terminal_failure", "target_cancelled", "superseded", "sample_complete")


async def create_monitor(service: Service, request: MonitorRequest, asker: Asker) -> Json:
    """Returns after the worker's first look. Raises `Refusal`, or `NeedsGrant`, before anything is changed."""
    world = service.world
    await service.settle(request.loop_id)
    source = service.find(request.loop_id)
    source_id, given = _origin(service, source)
    asker = replace(asker, project=Path(source.permit.project), remote=source.permit.remote, unattended=True)
    definition, permit = admit(Definition.parse(given), asker, world.config, world.environ, world.secrets)
    timezone = request.timezone or _machine_timezone(needed=bool(request.cron))
    # The worker keeps to the wall clock, which this process's own is ahead of once it has been set back.
    plan = plan_of(request, source_id, definition, permit, world.config.channels, timezone, world.clock.wall())
    if not (monitor := _twin(service, plan)):
        _check_room(service, plan, source)
        # A caller that goes away must not leave the loop stopped with no monitor to follow it.
        monitor = await asyncio.shield(_take_over(service, plan, source))
    first_look = await _first_look(service, monitor.id)
    return monitor_record(service, monitor.id) | {
        "first_look": first_look,
        "channels": list(world.config.channels),
        "other_monitors": [other.id for other in _live_of(service, plan) if other.id != monitor.id],
    }


async def cancel_monitor(service: Service, monitor_id: str) -> Json:
    world = service.world
    with world.database.transaction():
        monitor = _find(service, monitor_id)
        if not monitor.state.stop_reason:
            Monitors(world.database).save(
                monitor.id, alerts.stopped(monitor.state, "user_cancelled", world.clock.now())
            )
    if monitor.state.loop and (loop := world.loops.get(monitor.state.loop)):
        await service.engine.halt(loop, Halt("user_cancelled"))
    return monitor_record(service, monitor.id)


def monitor_record(service: Service, monitor_id: str) -> Json:
    return record_of(service.world, _find(service, monitor_id), remote=service.remote)


def _find(service: Service, monitor_id: str) -> Monitor:
    monitor = Monitors(service.world.database).get(monitor_id.strip().lower())
    if not monitor or (service.remote and not monitor.plan.permit["remote"]):
        raise Refusal(f"There is no monitor {quote(monitor_id, 60)}. list_loops shows the live and recent ones.")
    return monitor


def _origin(service: Service, source: StoredLoop) -> tuple[str, Json]:
    """The loop that the user defined, and its definition: a monitor's own loops have theirs adapted."""
    if not source.monitor:
        return source.id, source.given
    earlier = _find(service, source.monitor)
    if not source.finished:
        raise Refusal(f"{source.id} is already run by {earlier.id}. To change that monitor, cancel it first.")
    return earlier.plan.source, earlier.plan.definition


def _machine_timezone(*, needed: bool) -> str:
    try:
        return read_timezone(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, ValueError, OSError):
        if needed:
            raise Refusal('This machine\'s time zone has no IANA name. Give timezone, such as "Asia/Tokyo".') from None
        return "UTC"


def _live_of(service: Service, plan: Plan) -> list[Monitor]:
    return [other for other in Monitors(service.world.database).of_source(plan.source) if not other.state.stop_reason]


def _twin(service: Service, plan: Plan) -> Monitor | None:
    """The live monitor that this same request made before, so that a repeated call does not double the news."""

    def asked(plan: Plan) -> tuple[object, ...]:
        return plan.schedule, plan.every, plan.repeat, plan.every_time, plan.notify

    for other in _live_of(service, plan):
        lasts = other.plan.expires_at - other.plan.created
        same_expiry = min(abs(plan.expires_at - plan.created - lasts), abs(plan.expires_at - other.plan.expires_at)) < 1
        if asked(other.plan) == asked(plan) and same_expiry:
            return other
    return None


def _check_room(service: Service, plan: Plan, source: StoredLoop) -> None:
    monitors, budget = Monitors(service.world.database), Definition.model_validate(plan.definition).budget
    if monitors.live_count(source.permit.remote) >= MOST_LIVE:
        raise Refusal(f"There are {MOST_LIVE} live monitors, which is the limit. Cancel one first.")
    if (rivals := _live_of(service, plan)) and (budget.max_polls or budget.request_limit):
        raise Refusal(f"{rivals[0].id} is already spending the budget of {plan.source}. Cancel it first.")
    if not budget_left(budget, spent := _first_state(service, plan, source)):
        raise Refusal(
            f"{plan.source} has spent its budget ({count(spent.polls, 'poll')}, {count(spent.requests, 'request')}), "
            "and a monitor shares it. Ask the user whether to spend more, then define a new loop."
        )


def _first_state(service: Service, plan: Plan, source: StoredLoop) -> MonitorState:
    world = service.world
    # Each earlier monitor of this loop began with what those before it had spent.
    earlier = [spending(world, other) for other in Monitors(world.database).of_source(plan.source)]
    polls = max([source.state.polls, *(state.polls for state in earlier)])
    requests = max([source.state.requests, *(state.requests for state in earlier)])
    state = MonitorState(plan.created, polls=polls, requests=requests)
    if source.state.stop_reason in _VERDICTS:
        return state
    resolves_anew = plan.repeat and isinstance(Definition.model_validate(plan.definition).probe, CiTarget)
    return replace(state, baseline=source.state.baseline, memory={} if resolves_anew else source.memory)


async def _take_over(service: Service, plan: Plan, source: StoredLoop) -> Monitor:
    world = service.world
    was_running = not source.state.stop_reason
    await service.engine.halt(source, Halt("handed_off"))
    with world.database.transaction():
        if twin := _twin(service, plan):
            return twin
        source = service.find(source.id)
        if was_running and source.state.stop_reason in _VERDICTS and not plan.repeat:
            raise Refusal(f"{source.id} has just ended, so it needs no monitor. get_record has its verdict.")
        monitor = Monitor(world.new_id("monitor"), plan, _first_state(service, plan, source))
        Monitors(world.database).add(monitor)
    _ensure_worker(service)
    return monitor


def _ensure_worker(service: Service) -> None:
    world = service.world
    # The reply says so if no worker is running.
    with suppress(OSError):
        ensure_worker(world.database, world.paths, world.environ, world.clock.wall())


async def _first_look(service: Service, monitor_id: str) -> Json | None:
    """The summary of the monitor's latest loop, once the worker has looked or is known not to look soon."""
    world, monitors, timer = service.world, Monitors(service.world.database), asyncio.get_running_loop().time
    began = timer()
    while True:
        # Each time round, as a worker that has hung is known for dead only when its heartbeat is old.
        _ensure_worker(service)
        monitor = _find(service, monitor_id)
        state = monitor.state
        # On a quick schedule the next run may be open already.
        latest = monitors.latest_loops(monitor, 2 if state.loop and state.occurrences else 1)[-1:]
        loop = service.find(latest[0]).state if latest else None
        answered = loop and not loop.stop_reason and (loop.look_ended or loop.floor_until > world.clock.now())
        holder, waited = Seat(world.database).holder(world.clock.wall()), timer() - began
        is_late = waited > (FIRST_LOOK_SECONDS if holder and holder.alive else START_SECONDS)
        if answered or state.stop_reason or state.occurrences or state.trouble or is_late:
            return service.summary(latest[0]) if latest else None
        await asyncio.sleep(0.05)
