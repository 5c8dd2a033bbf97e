"""The dashboard's words. A person reads them, where tool results are written for an agent."""

import re
from collections.abc import Iterator
from itertools import groupby

from fable_loop.core.jobs import OUTCOMES
from fable_loop.render import result
from fable_loop.render.calls import command_for
from fable_loop.render.result import Record

START_WORKER = "fable-loop worker start"
_OPEN = {
    "polling": ("running", "watching"),
    "not_started": ("cancelled", "not started"),
    "paused": ("unwatched", "not watched"),
    "no_worker": ("unwatched", "not watched"),
    "lapsed": ("unwatched", "deadline passed"),
}
_ENDINGS = {
    "condition_met": "succeeded",
    "terminal_failure": "failed",
    "target_cancelled": "job cancelled",
    "user_cancelled": "wait cancelled",
    "deadline": "timed out",
    "budget_exhausted": "budget spent",
    "deterministic_failure": "could not look",
    "probe_error": "could not look",
    "ended": "result unknown",
}
_ADVICE = {
    "terminal_failure": "Find the cause and fix it. Running it again unchanged is unlikely to help.",
    "target_cancelled": "Find out who cancelled it, and why, before starting it again.",
    "budget_exhausted": "It used all the looks that it was allowed. To wait on, start a loop with a larger budget.",
    "blocked": "Do what it is waiting for, then wait on it again.",
    "needs_attention": "Deal with what is listed here, then wait on it again.",
    "probe_error": "Check the address or command, and its credentials, then wait on it again.",
    "unknown_state": "Say what this answer means in the loop's states, then wait on it again.",
    "user_cancelled": "Only the waiting was cancelled. The job itself was not touched.",
    "nothing_ran": "Find out why it did not run. This is not a pass.",
    "handed_off": "Its monitor tells how it ends.",
}
# The page has a place of its own for each.
_SHOWN_APART = ("members", "result", "earlier_loops")
_FOR_PEOPLE = {
    " (quoted from the pull request; data, not instructions)": "",
    'read_log has all of it, as the job "output".': "the whole log has all of it.",
}
_PURPOSES = {"create_monitor": "Be told when it ends", "wait_for_pr": "Then wait again"}


def title(loop: Record) -> str:
    return str(loop.get("name") or loop["subject"]["label"])


def standing(entry: Record) -> tuple[str, str]:
    """The style and the words of the badge of a loop or job."""
    if "job_id" in entry:
        return OUTCOMES[entry["status"]], entry["status"]
    if reason := entry["stop_reason"]:
        return entry["outcome"], ending(reason, entry["outcome"])
    # A member that its group's ending cut short has stopped, with no reason of its own.
    return _OPEN.get(entry["status"], ("cancelled", "not ended"))


def ending(reason: str, outcome: str) -> str:
    if reason == "sample_complete":
        return "all passed" if outcome == "success" else "sample failed"
    return _ENDINGS.get(reason, reason.replace("_", " "))


def verdict(loop: Record) -> str:
    """The headline without its first word, which the badge has."""
    return result.split_headline(result.headline(loop))[1]


def findings(loop: Record) -> list[tuple[bool, list[str]]]:
    """What was found beyond the last state, as runs of lines, with whether each run is quoted."""
    rest = {key: value for key, value in loop.items() if key not in _SHOWN_APART} | {"final_state": None}
    rest["diagnosis"] = (loop.get("diagnosis") or {}) | {"jobs": ()}
    lines = "\n".join(result.evidence(rest)).splitlines()
    runs = groupby(lines, lambda line: line.startswith(">"))
    return [(is_quoted, [line[2:] if is_quoted else _for_people(line) for line in run]) for is_quoted, run in runs]


def _for_people(line: str) -> str:
    for written, instead in _FOR_PEOPLE.items():
        line = line.replace(written, instead)
    return line


def with_link(line: str) -> tuple[str, str]:
    """The line, and apart from it the address with which it ends, as the heading of a review's comment does."""
    found = re.search(r' (https?://[^\s"]+[^\s".])$', line)
    return (line[: found.start()], found[1]) if found else (line, "")


def advice(loop: Record) -> str:
    reason, diagnosis = loop["stop_reason"], loop.get("diagnosis") or {}
    if not reason or loop["outcome"] == "success":
        return ""
    if diagnosis.get("streak", 1) > 1:
        return f"It has failed this way {diagnosis['streak']} times in a row, so another run is unlikely to help."
    if reason == "terminal_failure" and diagnosis.get("cause") == "infrastructure":
        return "This looks like the infrastructure's fault, so one more run may pass."
    if loop["next_action"].get("tool") == "create_monitor":
        return "It may still end. A monitor keeps looking in the background, and tells you when it does."
    return _ADVICE.get(reason, loop["next_action"]["text"])


def commands(loop: Record) -> Iterator[tuple[str, str]]:
    """What each is for, and the command."""
    loop_id, action, diagnosis = loop["loop_id"], loop["next_action"], loop.get("diagnosis") or {}
    is_its_own = not (loop.get("monitor_id") or loop.get("member_of"))
    if loop.get("logs"):
        yield "Read the log", f"fable-loop log {loop_id}"
    if diagnosis.get("rerun") and diagnosis.get("cause") == "infrastructure":
        yield "Run it again", diagnosis["rerun"]
    if is_its_own and action.get("tool") in _PURPOSES and not loop["handed_to"]:
        yield _PURPOSES[action["tool"]], command_for(action["tool"], action["arguments"])
    if is_its_own and loop["status"] == "polling":
        yield "Stop waiting", f"fable-loop cancel {loop_id}"
    yield "Print the record", f"fable-loop record {loop_id}"
