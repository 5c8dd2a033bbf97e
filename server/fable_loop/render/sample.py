"""The words of a stability sample."""

from collections.abc import Iterator
from typing import Any

from fable_loop.core.text import count, quote
from fable_loop.core.transports import TIMEOUT

Summary = dict[str, Any]
_GROUPS, _TESTS = 5, 6


def sample_headline(sample: Summary, reason: str) -> str:
    """Empty unless the sample made all its runs."""
    if reason == "probe_error" and sample["could_not_start"]:
        return "ERROR: could not run, so the sample has no verdict."
    if reason != "sample_complete":
        return ""
    over = ", but not shown to be within the limit" if sample.get("within_limit") is False else ""
    return f"SAMPLE: {sample['verdict']}{over}."


def sample_lines(sample: Summary) -> Iterator[str]:
    yield _runs(sample)
    yield from _tests(sample)
    for group in sample["failure_groups"][:_GROUPS]:
        how = "hung" if group["transport"] == TIMEOUT else group["transport"]
        yield f"{group['count']} x {how}, first in run {group['first_run']}."
    yield from _measures(sample)


def _runs(sample: Summary) -> str:
    missed = sample["could_not_start"]
    if missed and not sample["runs"]:
        return f"{missed} of {count(sample['planned_runs'], 'attempt')} could not run."
    line = f"{sample['failures']} of {count(sample['runs'], 'run')} failed"
    if sample["runs"]:
        line += f"; the true rate may be {_interval(sample)} (each bound at 95% confidence)"
    if missed:
        line += f"; {missed} more could not run"
    return f"{line}." if sample["complete"] else f"{line}; {sample['planned_runs']} were planned."


def _interval(row: Summary) -> str:
    low, high = row["failure_rate_interval"]
    return f"{low:.0%} to {high:.0%}"


def _tests(sample: Summary) -> Iterator[str]:
    if trouble := sample.get("report_trouble"):
        yield f"The JUnit report was of no use in {count(sample['runs_without_report'], 'run')}: {trouble}."
    if not (tests := sample.get("tests")):
        return
    yield f"Failed tests, from the {'JUnit report' if sample['tests_from'] == 'junit' else 'output'}:"
    for test in tests[:_TESTS]:
        rate = f"failed {test['failures']} of {test['runs']} ({_interval(test)})"
        yield f"- {quote(test['name'], 120)}: {test['verdict']}, {rate}"
    if (more := sample["failed_test_count"] - _TESTS) > 0:
        yield f"- and {more} more"


def _measures(sample: Summary) -> Iterator[str]:
    for name, title in (("seconds", "Seconds"), ("measure", "Measure")):
        if spread := sample.get(name):
            figures = ", ".join(f"{key} {spread[key]:.4g}" for key in ("median", "p95", "min", "max", "stdev"))
            yield f"{title} over {count(spread['count'], 'passed run')}: {figures}."
        elif name == "measure" and name in sample:
            yield "No number was found in the output of any passed run."
    if sample.get("within_limit") is not None and sample.get("measure", sample["seconds"]):
        yield f"The p95 is {'' if sample['within_limit'] else 'not '}within the limit of {sample['limit']:g}."
