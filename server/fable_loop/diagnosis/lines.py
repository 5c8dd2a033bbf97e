"""Read a log of any size into a bounded list of the lines that a terminal would show."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fable_loop.core.text import strip_controls
from fable_loop.diagnosis.labels import split_labels

CHUNK_BYTES = 1 << 18
MAX_LINE_CHARS = 4000
_TAIL_BYTES = 2 << 20
_TAIL_LINES = 25_000
_EARLY_LINES = 2000
_EARLY_BYTES = 1 << 18
_HITS_PER_NEEDLE = 12
_LINES_BEFORE_HIT = 6
_LINES_AFTER_HIT = 14
_MAX_SHAPES = 50_000

# Plain substrings, because a regular expression is too slow for a hundred megabytes.
_NEEDLES = (
    *(b"rror:", b"rror[", b"error]", b"error ", b"ERROR", b"FAIL", b"Failure", b"failed"),
    *(b"Exception", b"Traceback", b"panic", b"fatal", b"not ok ", b"exited with", "●".encode()),
)
_SPELLED_ESCAPES = re.compile(r"\^\[\[[0-9;]{0,64}[mK]")
_RED = re.compile(r"\[(?:\d\d?;){0,2}(?:31|91|41)(?:;\d\d?){0,2}m")
_FOLDS = re.compile(r"(?:travis_(?:fold|time):(?:start|end)|section_(?:start|end):\d{1,20}):[^\s\x1b]*")
# `gh run view --log` puts the job and step before the time; GitLab puts a stream code after it.
_RUNNER_PREFIX = re.compile(
    r"(?:[^\t]{1,200}\t[^\t]{1,200}\t)?\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{1,9}Z\]?(?: \d\d[OE]\+?)? ?"
)
_MARGIN = re.compile(r"(?:\[\w{1,8}\])?\s*")


class Line(NamedTuple):
    text: str
    group: int  # Shared by the lines of one GitHub Actions fold; 0 outside any.
    is_red: bool
    follows_gap: bool
    label: str = ""  # Shown before the text, and never judged.


class _Passage(NamedTuple):
    """Consecutive raw lines."""

    first_number: int
    data: bytes
    line_count: int


def strip_escapes(text: str) -> str:
    return strip_controls(_SPELLED_ESCAPES.sub("", text))


def recoloured(clean: str, raw: str) -> str:
    """Redaction strips colour. Put back the one thing about it that we use: which lines were red."""
    if not _RED.search(raw) or clean.count("\n") != raw.count("\n"):
        return clean
    rows = zip(clean.split("\n"), raw.split("\n"), strict=True)
    return "\n".join(f"\x1b[31m{row}" if _RED.search(original) else row for row, original in rows)


def read_lines(chunks: Iterable[bytes]) -> list[Line]:
    """Return the end of the log whole, after the passages around errors in what came before it."""
    tail: deque[_Passage] = deque()
    early = _EarlyErrors()
    size = count = 0
    for passage in _passages(chunks):
        tail.append(passage)
        size += len(passage.data)
        count += passage.line_count
        while size - len(tail[0].data) > _TAIL_BYTES or count - tail[0].line_count > _TAIL_LINES:
            oldest = tail.popleft()
            size -= len(oldest.data)
            count -= oldest.line_count
            early.search(oldest)
    lines = list(_visible((*early.first, *early.latest, *tail)))
    parts = zip(lines, split_labels([line.text for line in lines]), strict=True)
    return [line._replace(label=label, text=text) for line, (label, text) in parts if text or line.follows_gap]


def plain_lines(output: str) -> list[str]:
    """Every line, blank ones too, as the tool itself printed it."""
    return [text for _, text in split_labels(strip_escapes(output).splitlines())]


def _passages(chunks: Iterable[bytes]) -> Iterator[_Passage]:
    """Cut the stream at line ends. An endless line keeps only its two ends."""
    number, unfinished = 1, b""
    for chunk in chunks:
        # Small pieces keep the tail near its limit when lines are very short.
        step = _TAIL_LINES // 2 if chunk.count(b"\n") > _TAIL_LINES // 2 else CHUNK_BYTES
        for start in range(0, len(chunk), step):
            data, newline, unfinished = (unfinished + chunk[start : start + step]).rpartition(b"\n")
            if newline:
                count = data.count(b"\n") + 1
                yield _Passage(number, data, count)
                number += count
            if len(unfinished) > CHUNK_BYTES:
                unfinished = unfinished[: CHUNK_BYTES // 2] + unfinished[-CHUNK_BYTES // 2 :]
    if unfinished:
        yield _Passage(number, unfinished, 1)


class _EarlyErrors:
    """The first and the latest distinct errors in the part of a log that is too long to keep."""

    def __init__(self) -> None:
        self.first: list[_Passage] = []
        self.latest: deque[_Passage] = deque()
        self._first_load = self._latest_load = 0.0
        self._shapes: set[int] = set()

    def search(self, passage: _Passage) -> None:
        data, number = passage.data, passage.first_number
        counted = 0
        for start, end in self._windows(data):
            number += data.count(b"\n", counted, start)
            counted = start
            self._keep(_Passage(number, data[start:end], data.count(b"\n", start, end) + 1))

    def _windows(self, data: bytes) -> list[tuple[int, int]]:
        windows: list[tuple[int, int]] = []
        for hit in sorted({hit for needle in _NEEDLES for hit in self._new_hits(data, needle)}):
            before = data[max(0, hit - MAX_LINE_CHARS) : hit].split(b"\n")[-_LINES_BEFORE_HIT - 1 :]
            after = data[hit : hit + MAX_LINE_CHARS].split(b"\n")[: _LINES_AFTER_HIT + 1]
            start, end = hit - len(b"\n".join(before)), hit + len(b"\n".join(after))
            if windows and start <= windows[-1][1]:
                start = windows.pop()[0]
            windows.append((start, end))
        return windows

    def _new_hits(self, data: bytes, needle: bytes) -> Iterator[int]:
        if len(self._shapes) > _MAX_SHAPES:
            self._shapes.clear()
        position = 0
        for _ in range(_HITS_PER_NEEDLE):
            hit = data.find(needle, position)
            if hit < 0:
                return
            position = data.find(b"\n", hit) + 1 or len(data)
            line = data[data.rfind(b"\n", 0, hit) + 1 : position]
            shape = hash(line.translate(None, b"0123456789abcdef"))
            if shape not in self._shapes:
                self._shapes.add(shape)
                yield hit

    def _keep(self, passage: _Passage) -> None:
        if self._first_load < 1:
            self.first.append(passage)
            self._first_load += _load(passage)
            return
        self.latest.append(passage)
        self._latest_load += _load(passage)
        while self._latest_load > 1 and len(self.latest) > 1:
            self._latest_load -= _load(self.latest.popleft())


def _load(passage: _Passage) -> float:
    """The share of the room for early errors that a passage takes."""
    return max(len(passage.data) / _EARLY_BYTES, passage.line_count / _EARLY_LINES)


def _visible(passages: Iterable[_Passage]) -> Iterator[Line]:
    group, expected = 0, 1
    for passage in passages:
        follows_gap = passage.first_number != expected
        group = 0 if follows_gap else group
        expected = passage.first_number + passage.line_count
        text = _FOLDS.sub("", passage.data.decode(errors="replace"))
        rows = zip(text.split("\n"), strip_escapes(text).split("\n"), strict=True)
        for number, (raw, plain) in enumerate(rows, passage.first_number):
            shown = plain.rstrip().rpartition("\r")[2]
            if prefix := _RUNNER_PREFIX.match(shown):
                shown = shown[prefix.end() :]
            if shown.startswith(("##[group]", "##[endgroup]")):
                marker, _, shown = shown.partition("]")
                group = number if marker == "##[group" else 0
            if shown:
                yield Line(cut_middle(shown, MAX_LINE_CHARS), group, bool(_RED.search(raw)), follows_gap)
                follows_gap = False


def margin(text: str) -> int:
    """The indentation, counting a tag such as `[ERROR]` before it."""
    match = _MARGIN.match(text)
    return len(match[0].expandtabs()) if match else 0


def cut_middle(text: str, limit: int) -> str:
    """Cut from the middle: a long line tends to name its subject first and its reason last."""
    if len(text) <= limit:
        return text
    end = limit // 3
    return (text[: max(0, limit - end - 1)] + "…" + text[len(text) - end :])[:limit]
