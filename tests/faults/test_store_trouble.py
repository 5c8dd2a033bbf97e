"""A full disk, a read-only folder and a damaged store give a clear error, and destroy nothing."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import apsw
import pytest

from fable_loop.config.paths import Paths
from fable_loop.core.errors import StoreError
from fable_loop.core.state import LoopState
from fable_loop.runtime.writer import Writer
from fable_loop.store import database as database_module
from fable_loop.store.database import Database
from fable_loop.store.loops import Change
from tests.fakes.job import fake_job
from tests.monitors.rig import configure, watching, webhook
from tests.support.clients import COMMAND, environment, eventually, run_command
from tests.support.harness import open_service, wait

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and file modes")
# Files cannot grow past 100 KB, which SQLite meets as it would a full disk.
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
# Root ignores file modes, so there the child first gives up that power (PR_CAPBSET_DROP, CAP_DAC_OVERRIDE).
BOUND_BY_MODES = "import ctypes; os.geteuid() or sys.platform != 'linux' or ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)"


async def run_limited(limit, home, *argv):
    launcher = (sys.executable, "-c", f"import os, sys; {limit}; os.execv(sys.argv[1], sys.argv[1:])")
    options = {"env": environment(home, {"PYTHONDONTWRITEBYTECODE": "1"}), "capture_output": True, "text": True}
    return await asyncio.to_thread(subprocess.run, [*launcher, *argv], **options)


async def finished_loop(home):
    async with fake_job("running", (200, {}, b'{"status": "failed"}')) as job:
        return (await wait(job.definition(pacing={"interval": 0.01}), home=home))[0]


async def assert_whole(home, record):
    async with open_service(home) as service:
        assert service.store.database.all("PRAGMA integrity_check") == [("ok",)]
        assert service.record(record["loop_id"], page=None) == record


@posix_only
@pytest.mark.real_time
async def test_a_full_disk_stops_the_polling_and_the_loop_goes_on_once_there_is_room(tmp_path):
    earlier = await finished_loop(tmp_path)
    async with fake_job(*["running"] * 40, "done") as job:
        async with open_service(tmp_path) as service:
            loop_id = await service.define(job.definition(pacing={"interval": 0.01}))
        full = await run_limited(SMALL_DISK, tmp_path, *COMMAND, "run", loop_id)
        assert full.returncode == 5 and "disk may be full" in full.stderr and "Traceback" not in full.stderr
        assert 0 < len(job.requests) < 40
        record = json.loads((await run_command(tmp_path, "run", loop_id, "--json")).out)
    assert (record["outcome"], record["requests"], record["gap_count"]) == ("success", len(job.requests), 1)
    await assert_whole(tmp_path, earlier)


@posix_only
@pytest.mark.real_time
@pytest.mark.parametrize("has_store", [True, False])
async def test_a_read_only_folder_is_named_with_the_fix(tmp_path, has_store):
    earlier = has_store and await finished_loop(tmp_path)
    tmp_path.chmod(0o500)
    try:
        if not (await run_limited(BOUND_BY_MODES, tmp_path, "/bin/sh", "-c", ': > "$HOME/x"')).returncode:
            pytest.skip("this user can write to a read-only folder")
        words = ("http", "http://127.0.0.1/", "--success", "200", "--timeout", "1")
        refused = await run_limited(BOUND_BY_MODES, tmp_path, *COMMAND, *words)
    finally:
        tmp_path.chmod(0o700)
    assert refused.returncode == 5 and "Traceback" not in refused.stderr
    assert str(tmp_path) in refused.stderr and "FABLE_LOOP_HOME" in refused.stderr
    if earlier:
        await assert_whole(tmp_path, earlier)


async def test_channels_are_told_once_when_a_full_disk_stops_monitoring_and_when_it_goes_on(tmp_path, monkeypatch):
    is_full, execute = False, Database.all

    def filling(database, sql, *values):
        if is_full and not sql.startswith(("SELECT", "ROLLBACK", "BEGIN")):
            raise database._explained(apsw.FullError())
        return execute(database, sql, *values)

    monkeypatch.setattr(Database, "all", filling)
    async with webhook() as hook, webhook() as unused, fake_job("failed") as job, watching(tmp_path) as rig:
        configure(tmp_path, team=hook.url, other=unused.url)
        await rig.monitor(job.definition(), every="1m", repeat=True, notify="team")
        # The alert has arrived, and cannot be marked as sent.
        await eventually(lambda: hook.posts)
        is_full = True
        await asyncio.sleep(600)
        is_full, looks = False, len(job.requests)
        await asyncio.sleep(120)
    alert, stopped, resumed = hook.messages
    assert "FAILED" in alert and "HAS STOPPED" in stopped and "disk is full" in stopped and "AGAIN" in resumed
    assert len(job.requests) > looks and not unused.posts


@posix_only
def test_a_process_that_is_stopped_in_the_middle_of_a_write_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(database_module, "_BUSY_MILLISECONDS", 100)
    script = "import apsw, os, signal, sys; (c := apsw.Connection(sys.argv[1])).execute('BEGIN IMMEDIATE')"
    with closing(Database(path := Paths.under(tmp_path).store)) as database:
        with subprocess.Popen([sys.executable, "-c", f"{script}; os.kill(os.getpid(), signal.SIGSTOP)", path]) as held:
            try:
                os.waitpid(held.pid, os.WUNTRACED)
                with pytest.raises(StoreError, match=rf"locked by process {held.pid} .*which is stopped"):
                    database.run("DELETE FROM shared")
            finally:
                held.kill()
        assert database.run("DELETE FROM shared") == 0


DAMAGE = {
    "not a database": lambda data: b"Some notes.\n" * 500,
    "cut in half": lambda data: data[: len(data) // 2],
    "pages overwritten": lambda data: data[:4096] + b"\x55" * (len(data) - 4096),
    "bytes inside a value": lambda data: data.replace(b'"stop_reason"', b"\xff" * 13),
    "text inside a value": lambda data: data.replace(b'"stop_reason"', b"x" * 13),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_store_is_reported_and_left_as_it_is(tmp_path, damage):
    record, store = await finished_loop(tmp_path), Paths.under(tmp_path).store
    store.write_bytes(damaged := DAMAGE[damage](store.read_bytes()))
    with pytest.raises(StoreError, match=r"is damaged.*move it aside"):
        async with open_service(tmp_path) as service:
            service.record(record["loop_id"])
    assert store.read_bytes() == damaged


async def test_a_change_that_cannot_be_stored_fails_alone_and_nothing_follows_it(tmp_path):
    async with fake_job("done") as job, open_service(tmp_path) as service:
        keys = [service.find(await service.define(job.definition())).key for _ in range(2)]
        commit = Writer(service.store.database, service.store.loops).commit
        good, bad = (Change(key, 0, LoopState(steps=1), []) for key in keys)
        stored, failed = map(asyncio.create_task, (commit(good), commit(replace(bad, events=[object()]))))
        await stored
        for refused in (failed, commit(bad)):
            with pytest.raises(TypeError):
                await refused
