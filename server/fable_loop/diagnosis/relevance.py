"""Score each line of a log by how much it is likely to explain the failure."""

import re
from collections import Counter
from collections.abc import Sequence

from fable_loop.diagnosis.lines import Line
from fable_loop.diagnosis.severity import Severity
from fable_loop.diagnosis.steps import Step

_WEIGHTS = (0.0, 0.0, 0.05, 0.3, 0.8, 1.0)
_FADE_AFTER = 0.88
_FADE_BEFORE = 0.6
_OUTSIDE_FAILED_STEP = 0.15
_DISTANT = 0.35
_NEAR_LINES = 80
_TAIL_WEIGHT = 0.6
_TAIL_FADE = 0.94
_ROUTINE = 0.2
_LIKE_EARLIER = 0.6
_REPEATED = 0.3
_LATER_STEP = 0.8
_VERDICT = 3.0
_NUMBERS = re.compile(r"\d+")


def relevance(lines: Sequence[Line], severities: Sequence[Severity], steps: Sequence[Step]) -> list[float]:
    place = [_OUTSIDE_FAILED_STEP * _DISTANT] * len(lines)
    tail = [0.0] * len(lines)
    for order, step in enumerate(steps):
        rank = _LATER_STEP if order else 1.0
        distance = 0
        for index in range(step.output_end, step.start - 1, -1):
            place[index] = rank * (_DISTANT + (1 - _DISTANT) * _NEAR_LINES / (_NEAR_LINES + distance))
            tail[index] = rank * _TAIL_WEIGHT * _TAIL_FADE**distance
            distance += 1

    shapes: Counter[str] = Counter()
    own = [0.0] * len(lines)
    for index, line in enumerate(lines):
        if weight := _WEIGHTS[severities[index]]:
            shape = _NUMBERS.sub("", line.text[:200])
            shapes[shape] += place[index] > _OUTSIDE_FAILED_STEP * _DISTANT
            own[index] = weight * place[index] / max(1, shapes[shape]) ** _LIKE_EARLIER

    after = _spread(own, _FADE_AFTER)
    before = _spread(own[::-1], _FADE_BEFORE)[::-1]
    scores = [max(a, b) + t for a, b, t in zip(after, before, tail, strict=True)]
    for index, level in enumerate(severities):
        if level is Severity.ROUTINE:
            scores[index] *= _ROUTINE
    for step in (steps[0], steps[-1]):
        scores[step.end] = _VERDICT
    return scores


def _spread(weights: Sequence[float], fade: float) -> list[float]:
    carried = 0.0
    return [carried := max(weight, carried * fade) for weight in weights]
