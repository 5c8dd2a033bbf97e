"""Put a real worker through faults, in real time, on Linux: python -m tests.faults.worker_faults [NAME...]"""

import asyncio
import resource
import signal
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from fable_loop.monitors.launch import start_worker
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, configure, stop_workers, webhook, worker_process
from tests.support.clients import eventually, over_stdio, run_command
from tests.support.harness import open_service

_HANGING, _LOOK_SECONDS = 200, 6


async def _make_all(home, definitions):
    async with open_service(home) as service:
        return await asyncio.gather(*(Rig(service).monitor(each, vouched=True) for each in definitions))


async def _among_hanging(service, probe):
    """The looks of one healthy monitor, while the others all hang, are cut short together, and hang again."""
    async with fake_job("done") as healthy:
        await Rig(service).monitor(healthy.definition(), every=0.5, repeat=True)
        definitions = [healthy.definition(probe=probe(n) | {"timeout": _LOOK_SECONDS}) for n in range(_HANGING)]
        before = len(healthy.times)
        # In a thread, so that making them does not hold up the healthy target's answers.
        made = await asyncio.to_thread(asyncio.run, _make_all(service.paths.state, definitions))
        await asyncio.sleep(2 * _LOOK_SECONDS)
        worst = max(later - earlier for earlier, later in pairwise([*healthy.times[before - 1 :], healthy.age]))
    transports = {monitor["first_look"]["last_transport"] for monitor in made}
    return worst < 2 and transports == {"timeout"}, f"at most {worst:.2f}s between looks due every 0.5s; {transports}"


async def hanging_requests(home, service):
    async with fake_job(lambda *_: asyncio.Future()) as silent:
        return await _among_hanging(service, lambda n: {"type": "http", "url": f"{silent.url}?n={n}"})


async def hanging_commands(home, service):
    return await _among_hanging(service, lambda n: {"type": "command", "argv": ["sleep", str(100 + n)]})


async def hanging_secret_sources(home, service):
    """Each takes a thread."""
    (home / "config.toml").write_text('[secrets]\nSLOW = { command = ["sleep", "7"] }\n')
    return await _among_hanging(service, lambda n: {"type": "http", "url": f"http://127.0.0.1:9/{n}?a=${{SLOW}}"})


async def killed_under_an_idle_server(home, service):
    async with fake_job("done") as job, over_stdio(home):
        await Rig(service).monitor(job.definition(), every=1, repeat=True)
        await asyncio.sleep(2)
        worker_process(home).kill()
        began = time.monotonic()
        await asyncio.sleep(0.2)
        looks = len(job.requests)
        await eventually(lambda: len(job.requests) > looks, 30)
        return True, f"looking again after {time.monotonic() - began:.1f}s"


async def full_disk(home, service):
    async with fake_job("done") as job, webhook() as hook:
        configure(home, team=hook.url)
        await Rig(service).monitor(job.definition(), every=1, repeat=True, notify="team")
        worker = worker_process(home)
        worker.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        await asyncio.sleep(20)
        worker.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        told, looks = list(hook.messages), len(job.requests)
        await eventually(lambda: len(job.requests) > looks, 30)
        return len(told) == 1 and "HAS STOPPED" in told[0], told


async def stopped_writer(home, service):
    script = "import apsw, os, signal, sys; (c := apsw.Connection(sys.argv[1])).execute('BEGIN IMMEDIATE')"
    async with fake_job("done") as job, webhook() as hook:
        configure(home, team=hook.url)
        await Rig(service).monitor(job.definition(), every=1, repeat=True, notify="team")
        words = ("-c", f"{script}; os.kill(os.getpid(), signal.SIGSTOP)", service.paths.store)
        holder = await asyncio.create_subprocess_exec(sys.executable, *words)
        try:
            await asyncio.sleep(1)
            refused = await run_command(home, "http", job.url, "--success", "200", "--timeout", "5")
            await eventually(lambda: hook.messages, 60)
        finally:
            holder.send_signal(signal.SIGKILL)
            await holder.wait()
        looks = len(job.requests)
        await eventually(lambda: len(job.requests) > looks, 30)
        return all(f"process {holder.pid} " in text for text in (refused.err, hook.messages[0])), refused.err


FAULTS = (
    hanging_requests,
    hanging_commands,
    hanging_secret_sources,
    killed_under_an_idle_server,
    full_disk,
    stopped_writer,
)


async def trial(fault):
    with tempfile.TemporaryDirectory() as folder, stop_workers(Path(folder)) as home:
        async with open_service(home) as service:
            start_worker(service.store, service.paths)
            held, seen = await fault(home, service)
    print(f"{fault.__name__}: {'held' if held else 'FAILED'}: {seen}", flush=True)
    return held


if __name__ == "__main__":
    chosen = [fault for fault in FAULTS if fault.__name__ in sys.argv[1:] or not sys.argv[1:]]
    sys.exit([asyncio.run(trial(fault)) for fault in chosen].count(False))
