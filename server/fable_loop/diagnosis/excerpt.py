"""Fit the most relevant lines of a log into a number of characters."""

import heapq
from collections import Counter
from collections.abc import Sequence

from fable_loop.diagnosis.lines import Line, cut_middle
from fable_loop.diagnosis.severity import is_frame

GAP = "[…]"
_GAP_COST = len(GAP) + 1
_LINE_SHARE = 3
_MIN_LINE_LIMIT = 200
_NEGLIGIBLE = 0.005
_LENGTH_EXPONENT = 0.6
_LINE_OVERHEAD = 40
_REPEATED = 0.3
_ISOLATED = 0.6


def whole(lines: Sequence[Line], max_chars: int) -> str:
    """Every line, or nothing if they do not all fit."""
    fits = sum(len(line.label + line.text) + 1 + _GAP_COST * line.follows_gap for line in lines) - 1 <= max_chars
    return _render(lines, {index: line.label + line.text for index, line in enumerate(lines)}) if fits else ""


def excerpt(lines: Sequence[Line], scores: Sequence[float], max_chars: int) -> str:
    """Return the best lines in their order, with a mark wherever lines were left out."""
    limit = min(max(max_chars // _LINE_SHARE, _MIN_LINE_LIMIT), max_chars - 3 * _GAP_COST)
    if limit < 1:
        return GAP[: max(0, max_chars)]
    candidates = {
        i: cut_middle(line.label + line.text, limit) for i, line in enumerate(lines) if scores[i] > _NEGLIGIBLE
    }
    return _render(lines, _choose(lines, candidates, _worth(candidates, scores), max_chars))


def _worth(texts: dict[int, str], scores: Sequence[float]) -> dict[int, float]:
    """Discount long lines, and every copy of a line but the best."""
    worth = {}
    copies: Counter[str] = Counter()
    for index in sorted(texts, key=scores.__getitem__, reverse=True):
        text = texts[index].strip()
        novelty = _REPEATED / copies[text] if copies[text] else 1
        copies[text] += 1
        worth[index] = scores[index] * novelty / (len(texts[index]) + _LINE_OVERHEAD) ** _LENGTH_EXPONENT
    # Frames mean nothing without the message above them, however long that is.
    for index in worth:
        if index - 1 in worth and is_frame(texts[index]) and not is_frame(texts[index - 1]):
            worth[index - 1] = max(worth[index - 1], worth[index])
    return worth


def _choose(lines: Sequence[Line], texts: dict[int, str], worth: dict[int, float], max_chars: int) -> dict[int, str]:
    """Take lines greedily, preferring those that extend a passage, which reads better than scraps."""
    # Only its best copy may begin a passage, or a line that comes often would fill what room is left.
    seeds = {texts[index].strip(): index for index in sorted(worth, key=worth.__getitem__)}
    queue = [(-worth[index] * _ISOLATED, index) for index in seeds.values()]
    heapq.heapify(queue)
    chosen: dict[int, str] = {}
    room = max_chars - len(GAP)
    while queue and room > 0:
        _, index = heapq.heappop(queue)
        if index in chosen:
            continue
        joins_above = (index == 0 or index - 1 in chosen) and not lines[index].follows_gap
        joins_below = index + 1 == len(lines) or (index + 1 in chosen and not lines[index + 1].follows_gap)
        cost = len(texts[index]) + 1 + (1 - joins_above - joins_below) * _GAP_COST
        if cost <= room:
            chosen[index] = texts[index]
            room -= cost
            for neighbour in (index - 1, index + 1):
                if neighbour in worth and not lines[max(index, neighbour)].follows_gap:
                    heapq.heappush(queue, (-worth[neighbour], neighbour))
    return chosen


def _render(lines: Sequence[Line], chosen: dict[int, str]) -> str:
    shown = []
    expected = 0
    for index in sorted(chosen):
        if index != expected or lines[index].follows_gap:
            shown.append(GAP)
        shown.append(chosen[index])
        expected = index + 1
    if expected < len(lines):
        shown.append(GAP)
    return "\n".join(shown)
