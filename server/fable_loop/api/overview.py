"""What needs only the store. It is apart from the service, so that these commands start quickly."""

import os
from contextlib import closing, suppress
from pathlib import Path

from fable_loop.api import jobs
from fable_loop.config.paths import Paths
from fable_loop.core.errors import FableLoopError
from fable_loop.core.permit import LOCAL
from fable_loop.core.types import Json
from fable_loop.monitors import launch
from fable_loop.monitors.overview import overview, revive_worker, worker_health
from fable_loop.store.job_folder import Jobs
from fable_loop.store.listing import list_loops
from fable_loop.store.opening import database_url, open_database
from fable_loop.store.store import Store

_WORKER_CHECK = 5.0


def open_store(paths: Paths) -> Store:
    return Store(open_database(paths, os.environ))


def everything(store: Store, paths: Paths, project: Path, *, person: int) -> Json:
    """All that `list_loops` shows. The news in it is marked as read."""
    # Look first, so that a worker that had died is reported and not only replaced.
    monitors = overview(store, paths, person=person, mark_read=True)
    revive_worker(store, paths)
    own_jobs = jobs.listing(Jobs.of(paths, project)) if person == LOCAL else []
    return {**list_loops(store.database, store.clock.wall(), person=person), "jobs": own_jobs, **monitors}


def listing() -> Json:
    with closing(open_store(paths := Paths.of_user())) as store:
        return everything(store, paths, Path.cwd(), person=LOCAL)


def revive(*, unless_stopped: bool = False) -> None:
    """Restart the worker if monitors need it. A store that is broken is reported by whatever uses it next."""
    paths = Paths.of_user()
    with suppress(FableLoopError, OSError):
        if database_url(os.environ) or paths.store.exists():
            with closing(open_store(paths)) as store:
                revive_worker(store, paths, unless_stopped=unless_stopped)


async def keep_worker_alive() -> None:
    """For as long as a server runs. It does not undo a later `worker stop`."""
    import anyio

    revive()
    while True:
        await anyio.sleep(_WORKER_CHECK)
        if database_url(os.environ):
            # Connecting can take seconds.
            await anyio.to_thread.run_sync(lambda: revive(unless_stopped=True), abandon_on_cancel=True)
        else:
            revive(unless_stopped=True)


def worker_status() -> Json:
    with closing(open_store(paths := Paths.of_user())) as store:
        return worker_health(store, paths, person=LOCAL)


def start_worker() -> None:
    with closing(open_store(paths := Paths.of_user())) as store:
        launch.start_worker(store, paths)


def stop_worker() -> bool:
    with closing(open_store(Paths.of_user())) as store:
        return launch.stop_worker(store)
