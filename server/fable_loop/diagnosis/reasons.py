"""Failed tests are of one kind if they fail for one reason, whatever their names."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from fable_loop.diagnosis.lines import margin
from fable_loop.diagnosis.severity import Severity, is_frame
from fable_loop.diagnosis.test_names import named_test

_LONGEST = 100
# After such a mark comes a test's title, which may be any sentence.
_TITLE_MARK = re.compile(r"\s*\d*([✗✘✕✖×●]|(?<=\d)\)|not ok|FAIL|\[ *(?i:fail(?:ed)?|-) *\]) ")  # noqa: RUF001
_NUMBERS = re.compile(r"\d+")


class Failure(NamedTuple):
    # From the line that names the test to the end of its report.
    lines: range
    # The index of the line that says why, if the report has one.
    reason: int | None
    kind: Hashable


def failures(
    texts: Sequence[str], levels: Sequence[Severity], kinds: Sequence[str], reports: Mapping[int, Hashable], many: int
) -> dict[int, Failure]:
    """By the index of their first lines. `reports` has the kind of each line that reports anything."""
    starts = [index for index in reports if _begins_test(texts[index], levels[index])]
    if len(starts) < many:
        return {}
    extents = (_extent(start, following, texts, kinds, many) for start, following in pairwise([*starts, len(texts)]))
    reasons = {lines: _reason(lines, texts, levels) for lines in extents}
    wordings = {index: _NUMBERS.sub("", texts[index]).strip() for index in reasons.values() if index}
    copies = Counter(wordings.values())
    headings = {start: mark[1] if (mark := _TITLE_MARK.match(texts[start])) else reports[start] for start in starts}
    found: dict[int, Failure] = {}
    for lines, reason in reversed(reasons.items()):
        start = lines[0]
        kind: Hashable = headings[start]
        if reason:
            # A message that comes often word for word does not stand for others that merely look like it.
            kind = kind, wordings[reason] if copies[wordings[reason]] >= many else reports.get(reason, kinds[reason])
        elif headings.get(start + 1) == kind:
            kind = found[start + 1].kind
        # What follows a row of tests belongs to them all, or to none.
        found[start] = Failure(lines, None if headings.get(start - 1) == headings[start] else reason, kind)
    return found


def _begins_test(text: str, level: Severity) -> bool:
    return not text.startswith("E ") if level is Severity.FAILED_TEST else bool(named_test(text))


def _extent(start: int, following: int, texts: Sequence[str], kinds: Sequence[str], many: int) -> range:
    """A report ends at the next one, at a line that is indented less, or at a long list such as a summary."""
    below = range(start + 1, min(following, start + _LONGEST))
    indent = margin(texts[start]) if texts[start].startswith("  ") else 0
    alike = Counter(kinds[index] for index in below if not is_frame(texts[index]))
    ends = (index for index in below if margin(texts[index]) < indent or alike[kinds[index]] >= many)
    return range(start, next(ends, below.stop))


def _reason(lines: range, texts: Sequence[str], levels: Sequence[Severity]) -> int | None:
    """The first error or what it announces, else an indented first line."""
    for above, index in pairwise(lines):
        is_announced = levels[above] >= Severity.ERROR and texts[above].endswith(":") and above != lines[0]
        if (is_announced or levels[index] >= Severity.ERROR) and not (
            texts[index].endswith(":") or is_frame(texts[index])
        ):
            return index
    return lines[1] if lines[1:] and margin(texts[lines[1]]) > margin(texts[lines[0]]) else None
