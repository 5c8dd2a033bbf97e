"""Every release opens, whole, the store that each earlier one wrote."""

import asyncio
import math
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from fable_loop.config.paths import Paths
from fable_loop.core.machine import replay
from fable_loop.fronts.web.pages import Pages
from fable_loop.monitors.launch import STARTING
from fable_loop.providers.registry import read_definition
from fable_loop.store.database import Database
from fable_loop.store.store import Store
from tests.faults.stores.make import TOKEN
from tests.monitors.rig import Rig, working
from tests.support.clients import connected
from tests.support.harness import open_service

STORES = sorted((Path(__file__).parent / "stores").glob("*.sql"))
ENDINGS = {
    "passed": "condition_met",
    "failed": "terminal_failure",
    "timed out": "deadline",
    "sampled": "sample_complete",
    "red build": "terminal_failure",
    "cancelled": "user_cancelled",
    "never started": None,
    "left running": None,
}


@pytest.fixture(params=STORES, ids=lambda path: path.stem)
def home(request, tmp_path):
    with closing(apsw.Connection(str(Paths.under(tmp_path).store))) as database:
        database.execute(request.param.read_text("utf-8")).fetchall()
    # A real worker would outlive the test, and poll the addresses in the fixture.
    with closing(Database(Paths.under(tmp_path).store)) as database:
        Store(database).shared.put(STARTING, True, math.inf)
    return tmp_path


def named_loops(service):
    return dict(service.store.database.all("SELECT label, id FROM loops WHERE monitor IS NULL"))


def test_a_migrated_store_has_the_tables_and_indexes_of_a_new_one(home):
    shape = """SELECT s.name, c.name, c.type FROM sqlite_schema AS s LEFT JOIN pragma_table_info(s.name) AS c
               ORDER BY 1, 2"""
    with closing(Database(Paths.under(home).store)) as old, closing(Database(None)) as new:
        assert old.all(shape) == new.all(shape)
        assert old.all("PRAGMA integrity_check; PRAGMA foreign_key_check") == [("ok",)]


async def test_every_record_and_log_can_be_read(home):
    async with open_service(home) as service, connected(home) as agent:
        ids = named_loops(service)
        records = {name: await agent.record(ids[name]) for name in ENDINGS if name != "left running"}
        for name, record in records.items():
            assert (record["stop_reason"], len(record["iterations"])) == (ENDINGS[name], record["polls"])
            assert ids[name] in await agent.call("get_record", {"loop_id": ids[name]})
            assert ids[name] in Pages(service).named(ids[name])
        assert "assert 1 == 2" in await agent.call("read_log", {"loop_id": ids["red build"]})
    assert [error["transport"] for error in records["passed"]["transient_errors"]] == ["HTTP 503", "HTTP 429"]
    assert "test_sum" in records["red build"]["diagnosis"]["excerpt"]
    assert (records["sampled"]["sample"]["runs"], records["sampled"]["sample"]["failures"]) == (3, 1)


@pytest.mark.parametrize("home", STORES[1:], indirect=True, ids=lambda path: path.stem)
async def test_groups_tokens_and_the_search_index_are_kept(home):
    async with open_service(home) as service:
        ids = named_loops(service)
        assert [member["outcome"] for member in service.record(ids["group"])["members"]] == ["success", "failure"]
        ops = service.for_person(service.store.tokens.holder(TOKEN))
        assert [loop["loop_id"] for loop in ops.list_loops()["loops"]] == [ids["of ops"]]
        assert [loop["loop_id"] for loop in service.search("test_sum", None, None, 1)["loops"]] == [ids["red build"]]


async def test_every_journal_replays_to_the_same_ending(home):
    async with open_service(home) as service:
        for (loop_id,) in service.store.database.all("SELECT id FROM loops"):
            loop = service.find(loop_id)
            again = replay(read_definition(loop.definition), service.store.loops.journal(loop.key))
            for field in ("stop_reason", "outcome", "polls", "requests", "deadline"):
                assert getattr(again, field) == getattr(loop.state, field)


async def test_what_was_left_open_ends_under_its_own_deadline_and_keeps_its_events(home):
    # Past every deadline, so that nothing is sent to the addresses in the fixture.
    asyncio.get_running_loop().wall_offset += 8 * 86400
    async with open_service(home) as service, working(home):
        left = service.find(named_loops(service)["left running"])
        record = await service.run(left.id)
        assert (record["stop_reason"], record["polls"], record["elapsed_seconds"]) == (
            "deadline",
            left.state.polls,
            600,
        )
        monitor = {"monitor_id": service.store.database.one("SELECT id FROM monitors")[0]}
        ended = await Rig(service).ended(monitor)
    assert [event["title"] for event in ended["events"]] == ["FAILED", "RECOVERED", "EXPIRED"]
    assert (ended["occurrences"], list(ended["events"][0]["deliveries"])) == (5, ["team"])
