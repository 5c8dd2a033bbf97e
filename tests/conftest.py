"""`async def` tests run on the virtual clock, unless marked `real_time` because another process takes part."""

import asyncio
import inspect

import pytest
from hypothesis import settings

from tests.support import postgres
from tests.support.harness import Databases
from tests.support.virtual import run_virtual

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="keep the stores that tests open themselves in PostgreSQL")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_time: runs on the real clock")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    run = asyncio.run if pyfuncitem.get_closest_marker("real_time") else run_virtual
    run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}))
    return True


@pytest.fixture(autouse=True)
def _never_the_users_own_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FABLE_LOOP_HOME", str(tmp_path_factory.getbasetemp() / "home"))
    monkeypatch.delenv("FABLE_LOOP_DATABASE_URL", raising=False)


@pytest.fixture(scope="session")
def postgres_server():
    if reason := postgres.missing():
        pytest.skip(reason)
    with postgres.running() as server:
        yield server


@pytest.fixture
def on_postgres(postgres_server, monkeypatch):
    monkeypatch.setattr(Databases, "server", postgres_server)
    return postgres_server


@pytest.fixture(params=["sqlite", "postgres"])
def on_both_databases(request):
    if request.param == "postgres":
        request.getfixturevalue("on_postgres")


@pytest.fixture(autouse=True)
def _on_postgres_if_asked(request):
    if request.config.getoption("--postgres"):
        request.getfixturevalue("on_postgres")
