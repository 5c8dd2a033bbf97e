"""What in any object's status speaks against its being ready. Controllers share a vocabulary, not a schema. No I/O."""

import re
from collections.abc import Iterator
from typing import Any

from fable_loop.core.text import one_line
from fable_loop.providers.kubernetes.objects import Object, at, is_behind

_FAULT = (
    r"fail|error|degraded|invalid|unhealthy|unavailable|unreachable|not.?(?:ready|found)|unready|denied|rejected"
    r"|conflict|violat|terminal|stalled|missing|out.?of.?sync|non.?compliant|crash|abort|cancel|blocked|timed.?out|partial"
)
_BUSY = (
    r"reconciling|progressing|in.?progress|pending|waiting|issuing|creating|provisioning|initiali[sz]ing|installing"
    r"|deploying|updating|upgrading|modifying|resizing|migrating|starting|stopping|deleting|terminating"
    r"|scaling.?(?:up|down)|rolling"
)
_PAUSE = r"(?<!un)(?:paus|suspend|stopped|hibernat)"
# "NoErrors" and "NoFallbackFound" are good news.
_UNDENIED = r"(?!(?-i:No[A-Z ]))"
_BAD_TYPE = re.compile(rf"{_UNDENIED}.*(?:{_FAULT}|fallback|pressure|remediated|{_PAUSE})", re.IGNORECASE)
_BUSY_TYPE = re.compile(_BUSY, re.IGNORECASE)
_PAUSE_TYPE = re.compile(_PAUSE, re.IGNORECASE)
_GOOD_TYPE = re.compile(
    r"(?:ready|(?<!update)(?<!upgrade)available|healthy|synced|synchroni[sz]ed|succeeded|success(?:ful)?|reconciled"
    r"|accepted|programmed|resolvedrefs|established|installed|deployed|released|applied|uptodate|valid|compliant"
    r"|admitted|configured|provisioned|initiali[sz]ed|completed?|asyncoperation)$",
    re.IGNORECASE,
)
_BAD_REASON = re.compile(rf"{_UNDENIED}.*(?:failed|failure|error|violations?)$", re.IGNORECASE)
_BAD_STATE = re.compile(rf"{_UNDENIED}.*(?:{_FAULT}|{_BUSY})|(?:red|unknown)$", re.IGNORECASE)
_STATE_KEYS = ("phase", "state", "status", "health")
_ERROR_KEY = re.compile(r"errors?|(?:error|failure)(?:message|reason)|failed\w*", re.IGNORECASE)
# What is past or merely wished for says nothing of the present.
_NOT_NOW = re.compile(r"last(?!Operation)|prev|desired|.*[hH]istory")
_DEPTH = 4
_COUNTERS = ("readyReplicas", "availableReplicas", "updatedReplicas")


def is_bad_news(kind: str, status: str) -> bool:
    """Whether a condition of this type with this status, in lower case, reports a fault or a pause."""
    if _BAD_TYPE.match(kind):
        return status == "true"
    return bool(_GOOD_TYPE.search(kind)) and status != "true"


def all_conditions(item: Object) -> list[Object]:
    """Those at any depth, such as a Gateway's listeners', that describe the current spec."""
    lists = (value for key, value in _fields(item.get("status")) if key == "conditions" and isinstance(value, list))
    entries = (entry for listed in lists for entry in listed if isinstance(entry, dict) and "type" in entry)
    return [entry for entry in entries if not is_behind(entry.get("observedGeneration"), item)]


def pause_in(item: Object) -> str | None:
    for name in ("suspend", "suspended", "paused"):
        if at(item, "spec", name) is True:
            return f"spec.{name}"
    for entry in all_conditions(item):
        paused = str(entry.get("status")) == "True" and _PAUSE_TYPE.search(entry["type"])
        if paused or entry.get("reason") == "ReconcilePaused":
            return state_of(entry)
    return None


def objections(item: Object, ignored: str) -> Iterator[tuple[str, Object]]:
    """Each as a few words, and the part of the status that may explain it. `ignored` matches types of conditions."""
    for entry in all_conditions(item):
        if not re.fullmatch(ignored, entry["type"], re.IGNORECASE) and _objects(entry):
            yield state_of(entry), entry
    status = item.get("status") or {}
    yield from ((one_line(state, 60), status) for state in _bad_states(status))
    for key, value in status.items():
        if (value and _ERROR_KEY.fullmatch(key)) or (key == "ready" and value is False):
            yield f"status.{one_line(key, 40)}", {"message": value if isinstance(value, str) else at(value, "message")}
    yield from _missing_replicas(at(item, "spec", "replicas"), status)


def state_of(entry: Object) -> str:
    return one_line(f"{entry['type']}={entry.get('status')}", 60)


def _objects(entry: Object) -> bool:
    kind, status, reason = entry["type"], str(entry.get("status")).lower(), str(entry.get("reason") or "")
    # Knative and Cluster API mark the conditions that are only for information.
    if entry.get("severity") == "Info" and kind != "Ready":
        return False
    if is_bad_news(kind, status):
        return True
    if _BUSY_TYPE.search(kind) and status == "true":
        # As for a Deployment, Progressing stays true once the rollout has ended.
        return not reason.endswith(("Available", "Succeeded", "Complete", "Completed"))
    # A type that we do not know may be bad news when true or when false, so its reason tells.
    return not (_BAD_TYPE.match(kind) or _GOOD_TYPE.search(kind)) and bool(_BAD_REASON.match(reason))


def _bad_states(status: Object) -> Iterator[str]:
    for key, value in _fields(status):
        if key in _STATE_KEYS and isinstance(value, str) and (_BAD_STATE.match(value) or _PAUSE_TYPE.match(value)):
            yield f"{key} {value}"
    # Keys such as transitionStatus. Further down they describe optional parts, which may well be off.
    for key, value in _fields(status, 2):
        if key.lower().endswith(_STATE_KEYS) and isinstance(value, str) and _BAD_STATE.match(value):
            yield f"{key} {value}"


def _missing_replicas(wanted: object, status: Object) -> Iterator[tuple[str, Object]]:
    counts = {name: status[name] for name in _COUNTERS if isinstance(status.get(name), int)}
    for name, number in counts.items():
        if isinstance(wanted, int) and number < wanted:
            yield f"{name} {number}/{wanted}", {}
    if isinstance(total := status.get("replicas"), int) and total > counts.get("updatedReplicas", total):
        yield "old replicas remain", {}


def _fields(value: Any, depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and depth:
        for part in value:
            yield from _fields(part, depth - isinstance(part, list))
    elif isinstance(value, dict) and depth:
        for key, part in value.items():
            if not _NOT_NOW.match(key):
                yield key, part
                yield from _fields(part, 0 if key == "conditions" else depth - 1)
