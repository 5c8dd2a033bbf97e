"""Regular expressions from a definition, made unable to run away."""

import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache

import regex

from fable_loop.core.expressions import TooCostly

MAX_UNROLLED = 10_000
_MOST_TURNS, _SECONDS_TO_FILL_MEMORY = 2**21, 0.1
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_TOKEN = re.compile(
    r"\\.|(?P<comment>\(\?#[^)]*\))|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*+\]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|.",
    re.DOTALL,
)
_UNBOUNDED_SYNTAX = re.compile(r"\(\?(?:R|[+-]?[0-9]|&|P[>&]|[a-zA-Z01]*x[a-zA-Z01-]*[:)])")
_REPEATED_GROUP = re.compile(r"\)[*+{]")


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    if _UNBOUNDED_SYNTAX.search(_ESCAPE.sub("e", pattern)):
        raise ValueError(f"{pattern!r} uses recursion or verbose mode, which are not supported")
    if _unrolled_size(pattern) > MAX_UNROLLED:
        raise ValueError(f"{pattern!r} has counted or nested repeats that come to more than {MAX_UNROLLED}")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except Exception as error:
        # On some malformed patterns the library fails with errors other than its own.
        raise ValueError(f"{pattern!r} is not a valid regular expression ({error})") from None


def _unrolled_size(pattern: str) -> int:
    """The library compiles a repeat by copying what it must match, so nested repeats multiply."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["comment"]:
            continue
        if token[0] == "(":
            groups.append(last := 0)
        elif token[0] == ")" and groups[1:]:
            last = groups.pop() + 1
            groups[-1] += last
        elif token[0] == "+" or token["least"]:
            added = last * int(token["least"] or 1)
            groups[-1], last = groups[-1] + added, last + added
        else:
            groups[-1], last = groups[-1] + 1, 1
    return sum(groups)


def last_match(pattern: str, text: str, seconds: float) -> str | None:
    found = find_last(pattern, text, seconds)
    return value_of(found) if found else None


def value_of(match: regex.Match[str]) -> str:
    """Its first group that took part, else the whole match."""
    return next((group for group in match.groups() if group is not None), match[0])


def find_last(pattern: str, text: str, seconds: float) -> regex.Match[str] | None:
    return next(iter(deque(find_all(pattern, text, seconds), maxlen=1)), None)


def find_all(pattern: str, text: str, seconds: float) -> Iterator[regex.Match[str]]:
    compiled, advice = compile_pattern(pattern), ""
    if len(text) * (compiled.groups + 1) > _MOST_TURNS and _REPEATED_GROUP.search(_ESCAPE.sub("e", pattern)):
        # Each turn of a repeated group is remembered, and time is the only handle on that memory.
        seconds = min(seconds, _SECONDS_TO_FILL_MEMORY)
        advice = ", the limit for a repeated group on so much text"
    try:
        yield from filter(_has_text, compiled.finditer(text, concurrent=True, timeout=seconds))
    except (TimeoutError, MemoryError):
        raise TooCostly(f"the pattern ran for more than {seconds:g}s{advice}") from None


def _has_text(match: regex.Match[str]) -> bool:
    return match.end() > match.start() or any(match.groups())
