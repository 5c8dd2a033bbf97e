"""Real files, written on the virtual clock. Each target notes when a verdict became true."""

import asyncio
import itertools
import json
import math
import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from fable_loop.probing import logplace, watching
from tests.simulation.targets import HOSTILE, HttpJob, budget

# Before any real time, so that the times which the system gives a file never seem to be from the simulated past.
_EPOCH = 1_000_000_000.0


class FileTarget:
    environ = HttpJob.environ
    states = None
    # A look this long after the ending must see it.
    seen_within = 0.0

    def __init__(self, rng, machine):
        self._rng, self._machine, self._listeners = rng, machine, []
        machine.wall_offset = _EPOCH
        self.horizon = rng.choice([15, 30])
        self._has_events = rng.random() < 0.5
        self.verdict, self.ended_at = None, math.inf

    @contextmanager
    def in_place(self):
        """The real watcher's thread would let real time into the run, so this one stands in for it."""
        with ExitStack() as self._stack:
            self.path = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "app.log")
            self._stack.enter_context(mock.patch.object(watching, "_WATCHER", self))
            # What it remembers by inode is of another seed's files.
            logplace._written.clear()
            logplace._generations.clear()
            self.prepare()
            yield

    @contextmanager
    def listening(self, listener):
        self._listeners.append(listener)
        try:
            yield listener
        finally:
            self._listeners.remove(listener)

    def definition(self, rng):
        return {
            "probe": {"type": "file", "path": str(self.path), "since": "now"},
            "states": self.states,
            "budget": budget(rng, round(self.horizon * rng.uniform(0.8, 1.8), 2), 20),
            "pacing": rng.choice([{"interval": 2}, {"interval": rng.randint(3, 12)}]),
        }

    async def work(self):
        for pause in self.steps():
            for listener in self._listeners if self._has_events else ():
                listener.event.set()
            await asyncio.sleep(pause)

    def clock_was_set(self, seconds):
        pass

    def supports(self, verdict, until):
        return verdict == self.verdict and self.ended_at <= until

    def _end(self, verdict):
        self.verdict, self.ended_at = verdict, self._machine.true_time

    def _pause(self):
        return self._rng.choice([0.01, self._rng.uniform(0, self.horizon / 3)])

    def _write(self, data, mode="wb", path=None, ago=0):
        with (path := path or self.path).open(mode) as file:
            file.write(data)
        os.utime(path, (_EPOCH - 10**6, self._machine.wall() - ago))

    def _swap_in(self, data):
        self._write(data, path=(new := self.path.with_name("new")))
        new.replace(self.path)

    def _touch(self):
        os.utime(self.path, (self._machine.wall(),) * 2)


class BuildLog(FileTarget):
    """It holds an earlier run's ending, and is touched, trimmed and rotated while this run writes to it."""

    states = {"pattern": r"BUILD (\w+)", "success": ["SUCCESS"], "pending": ["STARTED"], "failure": ["FAILED"]}

    def prepare(self):
        rng = self._rng
        self._codec = rng.choice(["utf-8", "utf-8", "utf-16-le", "utf-16-be"])
        self._line_end, self._numbers = rng.choice(["\n", "\r\n", "\r"]), itertools.count()
        self._old, self._new = [], []
        self._append(*["準備"] * rng.randint(0, 30), rng.choice(["BUILD SUCCESS", "BUILD FAILED"]), "noise", ago=86400)
        self._old, self._new = self._new, []

    def steps(self):
        rng = self._rng
        for _ in range(rng.randint(0, 3)):
            yield self._pause()
            self._append(*rng.choice([(), ("noise",), ("BUILD STARTED", HOSTILE[:80])]))
            yield from self._disturb()
        yield self._pause()
        if ending := rng.choice([["FAILED", "SUCCESS"], ["FAILED"], ["SUCCESS"], ["SUCCESS"], []]):
            self._end("failure" if "FAILED" in ending else "success")
        for word in ending:
            self._append(f"BUILD {word} {HOSTILE[:80]}")
            yield from self._disturb()
        self._append("noise")
        yield 0

    def _encoded(self, lines, is_first):
        return ("\ufeff" * (is_first and self._codec != "utf-8") + "".join(lines)).encode(self._codec)

    def _append(self, *words, ago=0):
        if lines := [f"{next(self._numbers)} {word}{self._line_end}" for word in words]:
            self._write(self._encoded(lines, not (self._old or self._new)), "ab", ago=ago)
            self._new += lines

    def _disturb(self):
        kind = self._rng.choice(["none", "touch", "trim", "trim", "rename", "rename and create", "copy and truncate"])
        if not (self._old or self._new):
            return
        yield 0.001
        copy = self.path.with_name(f"app.log.{next(self._numbers)}")
        if kind == "touch":
            self._touch()
        elif kind == "trim" and len(self._old) > 2:
            # This run's lines are kept, or nobody could know of them. With none cut, it would look like a new run.
            del self._old[: self._rng.randint(1, len(self._old) - 2)]
            self._rng.choice([self._write, self._swap_in])(self._encoded(self._old + self._new, True))
        elif kind not in ("none", "trim"):
            self._write(self.path.read_bytes(), path=copy) if "copy" in kind else self.path.rename(copy)
            if kind != "rename":
                self._write(b"")
            self._old, self._new = [], []
        yield 0.001


class StatusFile(FileTarget):
    """It says what yesterday's run came to, and is written in place, in two halves, or by a rename."""

    states = {"field": "state", "success": ["done"], "pending": ["running"], "failure": ["failed"]}

    def prepare(self):
        self._write(json.dumps({"state": self._rng.choice(["done", "failed"])}).encode(), ago=86400)

    def steps(self):
        rng = self._rng
        yield self._pause()
        self._touch()
        for state in ["running"] * rng.randint(0, 2) + [rng.choice(["done", "failed", "running"])]:
            yield self._pause()
            data = json.dumps({"state": state, "note": HOSTILE}).encode()
            if (write := rng.choice([self._write, self._swap_in])) == self._write:
                write(data[: rng.choice([0, 17])])
                yield rng.uniform(0, 0.5)
            write(data)
            if state != "running":
                self._end("success" if state == "done" else "failure")
        yield 0


class GrowingFile(FileTarget):
    """A download, which is opened anew for each piece."""

    seen_within = math.inf

    def prepare(self):
        pass

    def steps(self):
        yield self._pause()
        for _ in range(self._rng.randint(1, 15)):
            yield self._rng.uniform(0.1, 0.8)
            with self.path.open("ab") as file:
                file.write(b"row\n")
        self._end("success")
        yield 0

    def supports(self, verdict, until):
        # Across a suspend or a clock that was set, it seems to have been still.
        return super().supports(verdict, until) or (
            verdict == "success" and (self._machine.slept or self._machine.jumps)
        )
