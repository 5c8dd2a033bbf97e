"""Moving from one machine's store to a shared database."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fable_loop.api.settings import bearer_token, token_path
from fable_loop.config.paths import Paths
from fable_loop.core.errors import Refusal
from fable_loop.core.permit import Permit
from fable_loop.providers.registry import read_definition
from fable_loop.runtime.machines import placed
from fable_loop.store.copying import copy_tables
from fable_loop.store.database import URL_VARIABLE, Database
from fable_loop.store.opening import database_url, open_database
from fable_loop.store.store import Store


def copy_store(file: Path | None = None) -> dict[str, int]:
    """Into the database that the environment names. Returns how many rows each table had."""
    paths = Paths.of_user()
    file = file or paths.store
    if not database_url(os.environ):
        raise Refusal(f"Set {URL_VARIABLE} to the PostgreSQL database that the store is to be copied into.")
    if not file.is_file():
        raise Refusal(f"There is no store at {file}.")
    with (
        closing(Store(open_database(paths, os.environ))) as target,
        closing(Store(Database(file, as_copy=True))) as source,
    ):
        from fable_loop.store.postgres import Postgres

        assert isinstance(target.database, Postgres)
        if pids := source.leases.live_processes():
            raise Refusal(
                f"Process {', '.join(map(str, pids))} is using {file}, so its loops would run twice. Nothing was "
                f"copied: stop the server, run `fable-loop worker stop` without {URL_VARIABLE}, and try again."
            )
        with target.database.long_transaction():
            counts = copy_tables(source.database, target.database)
            _place(target)
            if (token_file := file.absolute().with_name(token_path().name)).exists():
                target.tokens.add_default(token_file, bearer_token(token_file))
    return counts


def _place(store: Store) -> None:
    """What means one machine meant this one. A loop that has ended can still be handed to a monitor."""
    for loop in filter(None, map(store.loops.get, store.loops.ids())):
        if (permit := placed(store, read_definition(loop.given), loop.permit)) != loop.permit:
            store.loops.set_permit(loop.key, permit)
    for monitor in store.monitors.all_live():
        permit = placed(store, read_definition(monitor.plan.definition), Permit(**monitor.plan.permit))
        store.monitors.place(replace(monitor, plan=replace(monitor.plan, permit=vars(permit))))
