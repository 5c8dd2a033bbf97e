"""Workers on PostgreSQL are killed, frozen and cut off, and the database is restarted.

python -m tests.faults.machines [FAULTS]

Each round restarts the database, which spreads the monitors anew, and then strikes three of four workers at once.
Everything is judged by what a loopback target and a loopback channel received.
"""

import asyncio
import itertools
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil
from aiohttp import web

from tests.monitors.rig import Rig, configure, webhook
from tests.support import postgres
from tests.support.clients import COMMAND, environment, eventually
from tests.support.harness import open_service

WORKERS, WATCHERS, BUDGET, TAKEOVER = 4, 16, 12, 20


class Worker:
    def __init__(self, server, home):
        self.cable, self._home = postgres.Cable(server), home
        self._environ = environment(home, {"FABLE_LOOP_DATABASE_URL": server.url(port=self.cable.port)})
        self.start()

    def start(self):
        with (self._home / "workers.log").open("ab") as log:
            self.process = subprocess.Popen([*COMMAND, "worker"], env=self._environ, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def strike(self, fault):
        freeze = lambda: self.process.send_signal(signal.SIGSTOP)  # noqa: E731
        {"kill": self.kill, "freeze": freeze, "cut off": self.cable.carries.clear}[fault]()

    def heal(self, fault):
        thaw = lambda: self.process.send_signal(signal.SIGCONT)  # noqa: E731
        {"kill": self.start, "freeze": thaw, "cut off": self.cable.carries.set}[fault]()


class Target:
    def __init__(self, workers):
        self._workers, self._senders = workers, {}
        # For each job, when each request came and from which process.
        self.requests, self.fails_at = defaultdict(list), {}

    async def answer(self, request):
        name, now = request.match_info["name"], time.monotonic()
        if request.transport and request.transport not in self._senders:
            self._senders[request.transport] = self._sender(request.transport.get_extra_info("peername")[1])
        self.requests[name].append((now, self._senders.get(request.transport)))
        return web.json_response({"status": "failed" if now > self.fails_at.get(name, now) else "running"})

    def _sender(self, port):
        for worker in self._workers:
            with suppress(psutil.Error):
                if any(each.laddr.port == port for each in psutil.Process(worker.process.pid).net_connections()):
                    return worker.process.pid
        return None


class Trial:
    def __init__(self, server, workers, target, url, rig):
        self._server, self._workers, self._target, self._url, self._rig = server, workers, target, url, rig
        self._random = random.Random(20)
        self.monitors, self.faults, self.takeovers, self.returns = {}, Counter(), [], []
        self.watchers = [f"watcher-{number}" for number in range(WATCHERS)]

    async def add(self, name, budget=None, **request):
        definition = {
            "name": name,
            "probe": {"type": "http", "url": f"{self._url}/{name}"},
            "states": {"field": "status", "success": ["done"], "failure": ["failed"], "pending": ["running"]},
            "budget": {"timeout": "1h", **(budget or {})},
        }
        self.monitors[name] = await self._rig.monitor(definition, every="1s", repeat=False, **request)

    async def round(self, number):
        alerts = [f"alert-{number}-{part}." for part in "ab"]
        await asyncio.gather(
            self.add(f"budget-{number}", {"max_requests": BUDGET}),
            *(self.add(name, notify=["hook"]) for name in alerts),
        )
        # One falls about the restart, and one among the other faults.
        for name, latest in zip(alerts, (3, 12), strict=True):
            self._target.fails_at[name] = time.monotonic() + self._random.uniform(0, latest)
        await asyncio.to_thread(self._server.stop, ("fast", "immediate")[number % 2])
        await asyncio.sleep(self._random.uniform(0, 2))
        await asyncio.to_thread(self._server.start)
        self.faults["restart"] += 1
        self.returns.append(await self._until_watched(self.watchers, time.monotonic(), ()))
        await asyncio.sleep(self._random.uniform(1.5, 2.5))
        await self._strike()

    async def _strike(self):
        holders = {name: self._target.requests[name][-1][1] for name in self.watchers}
        load = Counter(holders.values())
        busiest = sorted(self._workers, key=lambda worker: -load[worker.process.pid])
        struck = dict(zip(self._random.sample(["kill", "freeze", "cut off"], 3), busiest, strict=False))
        pids, began = [worker.process.pid for worker in struck.values()], time.monotonic()
        for fault, worker in struck.items():
            worker.strike(fault)
            self.faults[fault] += 1
        theirs = [names for pid in pids if (names := [name for name in holders if holders[name] == pid])]
        self.takeovers += await asyncio.gather(*(self._until_watched(names, began, pids) for names in theirs))
        for fault, worker in struck.items():
            worker.heal(fault)
        # Those that come back get time to do harm.
        await asyncio.sleep(3)
        await self.until_all_work()

    async def until_all_work(self):
        query = "SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - interval '4s'"
        async with asyncio.timeout(60):
            while (await asyncio.to_thread(self._server.sql, query))[0][0] < WORKERS:
                await asyncio.sleep(0.5)

    async def _until_watched(self, names, since, not_by):
        def is_watched(name):
            at, pid = self._target.requests[name][-1]
            return at > since and pid not in (None, *not_by)

        await eventually(lambda: all(map(is_watched, names)), 90)
        return time.monotonic() - since

    async def verdict(self, hook):
        requests, alerts = self._target.requests, list(self._target.fails_at)
        with suppress(TimeoutError):
            await eventually(lambda: all(any(name in text for text in hook.messages) for name in alerts), 60)
        received = {name: len(requests[name]) for name in self.monitors}
        records = {name: self._rig.record(monitor) for name, monitor in self.monitors.items()}
        return {
            "two pollers": [name for name in requests if _has_two_pollers(requests[name])],
            "uncharged": [name for name in records if received[name] > records[name]["requests"]],
            "overrun": [name for name in requests if name.startswith("budget") and len(requests[name]) > BUDGET],
            "lost alerts": [name for name in alerts if not any(name in text for text in hook.messages)],
            "not one event": [name for name in alerts if len(records[name]["events"]) != 1],
            "slow takeovers": [seconds for seconds in self.takeovers + self.returns if seconds >= TAKEOVER],
        }


def _has_two_pollers(requests):
    """Two workers that take turns. One that froze between a charge and its request sends that one request late."""
    turns = [next(run) for _, run in itertools.groupby((each for each in requests if each[1]), lambda each: each[1])]
    fours = zip(turns, turns[1:], turns[2:], turns[3:], strict=False)
    return any(a[1] == c[1] and b[1] == d[1] and d[0] - b[0] < 3 for a, b, c, d in fours)


async def run(faults, home):
    with postgres.running(durable=True) as server:
        workers = [Worker(server, home) for _ in range(WORKERS)]
        target, app = Target(workers), web.Application()
        app.router.add_get("/{name}", target.answer)
        await (site := web.AppRunner(app)).setup()
        await web.TCPSite(site, "127.0.0.1", 0).start()
        try:
            async with webhook() as hook, open_service(home, {"FABLE_LOOP_DATABASE_URL": server.url()}) as service:
                configure(home, hook=hook.url)
                trial = Trial(server, workers, target, f"http://127.0.0.1:{site.addresses[0][1]}", Rig(service))
                await trial.until_all_work()
                await asyncio.gather(*map(trial.add, trial.watchers))
                for number in range(-(-faults // 4)):
                    await trial.round(number)
                    print(f"{trial.faults.total()} faults; takeover at most {max(trial.takeovers):.1f} s", flush=True)
                return trial, await trial.verdict(hook), sum(map(len, target.requests.values()))
        finally:
            for worker in workers:
                with closing(worker.cable):
                    worker.kill()
            await site.cleanup()


def main():
    home = Path(tempfile.mkdtemp(prefix="fable-loop-trial-"))
    print(f"The workers' log is in {home}", flush=True)
    trial, broken, requests = asyncio.run(run(int(sys.argv[1]) if sys.argv[1:] else 100, home))
    print(f"{dict(trial.faults)}; {len(trial.monitors)} monitors; {requests} requests")
    for name, times in (("takeovers", trial.takeovers), ("returns after a restart", trial.returns)):
        print(f"{len(times)} {name}: median {sorted(times)[len(times) // 2]:.1f} s, longest {max(times):.1f} s")
    for rule, cases in broken.items():
        print(f"{rule}: {cases or 'none'}")
    return any(broken.values())


if __name__ == "__main__":
    sys.exit(postgres.missing() or main())
