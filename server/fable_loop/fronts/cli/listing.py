"""`fable-loop list`, which reads the store without loading what runs loops."""

from fable_loop.api import overview
from fable_loop.fronts.cli.common import AsJson, print_json
from fable_loop.render.record import loops_text


def list_loops(*, as_json: AsJson = False) -> None:
    """List live and recent loops, monitors, unread news and the worker's health."""
    listing = overview.listing()
    if as_json:
        print_json(listing)
    else:
        print(loops_text(listing))
