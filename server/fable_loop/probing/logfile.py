"""Reading a file by the definition's states: a log as it grows, anything else whole."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, TypeVar

import anyio

from fable_loop.admission.files import check_file
from fable_loop.core.classify import MAX_BODY, NO_STATES, Content, classify, classify_match, with_progress
from fable_loop.core.definition import Definition
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.model import Memory
from fable_loop.core.observation import LookFailed, Observation, probe_error, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.targets.local import LogTarget
from fable_loop.core.text import digest, quote
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look, read_content

T = TypeVar("T")
MISSING = (FileNotFoundError, NotADirectoryError)
ABSENT = Observation("pending", "absent", "no such file", absent=True, fingerprint="absent")
_CHUNK, _MARKED, _KEPT_OUTPUT = 2**20, 256, 2**20
# A last line without its newline may be half written, unless the file has been still for this long.
_SETTLED = 1.0


class LogMemory(Memory):
    # How far the log has been read, and the mark of the file up to there.
    read_to: tuple[int, str] | None = None
    # The latest matches.
    value: str | None = None
    progress: str | None = None

    def begin_afresh(self) -> None:
        self.read_to, self.value, self.progress = (0, ""), None, None


@dataclass(frozen=True)
class _Piece:
    data: bytes
    # Where the whole lines end, and the mark of the file up to there.
    offset: int
    mark: str
    rewritten: bool
    at_end: bool


async def in_thread(read: Callable[..., T], *args: object) -> T:
    """A network drive can hang, and must not hold up the end of the look."""
    return await anyio.to_thread.run_sync(read, *args, abandon_on_cancel=True)


@contextmanager
def _opened(path: str, permit: Permit) -> Iterator[tuple[BinaryIO, os.stat_result]]:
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
            yield file, info
    except MISSING:
        raise
    except OSError as error:
        raise LookFailed(probe_error(f"Cannot read {quote(path)}: {error.strerror}.", "not read")) from None


def _mark(file: BinaryIO, info: os.stat_result, offset: int) -> str:
    """A digest that changes if what was read so far is replaced, even by something longer; the size; the time."""
    file.seek(0)
    head = file.read(min(offset, _MARKED))
    file.seek(max(0, offset - _MARKED))
    content = digest(b"%d %s %s" % (info.st_ino, head, file.read(min(offset, _MARKED))))
    return f"{content} {info.st_size} {info.st_mtime_ns}"


def _read_on(path: str, permit: Permit, offset: int, mark: str, settled_before: float) -> _Piece:
    with _opened(path, permit) as (file, info):
        was, now = mark.split(), _mark(file, info, offset).split()
        # Written without growing: a restart has logged the same lines again.
        repeated = offset > 0 and was[:2] == now[:2] and was != now
        if repeated and info.st_mtime > settled_before:
            # An append sets the time a moment before the size, so this is not sure yet.
            return _Piece(b"", offset, mark, rewritten=False, at_end=True)
        rewritten = repeated or (offset > 0 and (info.st_size < offset or was[0] != now[0]))
        file.seek(start := 0 if rewritten else offset)
        data = file.read(_CHUNK)
        at_end = len(data) < _CHUNK
        whole = _whole_lines(data)
        if not whole and not at_end:
            whole = len(data)
        if not (at_end and os.fstat(file.fileno()).st_mtime <= settled_before):
            data = data[:whole]
        return _Piece(data, start + whole, _mark(file, info, start + whole), rewritten, at_end)


def read_end(path: str, permit: Permit, size: int) -> tuple[bytes, os.stat_result]:
    with _opened(path, permit) as (file, info):
        file.seek(max(0, info.st_size - size))
        return file.read(min(size, info.st_size)), info


def _mark_at(path: str, permit: Permit, offset: int) -> tuple[int, str]:
    with _opened(path, permit) as (file, info):
        return offset, _mark(file, info, offset)


def _whole_lines(data: bytes) -> int:
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1


def version_of(info: os.stat_result) -> tuple[int, str]:
    return info.st_size, f"{info.st_ino} {info.st_mtime_ns}"


async def starting_point(
    definition: Definition, target: LogTarget, path: str, context: Context
) -> tuple[int, str] | None:
    """Where reading starts, so that an old line is never taken for the awaited one."""
    pattern = (definition.states or NO_STATES).pattern
    if definition.until or target.since == "start" or not (target.since or pattern):
        return None
    try:
        if not pattern:
            return version_of(os.stat(path))
        data, info = await in_thread(read_end, path, context.permit, MAX_BODY)
        # A last line that is not finished is read again whole, unless it already holds a match.
        unfinished = data[_whole_lines(data) :]
        content = Content(unfinished if target.since else data, errors="replace")
        old = await read_content(content, lambda content: content.match(pattern))
        start = await in_thread(_mark_at, path, context.permit, info.st_size - (0 if old else len(unfinished)))
    except OSError:
        return None
    except LookFailed:
        # The first look fails in the same way, and says why.
        return None
    if old and not target.since:
        age = show_duration(max(0.0, context.now() - info.st_mtime))
        raise Refusal(
            f"The pattern already matches {quote(context.secrets.redact(old), 80)} in {path}, last written {age} ago, "
            'and that may be an old line. Set probe.since to "now" to wait for a new match, or "start" to accept it.'
        )
    return start


async def judge_file(
    definition: Definition, target: LogTarget, path: str, look: Look[LogMemory], *, final: bool
) -> Observation:
    """With `final`, the writer has gone. Raises one of MISSING if the file is not there."""
    states = definition.states or NO_STATES
    if states.pattern:
        return await _follow(definition, target, path, look, final=final)
    data, info = await in_thread(read_end, path, look.context.permit, MAX_BODY)
    if target.offset == version_of(info):
        return Observation("pending", "not written since the start", "read")
    if info.st_size > MAX_BODY:
        return unknown(f"The file is over {MAX_BODY // 2**20} MB.", "read")
    if not data:
        # A writer empties a file before it fills it again.
        return Observation("pending", "empty", "read", absent=True, fingerprint="absent")
    seen = await read_content(Content(data), lambda content: classify(definition, content))
    return seen.changed(transport="read")


async def _follow(
    definition: Definition, target: LogTarget, path: str, look: Look[LogMemory], *, final: bool
) -> Observation:
    states, memory = definition.states or NO_STATES, look.memory
    settled_before = float("inf") if final else look.now() - _SETTLED
    while True:
        offset, mark = memory.read_to or target.offset or (0, "")
        piece = await in_thread(_read_on, path, look.context.permit, offset, mark, settled_before)
        if piece.rewritten:
            memory.begin_afresh()
        value, progress = await read_content(
            Content(piece.data, errors="replace"),
            lambda content: [content.pick(source, by_pattern=True) for source in (states.pattern, states.progress)],
        )
        hide = look.context.secrets.redact
        memory.value = hide(value[:4000]) if value else memory.value
        memory.progress = hide(progress[:4000]) if progress else memory.progress
        memory.read_to = piece.offset, piece.mark
        if piece.at_end:
            break
    # Without a progress pattern, a log that grows is moving.
    seen = classify_match(definition, memory.value).changed(transport="read", progress=f"{piece.offset} bytes")
    return with_progress(seen, states.progress, memory.progress) if states.progress and memory.progress else seen


async def ending_of(path: str, permit: Permit) -> str:
    try:
        data, _ = await in_thread(read_end, path, permit, _KEPT_OUTPUT)
    except (OSError, LookFailed):
        return ""
    return data.decode("utf-8-sig", errors="replace")
