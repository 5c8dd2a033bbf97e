"""Kill servers and the worker at random while they share one store: python -m tests.faults.crashes"""

import argparse
import asyncio
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fable_loop.core.machine import replay
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.monitors.launch import STARTING, stop_worker, worker_command
from fable_loop.monitors.runner import RUNS_KEPT
from fable_loop.providers.registry import read_definition
from tests.fakes.job import fake_job
from tests.support.clients import COMMAND, environment, eventually
from tests.support.harness import open_service

_LIVE_LOOPS, _MONITORS = 6, 2
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "crashes", "version": "1"}}


class Member:
    """A server or the worker. Its requests carry its name, so the target knows who is polling."""

    def __init__(self, name, paths, *, is_worker):
        self.name, self.is_worker, self._ids = name, is_worker, itertools.count(1)
        (own_home := paths.state / name).mkdir()
        (own_home / "poller").write_text(name)
        with (paths.state / "errors.log").open("ab") as errors:
            self.process = subprocess.Popen(
                worker_command(paths, resident=True) if is_worker else (*COMMAND, "serve"),
                env=environment(paths.state, {"HOME": str(own_home), "SHOP": name}),
                cwd=paths.state,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )
        self._send(id=0, method="initialize", params=_HELLO)
        self._send(method="notifications/initialized")

    def attach(self, loop_id):
        call = {"name": "run_loop", "arguments": {"loop_id": loop_id, "wait": "1h"}}
        self._send(id=next(self._ids), method="tools/call", params=call)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()

    def _send(self, **message):
        if not self.is_worker:
            with suppress(BrokenPipeError):
                self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


