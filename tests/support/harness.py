"""Running loops through the real service, on whichever clock the test's event loop has."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

from fable_loop.api.wiring import service_on
from fable_loop.config.paths import Paths
from fable_loop.core.permit import LOCAL
from fable_loop.render.result import result
from fable_loop.store.opening import open_database
from fable_loop.store.store import Store
from tests.support.virtual import loop_clock


class Databases:
    """While `server` is set, each home has a PostgreSQL database in place of its SQLite file."""

    server, names = None, {}

    @classmethod
    def environ(cls, home):
        if not cls.server:
            return {}
        if str(home) not in cls.names:
            cls.names[str(home)] = cls.server.new_database()
        return {"FABLE_LOOP_DATABASE_URL": cls.server.url(cls.names[str(home)])}


def store_at(home, environ=None):
    database = open_database(Paths.under(Path(home)), Databases.environ(home) | (environ or {}))
    return Store(database, loop_clock())


def only(home, environ=None):
    """An environment that holds PATH, HOME and what is given, and nothing else."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), **(environ or {})}


@asynccontextmanager
async def open_service(home, environ=None, project=None, person=LOCAL):
    """Tests may also look into its `store` and `paths`, which fronts cannot."""
    store, paths = store_at(home, environ), Paths.under(Path(home))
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
