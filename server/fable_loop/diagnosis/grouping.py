"""Where a few kinds of report would fill an excerpt by themselves, keep two of each and count the rest."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from fable_loop.core.text import count, shorten
from fable_loop.diagnosis.findings import has_location, headings, is_bare_location, places_reported
from fable_loop.diagnosis.kinds import code_in, merged
from fable_loop.diagnosis.lines import Line, margin
from fable_loop.diagnosis.reasons import Failure, failures
from fable_loop.diagnosis.severity import Severity, is_frame

_LEAST_REPORTS, _LEAST_CHARS = 20, 3000
# A report that follows another this closely is taken to end where the next begins.
_LONGEST_REPORT = 30
_LEAD_IN, _DETAILS = 2, 12
_FILES, _FILE_CHARS = 3, 60


class Grouping(NamedTuple):
    # Indexes of the lines that others stand for.
    hidden: set[int]
    # What to say after the first report of each such kind.
    notes: dict[int, str]


def group(lines: Sequence[Line], severities: Sequence[Severity], kinds: Sequence[str], within: list[int]) -> Grouping:
    """`within` holds the indexes of the failed steps' output."""
    texts = [line.text for line in lines]
    reports = [index for index in within if _is_report(texts[index], severities[index])]
    wider = merged({kinds[index] for index in reports})
    kind_of: dict[int, Hashable] = {i: (wider.get(kinds[i], kinds[i]), severities[i]) for i in reports}
    tests = failures(texts, severities, kinds, kind_of, _LEAST_REPORTS)
    # A failed test is one report, however many of its lines complain.
    inner = {index for test in tests.values() if test.reason for index in test.lines[1:]}
    kind_of = {i: tests[i].kind if i in tests else kind_of[i] for i in reports if i not in inner}
    common = _common(kind_of)
    if not _would_fill(texts, sorted(index for indexes in common for index in indexes)):
        return Grouping(set(), {})
    notes, repeats = _counted(common, lines, tests)
    alike = Counter(kinds[index] for index in within)
    frequent = {index for index in within if alike[kinds[index]] >= _LEAST_REPORTS}
    others = set(within).difference(kind_of)
    details = {report: _with_details(report, texts, others, frequent) for report in kind_of}
    shown = {report: below for report, below in details.items() if report not in repeats}
    hidden = {index for report in repeats for index in details[report]}
    hidden.update(index for start in repeats & tests.keys() for index in range(start, (tests[start].reason or 0) + 1))
    hidden.update(index for start in shown.keys() & tests.keys() for index in shown[start] if index in frequent)
    return Grouping(_widened(hidden, frequent) - _needed(shown, tests, texts, others) if repeats else set(), notes)


def _is_report(text: str, level: Severity) -> bool:
    if level is Severity.PLAIN:
        return bool(code_in(text) or has_location(text)) and not is_frame(text) and not is_bare_location(text)
    return level >= Severity.WARNING


def _common(kind_of: dict[int, Hashable]) -> list[list[int]]:
    members = defaultdict(list)
    for index, kind in kind_of.items():
        members[kind].append(index)
    return [indexes for indexes in members.values() if len(indexes) >= _LEAST_REPORTS]


def _would_fill(texts: Sequence[str], indexes: list[int]) -> bool:
    spans = (texts[start : end if end - start <= _LONGEST_REPORT else start + 1] for start, end in pairwise(indexes))
    return sum(len(text) for span in spans for text in span) >= _LEAST_CHARS


def _counted(
    common: list[list[int]], lines: Sequence[Line], tests: dict[int, Failure]
) -> tuple[dict[int, str], set[int]]:
    """A note for each kind, and the reports that it stands for."""
    texts = [line.text for line in lines]
    places, is_partial = places_reported(texts), any(line.follows_gap for line in lines)
    # Some tools print a report a second time, in a summary or for each file that includes it.
    identity: dict[int, Hashable] = {index: (texts[index], place) for index, place in places.items()}
    identity |= {
        start: tuple(texts[index].strip() for index in test.lines[:2]) for start, test in tests.items() if test.reason
    }
    notes, repeats = {}, set[int]()
    for indexes in common:
        first = indexes[0]
        if (total := len({identity.get(index, index) for index in indexes})) >= _LEAST_REPORTS:
            files = list(dict.fromkeys(places[index][0] for index in indexes if index in places))
            noted = (first in tests and tests[first].reason) or first
            notes[noted] = f" [{'at least ' * is_partial}{total} like this{_in_files(files)}]"
            copies = Counter(texts[index] for index in indexes)
            repeats.update(set(indexes[1:]) - {min(indexes[1:], key=lambda index: copies[texts[index]])})
    return notes, repeats


def _with_details(report: int, texts: Sequence[str], others: set[int], frequent: set[int]) -> range:
    """The report, and the lines below it that are indented or come as often."""
    indent = margin(texts[report])
    below = takewhile(
        lambda index: index in others and (index in frequent or margin(texts[index]) > indent),
        range(report + 1, len(texts)),
    )
    return range(report, max(below, default=report) + 1)


def _widened(hidden: set[int], frequent: set[int]) -> set[int]:
    """Lines that come often go with the hidden lines that they adjoin."""
    runs = groupby(enumerate(sorted(hidden | frequent)), key=lambda pair: pair[1] - pair[0])
    passages = ({index for _, index in run} for _, run in runs)
    return {index for passage in passages if passage & hidden for index in passage}


def _needed(shown: dict[int, range], tests: dict[int, Failure], texts: Sequence[str], others: set[int]) -> set[int]:
    """What the reports that are shown cannot do without, although it looks like what is hidden."""
    needed = _introductions(texts, shown.keys() - tests.keys()) & others
    for report, details in shown.items():
        needed.update(details[:_DETAILS])
        if report in tests:
            needed.update(tests[report].lines if tests[report].reason else ())
        elif details.stop in tests and not tests[details.stop].reason:
            # Go names a test below what it printed.
            needed.add(details.stop)
    return needed


def _introductions(texts: Sequence[str], reports: set[int]) -> set[int]:
    """The lines that name the file or function of these reports, which look like the end of the report before."""
    found = {heading for row, heading in headings(texts).items() if row in reports}
    for report in reports:
        above = range(max(0, report - _LEAD_IN), report)
        found.update(range(next((index for index in above if _introduces(texts[index])), report), report))
    return found


def _introduces(text: str) -> bool:
    return text.endswith(":") and not margin(text)


def _in_files(files: list[str]) -> str:
    # The end of a path says the most.
    named = ", ".join(shorten(file[::-1], _FILE_CHARS)[::-1] for file in files[:_FILES])
    more = f" and {count(len(files) - _FILES, 'more file')}" if files[_FILES:] else ""
    return f", in {named}{more}" if files else ""
