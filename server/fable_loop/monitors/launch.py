"""Starting and stopping the detached worker. Light to import: every command checks on it."""

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from fable_loop.config.paths import Paths
from fable_loop.config.sandbox import current_sandbox
from fable_loop.core.errors import Refusal
from fable_loop.store.shared import Shared
from fable_loop.store.store import Store
from fable_loop.store.worker_lease import WorkerLease

# Held from a worker's launch until it has the lease, so that commands run together launch only one.
STARTING, START_SECONDS = "worker is starting", 15.0
_LONGEST_LOG = 2**20


def log_path(paths: Paths) -> Path:
    return paths.state / "worker.log"


def worker_command(paths: Paths, *, resident: bool) -> list[str]:
    # -P keeps the working folder out of the import path.
    mode = "resident" if resident else "detached"
    return [sys.executable, "-P", "-m", "fable_loop.monitors", mode, str(paths.state), str(paths.config)]


def is_confined(paths: Paths) -> bool:
    """In a sandbox that would kill a worker, or keep it from the user's store."""
    return bool(paths.read_only_state or ((sandbox := current_sandbox()) and sandbox.kills_detached))


def ensure_worker(store: Store, paths: Paths, environ: Mapping[str, str], machine: str | None = None) -> None:
    """Launch one, unless a worker of this release or a newer one is running or on its way."""
    if is_confined(paths):
        return
    holder = store.worker_lease.serving(machine)
    if (holder and holder.outranks(resident=False)) or not launch_claims(store).claim(STARTING, START_SECONDS):
        return
    try:
        _launch(paths, environ)
    except OSError:
        store.shared.drop(STARTING)
        raise


def launch_claims(store: Store) -> Shared:
    """On the wall clock, which all processes have in common."""
    return Shared(store.database, store.clock.wall)


def start_worker(store: Store, paths: Paths) -> None:
    """Returns once it runs."""
    try:
        ensure_worker(store, paths, os.environ, store.database.machine)
    except OSError as error:
        raise Refusal(f"The worker cannot be started: {error}.") from None
    if not _comes_to_be(store.worker_lease, alive=True):
        raise Refusal(f"The worker did not start. {log_path(paths)} may say why.")


def stop_worker(store: Store) -> bool:
    """Returns once it has stopped, and says whether one was running."""
    lease = store.worker_lease
    if launch_claims(store).get(STARTING):
        _comes_to_be(lease, alive=True)
    holder = lease.holder()
    if not holder or not holder.alive:
        return False
    lease.ask_to_stop()
    if not _comes_to_be(lease, alive=False):
        raise Refusal(f"The worker (process {holder.pid}) was asked to stop, and has not yet.")
    return True


def _comes_to_be(lease: WorkerLease, *, alive: bool) -> bool:
    give_up_at = time.monotonic() + START_SECONDS
    while time.monotonic() < give_up_at:
        holder = lease.holder()
        if bool(holder and (holder.outranks(resident=False) if alive else holder.alive)) == alive:
            return True
        time.sleep(0.05)
    return False


def _launch(paths: Paths, environ: Mapping[str, str]) -> None:
    import subprocess

    log = log_path(paths)
    mode = "wb" if log.exists() and log.stat().st_size > _LONGEST_LOG else "ab"
    with open(log, mode, opener=lambda name, flags: os.open(name, flags, 0o600)) as output:

        def start(flags: int = 0) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                worker_command(paths, resident=False),
                cwd=paths.state,
                env={name: value for name, value in environ.items() if name not in ("PWD", "OLDPWD")},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=flags,
            )

        if sys.platform == "win32":
            apart = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            try:
                start(apart | subprocess.CREATE_BREAKAWAY_FROM_JOB)
            except PermissionError:
                # The client's job object does not let its processes leave.
                start(apart)
        else:
            # It forks again and exits at once, so that no client finds the worker among its descendants.
            start().wait()
