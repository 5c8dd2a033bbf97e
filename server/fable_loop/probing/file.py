"""Whether a file, or those that a glob matches, exists, has changed, or says what the states ask for."""

import json
import os
import stat
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from fable_loop.admission.policy import Admission
from fable_loop.core.classify import NO_STATES
from fable_loop.core.content import MAX_BODY
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.machine import TERMINAL
from fable_loop.core.observation import LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.local import FileTarget
from fable_loop.core.text import count, digest, one_line, quote
from fable_loop.probing import globs, logfile, presence
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.logfile import ABSENT, UNWRITTEN, LogMemory, in_thread, version_of
from fable_loop.probing.logplace import Mark, Place
from fable_loop.probing.look import Look, M
from fable_loop.probing.renames import RENAMED
from fable_loop.probing.watching import file_changed

MOST_MATCHES, MOST_MATCHES_READ = 10_000, 100
_WORST_FIRST = (*TERMINAL, "unknown", "pending", "success")
Files = dict[str, os.stat_result]


class FileMemory(LogMemory):
    # What was last seen of the files, and since when it has been so. None before the first look.
    still: tuple[str, float] | None = None
    # For a glob: each match, and the one that decided.
    matches: dict[str, LogMemory] = {}
    decided_by: str = ""


async def until_it_differs(
    path: str, judge: Callable[[Look[M]], Awaitable[Observation]], last: Observation, memory: M, context: Context
) -> None:
    """Return when a look would give another answer."""
    ahead = Look.ahead(context, memory)

    async def differs() -> bool:
        try:
            while (seen := await judge(ahead)).look_again_in:
                await anyio.sleep(seen.look_again_in)
        except LookFailed:
            return True
        return (seen.classification, seen.fingerprint) != (last.classification, last.fingerprint)

    await file_changed([path], differs)


