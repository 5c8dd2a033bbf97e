"""What earlier results on the same branch or target say about this one."""

from collections.abc import Sequence
from itertools import takewhile

from fable_loop.core.evidence import PastResult, Subject
from fable_loop.diagnosis.signature import is_comparable


def streak(subject: Subject, signatures: Sequence[str], past: Sequence[PastResult]) -> int:
    """Runs in a row, this one included, that failed alike."""
    alike = takewhile(lambda result: set(result.signatures) & set(signatures), _other_runs(subject, past))
    return 1 + sum(1 for _ in alike)


def recollections(subject: Subject, signatures: Sequence[str], past: Sequence[PastResult]) -> list[str]:
    """`signatures` is empty when this run passed."""
    others = _other_runs(subject, past)
    same_commit = [result for result in others if subject.commit and result.commit == subject.commit]
    if not signatures:
        failed_before = any(result.signatures for result in same_commit)
        return ["It failed before and passed on a re-run of this commit, so it is flaky."] if failed_before else []
    notes = []
    if streak(subject, signatures, past) > 1:
        if others[0] in same_commit:
            notes.append("The same failure as on the last attempt of this commit.")
        else:
            notes.append(f"The same failure as {'on your last push' if subject.commit else 'last time'}.")
    elif others and any(map(is_comparable, others[0].signatures)):
        notes.append("A different failure from last time.")
    if any(not result.signatures for result in same_commit):
        notes.append("It passed on another run of this commit, so it is flaky.")
    return notes


def _other_runs(subject: Subject, past: Sequence[PastResult]) -> list[PastResult]:
    """The newest result of each, as several loops may have watched one run."""
    newest: dict[str, PastResult] = {}
    for result in past:
        if result.run != subject.run:
            newest.setdefault(result.run, result)
    return list(newest.values())
