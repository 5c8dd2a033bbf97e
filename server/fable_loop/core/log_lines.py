"""What a stretch of a log says. The latest match counts, but no later line undoes one that ends the wait badly."""

import re
from collections import deque
from dataclasses import dataclass
from functools import cache

import regex

from fable_loop.core.classify import NO_STATES, classify_match
from fable_loop.core.content import Content
from fable_loop.core.definition import Definition
from fable_loop.core.machine import TERMINAL
from fable_loop.core.patterns import find_all, value_of
from fable_loop.core.results import line_around
from fable_loop.core.targets.local import FileTarget
from fable_loop.core.text import strip_controls

# A crash quotes its source, and npm and make echo their commands: what follows is yet to be printed, if ever.
_QUOTED_CODE = re.compile(
    r"""(?:\b(?:console\.\w+|print\w*|log(?:ger|ging)?\.\w+)\( ?f?["'`][^"'`\n]*"""
    r"|(?:&&|\|\||; then|; else) (?:echo|printf) [^;&|\n]*)\Z",
    re.IGNORECASE,
)
# Any other file may itself be code, such as a bundle.
_LOG_NAME = re.compile(r"\.(?:log|out|err|txt)$|(?:^|[/\\])[^.]*$", re.IGNORECASE)
_LOOKED_BACK, _KEPT_MATCHES = 120, 100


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

    is_output = not isinstance(probe := definition.probe, FileTarget) or _LOG_NAME.search(probe.path)

    def was_printed(at: int) -> bool:
        return not (is_output and _QUOTED_CODE.search(text[max(0, at - _LOOKED_BACK) : at]))

    latest, failures, failures_end = deque[regex.Match[str]](maxlen=_KEPT_MATCHES), 0, 0
    for match in find_all(states.pattern or "", text, content.pattern_seconds):
        if value_of(match).strip():
            if not failures:
                latest.append(match)
            if is_failure(value_of(match)) and was_printed(match.start()):
                failures, failures_end = failures + 1, match.end()
    counts = next((match for match in reversed(latest) if was_printed(match.start())), None)
    progress, result = (content.pick(source, by_pattern=True) for source in (states.progress, states.result))
    if not counts:
        return Found(progress=progress, result=result)
    lines_read = text.count("\n", 0, failures_end - 1) + 1 if failures else 0
    return Found(value_of(counts), line_around(text, *counts.span()), progress, result, failures, lines_read)
