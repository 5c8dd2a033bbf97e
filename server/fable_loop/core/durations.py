"""Durations and instants, as people write and read them."""

import re
from datetime import UTC, datetime

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
LONGEST = 3660 * DAY

_UNITS = {
    **dict.fromkeys(("ms", "msec", "msecs", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "wk", "week", "weeks"), 7 * DAY),
}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+)\.?(?:,? and |, ?| )?")
_ISO = re.compile(rf"p((?:{_NUMBER}w)?(?:{_NUMBER}d)?)(?:t(?=.)((?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?))?")
_HOW = 'write seconds, "90s", "1h30m", "10 min" or ISO 8601 ("PT10M")'


def parse_duration(value: object) -> float:
    """Return seconds, or raise ValueError saying how to write them."""
    if isinstance(value, bool) or not isinstance(value, int | float | str) or len(str(value)) > 64:
        raise ValueError(f"{str(value)[:64]} is not a duration: {_HOW}")
    seconds = _parse_text(value) if isinstance(value, str) else value
    if not 0 <= seconds <= LONGEST:
        raise ValueError(f"{value} is not a duration between zero and ten years")
    return float(seconds)


def _parse_text(written: str) -> float:
    text = " ".join(written.lower().split())
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if re.search(r"\d[:,]\d", text):
        raise ValueError(f'"{written}" is ambiguous, as ":" and "," are read in several ways: {_HOW}')
    if re.search(r"\d ?(mo|y)|^p[^t]*m", text):
        raise ValueError(f'"{written}" is ambiguous, as months and years differ in length: use days ("30d")')
    if iso := _ISO.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f'"{written}" is not a duration: {_HOW}')
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def show_duration(seconds: float) -> str:
    """The two largest units, in a form that `parse_duration` reads."""
    if seconds < 10:
        return f"{round(seconds, 1 if seconds >= 1 else 2):g}s"
    rest = round(seconds)
    parts: list[str] = []
    for unit in "dhms":
        count, rest = divmod(rest, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])


def show_instant(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_instant(written: str) -> float:
    """ISO 8601, in UTC unless it has a zone. May raise ValueError."""
    moment = datetime.fromisoformat(written)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
