"""Running loops through the real service, on whichever clock the test's event loop has."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

from fable_loop.api.wiring import service_on
from fable_loop.config.paths import Paths
from fable_loop.core.permit import LOCAL
from fable_loop.render.result import result
from fable_loop.store.database import Database
from fable_loop.store.store import Store
from tests.support.virtual import loop_clock


def store_at(home):
    return Store(Database(Paths.under(Path(home)).store), loop_clock())


def only(home, environ=None):
    """An environment that holds PATH, HOME and what is given, and nothing else."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), **(environ or {})}


@asynccontextmanager
async def open_service(home, environ=None, project=None, person=LOCAL):
    """Tests may also look into its `store` and `paths`, which fronts cannot."""
    store, paths = store_at(home), Paths.under(Path(home))
    async with service_on(store, paths, only(home, environ), Path(project or home), person=person) as service:
        service.store, service.paths = store, paths
        yield service


async def wait(definition, *, home, environ=None, project=None, vouched=False):
    """Define a loop and run it to its end. Returns the whole record and the result's text."""
    async with open_service(home, environ, project) as service:
        loop_id = await service.define(definition, service.asker(vouched=vouched))
        await service.run(loop_id)
        record = service.record(loop_id, page=None)
        return record, result(record)
