"""One seed's run: loops on one target, callers in several processes, and faults at random moments."""

import asyncio
import logging
import math
import random
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from fable_loop.core.errors import Refusal, StoreError
from fable_loop.render.result import result
from fable_loop.store.database import Database
from tests.simulation import rules
from tests.simulation.file_targets import BuildLog, FileTarget, GrowingFile, StatusFile
from tests.simulation.http_targets import KINDS
from tests.simulation.processes import Machine, Process
from tests.simulation.targets import GitHubCi, HttpJob
from tests.simulation.wire import Wire

_FAULTS = {
    "kill": 3,
    "kill in a statement": 3,
    "leave": 2,
    "freeze": 3,
    "store error": 2,
    "disk full": 1,
    "suspend": 2,
    "clock forward": 1,
    "clock back": 1,
    "cancel": 1,
    "cancel twice": 1,
    "detach": 2,
}
_TARGETS = {GitHubCi: 12, HttpJob: 63, **dict.fromkeys(KINDS, 5), BuildLog: 12, StatusFile: 4, GrowingFile: 3}


@dataclass
class Watched:
    """A loop, and all that was seen of it from outside."""

    id: str
    key: int
    given: dict
    exchanges: list = field(default_factory=list)
    # (true time, record) for each answer that a caller got.
    answers: list = field(default_factory=list)
    first_call: float = math.inf
    cancelled: bool = False
    text: str = ""
    # Filled in at the end.
    stored: object = None
    record: dict | None = None
    journal: list = field(default_factory=list)


