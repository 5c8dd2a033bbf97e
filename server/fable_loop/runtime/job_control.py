"""Starting and stopping a job. Only the command line does either, so the agent's own permissions and sandbox apply."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from fable_loop.admission.secrets import Secrets
from fable_loop.config.sandbox import current_sandbox
from fable_loop.core.errors import FableLoopError, Refusal
from fable_loop.core.jobs import Job
from fable_loop.core.text import digest, one_line, quote
from fable_loop.probing import ports, process_tree
from fable_loop.store.job_folder import JobFolder, Jobs, take_lock

# Between SIGTERM and SIGKILL.
GRACE = 5.0
_GLANCE = 0.02


@dataclass
class Launch:
    """A job that is on record but does not run yet, so that a wait on it can still be refused."""

    folder: JobFolder
    job: Job
    argv: Sequence[str]
    # None once the supervisor has it, or if an earlier `start` made this job.
    lock: int | None
    is_repeat: bool = False

    def run(self) -> None:
        if self.lock is None:
            return
        self.job = replace(self.job, started_at=time.time())
        self.folder.describe(self.job)
        # Through a pipe, Python would hold back the line that says that it is ready.
        environ = {"PYTHONUNBUFFERED": "1", **os.environ, "PWD": self.job.cwd, process_tree.JOB_VARIABLE: self.job.id}
        supervisor = subprocess.run(
            [sys.executable, "-P", "-m", "fable_loop.runtime.supervisor", str(self.folder.path)],
            cwd=self.job.cwd,
            env=environ,
            input=json.dumps({"argv": self.argv, "environ": environ}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            pass_fds=[self.lock],
            start_new_session=True,
        )
        if trouble := supervisor.stdout.strip():
            needs_shell = any(mark in self.argv[0] for mark in " =")
            hint = " There is no shell: for one, put sh -c before it." if needs_shell else ""
            raise Refusal(f"Cannot run {quote(self.argv[0], 80)}: {one_line(trouble.splitlines()[-1])}.{hint}")
        os.close(self.lock)
        self.lock = None

    def discard_unless_run(self) -> None:
        if self.lock is not None:
            self.folder.remove()
            os.close(self.lock)


def prepare(jobs: Jobs, root: Path, argv: Sequence[str], *, awaits_ready: bool, port: int) -> Launch:
    """The job that already runs this command in this folder, or else a new one under `root`."""
    cwd = os.path.realpath(jobs.project)
    if not os.path.isdir(cwd):
        raise Refusal(f"{quote(cwd)} is not a folder.")
    key = digest(json.dumps([cwd, *argv]))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(root / "lock", "a") as turn:
        take_lock(turn.fileno(), wait=True)
        if twin := _running_twin(jobs, key):
            return Launch(*twin, argv, None, is_repeat=True)
        if port:
            _refuse_if_held(port)
        command = one_line(shlex.join(Secrets(os.environ).redact_command(argv)), 300)
        hidden = bool((sandbox := current_sandbox()) and sandbox.hides_ports)
        job = Job(f"job_{os.urandom(6).hex()}", command, cwd, key, time.time(), awaits_ready, port, hidden)
        folder = JobFolder(root / job.id)
        return Launch(folder, job, argv, folder.create(job))


def _running_twin(jobs: Jobs, key: str) -> tuple[JobFolder, Job] | None:
    for folder in jobs.folders():
        if folder.has_ending() or not (job := folder.job()) or job.key != key:
            continue
        if folder.is_supervised():
            return folder, job
        if process_tree.of_job(job.id):
            raise Refusal(
                f"This command is still running here as {job.id}, which has lost its supervisor. "
                f"End it first: `fable-loop stop {job.id}`."
            )
    return None


def _refuse_if_held(port: int) -> None:
    if not ports.accepts("localhost", port):
        return
    raise Refusal(
        f"Port {port} is already held by {ports.describe(ports.holder_of(port))}, so an answer there "
        "would not come from this command. Use that server, or stop it, or choose another port."
    )


def stop(folder: JobFolder, job: Job) -> bool:
    """Returns once its processes have gone, and says whether there were any."""
    if not folder.is_supervised():
        return end_processes(lambda: process_tree.of_job(job.id))
    # Through a file, as the supervisor may be in a sandbox, where process ids mean something else.
    folder.ask_to_stop()
    give_up_at = time.monotonic() + 3 * GRACE
    while folder.is_supervised():
        if time.monotonic() > give_up_at:
            raise FableLoopError(f"The supervisor of {job.id} was asked to stop it, and has not answered.")
        time.sleep(_GLANCE)
    return True


def end_processes(find: Callable[[], set[psutil.Process]], pause: Callable[[float], object] = time.sleep) -> bool:
    """Gently, then by force, and whether there were any."""
    found = False
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        give_up_at = time.monotonic() + GRACE
        # Again when those have gone, since one may have started another meanwhile.
        while time.monotonic() < give_up_at and (alive := set(filter(process_tree.is_running, find()))):
            found = True
            # Parents first, or a shell would see its child end, and go on before it was told to stop.
            for process in sorted(alive, key=lambda each: each.pid):
                process_tree.send(process, number)
            while time.monotonic() < give_up_at and any(map(process_tree.is_running, alive)):
                pause(_GLANCE)
    return found
