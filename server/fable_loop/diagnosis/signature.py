"""Name a failure by what stays the same when it happens again."""

import hashlib
import re
from collections.abc import Iterable

from fable_loop.diagnosis.lines import strip_escapes

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_UNIT = r"(?:[nµμum]?s|secs?|seconds?|milliseconds?|m|mins?|minutes?|h|hours?)"

# In order: an earlier mask may hide digits that a later one would misread.
_VOLATILE = (
    (
        r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_-]\d\d[:_-]\d\d(?:[.,_]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?)?",
        "<time>",
    ),
    (rf"\b(?:[A-Z][a-z]{{2}},? )?(?:{_MONTH} {{1,2}}\d\d?,?|\d\d? {_MONTH})(?: \d{{4}})?\b", "<time>"),
    (r"(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?: [AP]M)?", "<time>"),
    (r"\b1\d{9}(?:\d{3}|\.\d{1,9})?\b", "<time>"),
    (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
    (r"(?:/private)?/var/folders/[\w+-]{1,40}/[\w+-]{1,60}/T/", "/tmp/"),
    (r"/pytest-\d+/(?:popen-gw\d+/)?([\w-]{0,60}?)\d{1,4}\b", r"/\1"),
    (r"(?:/tmp|[/\\]_?[Tt]emp)[/\\][^\s/\\'\":,)]+", "<tmp>"),
    (r"\b0x[0-9a-fA-F]{6,}|(?<=\w)@[0-9a-f]{5,8}\b", "<address>"),
    (r"(?<![0-9A-Za-z])(?=[0-9]{0,63}[a-f])(?=[a-f]{0,63}[0-9])[0-9a-f]{7,64}(?![0-9A-Za-z])", "<id>"),
    (r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f]{0,4}:[0-9a-f]{0,4}:[0-9a-f:]{1,32}\]", "<ip>"),
    (r"(?<=[A-Za-z>\]]):\d+(?::\d+)?\b|(?<=\w):\[\d+,\d+\]|(?<=[a-z])\(\d+,\d+\)", ":<n>"),
    (r"(?m)::\d{2,5}\b|^ {0,12}\d+:\d+(?= )|^[ >]{0,12}\d+ {1,4}\|", "<n>"),
    (r"(?i)\b(line|column|col|port|pid|process|thread|seed|attempt|worker)[ =:#]{1,3}\d+", r"\1 <n>"),
    (r"(?<=<ip>', )\d+|(?<=' \()\d+(?=\) panicked)|\[gw\d+\]|\[ {0,2}\d{1,3}%\]|(?<===)\d+(?===)", "<n>"),
    (rf"(?<![\w.])(?:\d{{1,9}}(?:\.\d{{1,9}})? ?{_UNIT} ?){{1,3}}(?!\w)", "<duration> "),
)
_MASKS = tuple((re.compile(pattern), mask) for pattern, mask in _VOLATILE)
# These change when unrelated tests are added or run in another order.
_TALLIES = re.compile(
    r"(?i)\b\d+ (?:passed|passing|skipped|total|warnings?|ignored|deselected|filtered|tests?)\b"
    r"|\b(?:run|passed|skipped): \d+|^\s*(?:\d+\)|not ok \d+|#\d+ [\d.]+)|\[\d+/\d+\]|[=_-]{3,}"
)


def stable_text(text: str) -> str:
    """Mask times, temporary paths, ports, durations, addresses, ids and line numbers."""
    text = strip_escapes(text)
    for pattern, mask in _MASKS:
        text = pattern.sub(mask, text)
    return " ".join(text.split())


def signature(key_lines: Iterable[str]) -> str:
    """Hash the lines as a set, since parallel tests fail in any order."""
    stable = sorted({stable_text(_TALLIES.sub("", line)) for line in key_lines})
    return hashlib.sha256("\n".join(stable).encode()).hexdigest()[:12]
