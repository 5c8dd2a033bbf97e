import asyncio
import sys

import apsw
import pytest

from fable_loop.core.durations import DAY
from tests.fakes.job import fake_job
from tests.support.clients import connected
from tests.support.harness import open_service


@pytest.mark.skipif(sys.platform == "win32", reason="has no file modes")
async def test_the_store_is_private_to_its_user(tmp_path):
    home = tmp_path / "home"
    async with fake_job("done") as job, connected(home, project=tmp_path) as agent:
        await agent.wait(job.definition())
        assert [path.name for path in (home, *home.iterdir()) if path.stat().st_mode & 0o077] == []


async def test_a_store_from_a_newer_release_is_refused_and_left_as_it_is(tmp_path):
    async with open_service(tmp_path) as service:
        path = service.paths.store
    newer = apsw.Connection(str(path))
    newer.pragma("user_version", 99)
    newer.close()
    before = path.read_bytes()
    async with connected(tmp_path) as agent:
        assert "upgrade fable-loop" in await agent.refused("list_loops")
    assert path.read_bytes() == before


async def test_old_records_are_pruned_and_recent_ones_kept(tmp_path, on_both_databases):
    async with fake_job("failed") as job, connected(tmp_path) as agent:
        old, _ = await agent.wait(job.definition())
        never_run = await agent.define(job.definition())
        await asyncio.sleep(20 * DAY)
        recent, _ = await agent.wait(job.definition())
        await asyncio.sleep(11 * DAY)
        await agent.define(job.definition())
        listing = await agent.call("list_loops")
    assert [loop_id in listing for loop_id in (old["loop_id"], never_run, recent["loop_id"])] == [False, False, True]
