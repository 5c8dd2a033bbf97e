"""The files that a log may have been rotated to, and which of them hold nothing new. These calls block."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

# Copies that hold nothing new, by their times of change, which outlast a rename and compression. The first stands for
# all before it too. The others are listed because a clock that is set back makes a later copy look older.
Known = tuple[int, ...]
_MOST_KNOWN, _SECOND = 100, 10**9
_BACKUPS = (".bak", ".orig", "~")
_ARCHIVE_FOLDER = re.compile(r"(?:old|archived?|rotated)(?:[_-]?logs)?")


class Copy(NamedTuple):
    modified: int
    inode: int
    path: str
    is_named_so: bool


def copies_of(path: str, inode: int = 0, *, any_name: bool = False) -> list[Copy]:
    """Oldest first: those named like a copy, and the file with that inode."""
    real = os.path.realpath(path)
    folder, name = os.path.split(real)
    like_a_copy = _name_of_a_copy(name)
    stem, found = "" if any_name else name.partition(".")[0], []
    for each in _entries(folder):
        if each.name.startswith(stem) and each.path != real and not each.name.endswith(_BACKUPS):
            with suppress(OSError):
                if (is_named_so := bool(like_a_copy.fullmatch(each.name))) or each.inode() == inode:
                    found.append(Copy(each.stat().st_mtime_ns, each.inode(), each.path, is_named_so))
    return sorted(found)


def _name_of_a_copy(name: str) -> re.Pattern[str]:
    """app.log.1, app.log-20270105, app.log.old, app.1.log or app-2027-01-05.log. app-2.log may be another's log."""
    stem, extension = map(re.escape, os.path.splitext(name))
    after, before = r"[._-](?:\d[\d._T-]*|old|prev)", r"(?:\.\d+|[._-]\d{4}-?\d\d-?\d\d[\d._T-]*)"
    return re.compile(rf"{stem}(?:{extension}{after}|{before}{extension})(?:\.gz)?")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    entries: list[os.DirEntry[str]] = []
    with suppress(OSError):
        entries += os.scandir(folder)
    for archive in [each for each in entries if _ARCHIVE_FOLDER.fullmatch(each.name)]:
        with suppress(OSError):
            entries += os.scandir(archive)
    return entries


def known_at(times: Iterable[int]) -> Known:
    return tuple(sorted({0, *times})[-_MOST_KNOWN:])


def is_known(copy: Copy, known: Known) -> bool:
    # Some compressors keep only whole seconds.
    return bool(known) and (
        copy.modified <= known[0] or any(copy.modified in (time, time - time % _SECOND) for time in known)
    )
