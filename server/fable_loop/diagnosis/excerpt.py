"""Fit the most relevant lines of a log into a number of characters."""

from collections.abc import Sequence

from fable_loop.diagnosis.lines import Line, shorten

_GAP = "[…]"
_LENGTH_PENALTY = 0.3
_SHORT_LINE = 40
_LINE_SHARE = 4
_MIN_LINE_LIMIT = 200
_NEGLIGIBLE = 0.002
_REPEATED = 0.3


def excerpt(lines: Sequence[Line], scores: Sequence[float], max_chars: int) -> str:
    """Return the best lines in their order, with a mark wherever lines were left out."""
    if sum(len(line.text) + 1 for line in lines) - 1 <= max_chars:
        return "\n".join(line.text for line in lines)
    limit = min(max(max_chars // _LINE_SHARE, _MIN_LINE_LIMIT), max_chars - 2 * len(_GAP) - 2)
    if limit < 1:
        return shorten(lines[max(range(len(lines)), key=scores.__getitem__)].text, max(0, max_chars))
    texts = {
        index: shorten(line.text, limit) for index, line in enumerate(lines) if scores[index] > _NEGLIGIBLE
    }
    chosen = _choose(_ranked(texts, scores), texts, len(lines), max_chars)
    shown = []
    for index in range(len(lines)):
        if index in chosen:
            shown.append(texts[index])
        elif index == 0 or index - 1 in chosen:
            shown.append(_GAP)
    return "\n".join(shown)


def _ranked(texts: dict[int, str], scores: Sequence[float]) -> list[int]:
    worth = {
        index: scores[index] / (len(text) + _SHORT_LINE) ** _LENGTH_PENALTY for index, text in texts.items()
    }
    copies: dict[str, int] = {}
    for index in sorted(worth, key=worth.__getitem__, reverse=True):
        text = texts[index].strip()
        earlier = copies.get(text, 0)
        copies[text] = earlier + 1
        if earlier:
            worth[index] *= _REPEATED / earlier
    return sorted(worth, key=worth.__getitem__, reverse=True)


def _choose(ranked: Sequence[int], texts: dict[int, str], count: int, max_chars: int) -> set[int]:
    chosen = {-1, count}
    room = max_chars - len(_GAP)
    for index in ranked:
        # A line splits a gap in two, shortens it, or closes it.
        new_gaps = 1 - (index - 1 in chosen) - (index + 1 in chosen)
        cost = len(texts[index]) + 1 + new_gaps * (len(_GAP) + 1)
        if cost <= room:
            chosen.add(index)
            room -= cost
    return chosen
