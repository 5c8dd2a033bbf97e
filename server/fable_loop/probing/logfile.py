"""Reading a file by the definition's states: a log as it grows, anything else whole."""

import math
import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TypeVar

import anyio

from fable_loop.core import log_lines
from fable_loop.core.classify import NO_STATES, classify, classify_match, with_progress
from fable_loop.core.content import MAX_BODY, Content
from fable_loop.core.definition import Definition
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.machine import TERMINAL
from fable_loop.core.model import Memory
from fable_loop.core.observation import LookFailed, Observation, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.results import view
from fable_loop.core.targets.local import LogTarget
from fable_loop.core.text import count, digest, quote
from fable_loop.probing.context import Context
from fable_loop.probing.logplace import MISSING as MISSING
from fable_loop.probing.logplace import Mark, Piece, Place, opened, read_on, whole_lines
from fable_loop.probing.look import Look
from fable_loop.probing.slow_lane import read_content

T = TypeVar("T")
L = TypeVar("L", bound="LogMemory")
ABSENT = Observation("pending", "absent", "no such file", absent=True, fingerprint="absent")
UNWRITTEN = Observation("pending", "not written since the start", "read")
# What was written more recently than this may be half written.
SETTLED = 1.0
# A quick job can finish while the wait for it is being defined.
_JUST_WRITTEN = 10.0
_KEPT_OUTPUT, _KEPT_MATCH = 2**20, 4000


class LogMemory(Memory):
    # How far the log has been read. Of a file that is read whole, the version last read.
    read_to: Mark | None = None
    # Up to here the log is from before the wait.
    history_ends: int = 0
    # The latest matches, or the first of `failures`.
    value: str | None = None
    line: str = ""
    progress: str | None = None
    result: str | None = None
    failures: int = 0

    def forget_matches(self) -> None:
        self.value, self.line, self.progress, self.result, self.history_ends = None, "", None, None, 0

    def note(self, found: log_lines.Found, hide: Callable[[str], str]) -> None:
        if found.value:
            self.value, self.line, self.failures = hide(found.value[:_KEPT_MATCH]), hide(found.line), found.failures
        self.progress = hide(found.progress[:_KEPT_MATCH]) if found.progress else self.progress
        self.result = hide(found.result[:_KEPT_MATCH]) if found.result else self.result


async def in_thread(read: Callable[..., T], *args: object) -> T:
    """A network drive can hang, and must not hold up the end of the look."""
    return await anyio.to_thread.run_sync(read, *args, abandon_on_cancel=True)


def read_end(path: str, permit: Permit, size: int) -> tuple[bytes, os.stat_result]:
    """As UTF-8, whatever it was written in."""
    with opened(path, permit) as file:
        start = max(0, file.info.st_size - size)
        return file.read_as_utf8(start + start % 2, size), file.info


async def ending_of(path: str, permit: Permit) -> str:
    try:
        data, _ = await in_thread(read_end, path, permit, _KEPT_OUTPUT)
    except (OSError, LookFailed):
        return ""
    return data.decode("utf-8-sig", errors="replace")


def version_of(info: os.stat_result) -> Mark:
    return info.st_size, f"{info.st_ino} {info.st_mtime_ns}"


async def starting_point(definition: Definition, target: LogTarget, path: str, context: Context) -> Mark | None:
    """Where the file ends now, so that an earlier run's result is never taken for the awaited one."""
    states = definition.states or NO_STATES
    if definition.until or not states.reads_content:
        return None
    try:
        if states.pattern:
            return await _end_of_log(states.pattern, target, path, context)
        return await _version_of_status(definition, target, path, context)
    except MISSING:
        return (await in_thread(Place.of_no_file().beside_copies_of, path)).mark if states.pattern else None
    except LookFailed:
        # The first look fails in the same way, and says why.
        return None


async def _end_of_log(pattern: str, target: LogTarget, path: str, context: Context) -> Mark:
    def read() -> tuple[Content, Place, Place]:
        with opened(path, context.permit) as log:
            end = log.info.st_size
            data = log.before(end, MAX_BODY)
            whole = whole_lines(data, log.codec)
            unfinished = log.place_at(end - len(data) + whole)
            return _lines(data[whole:] if target.since else data, log.codec), log.place_at(end), unfinished

    content, end, unfinished = await in_thread(read)
    old = None if target.since == "start" else await read_content(content, lambda content: content.match(pattern))
    if old and not target.since:
        said = f"The pattern already matches {quote(context.secrets.redact(old), 80)}"
        raise _may_be_old(said, path, end.modified / 1e9, context)
    # A last line that is not finished is read again whole, unless it already holds a match.
    return (await in_thread((end if old else unfinished).beside_copies_of, path)).mark


async def _version_of_status(definition: Definition, target: LogTarget, path: str, context: Context) -> Mark | None:
    if target.since == "start":
        return None
    data, info, _ = await in_thread(_read_whole, path, context.permit)
    if target.since:
        return _version_with_content(info, data)
    if context.now() - info.st_mtime > _JUST_WRITTEN:
        old = await read_content(Content(data), partial(classify, definition))
        if old.classification in ("success", *TERMINAL):
            said = f"It already says {quote(context.secrets.redact(old.state), 80)}"
            raise _may_be_old(said, path, info.st_mtime, context)
    return None


