"""Monitors, unread news and the worker's health. Light to import: `fable-loop list` pays for it."""

import os
from contextlib import suppress

from fable_loop.config.paths import Paths
from fable_loop.core.durations import show_instant
from fable_loop.core.errors import StoreError
from fable_loop.core.monitor_state import Monitor
from fable_loop.core.permit import LOCAL
from fable_loop.core.state import LoopState
from fable_loop.core.types import Json
from fable_loop.monitors.launch import STARTING, ensure_worker, launch_claims, log_path
from fable_loop.store.store import Store

LIVE, RECENT, UNREAD = 30, 5, 10
# Holds the path of the service's own file, once a service manager has accepted it.
INSTALLED = "worker.installed"


def overview(store: Store, paths: Paths, *, person: int, mark_read: bool) -> Json:
    monitors, outbox = store.monitors, store.outbox
    live, unread = monitors.live(person, LIVE), outbox.unread(person, UNREAD)
    listing = {
        "monitors": [summary_of(store, monitor) for monitor in live + monitors.recent(person, RECENT)],
        "more_live_monitors": monitors.live_count(person) - len(live),
        "events": list(unread.values()),
        "more_unread_events": outbox.unread_count(person) - len(unread),
        "worker": worker_health(store, paths, person=person),
    }
    if mark_read and unread:
        # With a full disk the news is still shown, and will be again.
        with suppress(StoreError):
            outbox.mark_read(list(unread))
    return listing


def revive_worker(store: Store, paths: Paths, *, unless_stopped: bool = False) -> None:
    """If it cannot be started, its health says that it is not running."""
    with suppress(OSError, StoreError):
        holder = store.worker_lease.holder() if unless_stopped else None
        if store.monitors.has_work() and not (holder and holder.must_stop):
            ensure_worker(store, paths, os.environ)


def summary_of(store: Store, monitor: Monitor) -> Json:
    plan, state, now = monitor.plan, monitor.state, store.clock.wall()
    loop = store.loops.get(state.loop) if state.loop and not state.stop_reason else None
    due_at = loop.state.due_at if loop else state.due_at
    optional = {
        "condition": _condition(monitor, loop.state if loop else None),
        "state": loop and loop.state.value,
        "next_look_in_seconds": None if state.stop_reason or due_at >= plan.expires_at else max(0, round(due_at - now)),
        "machine": plan.machine or None,
        "trouble": state.trouble or None,
    }
    return {
        "monitor_id": monitor.id,
        "label": plan.label,
        "status": "stopped" if state.stop_reason else "live",
        "outcome": state.outcome,
        "stop_reason": state.stop_reason,
        "repeat": plan.repeat,
        "schedule": plan.schedule,
        "expires": show_instant(plan.expires_at),
        "expires_in_seconds": max(0, round(plan.expires_at - now)),
        **{key: value for key, value in optional.items() if value is not None},
    }


def _condition(monitor: Monitor, loop: LoopState | None) -> str | None:
    if loop and (loop.errors_in_row or loop.unknown_in_row):
        return "unseen"
    if monitor.state.is_flapping:
        return "flapping"
    return monitor.state.latest if monitor.plan.repeat else None


def worker_health(store: Store, paths: Paths, *, person: int, machine: str | None = None) -> Json:
    holder, now, is_local = store.worker_lease.serving(machine), store.clock.wall(), person == LOCAL
    if holder and holder.alive:
        status = "running"
    elif launch_claims(store).get(STARTING):
        status = "starting"
    else:
        status = "dead" if store.monitors.has_work() else "idle"
    health: Json = {
        "status": status,
        "heartbeat_seconds_ago": holder and round(max(0.0, now - holder.heartbeat), 1),
        "survives_reboot": _is_installed(paths),
        "failing_channels": store.outbox.failing(person),
    }
    if store.database.machine:
        health["is_shared"] = True
    if holder and holder.alive:
        health |= {"version": holder.version, "resident": holder.resident, **({"pid": holder.pid} if is_local else {})}
    return {**health, "log": str(log_path(paths))} if is_local else health


def _is_installed(paths: Paths) -> bool:
    try:
        return os.path.exists((paths.state / INSTALLED).read_text("utf-8"))
    except OSError:
        return False
