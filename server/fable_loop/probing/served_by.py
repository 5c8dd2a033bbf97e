"""Ready or died: any probe, beside the job or process that is meant to answer it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from fable_loop.admission.policy import Admission
from fable_loop.config.sandbox import current_sandbox
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, FailedJob, Subject
from fable_loop.core.observation import LookFailed, Observation
from fable_loop.core.permit import Permit
from fable_loop.core.targets.base import Target
from fable_loop.core.targets.job import ServedBy
from fable_loop.probing import logfile, ports, process, process_tree
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.job import WatchedJob, until
from fable_loop.probing.look import Look
from fable_loop.probing.tasks import background_tasks
from fable_loop.probing.tcp import TcpProbe
from fable_loop.probing.watching import first_of

# A container's port is held by its engine, and not by the command that runs it.
_CONTAINER_TOOL = re.compile(r"docker|podman|nerdctl|rootless|slirp|pasta|gvproxy|vpnkit|lima|orbstack", re.IGNORECASE)
_FORWARDER = re.compile(r"(?:auto)?ssh|socat|kubectl|oc|.*(?:proxy|tunnel|forward).*", re.IGNORECASE)


def admit_server(server: ServedBy, admission: Admission) -> ServedBy:
    admission.check_remote("allow_files", "watch jobs or processes")
    if not server.pid:
        return server
    log = server.log and admission.file(admission.absolute(server.log)).resolved
    try:
        return server.changed(log=log, born=server.born or process.inspect(server.pid)[0])
    except LookFailed as failed:
        raise Refusal(failed.observation.detail) from None


@dataclass
class Served(Probe[Target, Any]):
    inner: Probe[Any, Any]
    server: ServedBy
    _job: WatchedJob | None = None
    # Whether the server's own process has been seen to listen, and whether anything has.
    _listens: bool = False
    _was_open: bool = False

    def __post_init__(self) -> None:
        self.memory_model = self.inner.memory_model
        self._address = self.target.local_address

    def admit(self, admission: Admission) -> tuple[Target, Permit]:
        if self.definition.sample or self.definition.until == "gone":
            raise Refusal("served_by fails the loop when the server ends, so it goes with no sample or until gone.")
        if self.target.is_group:
            raise Refusal(f"Give served_by to each member of {self.target.type} that has a server.")
        return self.inner.admit(admission)

    async def pin(self, context: Context) -> Any:
        job = WatchedJob.find(self.server.job, context).job if self.server.job else None
        if job and job.hidden_ports and self._address and not current_sandbox():
            raise Refusal(
                f"{job.id} runs in a sandbox, whose ports cannot be reached from here. If it was started with --port "
                'or --url, wait with the job probe and "until": "ready"; else for a line of its output.'
            )
        return await self.inner.pin(context)

    def unpinned(self) -> Any:
        return self.inner.unpinned()

    async def next_offset(self, memory: Any, context: Context) -> tuple[int, str] | None:
        return await self.inner.next_offset(memory, context)

    async def look(self, look: Look[Any]) -> Observation:
        if self.server.job and not self._job:
            self._job = WatchedJob.for_look(self.server.job, look.context)
        if death := self._death():
            return await self._after(death, look)

        async def cut_short_by_death() -> None:
            await until(self._death)
            tasks.cancel()

        seen = Observation("pending")
        async with background_tasks() as tasks:
            tasks.start_soon(cut_short_by_death)
            seen = await self._answer(look)
        if death := self._death():
            return await self._after(death, look)
        if seen.classification not in ("success", "pending", "retryable_error"):
            return seen
        if seen.classification == "pending":
            seen = seen.changed(transport=f"{seen.transport}, server running", running=True)
        return self._job.going_on(seen, look.context) if self._job else seen

    async def news(self, memory: Any, context: Context) -> None:
        # Loaded while there is time, as it would be a third of the delay after a crash.
        import fable_loop.diagnosis.packet  # noqa: F401

        await first_of(lambda: self.inner.news(memory, context), lambda: until(self._has_news))

    def subject(self, memory: Any) -> Subject:
        subject, name = self.inner.subject(memory), self.server.describe()
        return replace(subject, label=f"{subject.label} served by {name}", run=f"{subject.run} {name}")

    async def evidence(self, look: Look[Any], output: str) -> Evidence:
        server, context = self.server, look.context
        if server.job:
            log = await WatchedJob.for_look(server.job, context).output()
        else:
            allowed = replace(context.permit, granted=True, resolved=server.log or "")
            log = await logfile.ending_of(server.log, allowed) if server.log else ""
        evidence = await self.inner.evidence(look, output)
        own = (FailedJob(server.describe(), log=log),) if log else ()
        return replace(evidence, jobs=(*own, *evidence.jobs), history=(*evidence.history, *self._other_ports()))

    def has_died(self, context: Context) -> Observation | None:
        """Of a server whose answer was a success. A file that a job made outlives the job."""
        if self._address and self.server.job:
            self._job = WatchedJob.for_look(self.server.job, context)
        return self._death() if self._address else None

    def _other_ports(self) -> Iterator[str]:
        """Many dev servers move on to the next port."""
        held = {port for each in self._processes() for port in ports.listening_ports(each) or ()}
        if self._address and held and self._address[1] not in held:
            yield f"It is running, and listens on port {', '.join(map(str, sorted(held)[:5]))} instead."

    def _has_news(self) -> bool:
        opened = self._address and not self._was_open and ports.accepts(*self._address)
        self._was_open |= bool(opened)
        return bool(opened or self._death())

    def _death(self) -> Observation | None:
        """Its classification is that of the server's own ending: unknown for a process, whose status nobody has."""
        server = self.server
        if self._job:
            status, ending = self._job.status(as_server=bool(self._address))
            return None if status == "running" else self._job.verdict(status, ending, "The job")
        if server.job or (server.pid and process.is_running(server.pid, server.born)):
            return None
        how = "has ended" if server.born else "was not running when the loop was defined"
        return Observation("unknown", "ended", "ended", f"Process {server.pid} {how}.")

    async def _after(self, death: Observation, look: Look[Any]) -> Observation:
        if death.stop or death.classification == "cancelled":
            return death
        # What it left behind, such as a file, still counts. A port that answers now is not its own.
        if death.classification != "terminal_failure" and not (self._address or self.definition.hold_for):
            seen = await self.inner.look(look)
            if seen.classification == "success":
                return seen.noting(death.detail)
        detail = f"{death.detail} It ended before the wait did."
        if death.classification == "success" and self._address:
            detail += (
                " Nothing that it started is still running. If it hands the server to another program, wait without it."
            )
        return death.changed(classification="terminal_failure", detail=detail)

    async def _answer(self, look: Look[Any]) -> Observation:
        """The inner probe's, unless it comes from a port that something else holds."""
        seen = await self._quick_look(look)
        if not self._address or not seen.reached or self._listens:
            return seen
        port, tree = self._address[1], self._processes()
        listens = ports.listens(port, tree)
        if listens and not any(_FORWARDER.fullmatch(ports.name_of(each)) or _is_container_tool(each) for each in tree):
            self._listens = True
            return seen
        holder = None if listens else ports.holder_of(port)
        if listens or self._may_be_its_own(tree, holder, hidden=listens is None):
            return await self.inner.look(look) if isinstance(self.inner, TcpProbe) else seen
        if not ports.accepts(*self._address):
            return Observation("pending", "closed", seen.transport)
        detail = (
            f"Port {port} is held by {ports.describe(holder)}, which is no part of {self.server.describe()}, "
            "so its answer does not count. Stop that process, or use another port."
        )
        return Observation("terminal_failure", "held by another process", seen.transport, detail)

    async def _quick_look(self, look: Look[Any]) -> Observation:
        """Without waiting for a hang-up, which only a forwarder's port needs."""
        if not isinstance(self.inner, TcpProbe) or not self._address:
            return await self.inner.look(look)
        (quick := TcpProbe(self.definition)).linger = 0.0
        return await quick.look(look)

    def _processes(self) -> set[psutil.Process]:
        with suppress(psutil.Error):
            if self.server.pid and not self._death():
                return process_tree.with_descendants([psutil.Process(self.server.pid)])
        return process_tree.of_job(self.server.job) if self.server.job else set()

    def _may_be_its_own(self, tree: set[psutil.Process], holder: psutil.Process | None, *, hidden: bool) -> bool:
        """Though none of its processes is seen to listen. With `hidden`, some of them cannot be seen."""
        was_free = bool(self._job and self._address and self._job.job.free_port == self._address[1])
        if holder and not _is_container_tool(holder):
            return False
        return was_free or any(map(_is_container_tool, tree)) or (hidden and not holder)


def _is_container_tool(process: psutil.Process) -> bool:
    return bool(_CONTAINER_TOOL.search(ports.name_of(process)))
