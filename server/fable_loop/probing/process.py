"""Whether a process has ended, and what its log says."""

import psutil

from fable_loop.admission.policy import Admission
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence
from fable_loop.core.observation import LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.local import ProcessTarget
from fable_loop.core.text import quote
from fable_loop.probing import logfile
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look

_SAME_START = 0.005


class ProcessProbe(Probe[ProcessTarget, logfile.LogMemory]):
    target_model = ProcessTarget
    memory_model = logfile.LogMemory

    def admit(self, admission: Admission) -> tuple[ProcessTarget, Permit]:
        admission.check_remote("allow_files", "watch processes")
        if not self.target.log:
            return self.target, admission.permit("a process is only looked at")
        log = admission.absolute(self.target.log)
        return self.target.changed(log=log), admission.file(log)

    async def pin(self, context: Context) -> ProcessTarget:
        target = self.target
        offset = await logfile.starting_point(self.definition, target, target.log, context) if target.log else None
        try:
            born, _ = _inspect(target.pid)
        except LookFailed as failed:
            raise Refusal(failed.observation.detail) from None
        return target.changed(born=born, offset=offset)

    async def look(self, look: Look[logfile.LogMemory]) -> Observation:
        await look.charge()
        target = self.target
        if not target.born:
            return probe_error(f"There was no process {target.pid} when the loop was defined.", "no such process")
        born, running = _inspect(target.pid)
        # Setting the clock moves one of the two start times; which one depends on the system.
        running = running and any(abs(a - b) < _SAME_START for a, b in zip(born or (), target.born, strict=False))
        seen = Observation("pending", "running")
        states = self.definition.states
        if states and target.log:
            # Read the log second: a process that has ended has then written everything.
            try:
                seen = await logfile.judge_file(self.definition, target, target.log, look, final=not running)
            except logfile.MISSING:
                if not running:
                    return probe_error(f"It has ended, and there is no log {quote(target.log)} to judge by.", "ended")
                seen = Observation("pending", "running, no log yet")
        if not running and seen.classification == "success":
            if self.definition.hold_for:
                return Observation("terminal_failure", "ended", "ended", "It ended before its success had lasted.")
            seen = seen.changed(detail=f"Its log showed {quote(seen.state, 80)}. It has ended; exit status unknown.")
        if running or seen.classification not in ("pending", "unknown"):
            return seen.changed(transport="running" if running else "ended", absent=False)
        if states and not self.definition.until:
            return Observation("terminal_failure", "ended", "ended", "It ended, and its log never showed success.")
        return Observation("success", "ended", "ended", "It ended; exit status unknown.")

    async def evidence(self, look: Look[logfile.LogMemory], output: str) -> Evidence:
        log = self.target.log
        return await super().evidence(look, await logfile.ending_of(log, look.context.permit) if log else "")


def _inspect(pid: int) -> tuple[tuple[float, float] | None, bool]:
    """When it started, if it is there at all, and whether it still runs."""
    try:
        process = psutil.Process(pid)
        started = process.create_time()
        return (started, started - psutil.boot_time()), process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return None, False
    except psutil.AccessDenied:
        raise LookFailed(probe_error(f"Permission to look at process {pid} was denied.", "denied")) from None
