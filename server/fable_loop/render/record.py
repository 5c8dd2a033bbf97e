"""The whole record, and the list of loops, as text."""

import json
from collections.abc import Iterator

from fable_loop.core.durations import show_duration
from fable_loop.core.text import count, quote, quote_block, shorten
from fable_loop.render.calls import CallStyle, tool_call
from fable_loop.render.job import job_line
from fable_loop.render.monitor import overview_text
from fable_loop.render.result import (
    QUOTED,
    Record,
    evidence,
    headline,
    next_step,
    transient_error,
)

_ERRORS_SHOWN, _ENDED_LISTED = 20, 10
_STATUSES = {
    "not_started": "defined, not started",
    "polling": "polling",
    "paused": "not being polled; running it again resumes it",
    "no_worker": "not watched, as no worker is running",
    "lapsed": "past its deadline, with no verdict",
}


def record_text(record: Record, folded: list[Record], call: CallStyle = tool_call) -> str:
    return "\n".join([headline(record), *_asked(record), *_looks(record, folded), *_ending(record, call)])


def _asked(record: Record) -> Iterator[str]:
    definition = record["definition"]
    yield f"Loop: {record['loop_id']}" + (f" {quote(record['name'])}" if "name" in record else "")
    yield f"Probe: {record['subject']['label']}"
    yield f"Condition: {record['condition']}"
    states = {key: value for key, value in definition.get("states", {}).items() if value}
    yield f"States: {shorten(json.dumps(states), 1500) if states else 'built in'}"
    yield f"Budget: {_settings(definition['budget'], 'timeout')}"
    waits = {key: record[name] for key, name in (("stall_after", "stall_after_seconds"),) if name in record}
    yield f"Pacing: {_settings(definition['pacing'] | waits, 'interval', 'max_interval', 'expected', 'stall_after')}"
    yield f"Idempotency: {record['idempotency']}"


def _looks(record: Record, folded: list[Record]) -> Iterator[str]:
    yield f"Iterations: {count(record['polls'], 'poll')}, {count(record['requests'], 'request')}"
    yield from map(_run_line, folded)
    errors = record["transient_error_count"]
    yield f"Transient errors: {errors or 'none'}"
    for error in record["transient_errors"][:_ERRORS_SHOWN]:
        yield f"  {transient_error(error)}: {error['detail']}"
    if errors > _ERRORS_SHOWN:
        yield f"  … and {errors - _ERRORS_SHOWN} more, in the JSON form"
    for gap in record.get("gaps", ()):
        yield f"Gap: not watched for {show_duration(gap['seconds'])} from {gap['from']} ({gap['cause']})"
    if "hold_lapses" in record:
        yield f"Hold: restarted after {count(record['hold_lapses'], 'lapse')}"


def _ending(record: Record, call: CallStyle) -> Iterator[str]:
    yield f"Outcome: {record['outcome']}"
    yield f"Stop reason: {record['stop_reason'] or 'none yet'}"
    yield f"Condition satisfied: {'yes' if record['condition_satisfied'] else 'no'}"
    yield f"Final state: {'not seen' if record['final_state'] is None else quote(record['final_state'])}"
    yield f"Elapsed: {show_duration(record['elapsed_seconds'])}"
    if "cost" in record:
        yield f"Cost: {record['cost']}"
    yield from evidence(record | {"final_state": None} if record["outcome"] == "success" else record)
    diagnosis = record.get("diagnosis") or {}
    if "signature" in diagnosis:
        yield f"Diagnosis: cause {diagnosis['cause']}, signature {diagnosis['signature']}, streak {diagnosis['streak']}"
    if diagnosis.get("excerpt"):
        yield f"Log ({QUOTED}):\n{quote_block(diagnosis['excerpt'])}"
    yield next_step(record, call, f"Next action ({record['next_action']['kind']})")


def _settings(values: Record, *durations: str) -> str:
    shown = (f"{key} {show_duration(value) if key in durations else value}" for key, value in values.items() if value)
    return ", ".join(shown)


def _run_line(run: Record) -> str:
    numbers = f"{run['n']}" if run["through"] == run["n"] else f"{run['n']}-{run['through']}"
    if run.get("left_out"):
        return f"  {numbers}: left out here; the JSON form has them"
    seen = f"{quote(run['state'], 140)} " if run["state"] else ""
    wait = "" if run["next_wait_seconds"] is None else f", wait {show_duration(run['next_wait_seconds'])}"
    reason = f" ({run['wait_reason']})" if run["wait_reason"] else ""
    return f"  {numbers}: {run['at'][11:19]}Z {seen}[{run['transport']}] -> {run['classification']}{wait}{reason}"


def loops_text(listing: Record) -> str:
    lines = [loop_line(loop) for loop in listing["loops"]] or ["No loops."]
    if listing["more_live_loops"]:
        lines.append(f"… and {count(listing['more_live_loops'], 'older live loop')}.")
    if sum(loop["status"] == "stopped" for loop in listing["loops"]) >= _ENDED_LISTED:
        lines.append("Find earlier ones by search, outcome or since.")
    return "\n".join(filter(None, [*lines, *map(job_line, listing["jobs"]), overview_text(listing)]))


def loop_line(loop: Record) -> str:
    status = _STATUSES.get(loop["status"]) or f"{loop['outcome']} ({loop['stop_reason']})"
    spent = f", {count(loop['polls'], 'poll')} in {show_duration(loop['elapsed_seconds'])}" if loop["polls"] else ""
    seen = f", last seen {quote(loop['state'], 60)}" if loop["state"] is not None else ""
    return f"{loop['loop_id']} {loop['label']}: {status}{spent}{seen}"
