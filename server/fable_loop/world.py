"""What one process has for running loops: the store, the settings, the clock and the network."""

import os
import random
from collections.abc import Mapping

from fable_loop.admission.secrets import Secrets
from fable_loop.clock import Clock
from fable_loop.config import Config, load_config
from fable_loop.core.permit import Permit
from fable_loop.paths import Paths
from fable_loop.probes.look import Network, Surroundings
from fable_loop.store.database import Database
from fable_loop.store.history import History
from fable_loop.store.leases import Leases
from fable_loop.store.loops import Loops
from fable_loop.store.shared import Shared
from fable_loop.store.writer import Writer


class World:
    def __init__(
        self,
        paths: Paths,
        environ: Mapping[str, str] | None = None,
        clock: Clock | None = None,
        *,
        database: Database | None = None,
        network: Network | None = None,
        seed: int | None = None,
    ) -> None:
        self.paths = paths
        self.environ = os.environ if environ is None else environ
        self.clock = clock or Clock()
        self.random = random.Random(seed)
        self.secrets = Secrets(self.environ)
        self.database = database or Database(paths.store)
        self.loops = Loops(self.database)
        self.history = History(self.database)
        self.leases = Leases(self.database, self.clock.wall)
        self.shared = Shared(self.database, self.clock.now)
        self.writer = Writer(self.database, self.loops)
        self._network = network
        self._config: tuple[object, Config] | None = None

    @property
    def config(self) -> Config:
        """Read again when the file changes, so that a new grant or channel needs no restart."""
        try:
            info = self.paths.config.stat()
            version = (info.st_ino, info.st_mtime_ns, info.st_size)
        except OSError:
            version = None
        if not self._config or self._config[0] != version:
            self._config = version, load_config(self.paths.config)
        return self._config[1]

    def network(self) -> Network:
        if not self._network:
            from fable_loop.probes.network import HttpNetwork

            self._network = HttpNetwork(self.environ)
        return self._network

    def surroundings(self, permit: Permit, config: Config | None = None) -> Surroundings:
        config = config or self.config
        return Surroundings(permit, config, self.environ, self.secrets, self.shared, self.network, self.clock.now)

    def new_id(self, kind: str) -> str:
        return f"{kind}_{self.random.getrandbits(48):012x}"

    async def close(self) -> None:
        if self._network:
            await self._network.close()
        self.database.close()
