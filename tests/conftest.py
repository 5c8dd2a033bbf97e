"""`async def` tests run on the virtual clock, unless marked `real_time` because another process takes part."""

import asyncio
import inspect

import pytest
from hypothesis import settings

from tests.support.virtual import run_virtual

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
