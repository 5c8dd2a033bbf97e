"""The one place that puts the parts together."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from pathlib import Path

import anyio

from fable_loop.admission.policy import Asker
from fable_loop.api.overview import open_store
from fable_loop.api.service import Service
from fable_loop.config.paths import Paths
from fable_loop.config.sandbox import current_sandbox
from fable_loop.config.settings import ConfigFile
from fable_loop.core.permit import LOCAL
from fable_loop.monitors.runner import MonitorRunner
from fable_loop.monitors.worker import Worker
from fable_loop.probing.context import Environment, Network
from fable_loop.probing.tasks import background_tasks
from fable_loop.runtime.engine import Engine
from fable_loop.store.store import Store


def environment_of(store: Store, paths: Paths, environ: Mapping[str, str]) -> Environment:
    def open_network(settings: Mapping[str, str]) -> Network:
        from fable_loop.probing.network import HttpNetwork

        return HttpNetwork(settings)

    return Environment(
        ConfigFile(paths.config), environ, store.shared, open_network, paths.read_only_state or paths.state
    )


@asynccontextmanager
async def _running(store: Store, paths: Paths, environ: Mapping[str, str]) -> AsyncIterator[tuple[Environment, Engine]]:
    with closing(store):
        async with environment_of(store, paths, environ) as environment, Engine(store, environment) as engine, _awake():
            yield environment, engine


@asynccontextmanager
async def _awake() -> AsyncIterator[None]:
    """In a sandbox that refuses sockets, a thread cannot wake the event loop, so a timer does."""

    async def tick() -> None:
        while True:
            await anyio.sleep(0.02)

    async with background_tasks() as tasks:
        if (sandbox := current_sandbox()) and sandbox.refuses_sockets:
            tasks.start_soon(tick)
        yield


@asynccontextmanager
async def service_on(
    store: Store, paths: Paths, environ: Mapping[str, str], project: Path, *, person: int = LOCAL
) -> AsyncIterator[Service]:
    """It closes the store."""
    async with _running(store, paths, environ) as (environment, engine):
        yield Service(store, environment, engine, paths, Asker(project, person=person))


@asynccontextmanager
async def worker_on(store: Store, paths: Paths, environ: Mapping[str, str], *, resident: bool) -> AsyncIterator[Worker]:
    """It closes the store."""
    async with _running(store, paths, environ) as (environment, engine):
        if store.database.machine:
            from fable_loop.monitors.team_worker import TeamWorker

            yield TeamWorker(store, environment, engine, resident=resident)
        else:
            yield Worker(store, environment, MonitorRunner(store, engine, environment), resident=resident)


def open_service(project: Path | None = None, *, person: int = LOCAL) -> AbstractAsyncContextManager[Service]:
    """On this user's store and settings."""
    paths = Paths.of_user()
    return service_on(open_store(paths), paths, os.environ, project or Path.cwd(), person=person)
