"""Pull source locations out of the output of common runners and compilers."""

import re
from collections.abc import Iterator, Sequence

_SEARCHED_CHARS = 400
_LOCATION = re.compile(
    r"(?<![^\s(\['\"=])(?:file://)?((?:[A-Za-z]:)?[\w./\\@+~-]{1,200}\.[A-Za-z]\w{0,6})"
    r"(?::\[?(\d{1,7})(?!\.?\d)|\((\d{1,7}),\d+\)|\", line (\d{1,7}))"
)
_LINE_NUMBER = re.compile(r"\.[A-Za-z]\w{0,6}(?::\[?\d{1,7}(?!\.?\d)|\(\d{1,7},\d+\)|\", line \d)")
_FILE_NAMED = re.compile(r"(?<![^\s(\['\"\]])((?:[A-Za-z]:)?[\w./\\@+~-]{1,200}\.[A-Za-z]\w{0,6})(?::[:\[\d]|\(\d)")
_BARE_LOCATION = re.compile(r" {0,12}[^\w\s]{0,4} ?\S{1,300}:\d+:\d+:?")
_NOT_OURS = re.compile(
    r"node_modules|(?:site|dist)-packages|/lib/python\d|/rustc/|\.cargo/registry|/go/pkg/mod/|^/usr/"
    r"|hostedtoolcache|\.(?:com|org|net|io|dev|local|internal)$"
)
_FRAMEWORK_FRAME = re.compile(r"at (?:app//)?(?:java|javax|jdk|sun|org\.(?:junit|gradle|apache\.maven))\.")
_FILE_HEADING = re.compile(r"(?:[A-Za-z]:)?[\w./\\@+-]+\.[A-Za-z]\w{0,6}")
_UNDER_HEADING = re.compile(r"(\d{1,7}):\d+ +(error|warning|✖)")


def locations(texts: Sequence[str], scores: Sequence[float]) -> tuple[str, ...]:
    """Return `file:line`, most relevant first, leaving out warnings and dependencies."""
    places = sorted(_places(texts), key=lambda place: -scores[place[0]])
    return tuple(dict.fromkeys(f"{file}:{line}" for _, file, line in places if not _NOT_OURS.search(file)))


def has_location(text: str) -> bool:
    return bool(_LINE_NUMBER.search(text, 0, _SEARCHED_CHARS))


def is_bare_location(text: str) -> bool:
    """Such a line gives the place of the message above it."""
    return bool(_BARE_LOCATION.fullmatch(text))


def headings(texts: Sequence[str]) -> dict[int, int]:
    """Linters such as ESLint name a file once, above its rows. Map the index of each row to that of the name."""
    found, heading = {}, None
    for index, text in enumerate(map(bare, texts)):
        if _FILE_HEADING.fullmatch(text):
            heading = index
        elif heading is not None and _UNDER_HEADING.match(text):
            found[index] = heading
    return found


def places_reported(texts: Sequence[str]) -> dict[int, tuple[str, str]]:
    """The file that each line speaks of, if any, and the words that say where in it."""
    places = {row: (bare(texts[heading]), texts[row]) for row, heading in headings(texts).items()}
    for index, text in enumerate(texts):
        if match := _FILE_NAMED.search(text, 0, _SEARCHED_CHARS):
            places.setdefault(index - is_bare_location(text), (match[1], text))
    return places


def _places(texts: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    rows, previous = headings(texts), ""
    for index, text in enumerate(map(bare, texts)):
        message = previous if text.startswith("--> ") else text
        previous = text
        if index in rows:
            if (row := _UNDER_HEADING.match(text)) and row[2] != "warning":
                yield index, bare(texts[rows[index]]), row[1]
        elif has_location(text) and not _is_warning(message) and not _FRAMEWORK_FRAME.match(text):
            for match in _LOCATION.finditer(text):
                yield index, match[1], match[match.lastindex or 0]


def _is_warning(text: str) -> bool:
    return text.startswith(("warning", "[WARN", "[INFO]", "##[warning]")) or ": warning" in text or "Warning: " in text


def bare(text: str) -> str:
    return text[:_SEARCHED_CHARS].removeprefix("##[error]").strip()
