"""How a job ended, or what it has printed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import anyio
import anyio.lowlevel

from fable_loop.admission.policy import Admission
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.jobs import LOST, Ending, Job, Status
from fable_loop.core.observation import Classification, LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.job import JobTarget
from fable_loop.core.text import one_line, quote
from fable_loop.probing import logfile
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look
from fable_loop.store.job_folder import JobFolder, Jobs

_MEANINGS: dict[Status, Classification] = {"succeeded": "success", "failed": "terminal_failure", "stopped": "cancelled"}
# No event tells of a lock let go or a port opened in another sandbox, and asking takes microseconds.
_GLANCE = 0.01
_DIAGNOSED = 2**20
_GAP = "The middle of its long output was dropped unread, and may have held a line that decides."


class JobMemory(logfile.LogMemory):
    # The part of the output that is being read.
    part: int = 0
    # Some of it was dropped before it was read.
    has_gap: bool = False


async def until(holds: Callable[[], object]) -> None:
    while not holds():
        await anyio.sleep(_GLANCE)


@dataclass(frozen=True)
class WatchedJob:
    folder: JobFolder
    job: Job

    @classmethod
    def find(cls, job_id: str, context: Context) -> "WatchedJob":
        return cls(*Jobs(context.state, context.project).find(job_id))

    @classmethod
    def for_look(cls, job_id: str, context: Context) -> "WatchedJob":
        try:
            return cls.find(job_id, context)
        except Refusal:
            raise LookFailed(probe_error(f"The folder of {job_id} has been deleted.", "no such job")) from None

    def status(self, *, as_server: bool) -> tuple[Status, Ending | None]:
        """A server that puts itself in the background runs on after its command has succeeded."""
        status, ending = self.folder.status()
        return (
            ("running", None)
            if as_server and status == "succeeded" and self.folder.is_supervised()
            else (status, ending)
        )

    def verdict(self, status: Status, ending: Ending | None, subject: str = "It") -> Observation:
        """Of a job that no longer runs."""
        if not ending:
            return Observation("unknown", "lost", "lost", LOST, stop="ended")
        detail = f"{subject} {ending.sentence} after {show_duration(max(0.0, ending.at - self.job.started_at))}."
        return Observation(_MEANINGS[status], ending.words, "ended", detail)

    def last_line(self, context: Context) -> str:
        lines = context.secrets.redact(self.folder.output(2**13)).splitlines()
        return one_line(next((line for line in reversed(lines) if any(map(str.isalnum, line))), ""))

    def going_on(self, seen: Observation, context: Context) -> Observation:
        """Says that the end of the wait is not the end of the job."""
        stop = f"`fable-loop stop {self.job.id}`"
        if seen.classification == "success":
            note = f"It keeps running until {stop}."
        else:
            note = f"A timeout ends only the wait: the job runs on until it exits, or {stop}."
            note += f" Its last line: {quote(line)}." if (line := self.last_line(context)) else ""
        return seen.noting(note).changed(running=True)

    async def output(self) -> str:
        return await logfile.in_thread(self.folder.output, _DIAGNOSED)


class JobProbe(Probe[JobTarget, JobMemory]):
    target_model = JobTarget
    memory_model = JobMemory
    _watched: WatchedJob | None = None
    # At the last look.
    _signs_seen: object = None
    _last: Classification = "pending"

    def admit(self, admission: Admission) -> tuple[JobTarget, Permit]:
        admission.check_remote("allow_files", "watch jobs")
        states = self.definition.states
        if states and (not states.pattern or self.definition.until):
            raise Refusal("A job's states are a pattern for its output, with no until. For its exit status, give none.")
        return self.target, admission.permit("a job's status and output are only read")

    async def pin(self, context: Context) -> JobTarget:
        watched = WatchedJob.find(self.target.job, context)
        if self.definition.until and not watched.job.awaits_ready:
            raise Refusal(f"{watched.job.id} was started without --port, --url or --pattern, so nothing says ready.")
        target = self.target.changed(
            command=one_line(watched.job.command, 80), kind=watched.job.key, part=0, offset=None
        )
        if target.since != "now" or not (parts := watched.folder.parts()):
            return target
        path = str(watched.folder.part(parts[-1]))
        offset = await logfile.starting_point(self.definition, target, path, _allowed(path, context))
        return target.changed(part=parts[-1], offset=offset)

    async def look(self, look: Look[JobMemory]) -> Observation:
        await look.charge()
        watched = self._watched = self._watched or WatchedJob.for_look(self.target.job, look.context)
        self._signs_seen = self._signs(watched.folder)
        # The status first: a job that has ended has then written everything.
        status, ending = self._status(watched)
        seen = await self._awaited(watched.folder, look, final=status != "running")
        self._last = seen.classification
        if status == "running":
            age = max(0.0, look.now() - watched.job.started_at)
            return watched.going_on(seen.changed(transport="running", absent=False, age=age), look.context)
        verdict = watched.verdict(status, ending)
        if status != "succeeded":
            return verdict
        if not (self.definition.states or self.definition.until):
            return verdict.changed(result=watched.last_line(look.context))
        if seen.classification == "pending" and look.memory.has_gap:
            return verdict.noting(_GAP).changed(classification="unknown", stop="unknown_state")
        if seen.stop:
            return seen
        if seen.classification in ("pending", "unknown") or self.definition.hold_for or self.definition.until:
            was_seen = seen.classification == "success"
            detail = f"{verdict.detail} {'So its success did not last' if was_seen else 'It never showed success'}."
            return verdict.changed(classification="terminal_failure", detail=detail)
        return seen.noting(verdict.detail).changed(transport="ended")

    async def news(self, memory: JobMemory, context: Context) -> None:
        watched = self._watched or WatchedJob.find(self.target.job, context)
        folder = watched.folder
        ahead = Look.ahead(context, memory)
        signs = self._signs_seen
        # The loop itself must read each part before it is dropped.
        while self._status(watched)[0] == "running" and ahead.memory.part == memory.part:
            before, signs = signs, self._signs(folder)
            if signs != before and (await self._awaited(folder, ahead, final=False)).classification != self._last:
                return
            await anyio.sleep(_GLANCE)

    def subject(self, memory: JobMemory) -> Subject:
        target, awaited = self.target, self.definition.states and self.definition.states.pattern
        return Subject(target.describe(), scope=f"{target.kind} {awaited}", run=target.key)

    async def evidence(self, look: Look[JobMemory], output: str) -> Evidence:
        return await super().evidence(look, await WatchedJob.for_look(self.target.job, look.context).output())

    def _status(self, watched: WatchedJob) -> tuple[Status, Ending | None]:
        awaits_ready = watched.job.awaits_ready and bool(self.definition.states or self.definition.until)
        return watched.status(as_server=awaits_ready)

    def _signs(self, folder: JobFolder) -> object:
        """It differs when what is awaited might."""
        return folder.output_end() if self.definition.states else self.definition.until and folder.is_ready()

    async def _awaited(self, folder: JobFolder, look: Look[JobMemory], *, final: bool) -> Observation:
        if self.definition.until and folder.is_ready():
            return Observation("success", "ready", detail="The command that started it saw it ready.")
        seen = Observation("pending", "running")
        # No line of it is from an earlier run.
        memory, target, parts = look.memory, self.target.changed(since=None), folder.parts()
        for part in parts if self.definition.states else ():
            if part < (reading := max(memory.part, target.part)):
                continue
            if part > reading:
                memory.has_gap |= part > reading + 1 or reading not in parts
                memory.part, memory.read_to = part, (0, "")
            path = str(folder.part(part))
            allowed: Look[Any] = replace(look, context=_allowed(path, look.context))
            with suppress(*logfile.MISSING):
                seen = await logfile.judge_file(self.definition, target, path, allowed, final=final or part < parts[-1])
        states = self.definition.states
        if memory.has_gap and seen.classification == "success" and states and states.failure:
            return Observation("unknown", seen.state, detail=_GAP, stop="unknown_state")
        if memory.has_gap and seen.classification == "pending":
            seen = seen.noting(_GAP)
        return seen if states and states.progress else seen.changed(progress=f"{folder.output_end()} bytes")


def _allowed(path: str, context: Context) -> Context:
    """Our own file needs no grant, though it is in a hidden folder. Where a link to another leads still does."""
    return replace(context, permit=replace(context.permit, granted=True, resolved=path))
