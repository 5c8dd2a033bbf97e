"""Telling a rollback from newer work. After either, a workload's status looks wholly successful. No I/O."""

import re
from collections.abc import Sequence

from fable_loop.providers.kubernetes.objects import Object, at, conditions, has_image, instant, kind_of, template_digest

_REVISION = "deployment.kubernetes.io/revision"


def history_kind(workload: Object) -> str:
    return "replicasets.apps" if kind_of(workload) == "Deployment" else "controllerrevisions.apps"


def revision_of(item: Object) -> int:
    """Of a Deployment, a ReplicaSet or a ControllerRevision; 0 if it has none."""
    return int(item.get("revision") or at(item, "metadata", "annotations", _REVISION) or 0)


def current_entry(workload: Object, history: Sequence[Object]) -> Object | None:
    if kind_of(workload) == "Deployment":
        history = [entry for entry in history if template_digest(entry) == template_digest(workload)]
    return max(history, key=revision_of, default=None)


def went_back(workload: Object, history: Sequence[Object]) -> bool:
    """Whether the current template is an earlier one: its entry is used again, under a higher number."""
    current = current_entry(workload, history)
    if current is None:
        return False
    if at(current, "metadata", "annotations", f"{_REVISION}-history"):
        return True
    # Until the controller has caught up, the entry still has its old number.
    return any(_created(entry) > _created(current) or revision_of(entry) > revision_of(current) for entry in history)


def went_back_from(image: str, workload: Object, history: Sequence[Object]) -> bool:
    """Whether the last change was a rollback, and took this image away."""
    current = current_entry(workload, history)
    previous = max((entry for entry in history if entry is not current), key=revision_of, default={})
    return went_back(workload, history) and has_image(previous.get("spec") or previous.get("data"), image)


def last_moved(workload: Object) -> float | None:
    """When a Deployment's rollout last made progress. The other workloads do not say."""
    return instant(conditions(workload).get("progressing", {}).get("lastUpdateTime"))


def named_set(workload: Object) -> str | None:
    """The ReplicaSet that a Deployment's status is about. Its name comes from its template."""
    found = re.search(r'(?i)replica ?set "([^"]+)"', conditions(workload).get("progressing", {}).get("message") or "")
    return found[1] if found else None


def pod_label(workload: Object, history: Sequence[Object]) -> str | None:
    """The selector term for pods of the current revision."""
    key = "pod-template-hash" if kind_of(workload) == "Deployment" else "controller-revision-hash"
    value = at(current_entry(workload, history), "metadata", "labels", key)
    return f"{key}={value}" if value else None


def _created(entry: Object) -> str:
    return str(entry["metadata"]["creationTimestamp"])
