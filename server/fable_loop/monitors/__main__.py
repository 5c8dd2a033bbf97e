"""The worker's process, as `launch.worker_command` starts it."""

import os
import sys
from pathlib import Path

mode, state, config = sys.argv[1:]
if mode == "detached" and sys.platform != "win32" and os.fork():
    os._exit(0)


def main() -> int:
    # Imported after the fork, which the launcher waits for.
    from fable_loop.monitors.worker import run_worker
    from fable_loop.paths import Paths

    return run_worker(Paths(Path(state), Path(config)), resident=mode == "resident")


sys.exit(main())
