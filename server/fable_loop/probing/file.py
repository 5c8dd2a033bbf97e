"""Whether a file exists, has changed, or says what the states ask for."""

import os
import stat

from fable_loop.admission.policy import Admission
from fable_loop.core.classify import MAX_BODY
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.local import FileTarget
from fable_loop.core.text import digest, quote
from fable_loop.probing import logfile
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look


class FileProbe(Probe[FileTarget, logfile.LogMemory]):
    target_model = FileTarget
    memory_model = logfile.LogMemory

    def admit(self, admission: Admission) -> tuple[FileTarget, Permit]:
        admission.check_remote("allow_files", "read files")
        path = admission.absolute(self.target.path)
        return self.target.changed(path=path), admission.file(path)

    async def pin(self, context: Context) -> FileTarget:
        target = self.target
        return target.changed(offset=await logfile.starting_point(self.definition, target, target.path, context))

    async def next_offset(self, memory: logfile.LogMemory, context: Context) -> tuple[int, str] | None:
        if self.definition.until or self.target.since == "start":
            return None
        if self.definition.states and self.definition.states.pattern:
            return memory.read_to or self.target.offset
        return (await self.pin(context)).offset

    async def look(self, look: Look[logfile.LogMemory]) -> Observation:
        await look.charge()
        target, until = self.target, self.definition.until
        try:
            if self.definition.states:
                return await logfile.judge_file(self.definition, target, target.path, look, final=False)
            info = await logfile.in_thread(os.stat, target.path)
            if until == "changed" and stat.S_ISREG(info.st_mode) and info.st_size <= MAX_BODY:
                return await logfile.judge_file(self.definition, target, target.path, look, final=False)
        except logfile.MISSING:
            # Whatever appears next is a new file.
            look.memory.begin_afresh()
            return logfile.ABSENT.changed(classification="success") if until == "gone" else logfile.ABSENT
        except OSError as error:
            return probe_error(f"Cannot look at {quote(target.path)}: {error.strerror}.", "not read")
        version = logfile.version_of(info)
        if target.offset == version:
            return Observation("pending", "not written since the start", "found")
        return Observation("pending" if until else "success", "present", "found", fingerprint=digest(str(version)))

    def subject(self, memory: logfile.LogMemory) -> Subject:
        target = self.target
        # Read from the start, the line may be the very one that an earlier loop found.
        place = "" if target.since == "start" else memory.read_to and list(memory.read_to)
        return Subject(target.describe(), scope=target.family, run=f"{target.key} {place}")

    async def evidence(self, look: Look[logfile.LogMemory], output: str) -> Evidence:
        ending = await logfile.ending_of(self.target.path, look.context.permit) if self.definition.states else ""
        return await super().evidence(look, ending)
