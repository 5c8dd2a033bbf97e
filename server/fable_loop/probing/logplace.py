"""Keeping one's place in a log that is appended to, touched, trimmed, rotated or begun afresh. These calls block."""

import gzip
import math
import os
import re
import stat
import sys
import time
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from io import BufferedIOBase
from typing import Self

import webencodings

from fable_loop.admission.files import check_file
from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.text import digest, quote
from fable_loop.probing.rotation import Copy, Known, copies_of, is_known, known_at

MISSING = (FileNotFoundError, NotADirectoryError)
# A place as it is stored: the offset, and the rest in one string.
Mark = tuple[int, str]
_CHUNK, _MARKED, _TAIL = 2**20, 256, 2**14
# So many last lines are known by their checksums. A few are enough to overlook a first line that a trim cut.
_LINES_MARKED, _LINES_SURE = 12, 3
# Line ends and byte-order marks, in UTF-8 or UTF-16.
_AROUND_A_LINE = b"\r\n\0\xef\xbb\xbf\xfe\xff"
# Each seek in a compressed copy unpacks it from the start.
_MOST_COMPRESSED = 8 * 2**20
_REMEMBERED, _FS_IOC_GETVERSION = 4096, 0x80087601
# By inode: the times of change that came from writing, and which of the files that have had that inode it is.
_written: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED)
_generations: dict[int, bytes] = {}


@dataclass(frozen=True)
class Place:
    """How far a file was read, and enough about it to know it again. It holds none of the text."""

    offset: int = 0
    content: str = "-"
    size: int = 0
    modified: int = 0
    inode: int = 0
    lines: tuple[str, ...] = ()
    copies: Known = ()

    @classmethod
    def of(cls, mark: Mark | None) -> Self:
        if not (mark and mark[1]):
            return cls()
        words, copies = map(str.split, mark[1].partition("|")[::2])
        size, modified, inode = map(int, [*words[1:4], "0"][:3])
        return cls(mark[0], words[0], size, modified, inode, tuple(words[4:]), tuple(map(int, copies)))

    @classmethod
    def of_no_file(cls) -> Self:
        return cls(modified=time.time_ns())

    @property
    def mark(self) -> Mark:
        words = (self.content, self.size, self.modified, self.inode, *self.lines, "|", *self.copies)
        return self.offset, " ".join(map(str, words))

    def beside_copies_of(self, path: str, older_than: float = math.inf) -> Self:
        times = (each.modified for each in copies_of(path) if each.modified < older_than or is_known(each, self.copies))
        return replace(self, copies=known_at(times))


@dataclass(frozen=True)
class Piece:
    """What comes next in a log."""

    # Where its whole lines end. `data` holds a last line without its newline too, once that has settled.
    place: Place
    data: bytes = b""
    start: int = 0
    codec: str = "utf-8"
    # The first bytes of the file, and those before `start`.
    head: bytes = b""
    before: bytes = b""
    is_last: bool = True
    # What was read before no longer stands.
    afresh: bool = False
    missing: bool = False
    # From a file that is only named like a rotated copy.
    doubtful: bool = False

    def place_after(self, length: int) -> Place:
        offset, tail = self.start + length, (self.before + self.data[max(0, length - _TAIL) : length])[-_TAIL:]
        whole = tail.splitlines()[offset > _TAIL :]
        lines = tuple(filter(None, map(_checksum, whole[-4 * _LINES_MARKED :])))[-_LINES_MARKED:]
        content = _content(self.place.inode, self.head[:offset], tail[-_MARKED:])
        return replace(self.place, offset=offset, content=content, lines=lines)

    def knowing(self, copies: Known) -> Self:
        return replace(self, place=replace(self.place, copies=copies))

    def line_ends(self) -> Iterator[int]:
        return line_ends(self.data, self.codec)