def _may_be_old(said: str, path: str, modified: float, context: Context) -> Refusal:
    age = show_duration(max(0.0, context.now() - modified))
    return Refusal(
        f"{said} in {path}, last written {age} ago, and that may be an old line, from an earlier run. "
        'Set probe.since to "now" to wait for a new result, or "start" to accept it.'
    )


def _read_whole(path: str, permit: Permit) -> tuple[bytes, os.stat_result, bool]:
    with opened(path, permit) as file:
        return file.read_as_utf8(0, MAX_BODY), file.info, file.was_written


def _version_with_content(info: os.stat_result, data: bytes) -> Mark:
    return info.st_size, f"{version_of(info)[1]} {digest(data)}"


def _lines(data: bytes, codec: str) -> Content:
    return Content(log_lines.as_lines(data.decode(codec, "replace")).encode())


async def judge_file(
    definition: Definition, target: LogTarget, path: str, look: Look[L], *, final: bool
) -> Observation:
    """With `final`, the writer has gone. Raises one of MISSING if the file is not there."""
    settled_before = math.inf if final else look.now() - SETTLED
    if (definition.states or NO_STATES).pattern:
        await _follow(definition, target, path, look, settled_before)
        return _judge_matches(definition, look.memory)
    data, info, was_written = await in_thread(_read_whole, path, look.context.permit)
    version = _version_with_content(info, data)
    if target.offset and not look.memory.read_to and _is_unwritten(target.offset, version, was_written):
        return UNWRITTEN
    look.memory.read_to = version if target.offset else None
    if info.st_size > MAX_BODY:
        return unknown(f"The file is over {MAX_BODY // 2**20} MB.", "read")
    if not data:
        # A writer empties a file before it fills it again.
        return Observation("pending", "empty", "read", absent=True, fingerprint="absent")
    seen = await read_content(Content(data), partial(classify, definition))
    # It may be half written.
    if seen.classification == "unknown" and not seen.state and settled_before < info.st_mtime < look.now() + SETTLED:
        return Observation("pending", "not readable", "read", seen.detail)
    return seen.changed(transport="read")


def _is_unwritten(old: Mark, new: Mark, was_written: bool) -> bool:
    (inode, modified, *content), now = old[1].split(), new[1].split()
    return (old[0], inode) == (new[0], now[0]) and (modified == now[1] or (content == now[2:] and not was_written))


async def _follow(definition: Definition, target: LogTarget, path: str, look: Look[L], settled_before: float) -> None:
    memory, permit, matched = look.memory, look.context.permit, False
    if not memory.read_to and (definition.until or target.since == "start"):
        memory.history_ends = await in_thread(_end_of_history, path, permit, target.offset)
        memory.read_to = (0, "") if memory.history_ends else None
    while not memory.failures:
        piece = await in_thread(read_on, path, permit, Place.of(memory.read_to or target.offset), settled_before)
        if piece.afresh and not matched:
            memory.forget_matches()
        matched |= await _read(definition, piece, look)
        if piece.missing and not matched:
            raise FileNotFoundError(path)
        if piece.is_last:
            return


def _end_of_history(path: str, permit: Permit, mark: Mark | None) -> int:
    try:
        info = os.stat(path)
    except OSError:
        return 0
    if not mark:
        return info.st_size
    piece = read_on(path, permit, Place.of(mark), math.inf)
    return piece.start if piece.place.inode == info.st_ino else 0


async def _read(definition: Definition, piece: Piece, look: Look[L]) -> bool:
    """Note what the piece says, and move on to the end of it or of its last failure. Whether anything matched."""
    memory, place, matched = look.memory, piece.place, False
    old = max(0, memory.history_ends - piece.start)
    for is_history, data in ((True, piece.data[:old]), (False, piece.data[old:])):
        if not data:
            continue
        found = await read_content(
            _lines(data, piece.codec), partial(log_lines.find, definition, is_history=is_history)
        )
        if found.failures:
            # What follows is left for the next occurrence of a repeating monitor.
            ends = islice((end for end in piece.line_ends() if end > old), found.lines_read - 1, None)
            place = piece.place_after(next(ends, len(piece.data)))
        if found.failures or not piece.doubtful:
            memory.note(found, look.context.secrets.redact)
            matched |= bool(found.value)
    memory.read_to = place.mark
    return matched


def _judge_matches(definition: Definition, memory: LogMemory) -> Observation:
    states = definition.states or NO_STATES
    # Without a progress pattern, a log that grows is moving. No line shows that its writer is still alive.
    moved = f"{Place.of(memory.read_to).offset} bytes"
    seen = classify_match(definition, memory.value).changed(transport="read", progress=moved, running=False)
    if seen.classification == "success":
        seen = seen.changed(result=view(memory.result) if memory.result else memory.line)
    elif seen.classification in TERMINAL and memory.line:
        more = f" Then {count(memory.failures - 1, 'more such line')}." if memory.failures > 1 else ""
        seen = seen.changed(detail=f"The line: {quote(memory.line, 300)}.{more}")
    return with_progress(seen, states.progress, memory.progress) if states.progress and memory.progress else seen
