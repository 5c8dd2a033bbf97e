"""Loops and monitors that an earlier release left open carry on to the right ending."""

import asyncio
from contextlib import asynccontextmanager, closing
from pathlib import Path

import apsw
import pytest

from fable_loop.config.paths import Paths
from fable_loop.providers.registry import probe_for, read_definition
from tests.fakes.github import FakeGitHub
from tests.fakes.gitlab import FakeGitLab
from tests.fakes.job import fake_job
from tests.faults.stores import open_work
from tests.monitors.rig import watching
from tests.support.harness import open_service

pytestmark = pytest.mark.parametrize(
    "fixture", sorted((Path(__file__).parent / "stores" / "open").glob("*.sql")), ids=lambda path: path.stem
)


@asynccontextmanager
async def restored(fixture, home):
    """Yields the environment, half a minute after the store was written."""
    async with FakeGitHub() as hub, FakeGitLab() as lab, fake_job("running", "done") as job:
        open_work.script(hub, lab)
        addresses = zip(open_work.ADDRESSES, (hub.url, lab.url, job.url), strict=True)
        with closing(apsw.Connection(str(Paths.under(home).store))) as database:
            database.execute(open_work.replaced(fixture.read_text("utf-8"), addresses)).fetchall()
        await asyncio.sleep(open_work.WRITTEN_AT + 30)
        yield {**hub.environ, **lab.environ}


def ids(service, query):
    return dict(service.store.database.all(query))


async def test_no_part_of_a_memory_is_lost(fixture, tmp_path):
    async with restored(fixture, tmp_path), open_service(tmp_path) as service:
        loops = [service.find(loop_id) for loop_id in ids(service, "SELECT id, label FROM loops")]
    assert sum(bool(loop.memory) for loop in loops) >= 6
    for loop in loops:
        probe_for(read_definition(loop.definition)).memory_model.model_validate(loop.memory, extra="forbid")


@pytest.mark.parametrize(
    ("name", "reason", "words"),
    [
        ("green pull request", "condition_met", "1 of 1 required met"),
        ("red main", "terminal_failure", "Error: boom"),
        ("ejected", "terminal_failure", "merge queue rejected"),
        ("red merge request", "terminal_failure", "Error: boom"),
    ],
)
async def test_an_open_ci_loop_carries_on(fixture, tmp_path, name, reason, words):
    async with restored(fixture, tmp_path) as environ, open_service(tmp_path, environ) as service:
        record = await service.run(ids(service, "SELECT label, id FROM loops")[name])
    assert record["stop_reason"] == reason and words in str(record)
    assert open_work.WRITTEN_AT < record["elapsed_seconds"] < 345


async def test_live_monitors_carry_on(fixture, tmp_path):
    async with restored(fixture, tmp_path) as environ, watching(tmp_path, environ) as rig:
        named = ids(rig.service, "SELECT label, monitor FROM loops WHERE monitor IS NOT NULL")
        for name in ("monitored job", "monitored CI"):
            assert (await rig.ended({"monitor_id": named[name]}))["stop_reason"] == "condition_met"
        repeated = await rig.after_runs({"monitor_id": named["repeated CI"]}, 2)
        endings = [
            rig.service.record(each) for each, of in ids(rig.service, "SELECT id, monitor FROM loops").items() if of
        ]
    assert not repeated["stop_reason"]
    assert {record["stop_reason"] for record in endings} == {"condition_met"}