@dataclass
class FileProbe(Probe[FileTarget, FileMemory]):
    target_model = FileTarget
    memory_model = FileMemory

    _last: Observation = ABSENT

    def admit(self, admission: Admission) -> tuple[FileTarget, Permit]:
        admission.check_remote("allow_files", "read files")
        path = admission.absolute(self.target.path)
        return self.target.changed(path=path), admission.file(path)

    async def pin(self, context: Context) -> FileTarget:
        try:
            return self.target.changed(offset=await self._starting_point(self._for_matches(context)))
        except LookFailed as failed:
            raise Refusal(failed.observation.detail) from None

    async def _starting_point(self, context: Context) -> Mark | None:
        definition, target = self.definition, self.target
        if definition.states and not self._is_glob:
            return await logfile.starting_point(definition, target, target.path, context)
        if definition.until or not (definition.states or target.since == "now"):
            return None
        files, _ = await in_thread(self._files, context.permit)
        if definition.states:
            marks = {path: await logfile.starting_point(definition, target, path, context) for path in files}
            return 0, json.dumps(marks)
        if self._is_glob:
            return max((info.st_ctime_ns for info in files.values()), default=0), ""
        return version_of(files[target.path]) if files else None

    async def next_offset(self, memory: FileMemory, context: Context) -> Mark | None:
        target = self.target
        if self.definition.until:
            return None
        if not (self.definition.states or NO_STATES).pattern:
            return (await self.pin(context)).offset if target.since == "now" else None
        if self._is_glob:
            return 0, json.dumps(self._marks() | {path: log.read_to for path, log in memory.matches.items()})
        return memory.read_to or target.offset

    async def look(self, look: Look[FileMemory]) -> Observation:
        await look.charge()
        self._last = await self._judge(look)
        return self._last

    async def news(self, memory: FileMemory, context: Context) -> None:
        if not (self.definition.states or self.definition.until):
            await in_thread(RENAMED.watch, os.path.dirname(self.target.path))
        await until_it_differs(self.target.path, self._judge, self._last, memory, context)

    async def _judge(self, look: Look[FileMemory]) -> Observation:
        until = self.definition.until
        try:
            seen = await self._judge_files(replace(look, context=self._for_matches(look.context)))
        except logfile.MISSING:
            seen = ABSENT.changed(classification="success") if until == "gone" else ABSENT
        except OSError as error:
            return probe_error(f"Cannot look at {quote(self.target.path)}: {error.strerror}.", "not read")
        look.memory.still = look.memory.still or ("", 0)
        return seen if until == "changed" else seen.changed(fingerprint="")

    async def _judge_files(self, look: Look[FileMemory]) -> Observation:
        definition, target = self.definition, self.target
        if definition.states and not self._is_glob:
            return await logfile.judge_file(definition, target, target.path, look, final=False)
        files, withheld = await in_thread(self._files, look.context.permit)
        if not files and withheld:
            detail = f"{count(withheld, 'file')} that it matches may not be read without a grant. Name one by its path."
            return Observation("pending", "no match that may be read", "found", detail)
        if not files:
            raise FileNotFoundError(target.path)
        if definition.states:
            return await self._judge_each(files, look)
        if not definition.until:
            return await self._judge_presence(files, look)
        info = files.get(target.path)
        if definition.until == "changed" and info and stat.S_ISREG(info.st_mode) and info.st_size <= MAX_BODY:
            return await logfile.judge_file(definition, target, target.path, look, final=False)
        versions = version_of(info) if info else _versions(files)
        return Observation("pending", "present", "found", fingerprint=digest(str(versions)))

    async def _judge_presence(self, files: Files, look: Look[FileMemory]) -> Observation:
        permit = look.context.permit
        if not (files := {path: info for path, info in files.items() if self._is_new(info)}):
            return UNWRITTEN.changed(transport="found")
        if await in_thread(lambda: any(presence.is_dead_socket(*file, permit) for file in files.items())):
            return Observation("pending", "a socket that nothing listens on", "found", absent=True)
        left = await in_thread(presence.stillness_needed, files, permit) - _still_for(files, look)
        if left > 0.001:
            size, again = sum(info.st_size for info in files.values()), min(left, logfile.SETTLED)
            return Observation("pending", "still being written", "found", progress=f"{size} bytes", look_again_in=again)
        names = f"{count(len(files), 'file')}: {', '.join(map(self._name_of, files))}" if self._is_glob else ""
        return Observation("success", "present", "found", result=one_line(names, 300))

    def _is_new(self, info: os.stat_result) -> bool:
        start = self.target.offset
        return not start or (info.st_ctime_ns > start[0] if self._is_glob else version_of(info) != start)

    async def _judge_each(self, files: Files, look: Look[FileMemory]) -> Observation:
        """The worst of what the matches say. A log without a match, or a file from before the wait, says nothing."""
        memory, marks, said = look.memory, self._marks(), dict[str, Observation]()
        by_pattern = (self.definition.states or NO_STATES).pattern
        # A log that was renamed within the glob is not new.
        places = (*marks.values(), *(log.read_to for log in memory.matches.values())) if by_pattern else ()
        by_inode = {Place.of(mark).inode: mark for mark in places}
        memory.matches = {path: memory.matches.get(path) or LogMemory() for path in files}
        for path, log in memory.matches.items():
            target = self.target.changed(offset=marks.get(path) or by_inode.get(files[path].st_ino))
            with suppress(*logfile.MISSING):
                reading = Look(look.context, log, look.charge, look.started_at, look.deadline, look.previous_at)
                said[path] = await logfile.judge_file(self.definition, target, path, reading, final=False)
        telling = [path for path, seen in said.items() if seen is not UNWRITTEN and not (by_pattern and seen.absent)]
        if not telling:
            return next(iter(said.values()), ABSENT)
        memory.decided_by = min(telling, key=lambda path: _WORST_FIRST.index(said[path].classification))
        seen, name = said[memory.decided_by], quote(self._name_of(memory.decided_by))
        fingerprint = digest(str([said[path].fingerprint for path in telling]))
        detail = f"In {name}, of {count(len(said), 'file')}. {seen.detail}".strip()
        return seen.changed(detail=detail, fingerprint=fingerprint)

    def _files(self, permit: Permit) -> tuple[Files, int]:
        """Those that are there, and how many more a glob matches that may not be read."""
        paths, withheld, files = [self.target.path], 0, Files()
        if self._is_glob:
            limit = MOST_MATCHES_READ if self.definition.states else MOST_MATCHES
            paths, withheld = globs.matches(self.target.path, permit, limit)
        for path in paths:
            with suppress(*logfile.MISSING):
                files[path] = os.stat(path)
        if self.definition.states:
            files = {path: info for path, info in files.items() if stat.S_ISREG(info.st_mode)}
        return files, withheld

    @property
    def _is_glob(self) -> bool:
        return globs.is_glob(self.target.path)

    def _for_matches(self, context: Context) -> Context:
        return replace(context, permit=globs.permit_for_matches(context.permit)) if self._is_glob else context

    def _marks(self) -> dict[str, Mark | None]:
        """A glob's offset holds that of each match."""
        offset = self.target.offset
        marks = json.loads(offset[1]) if offset and offset[1].startswith("{") else {}
        return {path: mark and tuple(mark) for path, mark in marks.items()}

    def _name_of(self, path: str) -> str:
        return os.path.relpath(path, globs.fixed_folder(self.target.path))

    def subject(self, memory: FileMemory) -> Subject:
        target, read_to = self.target, memory.matches.get(memory.decided_by, memory).read_to
        # Read from the start, the line may be the very one that an earlier loop found.
        place = "" if target.since == "start" else read_to and list(read_to)
        return Subject(target.describe(), scope=target.family, run=f"{target.key} {place}")

    async def evidence(self, look: Look[FileMemory], output: str) -> Evidence:
        path, permit = look.memory.decided_by or self.target.path, self._for_matches(look.context).permit
        return await super().evidence(look, await logfile.ending_of(path, permit) if self.definition.states else "")


def _versions(files: Files) -> str:
    return digest(str([(path, version_of(info)) for path, info in files.items()]))


def _still_for(files: Files, look: Look[FileMemory]) -> float:
    now, versions, still = look.now(), _versions(files), look.memory.still
    if not still or still[0] != versions:
        # The files' own time counts only if it fits what we saw, as a network drive has a clock of its own.
        changed = max(max(info.st_ctime, info.st_mtime if os.name == "nt" else 0) for info in files.values())
        fits = changed <= now and (not still or changed >= look.previous_at - 0.1)
        still = look.memory.still = versions, changed if fits else now
    return now - still[1]
