"""What a failed object left behind: its events, and the logs of its worst pods."""

from contextlib import suppress

from fable_loop.admission.secrets import Secrets
from fable_loop.core.evidence import FailedJob
from fable_loop.core.observation import LookFailed
from fable_loop.core.text import one_line
from fable_loop.providers.kubernetes.kubectl import Kubectl, error_text
from fable_loop.providers.kubernetes.objects import Object, at, conditions, holds
from fable_loop.providers.kubernetes.pods import container_statuses

_PODS, _EVENTS = 2, 6
_CLUSTER_FAULTS = ("Evicted", "NodeLost", "NodeShutdown", "Preempting", "Unschedulable")


async def failed_parts(kubectl: Kubectl, item: Object, pods: list[Object]) -> tuple[FailedJob, ...]:
    # Named after the target rather than the pod, whose name is new each time.
    name = kubectl.target.resource
    own = () if item["kind"] == "Pod" else await _events(kubectl, item)
    ailing = [pod for pod in pods if _culprit(pod) or not (holds(pod, "Ready") or _phase(pod) == "Succeeded")]
    ailing.sort(key=lambda pod: (bool(_culprit(pod)), pod["metadata"].get("creationTimestamp", "")), reverse=True)
    parts: dict[tuple[str, str], FailedJob] = {}
    for pod in ailing[:_PODS]:
        status = _culprit(pod) or next(iter(container_statuses(pod)[-1:]), {})
        ended = at(status, "state", "terminated") or at(status, "lastState", "terminated") or {}
        reason = at(pod, "status", "reason") or at(conditions(pod), "podscheduled", "reason")
        # Replicas that fail alike tell nothing new.
        if (alike := (status.get("name", ""), f"{reason} {ended.get('exitCode')}")) in parts:
            continue
        log, notes = await _log(kubectl, pod, status)
        if ended:
            notes = (one_line(f"exit code {ended.get('exitCode')}: {ended.get('reason', '')}"), *notes)
        notes = tuple(dict.fromkeys((*notes, *await _events(kubectl, pod), *(() if parts else own))))
        cause = reason in _CLUSTER_FAULTS
        parts[alike] = FailedJob(name, alike[0], log=log, notes=notes, cause="infrastructure" if cause else None)
    return tuple(parts.values()) or ((FailedJob(name, notes=own),) if own else ())


def _phase(pod: Object) -> object:
    return at(pod, "status", "phase")


def _culprit(pod: Object) -> Object | None:
    """The first container that has failed or cannot start, rather than one that waits for its turn."""
    for status in container_statuses(pod):
        stuck = at(status, "state", "waiting", "reason") not in (None, "PodInitializing", "ContainerCreating")
        crashed = not status.get("ready") and at(status, "lastState", "terminated", "exitCode")
        if stuck or crashed or at(status, "state", "terminated", "exitCode"):
            return status
    return None


async def _log(kubectl: Kubectl, pod: Object, status: Object) -> tuple[str, tuple[str, ...]]:
    previous = bool(at(status, "lastState", "terminated")) and not at(status, "state", "terminated")
    if not (previous or at(status, "state", "terminated") or at(status, "state", "running")):
        return "", ()
    done = await kubectl.log(pod["metadata"]["name"], status["name"], previous=previous)
    if done.code:
        return "", (one_line(f"no log: {error_text(done)}"),)
    containers = [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]
    variables = [variable for container in containers for variable in container.get("env", [])]
    # A crashing program often prints its settings.
    own_secrets = Secrets(
        {f"{n}_{variable['name']}": variable.get("value", "") for n, variable in enumerate(variables)}
    )
    return own_secrets.hide_known(done.stdout.decode(errors="replace")), ()


async def _events(kubectl: Kubectl, item: Object) -> tuple[str, ...]:
    events: list[Object] = []
    with suppress(LookFailed):
        events = await kubectl.list("events", f"--field-selector=involvedObject.uid={item['metadata']['uid']}") or []
    events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
    telling = [event for event in events if event.get("type") == "Warning"] or events
    lines = (one_line(f"{event.get('reason')}: {event.get('message')}", 300) for event in telling)
    return tuple(dict.fromkeys(lines))[-_EVENTS:]