class Trial:
    def __init__(self, service, rng):
        self.service, self.database, self.rng = service, service.store.database, rng
        self.members, self.killed, self.problems = [], set(), []
        self.loops, self.monitors, self.notified = [], [], []
        # One monitor follows a log, and one passes only with its maker's variables.
        self.of_log, self.of_shop, self.failures_logged = None, None, 0
        self.pollers = defaultdict(list)
        # Whatever was once seen committed, by table and key.
        self.committed = {}
        # The monitors' runs and routine events, by table and monitor, of which only the latest are kept.
        self.routine = defaultdict(set)
        self._names = (f"poller-{number}." for number in itertools.count())

    async def answer(self, job, request):
        if request.method == "POST":
            self.notified.append(await request.text())
            return 200
        pollers, poller = self.pollers[request.query["loop"]], request.headers["X-Poller"]
        if rivals := set(pollers) - self.killed - {poller} if poller not in self.killed else None:
            self.problems.append(f"{poller} polled loop {request.query['loop']} while {rivals} had it")
        pollers.append(poller)
        is_done = len(pollers) > int(request.query["after"])
        return 503 if self.rng.random() < 0.03 else "done" if is_done else "running"

    def start(self, *, is_worker):
        member = Member(next(self._names), self.service.paths, is_worker=is_worker)
        self.members.append(member)
        for loop_id in self.live():
            member.attach(loop_id)

    def live(self):
        return [loop_id for loop_id in self.loops if not self.service.find(loop_id).finished]

    async def define(self, job, name, after, **budget):
        definition = job.definition(pacing={"interval": 0.03, "max_interval": 0.1, "backoff": "fixed"})
        definition["probe"].update(url=f"{job.url}?loop={name}&after={after}", headers={"X-Poller": "${POLLER}"})
        definition["budget"].update(budget)
        return await self.service.define(definition)

    async def top_up(self, job, most_polls):
        for _ in range(_LIVE_LOOPS - len(self.live())):
            after, limit = (self.rng.randint(most_polls // 4, most_polls) for _ in range(2))
            self.loops.append(await self.define(job, len(self.loops), after, max_requests=limit))
            for member in self.members:
                member.attach(self.loops[-1])

    async def add_monitors(self, job):
        await eventually(lambda: self.database.one("SELECT 1 FROM worker"), 60)
        for number in range(_MONITORS):
            loop_id = await self.define(job, f"monitor-{number}", 0)
            asked = {"loop_id": loop_id, "expires": "1d", "every": 1, "repeat": True, "every_time": True}
            self.monitors.append(await self.monitor(asked))
        self.log.touch()
        backups = {"pattern": r"backup (\w+)", "success": "ok", "failure": "FAILED"}
        shop = {"type": "command", "argv": ["sh", "-c", 'test "$SHOP" = makers']}
        self.of_log, self.of_shop = [
            await self.monitor(
                {"definition": {"probe": probe, "states": states, "budget": {"timeout": timeout}}}
                | {"expires": "1d", "every": 1, "repeat": True}
            )
            for probe, states, timeout in (
                ({"type": "file", "path": str(self.log)}, backups, 0.5),
                (shop, {"success": [0], "failure": [1]}, 60),
            )
        ]

    async def monitor(self, asked):
        """Asked for twice at once."""
        request, asker = MonitorRequest.parse({**asked, "notify": "team"}), self.service.asker(vouched=True)
        made = await asyncio.gather(*(self.service.create_monitor(request, asker) for _ in range(2)))
        if made[0]["monitor_id"] != made[1]["monitor_id"]:
            self.problems.append("two identical calls made two monitors")
        return made[0]["monitor_id"]

    @property
    def log(self):
        return self.service.paths.state.with_name("project") / "backup.log"

    def failures_told(self, monitor_id):
        return self.database.one(
            "SELECT count(*) FROM events WHERE monitor = ? AND event ->> 'title' = 'FAILED'", monitor_id
        )[0]

    def log_a_failure(self):
        """Not while the last is untold, as one run tells of two at once."""
        if self.failures_told(self.of_log) == self.failures_logged:
            self.failures_logged += 1
            with self.log.open("a") as log:
                log.write("backup FAILED\n")

    def busy(self):
        """The members that hold a lease or the worker's seat."""
        held = "SELECT owner FROM states UNION SELECT owner FROM worker"
        pids = {pid for (pid,) in self.database.all(f"SELECT pid FROM owners WHERE id IN ({held})")}
        return [member for member in self.members if member.process.pid in pids]

    def kill_one(self, *, the_worker):
        busy = self.busy()
        choice = [member for member in self.members if member.is_worker == the_worker]
        victim = self.rng.choice([member for member in choice if member in busy and self.rng.random() < 0.8] or choice)
        if victim.process.poll() is not None:
            self.problems.append(f"{victim.name} ended by itself")
        self.note_committed()
        self.killed.add(victim.name)
        self._stop(victim)
        self.start(is_worker=victim.is_worker)
        return victim in busy

    def stop_all(self):
        for member in list(self.members):
            self._stop(member)
        self.service.store.shared.drop(STARTING)
        stop_worker(self.service.store)

    def _stop(self, member):
        # Otherwise a server would launch a worker of its own, which this trial could not kill.
        self.service.store.shared.put(STARTING, True, 3600)
        member.kill()
        self.service.store.shared.put(STARTING, True, 3600)
        self.members.remove(member)

    def stored(self):
        queries = {
            "iteration": "SELECT loop, n, iteration FROM iterations",
            "event": "SELECT key, event FROM events",
            "deadline": "SELECT loop, state ->> 'deadline' AS at FROM states WHERE at > 0",
        }
        return {(kind, *key): value for kind, query in queries.items() for *key, value in self.database.all(query)}

    def note_committed(self):
        for key, value in self.stored().items():
            self.committed.setdefault(key, value)
        for table, test in (("loops", "monitor IS NOT NULL"), ("events", "is_routine")):
            for monitor_id, key in self.database.all(f"SELECT monitor, key FROM {table} WHERE {test}"):
                self.routine[table, monitor_id].add(key)

    def lost(self):
        stored = self.stored()
        old = {(table, key) for (table, _), keys in self.routine.items() for key in sorted(keys)[:-RUNS_KEPT]}
        for key, value in self.committed.items():
            may_be_gone = ("events" if key[0] == "event" else "loops", key[1]) in old
            if stored.get(key, value if may_be_gone else None) != value:
                yield key

    def check(self):
        yield from self.problems
        if (verdict := self.database.all("PRAGMA integrity_check; PRAGMA foreign_key_check")) != [("ok",)]:
            yield f"the store is damaged: {verdict}"
        self.note_committed()
        yield from (f"{key} was lost or changed" for key in self.lost())
        for name, loop_id in enumerate(self.loops):
            yield from (f"{loop_id}: {problem}" for problem in self._check_loop(loop_id, self.pollers[str(name)]))
        events = [json.loads(text) for key, text in self.committed.items() if key[0] == "event"]
        sent = "".join(self.notified)
        yield from (f"{event['event_id']} was never sent" for event in events if event["event_id"] not in sent)
        yield from self._check_monitors(events)
        if errors := (self.service.paths.state / "errors.log").read_text().count("Traceback"):
            yield f"{errors} tracebacks were logged"

    def _check_monitors(self, events):
        for monitor_id in self.monitors:
            told = sum(event["monitor_id"] == monitor_id for event in events)
            (ran,) = self.database.one("SELECT state ->> 'occurrences' FROM monitors WHERE id = ?", monitor_id)
            if told != ran:
                yield f"{monitor_id} ran {ran} times and has {told} events"
        if (told := self.failures_told(self.of_log)) != self.failures_logged:
            yield f"{self.failures_logged} failures were logged and {told} told"
        if self.failures_told(self.of_shop):
            yield "a monitor was looked at with the worker's variables"

    def _check_loop(self, loop_id, served):
        loop, loops = self.service.find(loop_id), self.service.store.loops
        state, definition = loop.state, read_definition(loop.definition)
        rows = loops.iterations(loop.key)
        lost = sum(row["transport"] == "lost" for row in rows)
        if not state.requests - lost <= len(served) <= state.requests <= definition.budget.max_requests:
            yield f"{len(served)} requests were served, {state.requests} charged and {lost} looks lost"
        if [row["n"] for row in rows] != list(range(1, state.polls + 1)):
            yield "an iteration is missing"
        if json.dumps(vars(replay(definition, loops.journal(loop.key)))) != json.dumps(vars(state)):
            yield "its journal does not replay to its state"
        if state.stop_reason not in ("condition_met", "budget_exhausted"):
            yield f"it ended with {state.stop_reason}"
        if len(set(served)) - 1 > state.gap_count:
            yield "it changed hands with no gap in its record"


async def run_trial(folder, *, kills, processes, seed, most_polls=400):
    """Returns what went wrong, and a tally of what was done."""
    rng = random.Random(seed)
    (project := folder / "project").mkdir()
    async with open_service(folder / "state", {"SHOP": "makers"}, project) as service:
        trial = Trial(service, rng)
        async with fake_job(trial.answer) as job:
            channel = job.url.replace("http:", "json:")
            grant = '[[grants]]\nsecret = "POLLER"\nhost = "127.0.0.1"\n'
            source = '[secrets]\nPOLLER = { file = "~/poller" }\n'
            service.paths.config.write_text(f'{grant}{source}[channels]\nteam = "{channel}"\n')
            try:
                for number in range(processes):
                    trial.start(is_worker=number == 0)
                await trial.add_monitors(job)
                at_work = 0
                for number in range(kills):
                    await trial.top_up(job, most_polls)
                    await eventually(
                        lambda: any(not member.is_worker for member in trial.busy()) or not trial.live(), 120
                    )
                    await asyncio.sleep(rng.uniform(0, most_polls / 150))
                    trial.log_a_failure()
                    at_work += trial.kill_one(the_worker=number % 4 == 1)
                with suppress(TimeoutError):
                    await eventually(lambda: trial.failures_told(trial.of_log) >= trial.failures_logged, 20)
                for monitor_id in (*trial.monitors, trial.of_log, trial.of_shop):
                    await service.monitors.cancel(monitor_id)
                waiting = "SELECT 1 FROM deliveries WHERE status = 'waiting'"
                await eventually(lambda: not trial.live() and not trial.database.one(waiting), 300)
            finally:
                trial.stop_all()
        rows = trial.database.one("SELECT count(*), sum(iteration ->> 'transport' = 'lost') FROM iterations")
        tally = {
            "kills": kills,
            "kills of a process at work": at_work,
            "loops": len(trial.loops),
            "iterations": rows[0],
            "looks lost to a kill": rows[1],
            "events": trial.database.one("SELECT count(*) FROM events")[0],
        }
        return list(trial.check()), tally


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.crashes", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--processes", type=int, default=8, help="one of them is the worker")
    parser.add_argument("--seed", type=int, default=0)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        problems, tally = asyncio.run(run_trial(Path(home), **vars(parser.parse_args())))
        if problems:
            print((Path(home) / "state" / "errors.log").read_text()[-4000:], *problems, sep="\n")
    print(f"{len(problems)} problems in {time.monotonic() - began:.0f}s:", json.dumps(tally))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
