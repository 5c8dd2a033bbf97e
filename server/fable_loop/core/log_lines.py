"""What a stretch of a log says. The latest match counts, but no later line undoes one that ends the wait badly."""

from dataclasses import dataclass
from functools import cache

from fable_loop.core.classify import NO_STATES, classify_match
from fable_loop.core.content import Content
from fable_loop.core.definition import Definition
from fable_loop.core.expressions import find_all, value_of
from fable_loop.core.machine import TERMINAL
from fable_loop.core.results import line_around
from fable_loop.core.text import strip_controls


@dataclass(frozen=True)
class Found:
    value: str | None = None
    line: str = ""
    progress: str | None = None
    # What `states.result` picks.
    result: str | None = None
    # How many matches end the wait badly. `value` is then the first, and the last is in the last of `lines_read`.
    failures: int = 0
    lines_read: int = 0


def as_lines(text: str) -> str:
    """Each redrawing of a line is a line."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def find(definition: Definition, content: Content, *, is_history: bool) -> Found:
    """Of history, which is from before the wait, only the latest match counts. May raise `TooCostly`."""
    states, text = definition.states or NO_STATES, strip_controls(content.text)

    @cache
    def is_failure(value: str) -> bool:
        return not is_history and classify_match(definition, value).classification in TERMINAL

    counts, failures, failures_end = None, 0, 0
    for match in find_all(states.pattern or "", text, content.pattern_seconds):
        if value_of(match).strip():
            counts = counts if failures else match
            if is_failure(value_of(match)):
                failures, failures_end = failures + 1, match.end()
    progress, result = (content.pick(source, by_pattern=True) for source in (states.progress, states.result))
    if not counts:
        return Found(progress=progress, result=result)
    lines_read = text.count("\n", 0, failures_end - 1) + 1 if failures else 0
    return Found(value_of(counts), line_around(text, *counts.span()), progress, result, failures, lines_read)
