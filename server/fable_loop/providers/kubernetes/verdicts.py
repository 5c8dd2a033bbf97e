"""What an object's own, current status says. These functions do no I/O."""

from dataclasses import replace

from fable_loop.core.observation import Classification, Observation
from fable_loop.core.text import count, one_line, quote
from fable_loop.providers.kubernetes.health import judge_health
from fable_loop.providers.kubernetes.objects import (
    Object,
    at,
    conditions,
    counter,
    holds,
    kind_of,
    replicas_wanted,
    why,
)

_NO_PODS = "It is scaled to zero, so no pod runs."
_ON_DELETE = "Its update strategy is OnDelete, so old pods stay until someone deletes them."


def judge_status(item: Object, condition: str | None, watched_for: float) -> Observation:
    match kind_of(item):
        case "Deployment":
            return _deployment(item)
        case "StatefulSet":
            return _stateful_set(item)
        case "DaemonSet":
            return _daemon_set(item)
        case "Job":
            return _job(item)
        case "Pod":
            return _pod(item, condition)
    return judge_health(item, condition, watched_for)


def _rollout(
    classification: Classification, updated: int, ready: int, wanted: int, detail: str = "", old: int = 0
) -> Observation:
    state = f"{updated}/{wanted} updated, {ready} ready" + (f", {old} old" if old > 0 else "")
    done = max(0, min(updated, ready - max(0, old), wanted))
    return Observation(classification, state, detail=detail, fraction=done / wanted if done else None)


def _deployment(item: Object) -> Observation:
    wanted, total, updated = replicas_wanted(item), counter(item, "replicas"), counter(item, "updatedReplicas")
    ready = min(counter(item, "availableReplicas"), counter(item, "readyReplicas"))
    seen = _rollout("pending", updated, ready, wanted, old=total - updated)
    progressing, paused = conditions(item).get("progressing", {}), item["spec"].get("paused")
    if progressing.get("reason") == "ProgressDeadlineExceeded":
        serving = " Old pods still serve, so it reads Available." if holds(item, "Available") else ""
        detail = f"The rollout failed: {why(progressing)}.{serving}"
        return replace(seen, classification="terminal_failure", state="ProgressDeadlineExceeded", detail=detail)
    if total == updated == wanted <= ready:
        agreed = paused or progressing.get("reason") in (None, "NewReplicaSetAvailable")
        if agreed and at(conditions(item), "available", "status") != "False":
            return replace(seen, classification="success", detail="" if wanted else _NO_PODS)
    elif paused:
        return replace(seen, classification="blocked", detail="The rollout is paused until someone resumes it.")
    refused = holds(item, "ReplicaFailure")
    return replace(seen, detail=f"Pods cannot be created: {why(refused)}.") if refused else seen


def _stateful_set(item: Object) -> Observation:
    wanted, updated, ready = replicas_wanted(item), counter(item, "updatedReplicas"), counter(item, "readyReplicas")
    if item["spec"].get("minReadySeconds"):
        ready = min(ready, counter(item, "availableReplicas"))
    strategy = at(item, "spec", "updateStrategy")
    partition = at(strategy, "rollingUpdate", "partition")
    one_revision = at(item, "status", "currentRevision") == at(item, "status", "updateRevision")
    verdict: Classification = "success"
    detail = "" if wanted else _NO_PODS
    if ready < wanted or counter(item, "replicas") != wanted:
        verdict = "pending"
    elif at(strategy, "type") == "OnDelete":
        # With this strategy currentRevision can stay behind after every pod has been replaced.
        if updated < wanted and not one_revision:
            verdict, detail = "blocked", _ON_DELETE
    elif updated < wanted - (partition or 0) or (partition is None and not one_revision):
        verdict = "pending"
    elif partition and updated < wanted:
        verdict = "success" if updated else "blocked"
        detail = f"Partition {int(partition)} keeps {count(wanted - updated, 'pod')} on the old revision."
    return _rollout(verdict, updated, ready, wanted, detail)


def _daemon_set(item: Object) -> Observation:
    if at(item, "status", "desiredNumberScheduled") is None:
        return Observation("pending", "no status yet")
    wanted, updated = counter(item, "desiredNumberScheduled"), counter(item, "updatedNumberScheduled")
    ready = min(counter(item, name) for name in ("currentNumberScheduled", "numberAvailable", "numberReady"))
    if min(ready, updated) >= wanted:
        return _rollout("success", updated, ready, wanted, "" if wanted else "No node matches it, so no pod runs.")
    if ready >= wanted and at(item, "spec", "updateStrategy", "type") == "OnDelete":
        return _rollout("blocked", updated, ready, wanted, _ON_DELETE)
    return _rollout("pending", updated, ready, wanted, old=counter(item, "currentNumberScheduled") - updated)


def _job(item: Object) -> Observation:
    done, wanted = counter(item, "succeeded"), int(item["spec"].get("completions") or 1)
    tally = f"{done}/{wanted} succeeded, {counter(item, 'active')} active, {counter(item, 'failed')} failed"
    if failed := holds(item, "Failed") or holds(item, "FailureTarget"):
        return Observation("terminal_failure", "Failed", detail=f"The job failed: {why(failed)}.")
    if holds(item, "Complete"):
        ended = at(item, "status", "completionTime")
        return Observation(
            "success", "Complete", detail=f"Pods: {tally}." + f" It ended at {quote(ended)}." * bool(ended)
        )
    # The condition outlasts a resume by a moment, and a Job has no observedGeneration to tell by.
    if holds(item, "Suspended") and item["spec"].get("suspend"):
        if at(item, "metadata", "labels", "kueue.x-k8s.io/queue-name"):
            return Observation("pending", "queued")
        return Observation("blocked", "Suspended", detail="The job is suspended until someone resumes it.")
    return Observation("pending", tally, fraction=min(1, done / wanted) or None)


def _pod(item: Object, goal: str | None) -> Observation:
    # A pod that is always restarted cannot complete, and any other is meant to.
    goal = goal or ("ready" if item["spec"].get("restartPolicy", "Always") == "Always" else "completed")
    phase = at(item, "status", "phase") or "Pending"
    if phase == "Failed":
        statuses = [*item["status"].get("initContainerStatuses", []), *item["status"].get("containerStatuses", [])]
        ends = [(status["name"], at(status, "state", "terminated")) for status in statuses]
        exits = [
            f"{quote(name)} exited {int(end['exitCode'])}, {why(end)}" for name, end in ends if at(end, "exitCode")
        ]
        said = [why(item["status"])] if item["status"].get("reason") or not exits else []
        return Observation("terminal_failure", phase, detail=f"The pod failed: {'; '.join(said + exits[:3])}.")
    if phase == "Succeeded":
        if goal == "completed":
            return Observation("success", phase)
        return Observation("terminal_failure", phase, detail="The pod has completed, so it will never be ready.")
    if phase not in ("Pending", "Running"):
        return Observation("unknown", one_line(phase, 40), detail=f"The pod's phase is {quote(phase, 40)}.")
    if phase == "Running" and holds(item, "Ready"):
        return Observation("success" if goal == "ready" else "pending", "Running, ready")
    return Observation("pending", phase)
