"""Score each line by its form and place, which hold for tools whose wording we do not know.

The weights are rounded from a regression on labelled logs: see references/performance.md.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from fable_loop.diagnosis.findings import has_location
from fable_loop.diagnosis.lines import Line, margin
from fable_loop.diagnosis.severity import Severity, is_frame
from fable_loop.diagnosis.steps import Layout

# Each of these adds to the logarithm of a score.
_ROUTINE, _FRAME, _LOCATED, _INDENTED, _AMONG_ALARMS = -2.0, 1.8, 1.4, 0.15, 2.1
# Each of these is the exponent of a count.
_LIKE_EARLIER, _FAILED_TESTS_ABOVE, _LINES_SINCE, _NOVEL_LINES_BELOW = -0.6, -0.85, -0.28, -0.67
_NEIGHBOURS, _FAR, _NOVEL_COPIES = 3, 300, 2


def structure(
    lines: Sequence[Line], severities: Sequence[Severity], kinds: Sequence[str], layout: Layout
) -> list[float]:
    """Only the first and the last failed step are scored."""
    scores = [0.0] * len(lines)
    steps = {layout.failed_steps[0], layout.failed_steps[-1]}
    indexes = sorted({index for step in steps for index in range(step.start, step.output_end + 1)} - layout.boilerplate)
    levels = [severities[index] for index in indexes]
    forms = [_form(lines[index].text, severities[index]) for index in indexes]
    factors = forms, _among_alarms(levels), _novelty([kinds[index] for index in indexes]), _after_failures(levels)
    for index, *weights in zip(indexes, *factors, strict=True):
        scores[index] = math.prod(weights)
    return scores


def _form(text: str, level: Severity) -> float:
    names_code = _FRAME if is_frame(text) else _LOCATED * has_location(text)
    return math.exp(names_code + _ROUTINE * (level is Severity.ROUTINE) + _INDENTED * (margin(text) > 0))


def _among_alarms(levels: Sequence[Severity]) -> list[float]:
    edge, width = [False] * _NEIGHBOURS, 2 * _NEIGHBOURS + 1
    alarms = list(accumulate([*edge, *(level >= Severity.SUSPECT for level in levels), *edge], initial=0))
    return [math.exp(_AMONG_ALARMS * (alarms[index + width] - alarms[index]) / width) for index in range(len(levels))]


def _novelty(kinds: Sequence[str]) -> list[float]:
    """The first of a kind counts most. Only such lines are distance from the end, so noise hides nothing."""
    seen: Counter[str] = Counter()
    ranks = []
    for kind in kinds:
        seen[kind] += 1
        ranks.append(seen[kind])
    below = list(accumulate((rank <= _NOVEL_COPIES for rank in reversed(ranks)), initial=3))[:0:-1]
    return [rank**_LIKE_EARLIER * novel**_NOVEL_LINES_BELOW for rank, novel in zip(ranks, below, strict=True)]


def _after_failures(levels: Sequence[Severity]) -> list[float]:
    """What follows a failure explains it, and the first failure tends to explain the others."""
    weights = []
    failed_tests, since_test, since_error = 1, _FAR, _FAR
    for level in levels:
        failed_tests += level is Severity.FAILED_TEST
        since_test = 1 if level is Severity.FAILED_TEST else min(since_test + 1, _FAR)
        since_error = 1 if level >= Severity.ERROR else min(since_error + 1, _FAR)
        weights.append(failed_tests**_FAILED_TESTS_ABOVE * (since_test * since_error) ** _LINES_SINCE)
    return weights
