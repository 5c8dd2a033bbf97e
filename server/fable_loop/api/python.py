"""Waiting from a Python program, with the same admission, store and record as every other front."""

import os
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from fable_loop.api.overview import revive
from fable_loop.api.service import Source
from fable_loop.api.wiring import open_service
from fable_loop.core.loop_record import LoopRecord as LoopRecord
from fable_loop.render.result import result


async def wait_async(
    definition: Source, *, project: str | os.PathLike[str] = ".", idempotent: bool = False
) -> LoopRecord:
    """Run a loop until it stops. A failed job is a record like any other; `Refusal` means that nothing ran.

    `definition` may also be the path of a JSON or TOML file, or the id of a loop to wait on again. Relative paths in
    it start at `project`. `idempotent` is your word that the probe is safe to repeat, so never let a model choose it.
    Cancelling only detaches: the loop keeps its deadline, and can be resumed.
    """
    revive()
    async with open_service(Path(project).absolute()) as service:
        loop_id = await service.loop_from(definition, service.asker(vouched=idempotent))
        await service.run(loop_id)
        record = service.record(loop_id, page=None)
    return LoopRecord.model_validate({**record, "text": result(record)})


def wait(definition: Source, *, project: str | os.PathLike[str] = ".", idempotent: bool = False) -> LoopRecord:
    """`wait_async`, blocking. It works where an event loop is already running, as in a notebook."""
    with start_blocking_portal() as portal:
        return portal.call(partial(wait_async, definition, project=project, idempotent=idempotent))
