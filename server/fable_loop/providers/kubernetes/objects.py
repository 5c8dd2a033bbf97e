"""Reading the parts that all Kubernetes objects share."""

import json
import re
from typing import Any

from fable_loop.core.durations import parse_instant
from fable_loop.core.text import digest, quote

Object = dict[str, Any]

_BUILT_IN = {"apps": ("Deployment", "StatefulSet", "DaemonSet"), "batch": ("Job",), "": ("Pod",)}
ROLLOUTS = _BUILT_IN["apps"]
# How long an object may take to appear, or a controller to write its first status.
GRACE = 60.0


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def kind_of(item: Object) -> str:
    """The kind, if it is one that we know. A custom resource may borrow a name such as Job."""
    group = item["apiVersion"].rpartition("/")[0]
    return str(item["kind"]) if item["kind"] in _BUILT_IN.get(group, ()) else "custom"


def counter(item: Object, name: str) -> int:
    """Counters at zero are left out of a status."""
    return int(at(item, "status", name) or 0)


def replicas_wanted(item: Object) -> int:
    return int(wanted) if (wanted := item["spec"].get("replicas")) is not None else 1


def pods_wanted(item: Object) -> int | None:
    """None for a kind that does not roll a pod template out, or that has not counted its nodes yet."""
    if kind_of(item) == "DaemonSet":
        return None if is_stale(item) else counter(item, "desiredNumberScheduled")
    return replicas_wanted(item) if rolls_out(item) else None


def rolls_out(item: Object) -> bool:
    has_pods = at(item, "spec", "template", "spec", "containers")
    return kind_of(item) in ROLLOUTS or (kind_of(item) == "custom" and bool(has_pods))


def conditions(item: Object) -> dict[str, Object]:
    """By type in lower case, without those that describe an earlier spec."""
    listed = at(item, "status", "conditions") or []
    current = (entry for entry in listed if not is_behind(entry.get("observedGeneration"), item))
    return {entry["type"].lower(): entry for entry in current if "type" in entry}


def holds(item: Object, condition: str) -> Object | None:
    found = conditions(item).get(condition.lower())
    return found if found and found.get("status") == "True" else None


def is_stale(item: Object) -> bool:
    """Whether the status describes an earlier spec, in which case it says nothing."""
    observed = at(item, "status", "observedGeneration")
    return is_behind(observed or 0 if kind_of(item) in ROLLOUTS else observed, item)


def is_behind(observed: object, item: Object) -> bool:
    # Argo Rollouts writes the number as a string, and Flux starts at -1.
    is_number = str(observed).removeprefix("-").isdecimal()
    return is_number and int(str(observed)) < int(at(item, "metadata", "generation") or 0)


def why(entry: Object) -> str:
    """The reason and message of a condition, a status or a container's state, quoted."""
    return quote(": ".join(str(entry[key]) for key in ("reason", "message") if entry.get(key)) or "no reason given")


def instant(timestamp: str | None) -> float | None:
    return parse_instant(timestamp) if timestamp else None


def is_owned_by(item: Object, owner: Object) -> bool:
    return any(entry.get("uid") == owner["metadata"]["uid"] for entry in at(item, "metadata", "ownerReferences") or [])


def selector_of(item: Object) -> str:
    selector = item["spec"]["selector"]
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        terms.append(forms[term["operator"]].format(term["key"], ",".join(term.get("values", []))))
    return ",".join(terms)


def template_digest(item: Object) -> str:
    """Equal for a Deployment and the ReplicaSet made from it. The template itself can hold passwords."""
    template = item["spec"]["template"]
    labels = dict(at(template, "metadata", "labels") or {})
    labels.pop("pod-template-hash", None)
    return digest(json.dumps([labels, at(template, "metadata", "annotations") or {}, template["spec"]], sort_keys=True))


def images_in(spec: Any) -> list[str]:
    """Searched for at any depth, since custom resources keep theirs in many places."""
    if isinstance(spec, dict):
        own = [spec["image"]] if isinstance(spec.get("image"), str) else []
        return list(dict.fromkeys(own + images_in(list(spec.values()))))
    return [image for part in spec for image in images_in(part)] if isinstance(spec, list) else []


def has_image(spec: Any, wanted: str) -> bool:
    """`wanted` may leave out the registry, and the tag or the digest where the spec has both."""
    wanted = re.sub(r"^docker\.io/(?:library/)?", "", wanted)
    return any(f"/{form}".endswith(f"/{wanted}") for image in images_in(spec) for form in _forms_of(image))


def _forms_of(image: str) -> list[str]:
    tagged, _, pinned = image.partition("@")
    name = re.sub(r":[^:/]*$", "", tagged)
    if pinned:
        return [image, f"{name}@{pinned}", pinned, *[tagged] * (tagged != name)]
    return [name, f"{name}:latest"] if tagged in (name, f"{name}:latest") else [tagged]
