"""Everything that one failed log says about itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from fable_loop.diagnosis.cause import Cause, cause
from fable_loop.diagnosis.excerpt import excerpt
from fable_loop.diagnosis.findings import failed_tests, locations
from fable_loop.diagnosis.lines import CHUNK_BYTES, cut_middle, read_lines
from fable_loop.diagnosis.relevance import relevance
from fable_loop.diagnosis.severity import Judged, severity
from fable_loop.diagnosis.signature import signature
from fable_loop.diagnosis.steps import layout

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
    scores = relevance(lines, severities, parts)
    in_steps = (index for step in parts.failed_steps for index in range(step.start, step.end + 1))
    indexes = [index for index in in_steps if index not in parts.boilerplate]
    output = [Judged(lines[index].text, severities[index]) for index in indexes]
    texts = [line.text for line in output]
    tests = failed_tests(texts)
    kind, cause_line = cause(output, next(iter(tests.values()), ""))
    return Analysis(
        excerpt=excerpt(lines, scores, max_chars),
        signature=signature(output),
        cause=kind,
        cause_line=cut_middle(cause_line.strip(), _CAUSE_LINE_CHARS),
        failed_tests=tuple(tests)[:MAX_FINDINGS],
        locations=locations(texts, [scores[index] for index in indexes])[:MAX_FINDINGS],
    )
