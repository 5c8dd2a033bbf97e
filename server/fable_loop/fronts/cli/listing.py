"""`fable-loop list`, which reads the store without loading what runs loops."""

import json
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from fable_loop.api import history, overview
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import AsJson
from fable_loop.render.history import history_text
from fable_loop.render.record import loops_text


def list_loops(
    *,
    search: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    outcome: str | None = None,
    since: str | None = None,
    page: int | None = None,
    as_json: AsJson = False,
) -> None:
    """List live and recent loops, jobs, monitors, unread news and the worker's health, or find earlier ones.

    Parameters
    ----------
    search
        Words in a name, target or failure, in any order or letter case.
    outcome
        success, failure, cancelled, incomplete, running or error.
    since
        Such as 6h, today, 2030-01-31 or "2030-01-31 09:00".
    page
        Of 20 matches, newest first.
    """
    if search or outcome or since or page is not None:
        found = history.search(search, outcome, since, 1 if page is None else page)
        print(json.dumps(found, indent=2) if as_json else history_text(found, "--page {}".format))
        return
    show = partial(json.dumps, indent=2) if as_json else loops_text
    print(waking.reading(lambda: show(overview.listing())))
