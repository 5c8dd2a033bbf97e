"""Which database a process uses. Light to import: only a team pays for PostgreSQL's driver."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec

from fable_loop.config.paths import Paths
from fable_loop.core.errors import StoreError
from fable_loop.store.database import URL_VARIABLE, Database

MACHINE_VARIABLE = "FABLE_LOOP_MACHINE"


def database_url(environ: Mapping[str, str]) -> str:
    # Some readers of environment files leave the quotes on.
    return environ.get(URL_VARIABLE, "").strip().strip("\"'")


def open_database(paths: Paths, environ: Mapping[str, str]) -> Database:
    if not (url := database_url(environ)):
        return Database(paths.store)
    try:
        from fable_loop.store.postgres import Postgres
        from fable_loop.store.postgres_link import Address

        if not find_spec("procrastinate"):
            raise ImportError
    except ImportError:
        fix = "Install them with `pip install 'fable-loop[postgres]'`, or unset it to use this machine's own store"
        raise StoreError(f"{URL_VARIABLE} is set, but the packages for PostgreSQL are missing. {fix}.") from None
    machine = environ.get(MACHINE_VARIABLE, "").strip() or socket.gethostname()
    database = Postgres(Address(url), machine.lower()[:100])
    # For what stays on each machine: the worker's log, jobs and the default token.
    with suppress(OSError):
        paths.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    return database
