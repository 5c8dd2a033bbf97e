"""Whether a file exists, has changed, or says what the states ask for."""

import asyncio
import os
import stat

from fable_loop.core.classify import MAX_BODY
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import Observation, probe_error
from fable_loop.core.targets.plain import FileTarget
from fable_loop.core.text import digest, quote
from fable_loop.probes import logfile
from fable_loop.probes.base import Memory, Probe
from fable_loop.probes.look import Look, Surroundings


class FileProbe(Probe[FileTarget]):
    async def pin(self, around: Surroundings) -> FileTarget:
        target = self.target
        return target.changed(offset=await logfile.starting_point(self.definition, target, target.path, around))

    async def look(self, look: Look) -> Observation:
        await look.charge()
        target, until = self.target, self.definition.until
        try:
            if self.definition.states:
                return await logfile.judge_file(self.definition, target, target.path, look, final=False)
            info = await asyncio.to_thread(os.stat, target.path)
            if until == "changed" and stat.S_ISREG(info.st_mode) and info.st_size <= MAX_BODY:
                return await logfile.judge_file(self.definition, target, target.path, look, final=False)
        except logfile.MISSING:
            # Whatever appears next is a new file.
            look.memory.clear()
            look.memory["read_to"] = [0, ""]
            return logfile.ABSENT.changed(classification="success") if until == "gone" else logfile.ABSENT
        except OSError as error:
            return probe_error(f"Cannot look at {quote(target.path)}: {error.strerror}.", "not read")
        version = logfile.version_of(info)
        if target.offset == version:
            return Observation("pending", "not written since the start", "found")
        return Observation("pending" if until else "success", "present", "found", fingerprint=digest(str(version)))

    def subject(self, memory: Memory) -> Subject:
        target = self.target
        # Read from the start, the line may be the very one that an earlier loop found.
        place = "" if target.since == "start" else memory.get("read_to")
        return Subject(target.describe(), scope=target.family, run=f"{target.key} {place}")

    async def evidence(self, look: Look, output: str) -> Evidence:
        ending = await logfile.ending_of(self.target.path, look.around.permit) if self.definition.states else ""
        return await super().evidence(look, ending)


PROBE = FileProbe