@dataclass
class OpenFile:
    file: BufferedIOBase
    info: os.stat_result

    def read(self, start: int, length: int) -> bytes:
        self.file.seek(start)
        return self.file.read(length)

    def read_as_utf8(self, start: int, length: int) -> bytes:
        data = self.read(start, length)
        return data if self.codec == "utf-8" else data.decode(self.codec, "replace").encode()

    def before(self, offset: int, length: int) -> bytes:
        return self.read(max(0, offset - length), min(offset, length))

    @cached_property
    def head(self) -> bytes:
        return self.read(0, _MARKED)

    @cached_property
    def codec(self) -> str:
        """UTF-8, unless a byte-order mark says otherwise."""
        return webencodings.decode(self.head, "utf-8")[1].name

    @property
    def was_written(self) -> bool:
        """Rather than touched, which sets the time of access too."""
        return (self.info.st_ino, self.info.st_mtime_ns) in _written

    def holds(self, place: Place, inode: int) -> bool:
        """Whether it begins with what was read, from the file of that inode, up to the place."""
        return place.content == _content(inode, self.head[: place.offset], self.before(place.offset, _MARKED))

    def piece(self, start: int, settled_before: float) -> Piece:
        data, info = self.read(start, _CHUNK), self.info
        is_last = len(data) < _CHUNK
        whole = whole_lines(data, self.codec) or (0 if is_last else len(data))
        if not (is_last and os.fstat(self.file.fileno()).st_mtime <= settled_before):
            data = data[:whole]
        place = Place(size=info.st_size, modified=info.st_mtime_ns, inode=info.st_ino)
        piece = Piece(place, data, start, self.codec, self.head, self.before(start, _TAIL), is_last)
        return replace(piece, place=piece.place_after(whole))

    def place_at(self, offset: int) -> Place:
        return self.piece(offset, 0).place_after(0)

    def end_of_kept_lines(self, place: Place) -> int:
        """Where the lines that were read end, if the file was trimmed to the last of them; else 0."""
        ends = self._like_last_line(place, before=place.offset - 1)
        return max((end for end, recent in ends if _ends_with(place.lines, recent)), default=0)

    def end_of_edited_lines(self, place: Place) -> int:
        """The same, if this is a copy that has most of them, as `sed -i` and editors leave.

        A run that writes over its log keeps the inode, and one that says just the same few lines is a new run.
        """
        if self.info.st_ino == place.inode or len(place.lines) < 2:
            return 0
        if len(place.lines) < _LINES_MARKED and self.holds(place, place.inode):
            return 0
        old, ends = Counter(place.lines), self._like_last_line(place, before=2 * place.offset + _TAIL)
        likeness = (((old & Counter(recent)).total(), -abs(end - place.offset), end) for end, recent in ends)
        kept, _, end = max(likeness, default=(0, 0, 0))
        return end if 2 * kept >= len(place.lines) else 0

    def _like_last_line(self, place: Place, before: int) -> Iterator[tuple[int, tuple[str, ...]]]:
        """The end of each line that is the same as the last one read, with the checksums of the lines up to it."""
        self.file.seek(0)
        recent, position = deque[str](maxlen=_LINES_MARKED), 0
        lines = (line for block in iter(lambda: self.file.readline(_CHUNK), b"") for line in block.splitlines(True))
        for line in lines:
            if (position := position + len(line)) >= before or not place.lines:
                return
            if checksum := _checksum(line):
                recent.append(checksum)
                if checksum == place.lines[-1]:
                    yield position + position % len("\n".encode(self.codec)), tuple(recent)


def _ends_with(old: tuple[str, ...], kept: tuple[str, ...]) -> bool:
    compared = kept[len(kept) > _LINES_SURE :]
    return old[-len(compared) :] == compared


def _content(inode: int, head: bytes, tail: bytes) -> str:
    return digest(b"%d %s %s" % (inode, head, tail))


def _checksum(line: bytes) -> str:
    return f"{zlib.crc32(text) & 0xFFFFFF:x}" if (text := line.strip(_AROUND_A_LINE)) else ""


def line_ends(data: bytes, codec: str) -> Iterator[int]:
    ends = [end.encode(codec) for end in ("\r\n", "\r", "\n")]
    return (found.end() for found in re.finditer(b"|".join(ends), data) if not found.start() % len(ends[-1]))


def whole_lines(data: bytes, codec: str) -> int:
    if codec == "utf-8":
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    return max(line_ends(data, codec), default=0)


@contextmanager
def opened(path: str, permit: Permit) -> Iterator[OpenFile]:
    """Raises one of MISSING, or `LookFailed`."""
    real = os.path.realpath(path)
    if reason := check_file(real, permit):
        raise LookFailed(probe_error(reason, "not read"))
    # Without these flags a pipe would block the open, and a link could be swapped in after the check.
    flags = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
    try:
        with open(real, "rb", opener=lambda name, mode: os.open(name, mode | flags)) as file:
            info = os.fstat(file.fileno())
            if not stat.S_ISREG(info.st_mode):
                raise LookFailed(probe_error(f"{quote(path)} is a pipe or a device, not a file.", "not read"))
            _note_writing(file, info)
            yield OpenFile(file, info)
    except MISSING:
        raise
    except OSError as error:
        raise LookFailed(probe_error(f"Cannot read {quote(path)}: {error.strerror}.", "not read")) from None


def _note_writing(file: BufferedIOBase, info: os.stat_result) -> None:
    """At first sight, as our own reading moves the time of access."""
    is_written = info.st_atime_ns < info.st_mtime_ns
    if sys.platform == "linux":
        import fcntl

        # A file that is deleted and made again often gets the same inode, and then looks touched.
        with suppress(OSError):
            generation = fcntl.ioctl(file, _FS_IOC_GETVERSION, bytes(8))
            is_written |= _generations.get(info.st_ino, generation) != generation
            if len(_generations) > _REMEMBERED:
                _generations.clear()
            _generations[info.st_ino] = generation
    if is_written and (info.st_ino, info.st_mtime_ns) not in _written:
        _written.append((info.st_ino, info.st_mtime_ns))


