"""Where one kind of report would fill an excerpt by itself, keep two of them and count the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from fable_loop.core.text import count, shorten
from fable_loop.diagnosis.findings import has_location, headings, is_bare_location, places_reported
from fable_loop.diagnosis.kinds import code_in, merged
from fable_loop.diagnosis.lines import Line, margin
from fable_loop.diagnosis.severity import Severity, is_frame

_LEAST_REPORTS, _LEAST_CHARS = 20, 3000
# A report that follows another this closely is taken to end where the next begins.
_LONGEST_REPORT = 30
_LEAD_IN = 2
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
    common = [indexes for indexes in _by_kind(reports, kinds, severities) if _would_fill(texts, indexes)]
    if not common:
        return Grouping(set(), {})
    places, is_partial = places_reported(texts), any(line.follows_gap for line in lines)
    notes, repeats = {}, set[int]()
    for indexes in common:
        # Some tools print an error a second time, in a summary or for each file that includes it.
        total = len({(texts[index], places[index]) if index in places else index for index in indexes})
        if total >= _LEAST_REPORTS:
            files = list(dict.fromkeys(places[index][0] for index in indexes if index in places))
            notes[indexes[0]] = f" [{'at least ' * is_partial}{total} like this{_in_files(files)}]"
            copies = Counter(texts[index] for index in indexes)
            repeats.update(set(indexes[1:]) - {min(indexes[1:], key=lambda index: copies[texts[index]])})
    others = set(within).difference(reports)
    needed = _introductions(texts, set(reports) - repeats)
    return Grouping(set(_with_details(repeats, texts, kinds, others)) - (needed & others), notes)


def _is_report(text: str, level: Severity) -> bool:
    if level is Severity.PLAIN:
        return bool(code_in(text) or has_location(text)) and not is_frame(text) and not is_bare_location(text)
    return level >= Severity.WARNING


def _by_kind(reports: list[int], kinds: Sequence[str], severities: Sequence[Severity]) -> list[list[int]]:
    wider = merged({kinds[index] for index in reports})
    members: dict[tuple[str, Severity], list[int]] = defaultdict(list)
    for index in reports:
        members[wider.get(kinds[index], kinds[index]), severities[index]].append(index)
    return [indexes for indexes in members.values() if len(indexes) >= _LEAST_REPORTS]


def _would_fill(texts: Sequence[str], indexes: list[int]) -> bool:
    spans = (texts[start : end if end - start <= _LONGEST_REPORT else start + 1] for start, end in pairwise(indexes))
    return sum(len(text) for span in spans for text in span) >= _LEAST_CHARS


def _with_details(reports: set[int], texts: Sequence[str], kinds: Sequence[str], others: set[int]) -> Iterator[int]:
    """Each report, the lines around it that come as often, and those indented below it."""
    alike = Counter(kinds)
    common = {index for index in others if alike[kinds[index]] >= _LEAST_REPORTS}
    for report in reports:
        yield report
        below, indent = report + 1, margin(texts[report])
        while below in common or (below in others and margin(texts[below]) > indent):
            yield below
            below += 1
        lead_in = list(takewhile(common.__contains__, range(report - 1, report - 1 - _LEAD_IN, -1)))
        yield from lead_in if lead_in and _introduces(texts[lead_in[-1]]) else ()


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
