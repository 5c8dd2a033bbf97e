"""Stability sampling: exactly N runs, in which a failure or a hang is data."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from fable_loop.core.definition import Definition, Sample
from fable_loop.core.observation import Observation
from fable_loop.core.state import LoopState
from fable_loop.core.stops import StopReason
from fable_loop.core.tallies import SuiteMemory, Tally
from fable_loop.core.transports import NEVER_RAN, TIMEOUT

_CONFIDENCE = 0.95
_LEAST_RUN_LIMIT, _FIRST_RUN_LIMIT = 3.0, 30.0
_GROUPS_SHOWN, _TESTS_SHOWN = 10, 100


def run_limit(definition: Definition, state: LoopState) -> float:
    """How long a run may take before it counts as hung."""
    if state.passed:
        return max(_LEAST_RUN_LIMIT, 5 * state.slowest)
    # Until one has passed we do not know how long a whole run takes: failures are often quick.
    runs = definition.sample.runs if definition.sample else 1
    return max(_FIRST_RUN_LIMIT, 2 * definition.budget.timeout / runs, 5 * state.slowest)


def tally(sample: Sample, state: LoopState, seen: Observation) -> StopReason | None:
    seconds = state.look_ended - state.look_began
    if seen.transport in NEVER_RAN:
        state.not_started += 1
    elif seen.classification == "success":
        state.passed += 1
        value = seen.measure if sample.pattern or sample.field else seconds
        state.over_limit += sample.limit is not None and (value is None or value > sample.limit)
    else:
        state.failed += 1
    state.unknown_in_row = state.unknown_in_row + 1 if seen.classification == "unknown" else 0
    if seen.transport != TIMEOUT:
        state.slowest = max(state.slowest, seconds)
    if state.passed + state.failed + state.not_started < sample.runs:
        return None
    if state.unknown_in_row == sample.runs:
        return "unknown_state"
    # Runs that never happened might have failed, so without a failure there is no verdict.
    return "probe_error" if state.not_started and not state.failed else "sample_complete"


def all_passed(state: LoopState) -> bool:
    return not state.failed and _within_limit(state)


def _within_limit(state: LoopState) -> bool:
    return state.over_limit <= state.passed - _p95_rank(state.passed)


def _p95_rank(size: int) -> int:
    return math.ceil(size * 95 / 100)


def summarise(sample: Sample, state: LoopState, iterations: Sequence[dict[str, Any]], memory: object) -> dict[str, Any]:
    runs = state.passed + state.failed
    complete = state.stop_reason == "sample_complete"
    summary: dict[str, Any] = {
        "planned_runs": sample.runs,
        "runs": runs,
        "failures": state.failed,
        "could_not_start": state.not_started,
        "complete": complete,
        "verdict": _verdict(state.failed, runs) if complete else None,
    }
    if runs:
        summary |= _rate(state.failed, runs) | _by_test(sample, SuiteMemory.model_validate(memory), runs)
    failures = [run for run in iterations if "signature" in run]
    summary["failure_groups"] = [
        {"signature": signature, "count": count, **_first_of(failures, signature)}
        for signature, count in Counter(run["signature"] for run in failures).most_common(_GROUPS_SHOWN)
    ]
    passes = [run for run in iterations if run["classification"] == "success"]
    summary["seconds"] = _spread([run["seconds"] for run in passes])
    if sample.pattern or sample.field:
        summary["measure"] = _spread([run["measure"] for run in passes if "measure" in run])
    if sample.limit is not None:
        summary["limit"] = sample.limit
        summary["within_limit"] = _within_limit(state) if complete and state.passed else None
    return summary


def _verdict(failures: int, runs: int) -> str:
    return "always_fails" if failures == runs else "flaky" if failures else "no_failures"


def _rate(failures: int, runs: int) -> dict[str, Any]:
    bounds = [round(bound, 4) for bound in rate_bounds(failures, runs)]
    return {"failure_rate": round(failures / runs, 4), "failure_rate_interval": bounds}


def _by_test(sample: Sample, memory: SuiteMemory, runs: int) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    if sample.junit and (missing := runs - memory.reported.runs):
        summary |= {"runs_without_report": missing, "report_trouble": memory.report_trouble or "the run did not end"}
    source, tests = ("junit", memory.reported) if memory.reported.runs else ("output", memory.printed)
    if tests.failures:
        summary |= {"tests_from": source, "failed_test_count": len(tests.failures), "tests": _test_rows(tests)}
    return summary


def _test_rows(tests: Tally) -> list[dict[str, Any]]:
    counts = [(name, failures, tests.runs_of(name)) for name, failures in tests.failures.items()]
    # Flaky tests first: a single run shows the others.
    counts.sort(key=lambda row: (row[1] == row[2], -row[1] / row[2], row[0]))
    return [
        {"name": name, "runs": runs, "failures": failures, "verdict": _verdict(failures, runs), **_rate(failures, runs)}
        for name, failures, runs in counts[:_TESTS_SHOWN]
    ]


def _first_of(failures: Sequence[dict[str, Any]], signature: str) -> dict[str, Any]:
    first = next(run for run in failures if run["signature"] == signature)
    return {"first_run": first["n"], "transport": first["transport"]}


def _spread(values: list[float]) -> dict[str, float] | None:
    if not values:
        return None
    values = sorted(values)
    return {
        "count": len(values),
        "median": statistics.median(values),
        "p95": values[_p95_rank(len(values)) - 1],
        "min": values[0],
        "max": values[-1],
        "stdev": statistics.stdev(values) if len(values) > 1 else 0.0,
    }


@lru_cache(maxsize=256)
def rate_bounds(failures: int, runs: int) -> tuple[float, float]:
    """Exact (Clopper-Pearson) bounds on the true failure rate, each one-sided at 95%."""
    return 1 - _upper_bound(runs - failures, runs), _upper_bound(failures, runs)


def _upper_bound(seen: int, runs: int) -> float:
    if seen == runs:
        return 1.0
    ways = [math.lgamma(runs + 1) - math.lgamma(k + 1) - math.lgamma(runs - k + 1) for k in range(seen + 1)]

    def plausible(rate: float) -> bool:
        hit, miss = math.log(rate), math.log1p(-rate)
        return sum(math.exp(way + k * hit + (runs - k) * miss) for k, way in enumerate(ways)) > 1 - _CONFIDENCE

    return _largest(plausible)


def _largest(holds: Callable[[float], bool]) -> float:
    low, high = 0.0, 1.0
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high
