"""Putting a loop's record together from the store."""

import math
from dataclasses import asdict
from itertools import pairwise

from fable_loop.core.advice import next_action
from fable_loop.core.durations import show_instant
from fable_loop.core.errors import Refusal
from fable_loop.core.record import PAGE, Record, facts
from fable_loop.core.sampling import summarise
from fable_loop.core.types import Json
from fable_loop.providers.group import GroupMemory
from fable_loop.providers.registry import probe_for, read_definition
from fable_loop.runtime.conclusion import subject_of
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

_FIRST_RUNS, _LATEST_RUNS = 10, 30
_OF_EACH_MEMBER = ("loop_id", "outcome", "stop_reason", "final_state", "elapsed_seconds", "transient_error_count")
_OF_THE_DECIDER = ("detail", "result", "diagnosis", "logs", "next_action", "identical_failures")


def summary_of(store: Store, loop: StoredLoop) -> Record:
    """The record without its lists."""
    definition, state = read_definition(loop.definition), loop.state
    earlier = store.history.timeouts_before(loop)
    subject = asdict(subject_of(probe_for(definition), loop))
    sample = loop.sample
    if not sample and definition.sample and state.stop_reason:
        # It has stopped, but its summary is not stored yet.
        sample = summarise(definition.sample, state, store.loops.iterations(loop.key), loop.memory)
    optional = {
        "name": definition.name,
        "monitor_id": loop.monitor,
        "member_of": loop.parent,
        "diagnosis": loop.diagnosis,
        "sample": sample,
        "logs": store.loops.log_names(loop.key),
    }
    summary = {
        "loop_id": loop.id,
        "subject": {key: subject[key] for key in ("label", "commit", "branch", "link") if subject[key]},
        **facts(definition, state, earlier, store.clock.now()),
        "next_action": next_action(loop.id, definition, state, [past for _, past in earlier], loop.diagnosis),
        **{key: value for key, value in optional.items() if value},
        "definition": loop.definition,
        "idempotency": loop.permit.idempotency,
    }
    return summary | _of_members(store, loop) if definition.probe.is_group else summary


def decider_of(store: Store, loop: StoredLoop) -> StoredLoop:
    """The member whose ending was the group's, at any depth; else the loop itself."""
    decided_by = loop.permit.members and GroupMemory.model_validate(loop.memory).decided_by
    member = store.loops.get(decided_by) if decided_by else None
    return decider_of(store, member) if member else loop


def _of_members(store: Store, group: StoredLoop) -> Record:
    memory = GroupMemory.model_validate(group.memory)
    added: Record = {"members": []}
    for loop in filter(None, map(store.loops.get, memory.members)):
        summary, decided = summary_of(store, loop), loop.id == memory.decided_by
        line = {key: summary[key] for key in _OF_EACH_MEMBER}
        if loop.parent and not decided and loop.state.stop_reason in ("user_cancelled", "deadline"):
            # The group's ending cut it short.
            line |= {"outcome": "running", "stop_reason": None}
        added["members"].append(
            {"label": summary.get("name") or summary["subject"]["label"], "decided": decided, **line}
        )
        if decided:
            added |= {key: summary[key] for key in _OF_THE_DECIDER if key in summary}
    return added


def record_of(store: Store, loop: StoredLoop, page: int | None) -> Record:
    """With a page, that hundred of the iterations and of the transient errors; with None, all."""
    pages = max(1, math.ceil(loop.state.polls / PAGE))
    if page and page > pages:
        raise Refusal(f"There is no page {page}: the record of {loop.id} has {pages}.")
    skip, limit = ((page - 1) * PAGE, PAGE) if page else (0, -1)
    return {
        **summary_of(store, loop),
        "transient_errors": _dated(store.loops.errors(loop.key, skip, limit)),
        "iterations": _dated(store.loops.iterations(loop.key, skip, limit)),
        **({"page": page, "pages": pages} if page and pages > 1 else {}),
    }


def folded(store: Store, loop: StoredLoop) -> list[Json]:
    """The first and latest runs of like iterations. `through` is the last number of each."""
    first = store.loops.news(loop.key, _FIRST_RUNS + 1, latest=False)
    latest = store.loops.news(loop.key, _LATEST_RUNS, latest=True)
    joined = not latest or latest[0]["n"] <= first[-1]["n"]
    rows = list({row["n"]: row for row in first + latest}.values())
    end = {"n": loop.state.polls + (not loop.state.look_open)}
    runs = [{**row, "through": following["n"] - 1} for row, following in pairwise([*rows, end])]
    if not joined:
        runs[len(first) - 1] = {"n": first[-1]["n"], "through": latest[0]["n"] - 1, "left_out": True}
    return _dated(runs)


def _dated(rows: list[Json]) -> list[Json]:
    return [{**row, "at": show_instant(row["at"])} if "at" in row else row for row in rows]
