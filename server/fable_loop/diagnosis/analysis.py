"""Everything that one failed log says about itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from fable_loop.diagnosis.cause import Cause, cause
from fable_loop.diagnosis.excerpt import excerpt
from fable_loop.diagnosis.findings import failed_tests, locations
from fable_loop.diagnosis.lines import CHUNK_BYTES, read_lines, shorten
from fable_loop.diagnosis.relevance import relevance
from fable_loop.diagnosis.severity import Severity, severity
from fable_loop.diagnosis.signature import signature
from fable_loop.diagnosis.steps import failed_steps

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
    return _analyse(
        (log[start : start + CHUNK_BYTES].encode(errors="replace") for start in starts), max_chars
    )


def analyse_stream(stream: BinaryIO, max_chars: int = 4000) -> Analysis:
    """Read the stream once, without seeking and in bounded memory."""
    return _analyse(iter(partial(stream.read, CHUNK_BYTES), b""), max_chars)


def _analyse(chunks: Iterable[bytes], max_chars: int) -> Analysis:
    lines = read_lines(chunks)
    if not lines:
        return Analysis("", "", "unknown", "", (), ())
    severities = [severity(line.text) for line in lines]
    steps = failed_steps(lines)
    indexes = [index for step in steps for index in range(step.start, step.end + 1)]
    texts = [lines[index].text for index in indexes]
    tests = failed_tests(texts)
    kind, cause_line = cause(texts, next((text for text in texts if tests and tests[0] in text), ""))
    keys = [lines[i].text for i in indexes if severities[i] >= Severity.ERROR][-100:] or texts[-5:]
    return Analysis(
        excerpt=excerpt(lines, relevance(lines, severities, steps), max_chars),
        signature=signature(keys),
        cause=kind,
        cause_line=shorten(cause_line.strip(), _CAUSE_LINE_CHARS),
        failed_tests=tests,
        locations=locations(texts),
    )
