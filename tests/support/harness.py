"""Running loops through the real service, on whichever clock the test's event loop has."""

import os
from pathlib import Path

from fable_loop.fronts.text import result
from fable_loop.paths import Paths
from fable_loop.service import Service
from fable_loop.world import World
from tests.support.virtual import loop_clock


def open_service(home, environ=None, project=None, remote=False, **world):
    """Use with `async with`. The environment holds PATH, HOME and what is given, and nothing else."""
    environ = {"PATH": os.environ["PATH"], "HOME": str(home), **(environ or {})}
    return Service(World(Paths.under(Path(home)), environ, loop_clock(), **world), Path(project or home), remote)


async def wait(definition, *, home, environ=None, project=None, vouched=False):
    """Define a loop and run it to its end. Returns the whole record and the result's text."""
    async with open_service(home, environ, project) as service:
        loop_id = await service.define(definition, service.asker(vouched=vouched))
        await service.run(loop_id)
        record = service.record(loop_id, page=None)
        return record, result(record)
