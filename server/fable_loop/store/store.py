"""The store's tables, on one connection and one clock."""

import random

from fable_loop.store.clock import Clock
from fable_loop.store.database import Database
from fable_loop.store.history import History
from fable_loop.store.leases import Leases
from fable_loop.store.loops import Loops
from fable_loop.store.monitors import Monitors
from fable_loop.store.outbox import Outbox
from fable_loop.store.shared import Shared
from fable_loop.store.team_workers import worker_lease_of
from fable_loop.store.tokens import Tokens


class Store:
    def __init__(self, database: Database, clock: Clock | None = None, seed: int | None = None) -> None:
        self.database, self.clock = database, clock or Clock(database.wall)
        self.loops, self.history = Loops(database), History(database)
        self.monitors, self.outbox = Monitors(database), Outbox(database)
        self.leases = Leases(database, self.clock.wall)
        self.worker_lease = worker_lease_of(database, self.clock.wall)
        self.shared = Shared(database, self.clock.now)
        self.tokens = Tokens(database, self.clock.wall)
        self._random = random.Random(seed)

    def new_id(self, kind: str) -> str:
        return f"{kind}_{self._random.getrandbits(48):012x}"

    def close(self) -> None:
        self.database.close()
