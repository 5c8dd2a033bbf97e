"""From a file or process event to the verdict, and the CPU spent while nothing happens."""

import asyncio
import random
import statistics
import subprocess
import time
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from fable_loop.probing.base import Probe
from fable_loop.probing.file import FileProbe
from fable_loop.probing.process import ProcessProbe
from tests.benchmarks.common import against, percentile, scratch, table
from tests.support.harness import open_service

RUNS, IDLE = 8, 5.0


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@contextmanager
def log_line(path):
    states = {"pattern": "ready"}
    yield {"probe": {"type": "file", "path": str(path)}, "states": states}, lambda: append(path, "ready\n")


@contextmanager
def status_file(path):
    path.write_text('{"done": false}')
    states = {"field": "done", "success": True, "pending": False}
    yield {"probe": {"type": "file", "path": str(path)}, "states": states}, lambda: path.write_text('{"done": true}')


@contextmanager
def empty_marker(path):
    yield {"probe": {"type": "file", "path": str(path)}}, path.touch


@contextmanager
def file_with_content(path):
    yield {"probe": {"type": "file", "path": str(path)}}, lambda: append(path, "row\n")


@contextmanager
def file_renamed_into_place(path):
    draft = path.with_suffix(".part")
    yield {"probe": {"type": "file", "path": str(path)}}, lambda: (append(draft, "row\n"), draft.rename(path))


@contextmanager
def process_exit(_):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield {"probe": {"type": "process", "pid": process.pid}, "until": "gone"}, process.stdin.close


@contextmanager
def polling_alone():
    with patch.object(FileProbe, "news", Probe.news), patch.object(ProcessProbe, "news", Probe.news):
        yield


async def waited(service, case, path, quiet):
    """Milliseconds from the event to the verdict, and the share of a core used before the event."""
    with case(path) as (definition, act):
        loop_id = await service.define({**definition, "budget": {"timeout": "10m"}})
        await service.run(loop_id, 0.3)
        cpu = time.process_time()
        await service.run(loop_id, quiet)
        cpu, began = time.process_time() - cpu, time.perf_counter()
        act()
        assert (await service.run(loop_id))["outcome"] == "success"
        return 1000 * (time.perf_counter() - began), cpu / quiet


async def measure(case, mode):
    chance = random.Random(1)
    with scratch() as folder, mode():
        async with open_service(folder / "home", project=folder) as service:
            _, idle = await waited(service, case, folder / "idle", IDLE)
            # At once but at different moments, which spreads the events over the time between two polls.
            runs = (
                waited(service, case, folder / str(run), 0.1 + run / RUNS + chance.random() / 10) for run in range(RUNS)
            )
            return [delay for delay, _ in await asyncio.gather(*runs)], idle


def main():
    rows = []
    cases = (log_line, status_file, empty_marker, file_renamed_into_place, file_with_content, process_exit)
    # Polling goes first, before the watcher's thread has started.
    for case, mode in [
        (log_line, polling_alone),
        (process_exit, polling_alone),
        *((case, nullcontext) for case in cases),
    ]:
        delays, idle = asyncio.run(measure(case, mode))
        name = case.__name__.replace("_", " ") + (", polling alone" if mode is polling_alone else "")
        rows.append(
            [name, against(statistics.median(delays), 100, " ms"), f"{percentile(delays, 1):.0f} ms", f"{idle:.2%}"]
        )
    table(["event", "median delay", "longest", "CPU while idle"], rows)
    print("A file that is written in place must be still for a second before it counts as finished.")
