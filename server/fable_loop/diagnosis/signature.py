"""Name a failure by what stays the same when it happens again."""

import re
from collections.abc import Iterable, Sequence

from fable_loop.core.text import digest
from fable_loop.diagnosis.lines import strip_escapes
from fable_loop.diagnosis.severity import Judged, Severity, is_frame

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_UNIT = r"(?:[nµμum]?s|secs?|seconds?|milliseconds?|m|mins?|minutes?|h|hours?)"

# In order: an earlier mask may hide digits that a later one would misread.
_VOLATILE = (
    (
        r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_-]\d\d[:_-]\d\d(?:[.,_]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?)?",
        "<time>",
    ),
    (rf"\b(?:[A-Z][a-z]{{2}},? )?(?:{_MONTH} {{1,2}}\d\d?,?|\d\d?[ /-]{_MONTH})(?:[ /-]\d{{4}})?\b", "<time>"),
    (r"(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?: [AP]M)?", "<time>"),
    (r"\b1\d{9}(?:\d{3}|\.\d{1,9})?\b", "<time>"),
    (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
    (r"(?:/private)?/var/folders/[\w+-]{1,40}/[\w+-]{1,60}/T/", "/tmp/"),
    (r"/pytest-\d+/(?:popen-gw\d+/)?([\w-]{0,60}?)\d{1,4}\b", r"/\1"),
    (r"(?:/tmp|[/\\]_?[Tt]emp)[/\\][^\s/\\'\":,)]+|\btmp[\w.]{6,11}\b", "<tmp>"),
    (r"\b0x[0-9a-fA-F]{6,}|\+0x[0-9a-f]+|(?<=\w)@[0-9a-f]{5,8}\b", "<address>"),
    (r"(?<![0-9A-Za-z])(?=[0-9]{0,63}[a-f])(?=[a-f]{0,63}[0-9])[0-9a-f]{7,64}(?![0-9A-Za-z])", "<n>"),
    (r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f]{0,4}:[0-9a-f]{0,4}:[0-9a-f:]{1,32}\]", "<ip>"),
    (r"(\.[A-Za-z]\w{0,9}|file|host|>)(?::\d+(?::\d+)?\b|:\[\d+,\d+\]| ?\(\d+,\d+\))", r"\1:<n>"),
    (r"(?<=[A-Za-z]):\d{4,5}\b|(?<=[a-z])\[\d{3,7}:\d{3,9}\]|(?<=\(node):\d+", ":<n>"),
    (r"(?m)::\d{2,5}\b|^ {0,12}\d+:\d+(?= )|^[ >]{0,12}\d+ {1,4}\|", "<n>"),
    (
        r"(?i)\b(line|column|col|port|pid|process|thread|goroutine|seed|attempt|worker)[ =:#]{1,3}\d+",
        r"\1 <n>",
    ),
    (r"(?<=<ip>', )\d+|(?<=' \()\d+(?=\) panicked)|\[gw\d+\]|\[ {0,2}\d{1,3}%\]|(?<===)\d+(?===)", "<n>"),
    (rf"(?<![\w.])(?:\d{{1,9}}(?:[.:]\d{{1,9}})? ?{_UNIT} ?){{1,3}}(?!\w)", "<duration> "),
    # Runners add these only when a test was slow.
    (r"\((?:<duration> |<time>)\)", ""),
)
_MASKS = tuple((re.compile(pattern), mask) for pattern, mask in _VOLATILE)
# These change when unrelated tests are added or run in another order.
_TALLIES = re.compile(
    r"(?i)(?:, )?\b\d+ (?:passed|passing|skipped|total|warnings?|ignored|deselected|filtered|(?:doc)?tests?"
    r"|runs|assertions|examples|skips|excluded|pending)\b"
    r"|\b(?:run|passed|skipped): \d+|^\s*(?:\d+\)|not ok \d+|#\d+ [\d.]+)|[\[(] ?\d+/\d+[\])]"
    r"|[=_-]{3,}|^[=_]+ | [=_]{1,2}$"
)
# A wrapper's report that something failed, which does not say what.
_HEARSAY = re.compile(
    r"(?i)exit(?:ed with|ed with code| code| status)|: \*\*\* |npm (?:ERR!|error)|ELIFECYCLE|job failed"
    r"|build fail|as failure|finished: failure|recipe for target|^\$ |^Run "
)
# The numbers of a comparison say what went wrong. Elsewhere they name or count things, unless they are a status.
_COMPARISON = re.compile(
    r"(?i)\b(?:assert(?:_?equals?)?|expect(?:s|ed|ing)?|got|want(?:ed)?|actual|received|equals?|should)\b"
    r"|\b(?:to be |instead of |left:|right:)|[=!]=| [<>]=? |\bbut (?:was|found|is)|\d, not \d|^(?:E )?[-+] "
)
_STATUS = (
    r"(?i:status|code|exit|(?:exit|fail)ed with|errno|error|signal|http(?:/[\d.]+)?|returned|response)\W{1,3}\d{1,3}\b"
)
_NUMBER = re.compile(
    rf"(?P<kept>{_STATUS}|\b[A-Z]+-\d+|\d+(?:\.\d+){{2,}})|(?<![^\W_])\d+(?:,\d{{3}})*(?:\.\d+)?(?!\d)|(?<=[a-z])\d{{3,}}"
)
# Even a comparison may hold an id, as in `expected lock 48213 to be free`, or a measurement.
_LABELLED_ID = re.compile(
    r"(?P<kept>(?i:\b(?:assert|expect\w*|got|want\w*|actual|received|equals?|be|was|is|found|of|to|than|eq))"
    r" \d+(?!\.?\d))"
    r"|(?<=[a-z][ _#-])\d{4,}(?!\.?\d)|\d+\.\d{4,}|(?<=[a-z][ _#-])\d+(?= (?:not|to|should|is|was|has) \D*$)"
)
_ID = re.compile(r"(?<=[a-z] )\W?(\d{4,})\W? [a-z]")
_LONG_NUMBER = re.compile(r"\b\d{4,}\b")
# Letters and digits in turn, which no name or error code has.
_RANDOM = re.compile(r"(?<![^\W_])(?=[^\W_]{6})(?:[A-Za-z]*+\d++(?=[A-Za-z])){2}[^\W_]*|(?<=<n>-)[a-z\d]{5}\b")
# pytest's summary cuts each message to the terminal's width, so the cut moves with the length of a number.
_SUMMARY_MESSAGE = re.compile(r"^((?:FAILED|ERROR) \S+) - .*")
# pytest says how each side of a comparison came about.
_OPERANDS = ("E + where ", "E + and ")
_LINE_NUMBER = re.compile(r"(?<=\w)(?::\d+)+|\(line \d+\)")
_SCHEME = "s"
_DIFF = re.compile(r"\s*[-+] ")
_READ_CHARS = 1000
_KEY_CHARS = 400  # Cut after masking, so that the cut does not move with the length of a volatile part.
_MAX_KEY_LINES = 400
_TEST_DETAIL_LINES = 30
_CLOSING_LINES = 30
_LAST_WORDS = 10


