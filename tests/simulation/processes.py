"""Several simulated processes on one event loop and one store. Each can be frozen, killed or given a bad disk."""

import asyncio
import contextvars
from contextlib import contextmanager
from pathlib import Path

from fable_loop.api.service import Asker, Service
from fable_loop.config.paths import Paths
from fable_loop.config.settings import ConfigFile
from fable_loop.core.errors import StoreError
from fable_loop.probing.context import Environment
from fable_loop.runtime.engine import Engine
from fable_loop.store.clock import Clock
from fable_loop.store.store import Store
from tests.support.virtual import VirtualLoop

PROCESS = contextvars.ContextVar("process", default=None)
# The loop that a call is about. A runner inherits it from the call that took the loop up.
WATCHED = contextvars.ContextVar("watched")
_NOWHERE = Path("/nonexistent/fable-loop")
_MOST_CALLBACKS = 100_000


class Machine(VirtualLoop):
    """Keeps the true time, which no process can read, and holds back the work of frozen processes."""

    def __init__(self):
        super().__init__()
        self.slept = 0.0
        self.is_over = False
        # (true time, seconds) each time that the wall clock was set.
        self.jumps = []
        self._callbacks = 0

    @property
    def true_time(self):
        return self.elapsed + self.slept

    def suspend(self, seconds):
        self.slept += seconds
        self.wall_offset += seconds

    def set_clock(self, seconds):
        self.jumps.append((self.true_time, seconds))
        self.wall_offset += seconds

    def call_soon(self, callback, *args, context=None):
        self._callbacks += 1
        if self._callbacks == _MOST_CALLBACKS:
            raise SystemExit("The processes spin without letting time pass.")
        process = PROCESS.get() if context is None else context.get(PROCESS)
        if process is None:
            return super().call_soon(callback, *args, context=context)
        return super().call_soon(process.perform, callback, args, context=context)

    def run_in_executor(self, executor, func, *args):
        # A real thread would let real time into the run.
        done = self.create_future()
        done.set_result(func(*args))
        return done

    async def in_anyio_thread(self, func, args, **options):
        return func(*args)


class _Connection:
    """One process's view of the store, where a fault can strike before any statement."""

    def __init__(self, database, process):
        self._database, self._process = database, process
        self.path = None

    def __getattr__(self, name):
        self._process.before_statement()
        return getattr(self._database, name)

    @contextmanager
    def transaction(self, **scope):
        self._process.before_statement()
        with self._database.transaction(**scope):
            yield
            self._process.before_statement()

    def close(self):
        pass


class Process:
    def __init__(self, database, network, environ, seed):
        self.machine = asyncio.get_running_loop()
        self.is_frozen = self.is_dead = False
        self.disk_full_until = 0.0
        # (statements from now, what happens then)
        self.trap = None
        self.calls = []
        self._held = []
        clock = Clock(self.machine.wall, lambda: self.machine.true_time)
        connection = _Connection(database, self)
        self.store = Store(connection, clock, seed)
        environment = Environment(ConfigFile(_NOWHERE), environ, self.store.shared, lambda _: network)
        engine = Engine(self.store, environment)
        self.service = Service(self.store, environment, engine, Paths.under(_NOWHERE), Asker(_NOWHERE))
        self._leaving = asyncio.Event()
        self._life = self.start(self._live(engine))
        self.calls.clear()

    async def _live(self, engine):
        async with engine:
            await self._leaving.wait()
            # As in a server, its calls end before its engine does.
            for call in self.calls:
                call.cancel()
        self.kill()

    def start(self, coroutine, watched=None):
        context = contextvars.copy_context()
        context.run(PROCESS.set, self)
        context.run(WATCHED.set, watched)
        task = self.machine.create_task(coroutine, context=context)
        self.calls.append(task)
        return task

    def perform(self, callback, args):
        if self.is_frozen and not self.machine.is_over:
            self._held.append((callback, args, contextvars.copy_context()))
        else:
            callback(*args)

    def before_statement(self):
        if self.trap:
            left, spring = self.trap
            self.trap = (left - 1, spring) if left else None
            if not left:
                spring()
        if self.is_dead or self.machine.time() < self.disk_full_until:
            raise StoreError("The store cannot grow, because the disk is full.")

    def fail_once(self):
        raise StoreError("The store cannot be read or written.")

    def freeze(self):
        self.is_frozen = True

    def thaw(self):
        if not self.is_dead:
            self.release()

    def kill(self):
        self.is_frozen = self.is_dead = True

    def release(self):
        self.is_frozen = False
        held, self._held = self._held, []
        for callback, args, context in held:
            self.machine.call_soon(callback, *args, context=context)

    def leave(self):
        """As when its client closes the connection."""
        self._leaving.set()

    @property
    def is_gone(self):
        return self.is_dead or self._leaving.is_set()
