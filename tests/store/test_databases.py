"""The store's rules, which hold on SQLite and on PostgreSQL alike."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fable_loop.core.durations import DAY
from fable_loop.core.errors import StoreError
from fable_loop.store.loops import Change, pack_log
from tests.fakes.job import FakeJob, fake_job
from tests.monitors.rig import configure, watching, webhook
from tests.support.clients import connected
from tests.support.harness import open_service, store_at

pytestmark = pytest.mark.usefixtures("on_both_databases")
UNUSED = FakeJob("http://127.0.0.1:1/job").definition()


async def test_a_write_under_an_old_fence_is_refused(tmp_path):
    async with open_service(tmp_path) as one, open_service(tmp_path) as other:
        loop = one.find(await one.define(UNUSED))
        old, _ = one.store.leases.claim(loop.key)
        assert other.store.leases.claim(loop.key) is None
        new, was_held = other.store.leases.claim(loop.key, force=True)
        assert was_held and one.store.leases.take_evictions() == [(loop.key, old)]
        changes = [Change(loop.key, fence, loop.state, []) for fence in (old, new)]
        assert one.store.loops.apply(*changes) == [False, True]
        # As when the answer to a commit was lost.
        assert one.store.loops.apply(Change(loop.key, new, loop.state, [], may_be_stored=True)) == [True]


async def test_a_transaction_is_all_or_nothing(tmp_path):
    with closing(store_at(tmp_path)) as store:
        with pytest.raises(StoreError), store.database.transaction():
            store.shared.put("kept", 1, 60)
            store.database.run("INSERT INTO memories VALUES (?, ?)", 404, "of no loop")
        assert store.shared.get("kept") is None


async def test_transactions_of_several_processes_lose_no_update(tmp_path):
    stores = [store_at(tmp_path) for _ in range(4)]
    stores[0].shared.put("count", 0, 60)

    def count_up(database):
        for _ in range(25):
            with database.transaction():
                (value,) = database.one("SELECT value FROM shared")
                database.run("UPDATE shared SET value = ?", str(int(value) + 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count_up, [store.database for store in stores]))
    assert stores[0].shared.get("count") == 100
    for store in stores:
        store.close()


async def test_pauses_claims_and_replies_are_shared(tmp_path):
    with closing(store_at(tmp_path)) as one, closing(store_at(tmp_path)) as other:
        one.shared.pause("host", 60)
        other.shared.pause("host", 5)
        one.shared.put("page", {"etag": "a"}, 10)
        one.shared.put("page", {"etag": "b"}, 10)
        assert (other.shared.paused_for("host"), other.shared.get("page")) == (60, {"etag": "b"})
        assert [store.shared.claim("reading", 10) for store in (one, other)] == [True, False]
        await asyncio.sleep(11)
        assert other.shared.claim("reading", 10) and other.shared.get("page") is None


async def test_logs_keep_their_order_and_a_replaced_one_goes_last(tmp_path):
    async with open_service(tmp_path) as service:
        loops, key = service.store.loops, service.find(await service.define(UNUSED)).key
        for name in ("z", "a", "m", "z"):
            loops.add_log(key, name, pack_log(f"{name}\0"))
        assert (loops.log_names(key), loops.log(key, "z")) == (["a", "m", "z"], "z\0")


async def test_odd_text_from_a_target_is_stored_listed_and_found(tmp_path):
    odd = "100% ?1 $1 \\u0000 \0 \ud83d é😀"
    async with fake_job({"status": odd}, "failed") as job, connected(tmp_path) as agent:
        record, _ = await agent.wait(job.definition(name="50%_off?"))
        await agent.wait(job.definition())
        assert record["loop_id"] in await agent.call("list_loops")
        assert record["loop_id"] in await agent.call("list_loops", {"search": "50%_OFF?", "since": "1d"})
        assert record["loop_id"] in await agent.call("list_loops", {"search": record["loop_id"]})


async def test_an_alert_is_kept_until_it_is_sent_and_read(tmp_path):
    async with webhook(500, 200) as hook, fake_job("done", "failed") as job, watching(tmp_path) as rig:
        configure(tmp_path, team=hook.url)
        monitor = await rig.monitor(job.definition(), every="5s", repeat=True, notify=["team"])
        await rig.until(monitor, lambda record: record["worker"]["failing_channels"])
        await rig.until(monitor, lambda record: record["events"][0]["deliveries"] == {"team": "sent"})
        await rig.service.monitors.cancel(monitor["monitor_id"])
        store = rig.service.store
        store.monitors.thin(store.monitors.get(monitor["monitor_id"]), 1)
        store.monitors.prune(store.clock.now() + DAY)
        assert len(rig.overview(mark_read=True)["events"]) == 1
        store.monitors.prune(store.clock.now() + DAY)
        assert rig.overview()["monitors"] == []