def stable_text(text: str) -> str:
    """Mask times, temporary paths, ports, durations, addresses, ids and line numbers."""
    text = strip_escapes(text)
    for pattern, mask in _MASKS:
        text = pattern.sub(mask, text)
    return " ".join(text.split())


def signature(output: Sequence[Judged], failed_tests: Iterable[str]) -> str:
    """Hash the lines that state the failure as a set, since parallel work fails in any order."""
    keys = set(_key_lines(output)[-_MAX_KEY_LINES:])
    if any(key.startswith("E   ") for key in keys):
        keys = {_SUMMARY_MESSAGE.sub(r"\1", key) for key in keys}
    # An id that one line labels is an id in the comparisons beside it too.
    ids = {number for key in keys if not _COMPARISON.search(key) for number in _ID.findall(key, 0, _READ_CHARS)}
    keys = {_LONG_NUMBER.sub(lambda match: "<n>" if match[0] in ids else match[0], key) for key in keys}
    # A test's name keeps its numbers, and parameters that look like times or addresses.
    names = (_LINE_NUMBER.sub("", name) for name in sorted(failed_tests)[:_MAX_KEY_LINES])
    return _sign({*map(_gist, keys), *names})


def signature_of(text: str) -> str:
    """For a failure that left no log."""
    return _sign({_gist(text)})


def is_comparable(signature: str) -> bool:
    """One that was made by other rules differs from today's even for the same failure."""
    return signature.startswith(_SCHEME)


def _sign(parts: set[str]) -> str:
    return _SCHEME + digest("\n".join(sorted(parts)))[:11]


def _gist(text: str) -> str:
    text = stable_text(_TALLIES.sub("", text[:_READ_CHARS]))
    numbers = _LABELLED_ID if _COMPARISON.search(text) and not text.startswith(_OPERANDS) else _NUMBER
    return numbers.sub(lambda match: match["kept"] or "<n>", _RANDOM.sub("<n>", text))[:_KEY_CHARS]


def _key_lines(output: Sequence[Judged]) -> list[str]:
    keys = _statements(output)
    if all(_HEARSAY.search(output[index].text) for index in keys):
        said = {index for index, line in enumerate(output) if line.severity is not Severity.ROUTINE}
        keys += sorted(said.difference(keys))[-_LAST_WORDS:] or [len(output) - 1]
    return [output[index].text for index in keys]


def _statements(output: Sequence[Judged]) -> list[int]:
    # Passing tests log errors too, so once a test has failed only the errors near it count.
    has_failed_test = any(level is Severity.FAILED_TEST for _, level in output)
    keys: list[int] = []
    detail_end = 0
    for index, (text, level) in enumerate(output):
        if level is Severity.FAILED_TEST:
            detail_end = index + _TEST_DETAIL_LINES
        if index < detail_end or index >= len(output) - _CLOSING_LINES:
            is_key = level >= Severity.SUSPECT or _HEARSAY.search(text) or (index < detail_end and _DIFF.match(text))
        else:
            is_key = level >= Severity.ERROR + has_failed_test
        if is_key or (keys[-1:] == [index - 1] and _announces(output[index - 1], output[index])):
            keys.append(index)
    return keys


def _announces(line: Judged, following: Judged) -> bool:
    return line.text.endswith(":") and following.severity is not Severity.ROUTINE and not is_frame(following.text)
