"""The whole life of the worker's process."""

import logging
import os
import signal
import sys
import threading
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio

from fable_loop.api.overview import open_store
from fable_loop.api.wiring import worker_on
from fable_loop.config.paths import Paths
from fable_loop.core.errors import FableLoopError
from fable_loop.core.version import __version__
from fable_loop.monitors.worker import Ending, Worker, work
from fable_loop.probing.open_files import allow_open_files

# Each look that hangs holds a socket or two pipes.
_OPEN_FILES = 10_240
_log = logging.getLogger("fable_loop.worker")


def run_worker(paths: Paths | None = None, *, resident: bool) -> int:
    """A resident one that lost the lease fails, so that its manager starts it again."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    _log.setLevel(logging.INFO)
    paths, stop = paths or Paths.of_user(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    allow_open_files(_OPEN_FILES)

    def open_worker() -> AbstractAsyncContextManager[Worker]:
        store = open_store(paths)
        # Holding a project's folder would stop its disk from being unmounted.
        os.chdir(paths.state)
        _log.info("Worker %s has started as process %d.", __version__, os.getpid())
        return worker_on(store, paths, os.environ, resident=resident)

    try:
        ending = anyio.run(work, open_worker, stop)
    except FableLoopError as error:
        _log.error("%s", error)
        return 1
    _log.info("Process %d has stopped: %s.", os.getpid(), ending)
    return int(ending in (Ending.OUTRANKED, Ending.STORE_GONE))


if __name__ == "__main__":
    mode, state, config = sys.argv[1:]
    sys.exit(run_worker(Paths(Path(state), Path(config)), resident=mode == "resident"))
