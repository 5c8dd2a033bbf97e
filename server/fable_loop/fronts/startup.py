"""What every front does first."""

from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fable_loop.errors import FableLoopError
from fable_loop.paths import Paths

if TYPE_CHECKING:
    from fable_loop.service import Service


def open_service(*, remote: bool = False) -> "Service":
    from fable_loop.service import Service
    from fable_loop.world import World

    return Service(World(Paths.of_user()), Path.cwd(), remote)


def revive() -> None:
    """Restart the worker if monitors need it. A store that is broken is reported by whatever uses it next."""
    paths = Paths.of_user()
    with suppress(FableLoopError, OSError):
        if paths.store.exists():
            from fable_loop.monitors.overview import revive_worker
            from fable_loop.store.database import Database

            with closing(Database(paths.store)) as database:
                revive_worker(database, paths)
