"""All that `list_loops` shows. It is apart from the service so that the command starts quickly."""

from typing import Any

from fable_loop.monitors.overview import overview, revive_worker
from fable_loop.paths import Paths
from fable_loop.store.database import Database
from fable_loop.store.listing import list_loops


def everything(database: Database, paths: Paths, now: float, *, remote: bool) -> dict[str, Any]:
    # Look first, so that a worker that had died is reported and not only replaced.
    monitors = overview(database, paths, now, remote=remote, mark_read=True)
    revive_worker(database, paths, now)
    return {**list_loops(database, now, remote=remote), **monitors}
