"""`fable-loop list`, which reads the store without loading what runs loops."""

import json
from functools import partial

from fable_loop.api import overview
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import AsJson
from fable_loop.render.record import loops_text


def list_loops(*, as_json: AsJson = False) -> None:
    """List live and recent loops, monitors, unread news and the worker's health."""
    show = partial(json.dumps, indent=2) if as_json else loops_text
    print(waking.reading(lambda: show(overview.listing())))
