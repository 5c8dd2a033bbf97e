"""`fable-loop list`, which reads the store without loading what runs loops."""

import time
from contextlib import closing

from fable_loop.fronts.cli.common import AsJson, print_json
from fable_loop.fronts.record_text import loops_text
from fable_loop.overview import everything
from fable_loop.paths import Paths
from fable_loop.store.database import Database


def list_loops(*, as_json: AsJson = False) -> None:
    """List live and recent loops, monitors, unread news and the worker's health."""
    paths = Paths.of_user()
    with closing(Database(paths.store)) as database:
        listing = everything(database, paths, time.time(), remote=False)
    if as_json:
        print_json(listing)
    else:
        print(loops_text(listing))
