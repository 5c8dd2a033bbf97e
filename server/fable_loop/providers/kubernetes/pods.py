"""What pods show before their owner does: crash loops and images that cannot be pulled. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fable_loop.core.durations import show_duration
from fable_loop.core.observation import Observation
from fable_loop.core.text import count, quote
from fable_loop.providers.kubernetes.objects import Object, at, conditions, instant, why

CRASHES = 3
# How long an error that can heal is given, and how long a container that has crashed must stay up.
PATIENCE, SETTLE = 90.0, 30.0
# After a run this long the kubelet forgets earlier crashes.
_HEALTHY_RUN = 600.0

Severity = Literal["fatal", "may_heal", "settling", "warning"]
_WORST_FIRST: tuple[Severity, ...] = ("fatal", "may_heal", "settling", "warning")
_WAITING: dict[str, tuple[Severity, str]] = {
    "InvalidImageName": ("fatal", "invalid image"),
    "ErrImageNeverPull": ("fatal", "image not on the node"),
    **dict.fromkeys(("ErrImagePull", "ImagePullBackOff"), ("may_heal", "image pull failing")),
    **dict.fromkeys(
        ("CreateContainerConfigError", "CreateContainerError", "RunContainerError"),
        ("may_heal", "container cannot start"),
    ),
}


@dataclass(frozen=True)
class Trouble:
    severity: Severity
    # The same while the kubelet alternates between an error and its back-off.
    label: str
    detail: str
    due_in: float | None = None


def container_statuses(pod: Object) -> list[Object]:
    return [entry for key in ("initContainerStatuses", "containerStatuses") for entry in at(pod, "status", key) or []]


def worst_trouble(pods: Sequence[Object], now: float, *, may_retry: bool = False) -> Trouble | None:
    """`may_retry` is for a Job, whose own backoff limit says how many crashes are too many."""
    live = (
        pod
        for pod in pods
        if not at(pod, "metadata", "deletionTimestamp") and at(pod, "status", "phase") not in ("Failed", "Succeeded")
    )
    troubles = (trouble for pod in live for trouble in _troubles(pod, now, may_retry))
    return min(troubles, key=lambda trouble: _WORST_FIRST.index(trouble.severity), default=None)


def with_trouble(seen: Observation, trouble: Trouble, lasted: float) -> Observation:
    """`lasted` is how long errors that may heal have been seen without a break."""
    if trouble.severity == "fatal":
        return Observation("terminal_failure", trouble.label, detail=trouble.detail)
    if trouble.severity == "may_heal":
        if lasted >= PATIENCE:
            detail = f"{trouble.detail} It has not healed in {show_duration(lasted)}."
            return Observation("terminal_failure", trouble.label, detail=detail)
        trouble = replace(trouble, due_in=PATIENCE - lasted)
    state = f"{seen.state}; {trouble.label}"
    return replace(seen, classification="pending", state=state, detail=trouble.detail, look_again_in=trouble.due_in)


def _troubles(pod: Object, now: float, may_retry: bool) -> Iterator[Trouble]:
    name = quote(pod["metadata"]["name"], 80)
    scheduled = conditions(pod).get("podscheduled", {})
    if scheduled.get("status") == "False" and scheduled.get("reason") == "Unschedulable":
        yield Trouble("warning", "unschedulable", f"Pod {name} has no node yet: {why(scheduled)}.")
    for status in container_statuses(pod):
        who = f"Container {quote(status['name'], 63)} of pod {name}"
        waiting = at(status, "state", "waiting") or {}
        if known := _WAITING.get(waiting.get("reason", "")):
            yield Trouble(*known, f"{who} cannot start: {why(waiting)}.")
        elif not may_retry and (crash := _crash(status, who, now)):
            yield crash


def _crash(status: Object, who: str, now: float) -> Trouble | None:
    restarts, ended = int(status.get("restartCount", 0)), at(status, "state", "terminated")
    last = ended or at(status, "lastState", "terminated") or {}
    how = f"; it last exited {int(last['exitCode'])}, {why(last)}" if "exitCode" in last else ""
    detail = f"{who} has restarted {count(restarts, 'time')}{how}."
    ran = (instant(last.get("finishedAt")) or 0) - (instant(last.get("startedAt")) or 0)
    if at(status, "state", "waiting", "reason") == "CrashLoopBackOff" or (at(ended, "exitCode") and ran < _HEALTHY_RUN):
        return Trouble("fatal", "crash loop", detail) if restarts >= CRASHES else Trouble("warning", "crashing", detail)
    # A container in a crash loop is ready for a moment after each restart.
    started = instant(at(status, "state", "running", "startedAt"))
    if restarts and started and (left := SETTLE - (now - started)) > 0:
        return Trouble("settling", "crashing", detail, min(left, SETTLE))
    return None
