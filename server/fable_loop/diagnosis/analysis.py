"""Everything that one failed log says about itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from fable_loop.diagnosis.cause import Cause, cause
from fable_loop.diagnosis.excerpt import excerpt, whole
from fable_loop.diagnosis.findings import locations
from fable_loop.diagnosis.grouping import group
from fable_loop.diagnosis.kinds import kinds_of
from fable_loop.diagnosis.lines import CHUNK_BYTES, Line, cut_middle, read_lines
from fable_loop.diagnosis.relevance import relevance
from fable_loop.diagnosis.severity import Judged, Severity, severity
from fable_loop.diagnosis.signature import signature
from fable_loop.diagnosis.steps import Layout, layout
from fable_loop.diagnosis.test_names import failed_tests

MAX_FINDINGS = 20
_CAUSE_LINE_CHARS = 300


@dataclass(frozen=True)
class Analysis:
    excerpt: str
    signature: str
    cause: Cause
    cause_line: str
    failed_tests: tuple[str, ...]
    locations: tuple[str, ...]


def analyse(log: str, max_chars: int = 4000) -> Analysis:
    """Only the excerpt depends on `max_chars`."""
    starts = range(0, len(log), CHUNK_BYTES)
    return _analyse((log[start : start + CHUNK_BYTES].encode(errors="replace") for start in starts), max_chars)


def analyse_stream(stream: BinaryIO, max_chars: int = 4000) -> Analysis:
    """Read the stream once, without seeking and in bounded memory."""
    return _analyse(iter(partial(stream.read, CHUNK_BYTES), b""), max_chars)


def _analyse(chunks: Iterable[bytes], max_chars: int) -> Analysis:
    lines = read_lines(chunks)
    if not lines:
        return Analysis("", "", "unknown", "", (), ())
    severities = [severity(line.text) for line in lines]
    parts = layout(lines)
    in_steps = (index for step in parts.failed_steps for index in range(step.start, step.end + 1))
    indexes = [index for index in in_steps if index not in parts.boilerplate]
    shown, scores = _scored(lines, severities, parts, indexes)
    output = [Judged(lines[index].text, severities[index]) for index in indexes]
    texts = [line.text for line in output]
    tests = failed_tests(texts)
    kind, cause_line = cause(output, next(iter(tests.values()), ""))
    return Analysis(
        excerpt=whole(lines, max_chars) or excerpt(shown, list(scores.values()), max_chars),
        signature=signature(output, tests),
        cause=kind,
        cause_line=cut_middle(cause_line.strip(), _CAUSE_LINE_CHARS),
        failed_tests=tuple(tests)[:MAX_FINDINGS],
        locations=locations(texts, [scores.get(index, 0) for index in indexes])[:MAX_FINDINGS],
    )


def _scored(
    lines: list[Line], severities: list[Severity], parts: Layout, in_steps: list[int]
) -> tuple[list[Line], dict[int, float]]:
    """The lines that are left once like reports are grouped, and their scores by their place in the log."""
    kinds = kinds_of([line.text for line in lines])
    bounds = {index for step in parts.failed_steps for index in (step.start, step.end) if parts.is_framed}
    hidden, notes = group(lines, severities, kinds, [index for index in in_steps if index not in bounds])
    kept = [index for index in range(len(lines)) if index not in hidden]
    left = [lines[index]._replace(follows_gap=True) if index - 1 in hidden else lines[index] for index in kept]
    parts = layout(left) if hidden else parts
    scores = relevance(left, [severities[index] for index in kept], [kinds[index] for index in kept], parts)
    noted = [
        line._replace(text=line.text + notes[i]) if i in notes else line for i, line in zip(kept, left, strict=True)
    ]
    return noted, dict(zip(kept, scores, strict=True))
