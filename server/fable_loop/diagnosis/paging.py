"""A bounded piece of a stored log."""

import re

from fable_loop.core.errors import Refusal
from fable_loop.core.text import count, quote, shorten

MAX_CHARS, MAX_LINE = 8000, 500
_DEFAULT_LINES, _CONTEXT = 100, 2


def piece_of(log: str, search: str | None, lines: str | int | None) -> tuple[str, str]:
    """Returns what is shown, in words, and the numbered lines. `lines` is "A-B", "A-" or the last N."""
    rows = log.splitlines()
    first, last = _range(lines, len(rows), whole=bool(search))
    numbers = list(range(first, last + 1))
    about = f"of {count(len(rows), 'line')}"
    if search:
        wanted = search.casefold()
        hits = [number for number in numbers if wanted in rows[number - 1].casefold()]
        near = {number + step for number in hits[:MAX_CHARS] for step in range(-_CONTEXT, _CONTEXT + 1)}
        numbers = sorted(number for number in near if first <= number <= last)
        about = f"{about}, {len(hits)} with {quote(search, 60)}"
    shown: list[str] = []
    size = 0
    # The end of a log matters most, so when it is the end that was asked for, cut from the start.
    from_end = not search and "-" not in str(lines or "").strip()[1:]
    for number in reversed(numbers) if from_end else numbers:
        shown.append(f"{number}: {_around(rows[number - 1], search)}")
        if (size := size + len(shown[-1]) + 3) > MAX_CHARS:
            shown.pop()
            about += f'; for more, pass lines="{max(1, number - 99)}-{number}"' if from_end else ""
            about += "" if from_end else f'; for more, pass lines="{number}-{last}"'
            break
    return about, "\n".join(reversed(shown) if from_end else shown)


def _range(lines: str | int | None, total: int, *, whole: bool) -> tuple[int, int]:
    if lines is None:
        return (1 if whole else max(1, total - _DEFAULT_LINES + 1)), total
    text = re.sub(r"\s", "", str(lines))
    if re.fullmatch(r"-?[1-9]\d{0,11}", text):
        return max(1, total - abs(int(text)) + 1), total
    span = re.fullmatch(r"(\d{1,12})-(\d{0,12})", text)
    if not span or (span[2] and int(span[2]) < int(span[1])):
        raise Refusal(f'lines is a range such as "120-180", or a number of last lines; not {quote(lines, 40)}.')
    return max(1, int(span[1])), min(total, int(span[2] or total))


def _around(line: str, search: str | None) -> str:
    start = max(0, line.lower().find(search.lower()) - MAX_LINE // 2) if search and len(line) > MAX_LINE else 0
    return shorten(f"…{line[start:]}" if start else line, MAX_LINE)