def read_on(path: str, permit: Permit, place: Place, settled_before: float) -> Piece:
    """The next piece: from what rotation has moved away, and then from the file itself."""
    place = place if place.copies else place.beside_copies_of(path, place.modified or math.inf)
    piece = _next_piece(path, permit, place, settled_before)
    piece = piece.knowing(piece.place.copies or place.copies)
    has_moved_on = piece.is_last and piece.place.modified != place.modified
    return replace(piece, place=piece.place.beside_copies_of(path, piece.place.modified)) if has_moved_on else piece


def _next_piece(path: str, permit: Permit, place: Place, settled_before: float) -> Piece:
    try:
        with opened(path, permit) as log:
            if place.offset and log.holds(place, log.info.st_ino):
                return _same_file(log, place, settled_before)
            may_have_rotated = place.modified not in (0, log.info.st_mtime_ns) or place.inode != log.info.st_ino
            rotated = _rotated(path, permit, place) if may_have_rotated else None
            if not rotated:
                return _rewritten(log, place, settled_before)
            if rotated.data:
                return rotated
            piece = replace(log.piece(0, settled_before), afresh=True).knowing(rotated.place.copies)
            # A writer goes on with the old file until it is told to open the new one.
            return piece if piece.place.offset else replace(piece, place=place)
    except MISSING:
        rotated = _rotated(path, permit, place) if place.content != "-" else None
        if rotated and rotated.data:
            return rotated
        stays = rotated or (place.content == "-" and place.modified)
        return Piece(place if stays else Place.of_no_file(), afresh=True, missing=True)


def _same_file(log: OpenFile, place: Place, settled_before: float) -> Piece:
    if log.info.st_size != place.size or log.info.st_mtime_ns == place.modified or not log.was_written:
        return log.piece(place.offset, settled_before)
    # Written without growing: a restart has logged the same lines again. But an append sets the time before the size.
    return replace(log.piece(0, settled_before), afresh=True) if log.info.st_mtime <= settled_before else Piece(place)


def _rewritten(log: OpenFile, place: Place, settled_before: float) -> Piece:
    if not place.offset:
        return log.piece(0, settled_before)
    if not log.info.st_size and log.info.st_mtime > settled_before:
        # A trim empties the file before it writes the last lines back.
        return Piece(place)
    is_longer_copy = log.info.st_size > place.size and log.holds(place, place.inode)
    start = place.offset if is_longer_copy else log.end_of_kept_lines(place) or log.end_of_edited_lines(place)
    return replace(log.piece(start, settled_before), afresh=not start)


def _rotated(path: str, permit: Permit, place: Place) -> Piece | None:
    """What is unread in the file that held the place, or in copies rotated since. None if there are no such files."""

    def if_held(old: OpenFile) -> int | None:
        inode = old.info.st_ino
        is_held = old.holds(place, place.inode or inode) if place.offset else inode == place.inode
        return place.offset if is_held else None

    def if_trimmed(old: OpenFile) -> int | None:
        return old.end_of_kept_lines(place) or None

    # With no content to know it by, an inode may have been reused for some other file.
    near = copies_of(path, place.inode, any_name=bool(place.offset))
    new = [copy for copy in near if copy.is_named_so and not is_known(copy, place.copies)]
    tries = [(copy, if_held) for copy in (*(each for each in near if each.inode == place.inode), *new)]
    tries += [(copy, if_trimmed) for copy in new]
    rests = ((copy, rest) for copy, start in tries if (rest := _rest_of(copy, permit, start)))
    holder, rest = next(rests, (None, None))
    if rest and rest.data:
        return rest
    known = known_at((*place.copies, holder.modified)) if holder else place.copies
    for copy in new:
        if copy != holder and (whole := _rest_of(copy, permit, lambda _: 0)) and whole.data:
            return replace(whole, doubtful=not (holder and holder.is_named_so)).knowing(known)
    return rest and rest.knowing(known)


def _rest_of(copy: Copy, permit: Permit, find_start: Callable[[OpenFile], int | None]) -> Piece | None:
    with suppress(OSError, LookFailed, EOFError, zlib.error), opened(copy.path, permit) as file:
        if (is_packed := copy.path.endswith(".gz")) and file.info.st_size > _MOST_COMPRESSED:
            return None
        old = replace(file, file=gzip.GzipFile(fileobj=file.file)) if is_packed else file
        if (start := find_start(old)) is not None:
            piece = old.piece(start, math.inf)
            return replace(piece, place=piece.place_after(len(piece.data)), is_last=False)
    return None
