"""Whether a process has ended, and what its log says. Its exit status is known only to its parent."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import anyio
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
from fable_loop.probing.file import until_it_differs
from fable_loop.probing.look import Look
from fable_loop.probing.watching import first_of, process_ended

# When a process started, by the clock and since boot.
Born = tuple[float, float]
_SAME_START = 0.005
_RUNNING = Observation("pending", "running", "running", running=True)
_CHILDREN_KEPT, _CHILDREN_NAMED, _LOOKS_PER_CENSUS = 50, 3, 32


class ProcessMemory(logfile.LogMemory):
    # Noted while it runs, since nothing links them to it afterwards.
    children: dict[int, Born] = {}
    group: int | None = None


@dataclass
class ProcessProbe(Probe[ProcessTarget, ProcessMemory]):
    target_model = ProcessTarget
    memory_model = ProcessMemory

    _last: Observation = _RUNNING
    _looks: int = 0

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
            born, _ = inspect(target.pid)
        except LookFailed as failed:
            raise Refusal(failed.observation.detail) from None
        return target.changed(born=born, offset=offset)

    async def look(self, look: Look[ProcessMemory]) -> Observation:
        await look.charge()
        running = is_running(self.target.pid, self.target.born)
        # Read the log second: a process that has ended has then written everything.
        seen = await self._judge_log(look, final=not running)
        if running:
            self._looks += 1
            # Finding children means going through every process, so it is done ever less often.
            if self._looks.bit_count() == 1 or not self._looks % _LOOKS_PER_CENSUS:
                await logfile.in_thread(_note_family, self.target.pid, look.memory)
            self._last = seen.changed(transport="running", absent=False, running=True)
        else:
            left = await logfile.in_thread(_left_running, self.target, look.memory)
            self._last = self._after_the_end(seen, left).changed(transport="ended", running=False)
        return self._last

    async def news(self, memory: ProcessMemory, context: Context) -> None:
        if not self._last.running:
            await anyio.sleep_forever()
        waits = [partial(process_ended, self.target.pid)]
        if self.definition.states and (log := self.target.log):
            waits.append(partial(until_it_differs, log, self._judge_log, self._last, memory, context))
        await first_of(*waits)

    async def _judge_log(self, look: Look[ProcessMemory], *, final: bool = False) -> Observation:
        if not (self.definition.states and (log := self.target.log)):
            return _RUNNING
        try:
            return await logfile.judge_file(self.definition, self.target, log, look, final=final)
        except logfile.MISSING:
            return Observation("pending", "running, no log yet", detail=f"There is no log {quote(log)}.")

    def _after_the_end(self, seen: Observation, left_running: str) -> Observation:
        definition, target = self.definition, self.target
        ended = "It has ended" if target.born else f"There was no process {target.pid} when the wait was defined"
        ended = f"{ended}; its exit status is unknown. {left_running}".strip()
        if seen.classification == "success" and definition.hold_for:
            return Observation("terminal_failure", "ended", detail="It ended before its success had lasted.")
        if seen.classification == "success":
            return seen.changed(detail=f"Its log showed {quote(seen.state, 80)}. {ended}")
        if seen.classification not in ("pending", "unknown"):
            return seen
        if definition.until:
            return Observation("success", "ended", detail=ended, absent=True)
        why = "If its ending is all that you wait for, set until to gone. `fable-loop start` keeps the exit status."
        if definition.states:
            why = seen.detail or "Its log showed neither success nor failure."
        return Observation("unknown", "ended", detail=f"{ended} {why}", stop="ended")

    async def evidence(self, look: Look[ProcessMemory], output: str) -> Evidence:
        log = self.target.log
        return await super().evidence(look, await logfile.ending_of(log, look.context.permit) if log else "")


def inspect(pid: int) -> tuple[Born | None, bool]:
    """When it started, if it is there at all, and whether it still runs."""
    try:
        process = psutil.Process(pid)
        started = process.create_time()
        return (started, started - psutil.boot_time()), process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return None, False
    except psutil.AccessDenied:
        raise LookFailed(probe_error(f"Permission to look at process {pid} was denied.", "denied")) from None


def is_running(pid: int, born: Born | None) -> bool:
    """That very process, and not a later one with its id."""
    found, running = inspect(pid) if born else (None, False)
    # Setting the clock moves one of the two start times; which one depends on the system.
    return running and any(abs(a - b) < _SAME_START for a, b in zip(found or (), born or (), strict=False))


def _group_of(pid: int) -> int | None:
    if sys.platform != "win32":
        with suppress(OSError):
            return os.getpgid(pid)
    return None


def _note_family(pid: int, memory: ProcessMemory) -> None:
    with suppress(psutil.Error, LookFailed):
        alive = [child for child, born in memory.children.items() if is_running(child, born)]
        children = dict.fromkeys([*alive, *(child.pid for child in psutil.Process(pid).children(recursive=True))])
        births = ((child, inspect(child)[0]) for child in list(children)[:_CHILDREN_KEPT])
        memory.children, memory.group = {child: born for child, born in births if born}, _group_of(pid)


def _left_running(target: ProcessTarget, memory: ProcessMemory) -> str:
    """Names the processes that work on after a wrapper has gone."""
    named = []
    for pid in psutil.pids():
        with suppress(psutil.Error, LookFailed):
            if is_running(pid, memory.children.get(pid)):
                named.append(f"its child {pid} ({quote(psutil.Process(pid).name(), 30)})")
            elif _may_be_child(pid, target, memory.group):
                named.append(f"{pid} ({quote(psutil.Process(pid).name(), 30)}), which may be its child")
    more = f"; and {len(named) - _CHILDREN_NAMED} more" if named[_CHILDREN_NAMED:] else ""
    return f"Still running: {'; '.join(named[:_CHILDREN_NAMED])}{more}." if named else ""


def _may_be_child(pid: int, target: ProcessTarget, group: int | None) -> bool:
    """One that was started between two looks: it is an orphan in the process's group, or it writes to the log."""
    born, running = inspect(pid)
    if not (born and running) or pid == os.getpid() or (target.born and born[1] < target.born[1] - _SAME_START):
        return False
    process, its_group = psutil.Process(pid), _group_of(pid)
    if its_group and its_group == (group or target.pid) and _group_of(process.ppid()) != its_group != pid:
        return True
    log = target.log and os.path.realpath(target.log)
    return bool(log) and any(file.path == log and getattr(file, "mode", "") != "r" for file in process.open_files())
