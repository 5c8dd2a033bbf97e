"""The diagnosis packet: enough to start fixing without another call. It never changes the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fable_loop.core.definition import Definition
from fable_loop.core.evidence import Evidence, FailedJob, PastResult, Subject
from fable_loop.core.record import expectation
from fable_loop.core.state import LoopState
from fable_loop.core.text import one_line
from fable_loop.diagnosis.analysis import Analysis, analyse
from fable_loop.diagnosis.history import recollections, streak
from fable_loop.diagnosis.signature import signature_of

# What a result of 4,500 characters has room for, after its other lines.
_ROOM, _LEAST_EXCERPT = 3300, 500
_GROUPS, _NAMES, _NOTES, _FINDINGS = 3, 4, 3, 10


@dataclass
class _Group:
    """Jobs that failed alike."""

    signature: str
    analysis: Analysis
    jobs: list[FailedJob]


def build_packet(
    definition: Definition, state: LoopState, subject: Subject, evidence: Evidence, past: Sequence[PastResult]
) -> dict[str, Any]:
    """`evidence` is already redacted."""
    groups = _grouped(evidence.jobs)
    signatures = [group.signature for group in groups] or [signature_of(f"{state.value} {state.detail}")]
    shown = groups[:_GROUPS]
    jobs = [_described(group) for group in shown]
    room = _ROOM - len(state.detail) - len(str(jobs))
    cause, cause_line = _cause(groups)
    is_failure = state.stop_reason in ("terminal_failure", "deterministic_failure")
    return {
        "ran": subject.label,
        "commit": subject.commit or evidence.commit or None,
        "link": subject.link or None,
        "expected": expectation(definition),
        "seen": state.value if state.value is not None else state.transport,
        "jobs": jobs,
        "other_failed_jobs": sum(len(group.jobs) for group in groups[_GROUPS:]),
        "excerpt": _excerpt([group for group in shown if group.analysis.excerpt], room),
        "failed_tests": _gathered([group.analysis.failed_tests for group in groups]),
        "locations": _gathered([group.analysis.locations for group in groups]),
        "signature": signatures[0],
        "signatures": signatures[:_FINDINGS],
        "cause": cause,
        "cause_line": one_line(cause_line),
        "streak": streak(subject, signatures, past) if is_failure else 1,
        "history": [*(recollections(subject, signatures, past) if is_failure else ()), *evidence.history[:_NOTES]],
        "rerun": evidence.rerun or None,
    }


def _grouped(jobs: Sequence[FailedJob]) -> list[_Group]:
    groups: dict[str, _Group] = {}
    # Only a few logs are fetched. A matrix job without one joins a sibling that failed at the same step.
    siblings: dict[tuple[str, str], _Group] = {}
    for job in sorted(jobs, key=lambda job: not job.log):
        kin = (job.name.partition(" (")[0], job.step)
        group = None if job.log else siblings.get(kin)
        if group is None:
            analysis = analyse(job.log, _ROOM)
            signature = analysis.signature or signature_of(" ".join((*kin, *job.notes)))
            group = groups.setdefault(signature, _Group(signature, analysis, []))
        group.jobs.append(job)
        siblings.setdefault(kin, group)
    return list(groups.values())


def _described(group: _Group) -> dict[str, Any]:
    first = group.jobs[0]
    return {
        "names": [one_line(job.name, 80) for job in group.jobs[:_NAMES]],
        "count": len(group.jobs),
        "step": one_line(first.step, 80),
        "link": one_line(first.link),
        "notes": [one_line(note, 180) for note in first.notes[:_NOTES]],
        "signature": group.signature,
    }


def _excerpt(groups: Sequence[_Group], room: int) -> str:
    parts = []
    for index, group in enumerate(groups):
        share = max(_LEAST_EXCERPT, room // (len(groups) - index))
        text = group.analysis.excerpt
        # Each line gains a quote mark when it is shown.
        if (size := len(text) + 2 * text.count("\n")) > share:
            text = analyse(group.jobs[0].log, share * len(text) // size).excerpt
        parts.append(f"[{one_line(group.jobs[0].name, 80)}]\n{text}" if len(groups) > 1 else text)
        room -= len(parts[-1]) + 2 * text.count("\n")
    return "\n".join(parts)


def _cause(groups: Sequence[_Group]) -> tuple[str, str]:
    """Infrastructure only if every failure is: a re-run cannot mend the others."""
    causes = [
        (job.cause, " ".join(job.notes[:1])) if job.cause else (group.analysis.cause, group.analysis.cause_line)
        for group in groups
        for job in group.jobs[:1]
    ]
    order = ("code", "unknown", "infrastructure")
    return min(causes, key=lambda cause: order.index(cause[0]), default=("unknown", ""))


def _gathered(lists: Sequence[Sequence[str]]) -> list[str]:
    return [one_line(item, 150) for item in dict.fromkeys(item for found in lists for item in found)][:_FINDINGS]
