"""Several servers and workers on one PostgreSQL database."""

import asyncio
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import apsw
import pytest

from fable_loop.api.settings import bearer_token
from fable_loop.api.wiring import worker_on
from fable_loop.config.paths import Paths
from fable_loop.core.errors import Refusal, StoreError
from fable_loop.core.permit import DEFAULT_TOKEN
from fable_loop.monitors.launch import stop_worker
from fable_loop.providers.registry import read_definition
from fable_loop.render.monitor import created_text
from fable_loop.runtime.adding import LoopAdder
from fable_loop.store.database import Database, Unreachable
from fable_loop.store.listing import status_of
from fable_loop.store.loops import Loops
from fable_loop.store.opening import open_database
from fable_loop.store.store import Store
from tests.fakes.job import FakeJob, fake_job
from tests.fronts.test_http_server import team_server
from tests.monitors.rig import Rig, configure, watching, webhook
from tests.support.clients import connected, eventually, loop_id_in, run_command, start_command
from tests.support.harness import open_service, store_at
from tests.support.postgres import PASSWORD, Cable

URL, MACHINE = "FABLE_LOOP_DATABASE_URL", "FABLE_LOOP_MACHINE"
QUICKLY = {"interval": 0.2, "backoff": "fixed"}


@pytest.fixture
def name(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def on(postgres_server, name):
    return lambda machine, port=None: {URL: postgres_server.url(name, port), MACHINE: machine}


@pytest.fixture
def cable(postgres_server):
    with closing(Cable(postgres_server)) as cable:
        yield cable


@asynccontextmanager
async def worker(home, environ):
    process = await start_command(home, "worker", environ=environ)
    try:
        with closing(database := open_database(Paths.under(home), environ)):
            await eventually(
                lambda: database.one("SELECT 1 FROM workers JOIN owners ON id = owner AND pid = ?", process.pid)
            )
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


def test_processes_that_start_at_once_make_one_schema(tmp_path, on, postgres_server, name):
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda _: open_database(Paths.under(tmp_path), on("a")).close(), range(6)))
    assert len(postgres_server.sql("SELECT * FROM format", name)) == 1
    postgres_server.sql("UPDATE format SET version = 99", name)
    with pytest.raises(StoreError, match="upgrade fable-loop"):
        open_database(Paths.under(tmp_path), on("a"))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://fable:s3cret@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://fable@127.0.0.1:{port}/postgres?password=s3cret", "password authentication failed"),
        (f"postgres://fable:{PASSWORD}@127.0.0.1:{{port}}/absent", "does not exist"),
        ("postgresql://fable:a@s3cret@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://fable:a/s3cret@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://fable:%zzs3cret@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://fable:s3cret", "not a PostgreSQL URL"),
        ("mysql://fable:s3cret@127.0.0.1:{port}/postgres", "not a PostgreSQL URL"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(tmp_path, postgres_server, url, cause):
    with pytest.raises(StoreError, match=cause) as raised:
        open_database(Paths.under(tmp_path), {URL: url.format(port=postgres_server.port)})
    assert "s3cret" not in str(raised.value) and PASSWORD not in str(raised.value)


async def test_a_database_must_keep_any_text(tmp_path, postgres_server):
    for encoding in ("latin1", "sql_ascii"):
        postgres_server.sql(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    with pytest.raises(StoreError, match=r"LATIN1.*UTF8"):
        open_database(Paths.under(tmp_path), {URL: postgres_server.url("latin1")})
    async with fake_job("läuft ✓") as job, open_service(tmp_path, {URL: postgres_server.url("sql_ascii")}) as service:
        await service.run(await service.define(job.definition()))
        assert [loop["state"] for loop in service.list_loops()["loops"]] == ["läuft ✓"]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fable_loop.store.postgres", None)
    with pytest.raises(StoreError, match=r"fable-loop\[postgres\]"):
        open_database(Paths.under(tmp_path), {URL: "postgresql://127.0.0.1/unused"})


@pytest.mark.real_time
async def test_a_plain_install_imports_no_driver(tmp_path):
    ran = await run_command(tmp_path, "list", environ={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "apsw" in ran.err and "psycopg" not in ran.err and "procrastinate" not in ran.err


def test_time_is_the_databases(tmp_path, on, monkeypatch):
    true_time = time.time()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    with closing(Store(open_database(Paths.under(tmp_path), on("a")))) as store:
        assert store.clock.now() == pytest.approx(true_time, abs=30)


async def test_the_url_is_not_stored_with_a_loops_environment(tmp_path, on):
    async with open_service(tmp_path, on("a")) as service:
        definition = {
            "probe": {"type": "command", "argv": ["true"]},
            "states": {"success": [0]},
            "budget": {"timeout": 5},
        }
        permit = service.find(await service.define(definition, service.asker(vouched=True))).permit
    assert "PATH" in permit.environ and URL not in permit.environ and PASSWORD not in str(permit)


async def test_a_loop_is_resumed_and_cancelled_through_another_server(tmp_path, on):
    async with fake_job("running") as job, open_service(tmp_path, on("a")) as second:
        async with open_service(tmp_path, on("a")) as first:
            loop_id = await first.define(job.definition("1h", pacing={"interval": 5}))
            before = await first.run(loop_id, 12)
        assert (await second.run(loop_id, 30))["polls"] > before["polls"] > 0
        async with open_service(tmp_path, on("b")) as third:
            assert (await third.cancel(loop_id))["stop_reason"] == "user_cancelled"
        polls = second.record(loop_id)["polls"]
        await asyncio.sleep(60)
        assert (second.record(loop_id)["polls"], len(job.requests)) == (polls, polls)


async def test_what_means_one_machine_is_refused_on_another(tmp_path, on):
    (tmp_path / "made").touch()
    file = {"probe": {"type": "file", "path": str(tmp_path / "made")}}
    public = FakeJob("https://jobs.example/1").definition()
    member = {part: value for part, value in public.items() if part != "budget"}
    budget = {"budget": {"timeout": 60}}
    async with open_service(tmp_path, on("a")) as here, open_service(tmp_path, on("b")) as there:
        own = await here.define(file | budget)
        for definition in (
            file | budget,
            {"probe": {"type": "all", "of": [member, file]}} | budget,
            {"probe": {"type": "first", "of": [own, member]}} | budget,
            public | {"served_by": {"pid": os.getpid()}},
        ):
            loop_id = await here.define(definition)
            for attempt in (there.run, there.poll_once, Rig(there).monitor):
                with pytest.raises(Refusal, match="on the machine a, and this is b"):
                    await attempt(loop_id)
        with pytest.raises(Refusal, match="on the machine a"):
            await there.define({"probe": {"type": "all", "of": [own, member]}} | budget)
        assert (await here.run(own))["outcome"] == "success"
        for definition in (public, {"probe": {"type": "all", "of": [member, member]}} | budget):
            assert not here.find(await here.define(definition)).permit.machine


async def test_a_monitor_of_a_workers_host_is_not_tied_to_that_worker(tmp_path, on, monkeypatch):
    async with open_service(tmp_path, on("a")) as service:
        source = service.find(await service.define(FakeJob("http://b.example/1").definition()))
    monkeypatch.setattr("socket.gethostname", lambda: "b.example")
    async with worker_on(store := store_at(tmp_path, on("b")), service.paths, {}, resident=True) as each:
        adder = LoopAdder(store, each._environment)
        loop_id = adder.add(read_definition(source.given), source.permit, monitor="monitor_1")
        assert not store.loops.get(loop_id).permit.machine


@pytest.mark.real_time
async def test_an_outage_sends_nothing_uncharged_and_loses_no_verdict(tmp_path, on, cable, monkeypatch):
    monkeypatch.setattr("fable_loop.store.postgres_link._Connection.patience", 1.0)

    async def fail_once_and_cut(job, request):
        cable.carries.clear()
        return "failed"

    async with (
        fake_job("running", fail_once_and_cut, "done") as brief,
        fake_job("running") as steady,
        open_service(tmp_path, on("a", cable.port)) as service,
    ):
        ids = [await service.define(job.definition(pacing=QUICKLY)) for job in (brief, steady)]
        waits = [asyncio.create_task(service.run(loop_id)) for loop_id in ids]
        await eventually(lambda: not cable.carries.is_set())
        await asyncio.sleep(2.5)
        sent, began = len(steady.requests), time.monotonic()
        with pytest.raises(Unreachable):
            service.list_loops()
        assert time.monotonic() < began + 0.9
        await asyncio.sleep(1)
        assert len(steady.requests) == sent
        cable.carries.set()
        assert (await waits[0])["stop_reason"] == "terminal_failure"
        await eventually(lambda: len(steady.requests) > sent)
        assert (await service.cancel(ids[1]))["requests"] >= len(steady.requests)
        await waits[1]


@pytest.mark.real_time
async def test_a_restart_ends_neither_an_open_call_nor_a_loop_that_was_left_running(tmp_path, on, postgres_server):
    status = ["running"]
    async with (
        fake_job(lambda *_: status[-1]) as awaited,
        fake_job(lambda *_: status[-1]) as left,
        connected(tmp_path, on("a")) as agent,
    ):
        left_id = loop_id_in(await agent.call("define_loop", left.definition(pacing=QUICKLY, wait=0.1)))
        call = asyncio.create_task(agent.call("define_loop", awaited.definition(pacing=QUICKLY, wait="1m")))
        await eventually(lambda: awaited.requests)
        with postgres_server.stopped():
            await asyncio.sleep(2)
            sent = len(left.requests)
            status.append("done")
        assert "SUCCESS" in await call
        await eventually(lambda: len(left.requests) > sent)
        assert "SUCCESS" in await agent.call("run_loop", {"loop_id": left_id})


@pytest.mark.real_time
async def test_each_servers_default_token_works_on_the_others_until_it_is_replaced(tmp_path, on):
    homes = [tmp_path / "a", tmp_path / "b"]
    for home in homes:
        home.mkdir()
    async with team_server(homes[1], on("b")) as other:
        async with team_server(homes[0], on("a")) as first:
            assert await replace(other, token=first.token).status() == 200
        (homes[0] / "http-token").unlink()
        async with team_server(homes[0], on("a")) as renewed:
            assert [await replace(other, token=each.token).status() for each in (first, renewed)] == [401, 200]


@pytest.mark.real_time
async def test_a_monitors_loop_is_watched_if_its_own_machine_has_a_worker(tmp_path, on):
    machine = "ip-10-120-130-140.eu-central-1.compute.internal"
    async with fake_job("running") as job, open_service(tmp_path, on(machine)) as service:

        def status():
            service.store.leases.abandon(loop.key, service.store.leases.claim(loop.key, force=True)[0])
            return status_of(service.store.database, service.store.clock.wall(), loop.id)

        async with worker(tmp_path, on(machine)):
            monitor = await Rig(service).monitor(job.definition(), every="1h", repeat=False)
            loop = service.find(monitor["loops"][0]["loop_id"])
            assert status() == "polling"
        assert status() == "no_worker"


@pytest.mark.real_time
async def test_workers_run_only_their_machines_monitors_and_pass_them_on(tmp_path, on, postgres_server, name):
    status = ["running"]
    async with (
        webhook() as hook,
        fake_job(lambda *_: status[-1]) as job,
        worker(tmp_path, on("b")),
        open_service(tmp_path, on("a")) as service,
    ):
        configure(tmp_path, team=hook.url)
        rig = Rig(service)
        async with worker(tmp_path, on("a")) as first:
            monitor = await rig.monitor(job.definition(), every="1s", repeat=False, notify=["team"])
            assert monitor["machine"] == "a" and monitor["first_look"]["polls"]
            assert "shared database" in created_text(monitor) and "always-on" not in created_text(monitor)
            postgres_server.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
            sent = len(job.requests)
            await eventually(lambda: len(job.requests) > sent + 1)
            first.terminate()
            assert await first.wait() == 0
        sent = len(job.requests)
        await asyncio.sleep(2)
        assert len(job.requests) == sent and rig.record(monitor)["worker"]["status"] == "dead"
        status.append("done")
        async with worker(tmp_path, on("a")):
            await eventually(lambda: hook.messages)
        assert rig.record(monitor)["stop_reason"] == "condition_met"


@pytest.mark.real_time
async def test_a_worker_that_was_asked_to_stop_is_told_from_one_that_ended(tmp_path, on):
    with closing(store_at(tmp_path, on("a"))) as store:
        async with worker(tmp_path, on("a")) as process:
            assert "has stopped" in (await run_command(tmp_path, "worker", "stop", environ=on("a"))).out
            await process.wait()
        assert store.worker_lease.holder().must_stop
        async with worker(tmp_path, on("a")):
            pass
        assert not store.worker_lease.holder().must_stop


@pytest.mark.real_time
async def test_a_worker_that_a_server_started_leaves_its_monitors_to_a_resident_one(tmp_path, on):
    async with fake_job("running") as job, open_service(tmp_path, on("a")) as service:
        try:
            await Rig(service).monitor(job.definition(), every="1s", repeat=False)
            stand_in = service.store.worker_lease.holder()
            async with worker(tmp_path, on("a")):
                await eventually(lambda: stand_in.pid not in service.store.leases.live_processes())
                sent = len(job.requests)
                await eventually(lambda: len(job.requests) > sent)
        finally:
            stop_worker(service.store)


@pytest.mark.real_time
async def test_monitors_move_only_to_a_worker_that_lacks_its_share(tmp_path, on, monkeypatch):
    monkeypatch.setattr("fable_loop.monitors.team_worker.STRETCH", 0.2)
    async with fake_job("running") as job, open_service(tmp_path, on("a")) as service, AsyncExitStack() as stack:
        ask = service.store.database.all

        async def join():
            store, stop = Store(open_database(service.paths, on("a"))), threading.Event()
            each = await stack.enter_async_context(worker_on(store, service.paths, {}, resident=True))
            stack.push_async_callback(asyncio.wait, [asyncio.create_task(each.run(stop))])
            stack.callback(stop.set)
            await eventually(service.store.worker_lease.holder)

        await join()
        for _ in range(6):
            await Rig(service).monitor(job.definition(), every="1s", repeat=False)
        jobs, sent = sorted(ask("SELECT id FROM procrastinate_jobs")), len(job.requests)
        await eventually(lambda: len(job.requests) > sent + 24)
        assert sorted(ask("SELECT id FROM procrastinate_jobs")) == jobs
        await join()
        await eventually(lambda: ask("SELECT count(DISTINCT worker_id) FROM procrastinate_jobs") == [(2,)])


async def test_a_stretch_ends_after_a_look_and_the_next_leaves_no_gap(tmp_path, on):
    async with fake_job("running") as job, open_service(tmp_path, on("a")) as service:
        service.monitors._ensure_worker = lambda: None
        monitor = await Rig(service).monitor(job.definition(), every="60s", repeat=False)
        for _ in range(3):
            async with worker_on(store_at(tmp_path, on("a")), service.paths, {}, resident=True) as each:
                each._has_too_many = True
                await each._stretch(monitor["monitor_id"])
        record = Rig(service).record(monitor)
    assert record["polls"] == len(job.requests) > 15
    assert all(later - earlier < 61 for earlier, later in pairwise(job.times))
    # The one gap is from before any worker ran.
    assert record["gap_count"] == 1 and record["gaps"][0]["seconds"] < 20


@pytest.mark.real_time
async def test_a_store_is_copied_whole_and_its_monitors_go_on(tmp_path, on, postgres_server, name):
    status = ["running"]
    async with fake_job("failed") as failed, fake_job(lambda *_: status[-1]) as job:
        async with watching(tmp_path) as rig:
            ended = await rig.monitor(failed.definition())
            live = await rig.monitor(job.definition(), every="1s", repeat=False)
            rig.service.store.tokens.add("ana", "her-token")
            refused = await run_command(tmp_path, "copy-store", environ=on("a"))
            assert refused.code == 2 and "would run twice" in refused.err
            record = rig.service.record(ended["loops"][0]["loop_id"])
        copied = await run_command(tmp_path, "copy-store", environ=on("a"))
        assert "Copied 4 loops, 2 monitors, 1 event, 1 token" in copied.out, copied.err
        with closing(Database(Paths.under(tmp_path).store)) as source:
            for table in ("journal", "iterations", "states", "events", "logs", "searchable", "results"):
                query = f"SELECT count(*) FROM {table}"
                assert postgres_server.sql(query, name) == source.all(query)
        assert "already holds" in (await run_command(tmp_path, "copy-store", environ=on("a"))).err
        status.append("done")
        async with worker(tmp_path, on("a")), open_service(tmp_path, on("a")) as service:
            assert service.record(record["loop_id"]) == record and service.store.tokens.holder("her-token")
            assert (await Rig(service).ended(live))["machine"] == "a"
            assert len(Rig(service).overview()["events"]) == 2
            await service.define(job.definition())


@pytest.mark.real_time
@pytest.mark.parametrize("dump", sorted((Path(__file__).parents[1] / "faults" / "stores").rglob("*.sql")))
async def test_a_released_store_is_copied_whole_and_left_as_it_was(tmp_path, on, dump):
    file = Paths.under(tmp_path).store
    with closing(apsw.Connection(str(file))) as released:
        released.execute(dump.read_text("utf-8")).fetchall()
    before, token = file.read_bytes(), bearer_token(tmp_path / "http-token")
    assert (await run_command(tmp_path, "copy-store", environ=on("a"))).code == 0
    assert file.read_bytes() == before
    async with open_service(tmp_path) as old, open_service(tmp_path, on("b")) as new:
        assert new.people.holder(token, "its own") == DEFAULT_TOKEN
        assert new.store.loops.ids() == old.store.loops.ids() != []
        for loop in map(old.find, old.store.loops.ids()):
            assert replace(new.find(loop.id), permit=loop.permit) == loop
            for read in (Loops.iterations, Loops.log_names):
                assert read(new.store.loops, loop.key) == read(old.store.loops, loop.key)