class Scenario:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.machine = asyncio.get_running_loop()
        self.database = Database(None)
        self.target = rng.choices(list(_TARGETS), list(_TARGETS.values()))[0](rng, self.machine)
        self.loops, self.faults, self.wrongly_admitted, self.crashes = [], [], [], []
        self._wire = Wire(rng, self.machine, self.database, self.target)
        self._processes = []
        self._slots = [self._new_process() for _ in range(rng.randint(1, 3))]

    async def play(self):
        with self.target.in_place() if isinstance(self.target, FileTarget) else nullcontext():
            await self._play()

    async def _play(self):
        rng = self.rng
        try:
            await self._offer_bad_definition()
            for _ in range(rng.choice([1, 1, 2])):
                await self._define(self.target.definition(rng))
            callers = [self._call(loop) for loop in self.loops for _ in range(rng.randint(1, 2))]
            faults = asyncio.ensure_future(self._cause_faults())
            writer = asyncio.ensure_future(
                self.target.work() if isinstance(self.target, FileTarget) else asyncio.sleep(0)
            )
            with suppress(TimeoutError):
                async with asyncio.timeout(self.target.horizon * 2 + 600):
                    await asyncio.gather(*callers)
            faults.cancel()
            # Whoever was frozen, or has lost a lease, gets the chance to send what it should not.
            for process in self._processes:
                process.thaw()
            await asyncio.sleep(40)
            await writer
            self._read_store()
        finally:
            self.machine.is_over = True
            for process in self._processes:
                process.kill()
                process.release()

    def _new_process(self):
        self._processes.append(Process(self.database, self._wire, self.target.environ, self.rng.getrandbits(32)))
        return self._processes[-1]

    def _any_process(self):
        slot = self.rng.randrange(len(self._slots))
        if self._slots[slot].is_gone:
            self._slots[slot] = self._new_process()
        return self._slots[slot]

    async def _define(self, definition):
        service = self._any_process().service
        loop_id = await service.define(definition)
        self.loops.append(Watched(loop_id, service.find(loop_id).key, definition))

    async def _offer_bad_definition(self):
        good = HttpJob(self.rng, self.machine).definition(self.rng)
        rule, change = self.rng.choice(
            [
                (1, {"budget": {"max_polls": 5}}),
                (1, {"states": {"field": "status", "pending": ["running"]}}),
                (2, {"probe": {**good["probe"], "method": self.rng.choice(["DELETE", "PUT", "POST"])}}),
            ]
        )
        with suppress(Refusal):
            await self._any_process().service.define({**good, **change})
            self.wrongly_admitted.append((rule, change))

    async def _call(self, loop):
        """An agent that keeps asking until it is told that the loop has stopped."""
        rng = self.rng
        polls_by_hand = rng.random() < 0.2
        await asyncio.sleep(rng.uniform(0, 4))
        loop.first_call = min(loop.first_call, self.machine.true_time)
        while not (loop.answers and loop.answers[-1][1]["stop_reason"]):
            process, window = self._any_process(), rng.uniform(2, 25)
            ask = self._poll_once if polls_by_hand else self._run
            await asyncio.wait([self._start(process, ask(process, loop, window), loop)], timeout=window + 1)
            await asyncio.sleep(rng.uniform(0.05, 3))

    async def _run(self, process, loop, window):
        self._note(loop, await process.service.run(loop.id, window))

    async def _poll_once(self, process, loop, window):
        self._note(loop, (await process.service.poll_once(loop.id, window))[0])

    async def _cancel(self, process, loop):
        loop.cancelled = True
        self._note(loop, await process.service.cancel(loop.id))

    def _note(self, loop, record):
        loop.answers.append((self.machine.true_time, record))
        # Whatever moment a call returns at, there must be words for it.
        loop.text = result(record)

    def _start(self, process, call, loop=None):
        task = process.start(call, loop)
        task.add_done_callback(self._note_crash)
        return task

    def _note_crash(self, task):
        if not task.cancelled() and task.exception() and not isinstance(task.exception(), StoreError):
            self.crashes.append(repr(task.exception()))

    async def _cause_faults(self):
        rng = self.rng
        number = rng.choice([0, 1, 2, 4, 8])
        # Each seed draws on a few kinds, so that one kind can strike several times in a row.
        kinds = rng.choices(list(_FAULTS), list(_FAULTS.values()), k=rng.randint(1, 4))
        for _ in range(number):
            await asyncio.sleep(rng.uniform(0, 1.6 * self.target.horizon / number))
            self.faults.append((self.machine.true_time, kind := rng.choice(kinds)))
            self._cause(kind, self._any_process())

    def _cause(self, kind, process):
        rng, machine = self.rng, self.machine
        match kind:
            case "kill":
                process.kill()
            case "kill in a statement":
                process.trap = rng.randrange(40), process.kill
            case "store error":
                process.trap = rng.randrange(40), process.fail_once
            case "disk full":
                process.disk_full_until = machine.time() + rng.uniform(0.1, 20)
            case "leave":
                process.leave()
            case "freeze":
                process.freeze()
                machine.call_later(rng.uniform(1, 40), process.thaw)
            case "suspend":
                machine.suspend(rng.choice([3, 15, 40, 30_000]))
            case "clock forward" | "clock back":
                seconds = rng.choice([2, 20, 3600]) * (1 if kind == "clock forward" else -1)
                machine.set_clock(seconds)
                self.target.clock_was_set(seconds)
            case "cancel" | "cancel twice":
                loop = rng.choice(self.loops)
                for canceller in [process] if kind == "cancel" else [process, self._any_process()]:
                    self._start(canceller, self._cancel(canceller, loop), loop)
            case "detach":
                for call in process.calls:
                    call.cancel()

    def _read_store(self):
        process = self._new_process()
        service = process.service
        for loop in self.loops:
            loop.stored, loop.record = service.find(loop.id), service.record(loop.id, page=None)
            loop.text, loop.journal = result(loop.record), list(process.store.loops.journal(loop.key))


class _Crashes(logging.Handler):
    """An error that the product logs with a traceback is a bug that it caught."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def emit(self, record):
        if record.exc_info and not isinstance(record.exc_info[1], StoreError):
            self.seen.append(f"{record.getMessage()}: {record.exc_info[1]!r}")


def simulate(seed):
    """The finished scenario. Its `broken` lists (rule, how) for each breach; rule 0 is a crash or a hang."""

    async def play():
        scenario = Scenario(seed)
        await scenario.play()
        return scenario

    log, crashes = logging.getLogger("fable_loop"), _Crashes()
    log.addHandler(crashes)
    log.propagate = False
    try:
        with asyncio.Runner(loop_factory=Machine) as runner:
            scenario = runner.run(play())
    finally:
        log.removeHandler(crashes)
        log.propagate = True
    scenario.crashes += crashes.seen
    scenario.broken = list(rules.breaches(scenario))
    scenario.database.close()
    return scenario
