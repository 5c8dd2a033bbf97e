"""Score each line of a log by how much it is likely to explain the failure."""

import re
from collections import Counter
from collections.abc import Sequence

from fable_loop.diagnosis.findings import headings
from fable_loop.diagnosis.lines import Line, margin
from fable_loop.diagnosis.severity import Severity, is_frame
from fable_loop.diagnosis.steps import Layout, Step
from fable_loop.diagnosis.structure import structure

_WEIGHTS = {Severity.WARNING: 0.08, Severity.SUSPECT: 0.25, Severity.ERROR: 0.8, Severity.FAILED_TEST: 1.0}
_RED_WEIGHT = 0.6
_LIKE_EARLIER_EXPONENT = 0.6

# What remains of an error's weight after each line that it spreads over.
_FADE_AFTER = 0.93
_FADE_OVER_DETAIL = 0.99
_FADE_OVER_ROUTINE = 0.4
_FADE_BEFORE = 0.78

# How much a line's place counts, beside the last line of the first failed step.
_LATER_STEP = 0.8
_FAR_FROM_END = 0.3
_OUTSIDE_FAILED_STEPS = 0.05
_NEAR_LINES = 80

# The last lines of a step matter even when they hold no word that we know.
_TAIL_WEIGHT = 0.5
_TAIL_FADE = 0.95
_COMMON_EXPONENT = 0.4
_ROUTINE_DISTANCE = 0.1
_AFTERMATH_WEIGHT = 0.2
_AFTERMATH_LINES = 10

_ROUTINE_FACTOR = 0.15
_STRUCTURE_SHARE = 0.5
_COMMAND_SCORE = 1.0
_TOTAL_SCORE = 2.0
_VERDICT_SCORE = 5.0

_TOTAL = re.compile(
    r"(?i)(?<![\w.:])[1-9]\d* (?:\w+ )?(?:errors?|failed|failing|failures?|problems?|issues?|offenses?|violations?)\b"
    r"|\b(?:errors|failed|failures)[:=] *[1-9]"
)


def relevance(
    lines: Sequence[Line], severities: Sequence[Severity], kinds: Sequence[str], layout: Layout
) -> list[float]:
    """Wording and structure each share out a weight of their own, so that neither can silence the other."""
    worded, formed = _by_wording(lines, severities, kinds, layout), structure(lines, severities, kinds, layout)
    scale = _STRUCTURE_SHARE * sum(worded) / (sum(formed) or 1)
    scores = [a + scale * b for a, b in zip(worded, formed, strict=True)]
    for row, heading in headings([line.text for line in lines]).items():
        scores[heading] = max(scores[heading], scores[row])
    for step in (layout.failed_steps[0], layout.failed_steps[-1]):
        closing = range(step.output_end, max(step.start, step.output_end - _NEAR_LINES), -1)
        if total := next((index for index in closing if _TOTAL.search(lines[index].text, 0, 200)), None):
            scores[total] += _TOTAL_SCORE
        if lines[step.start].text.startswith(("Run ", "$ ")):
            scores[step.start] = _COMMAND_SCORE
        scores[step.end] = _VERDICT_SCORE
    return scores


def _by_wording(
    lines: Sequence[Line], severities: Sequence[Severity], kinds: Sequence[str], layout: Layout
) -> list[float]:
    steps = layout.failed_steps
    weights = _error_weights(lines, severities, kinds, steps)
    after = _spread_forwards(weights, lines, severities, {step.end for step in steps})
    before = _spread_backwards(weights)
    tails = _tail_weights(lines, severities, kinds, steps)
    scores = [
        (max(a, b) + tail) * (_ROUTINE_FACTOR if level is Severity.ROUTINE else 1)
        for a, b, tail, level in zip(after, before, tails, severities, strict=True)
    ]
    for index in layout.boilerplate:
        scores[index] = min(scores[index], weights[index] * _ROUTINE_FACTOR)
    return scores


def _error_weights(
    lines: Sequence[Line], severities: Sequence[Severity], kinds: Sequence[str], steps: Sequence[Step]
) -> list[float]:
    own = [_WEIGHTS.get(level, 0) + _RED_WEIGHT * line.is_red for line, level in zip(lines, severities, strict=True)]
    places = [_OUTSIDE_FAILED_STEPS] * len(lines)
    for step in steps:
        for distance, index in enumerate(range(step.output_end, step.start - 1, -1)):
            nearness = _FAR_FROM_END + (1 - _FAR_FROM_END) * _NEAR_LINES / (_NEAR_LINES + distance)
            places[index] = _rank(step, steps) * nearness
    seen: Counter[tuple[str, bool]] = Counter()
    for index, place in enumerate(places):
        if own[index]:
            kind = kinds[index], place == _OUTSIDE_FAILED_STEPS
            seen[kind] += 1
            own[index] *= place / seen[kind] ** _LIKE_EARLIER_EXPONENT
    return own


def _spread_forwards(
    weights: Sequence[float], lines: Sequence[Line], severities: Sequence[Severity], step_ends: set[int]
) -> list[float]:
    """An error lends its weight to what follows, above all to its stack trace and indented detail."""
    spread = []
    carried, error_margin = 0.0, 0
    for index, line in enumerate(lines):
        indent = margin(line.text)
        if line.follows_gap or index - 1 in step_ends:
            carried = 0
        elif severities[index] is Severity.ROUTINE:
            carried *= _FADE_OVER_ROUTINE
        elif indent > error_margin or is_frame(line.text):
            carried *= _FADE_OVER_DETAIL
        else:
            carried *= _FADE_AFTER
        if weights[index] >= carried:
            carried, error_margin = weights[index], indent
        spread.append(carried)
    return spread


def _spread_backwards(weights: Sequence[float]) -> list[float]:
    carried = 0.0
    return [carried := max(weight, carried * _FADE_BEFORE) for weight in reversed(weights)][::-1]


def _tail_weights(
    lines: Sequence[Line], severities: Sequence[Severity], kinds: Sequence[str], steps: Sequence[Step]
) -> list[float]:
    """Weigh lines by nearness to a step's end, where a run of look-alike lines is a short distance."""
    alike = Counter(kinds)
    tails = [0.0] * len(lines)
    for distance in range(min(len(lines), _AFTERMATH_LINES)):
        tails[-1 - distance] = _AFTERMATH_WEIGHT * _FADE_BEFORE**distance
    for step in steps:
        weight = _TAIL_WEIGHT * _rank(step, steps)
        for index in range(step.output_end, step.start - 1, -1):
            is_telling = severities[index] >= Severity.WARNING or is_frame(lines[index].text)
            rarity = 1 if is_telling else alike[kinds[index]] ** -_COMMON_EXPONENT
            tails[index] = weight * rarity
            weight *= _TAIL_FADE ** (_ROUTINE_DISTANCE if severities[index] is Severity.ROUTINE else rarity)
    return tails


def _rank(step: Step, steps: Sequence[Step]) -> float:
    return 1 if step == steps[0] else _LATER_STEP
