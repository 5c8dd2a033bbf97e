"""Objects for which there is no recording, written from the API reference."""

from datetime import UTC, datetime

from tests.support.virtual import EPOCH


def edited(item, **parts):
    """A copy with these parts merged in, at any depth."""
    merged = dict(item)
    for key, value in parts.items():
        deeper = isinstance(value, dict) and isinstance(item.get(key), dict)
        merged[key] = edited(item[key], **value) if deeper else value
    return merged


def with_image(item, image, **parts):
    template = {"spec": {"containers": [{"name": "c", "image": image}]}}
    return edited(edited(item, spec={"template": template}), **parts)


def condition(kind, status="True", **more):
    return {"type": kind, "status": status, **more}


def ago(seconds):
    return datetime.fromtimestamp(EPOCH - seconds, UTC).isoformat()


def pod(phase="Running", *, state=None, restarts=0, last=None, labels=None, restart="Always", init=False, **status):
    container = {"name": "c", "restartCount": restarts, "state": state or {}, "lastState": {"terminated": last}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web-1", "uid": "pod-uid", "labels": labels or {}},
        "spec": {"restartPolicy": restart, "containers": [{"name": "c", "image": "app:1"}]},
        "status": {"phase": phase, "initContainerStatuses" if init else "containerStatuses": [container], **status},
    }


def waiting(reason, **more):
    return pod("Pending", state={"waiting": {"reason": reason, "message": "no such tag"}}, **more)


def crashing(restarts, **more):
    last = {"exitCode": 137, "reason": "OOMKilled"}
    return pod(state={"waiting": {"reason": "CrashLoopBackOff"}}, restarts=restarts, last=last, **more)


def event(about, reason, message):
    involved = {"uid": about["metadata"]["uid"]}
    return {
        "kind": "Event",
        "metadata": {},
        "involvedObject": involved,
        "type": "Warning",
        "reason": reason,
        "message": message,
    }


def daemon_set(**status):
    counters = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady")
    item = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "agent", "uid": "agent-uid", "generation": 1},
        "spec": {"selector": {"matchLabels": {"app": "agent"}}},
        "status": {"observedGeneration": 1, "desiredNumberScheduled": 2, **dict.fromkeys(counters, 2), **status},
    }
    return with_image(item, "app:1")


def controller_revision(owner, number, age, image):
    labels = {**owner["spec"]["selector"]["matchLabels"], "controller-revision-hash": f"hash-{age}"}
    metadata = {"labels": labels, "creationTimestamp": ago(age), "ownerReferences": [{"uid": owner["metadata"]["uid"]}]}
    return {"kind": "ControllerRevision", "metadata": metadata, "revision": number, "data": with_image({}, image)}


def custom(*conditions, **status):
    return {
        "apiVersion": "cert-manager.io/v1",
        "kind": "Certificate",
        "metadata": {"name": "web", "uid": "certificate-uid", "generation": 2},
        "spec": {},
        "status": {"conditions": list(conditions), **status},
    }
