import asyncio
import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from xml.etree import ElementTree

import psutil
import pytest

from fable_loop.api import overview
from fable_loop.config.paths import Paths
from fable_loop.install.system_service import service_for
from fable_loop.monitors import launch
from fable_loop.probing.tasks import background_tasks
from fable_loop.store import worker_lease
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, configure, webhook, worker_process, working
from tests.providers.forges import program
from tests.support.clients import eventually, over_stdio, run_command, start_command
from tests.support.harness import open_service, store_at

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and scripts")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.real_time
async def test_a_monitor_made_over_mcp_fires_after_its_server_and_then_the_worker_are_killed(home, tmp_path):
    status = {"first": "running", "second": "running"}
    async with (
        webhook(500, 200) as hook,
        webhook(None) as dead,
        fake_job(lambda _, request: status[request.query["job"]]) as job,
    ):
        configure(home, team=hook.url, dead=f"{dead.url}?rto=50")
        others = set(psutil.Process().children())
        async with over_stdio(home, project=tmp_path) as agent:
            for name in status:
                loop_id = await agent.define(job.definition(probe={"type": "http", "url": f"{job.url}?job={name}"}))
                schedule = {"expires": "1h", "every": 0.2, "repeat": False, "notify": ["dead", "team"]}
                said = await agent.call("create_monitor", {"loop_id": loop_id, **schedule})
                assert said.startswith("MONITORING") and '"running"' in said
            assert "Worker: running" in await agent.call("list_loops")
            (server,) = set(psutil.Process().children()) - others
            for process in (*server.children(recursive=True), server):
                process.kill()
        worker = worker_process(home)
        assert worker.cwd() == str(home)
        status["first"] = "done"
        await eventually(lambda: hook.messages)
        assert [answered for _, answered, _ in hook.posts] == [500, 200] and len(dead.posts) == 1

        for process in (*worker.children(), worker):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        await eventually(lambda: is_gone(worker))
        status["second"] = "failed"
        assert (await run_command(home, "worker", "status")).code == 1
        listed = (await run_command(home, "list")).out
        assert "NOT RUNNING" in listed and "SUCCESS" in listed
        await eventually(lambda: "FAILED" in hook.messages[-1])
        # The kill may have come between sending and marking, which repeats a message under the same id.
        assert len(set(re.findall(r"event_\w+", " ".join(hook.messages)))) == 2


@posix_only
@pytest.mark.real_time
async def test_a_foreground_worker_takes_over_admits_no_second_and_stops_on_a_signal(home):
    async with fake_job("running") as job:
        (home / "job.json").write_text(json.dumps(job.definition()))
        ran = await run_command(
            home, "monitor", "job.json", "--expires", "1h", "--every", "1m", "--no-repeat", "--json"
        )
        assert (ran.code, json.loads(ran.out)["polls"]) == (0, 1)
        detached = worker_process(home)
        foreground = await start_command(home, "worker")
        try:
            await eventually(lambda: is_gone(detached))
            second = await run_command(home, "worker")
            assert second.code == 1 and "another worker is running" in second.err
            assert worker_process(home).pid == foreground.pid
        finally:
            foreground.terminate()
            await foreground.communicate()
        assert foreground.returncode == 0
        assert "running as process" in (await run_command(home, "worker", "start")).out
        assert "has stopped" in (await run_command(home, "worker", "stop")).out
        assert worker_process(home) is None and len(job.requests) == 1


async def test_it_stays_while_a_monitor_lives_and_exits_when_it_has_nothing_to_do(home):
    async with fake_job("running") as job, working(home, resident=False) as worker, open_service(home) as service:
        await Rig(service).monitor(job.definition(), expires="1m")
        assert await worker == "it has nothing to do"
        assert 60 < job.age < 70 and Rig(service).overview()["worker"]["status"] == "idle"


async def test_a_worker_that_hangs_as_a_monitor_is_made_is_replaced_before_the_reply(home, monkeypatch):
    async with fake_job("running") as job, open_service(home) as service:
        store, launched = service.store, asyncio.Event()
        store.leases.beat()
        store.worker_lease.hold(store.leases.owner, resident=False)
        monkeypatch.setattr(launch, "_launch", lambda *_: launched.set())
        creating = asyncio.create_task(Rig(service).monitor(job.definition()))
        await asyncio.wait_for(launched.wait(), 14)
        async with working(home):
            assert (await creating)["first_look"]["polls"] == 1


async def test_an_older_release_yields_to_a_newer_and_never_the_reverse(home):
    async with open_service(home) as service:
        for version, outranks in (("0.0.9", False), ("10.0.0", True)):
            async with working(home):
                service.store.database.run("UPDATE worker SET version = ?", version)
                async with working(home, resident=False) as newcomer:
                    assert newcomer.done() == outranks
                    assert service.store.worker_lease.holder().resident == outranks


@pytest.mark.real_time
async def test_any_command_replaces_a_worker_of_an_older_release(home, monkeypatch):
    monkeypatch.setattr(worker_lease, "__version__", "0.0.1")
    async with fake_job("running") as job, working(home) as old, open_service(home) as service:
        await Rig(service).monitor(job.definition())
        await run_command(home, "list")
        assert await asyncio.wait_for(old, 30) == "another worker is running"
        assert worker_process(home).pid != os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="the fake stands in for systemctl")
@pytest.mark.real_time
async def test_install_enables_a_user_unit_and_a_failure_leaves_nothing(home):
    environ = {"PATH": str(home / "bin"), "GH_TOKEN": "s3cret-token"}
    unit = home / ".config/systemd/user/fable-loop-worker.service"

    async def worker(*words):
        return await run_command(home, "worker", *words, environ=environ)

    program(home, "systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    refused = await worker("install")
    assert refused.code == 2 and "Failed to connect to bus" in refused.err and not unit.exists()

    program(home, "systemctl", f'echo "$@" >> {home}/calls')
    assert (await worker("install")).code == 0
    assert "--user enable --now fable-loop-worker.service" in (home / "calls").read_text()
    assert f'"resident" "{home}"' in unit.read_text() and "s3cret" not in unit.read_text()
    assert json.loads((await worker("status", "--json")).out)["survives_reboot"]
    assert (await worker("uninstall")).code == 0 and not unit.exists()


def test_paths_with_odd_characters_stay_one_argument_for_each_service_manager(tmp_path):
    paths = Paths.under(tmp_path / 'a & "b" 100% $x')
    linux, mac, windows = (service_for(name, paths, {}, tmp_path).content for name in ("linux", "darwin", "win32"))
    assert r'a & \"b\" 100%% $$x"' in linux.decode()
    assert str(paths.state) in plistlib.loads(mac)["ProgramArguments"]
    assert subprocess.list2cmdline([str(paths.state)]) in ElementTree.fromstring(windows).findtext(".//{*}Arguments")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("folder", ["a b 100% $x é", "o'neil", 'a"b\\c\td\re'])
def test_systemd_accepts_the_unit_wherever_the_program_lies(tmp_path, monkeypatch, folder):
    (odd := tmp_path / folder).mkdir()
    (odd / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(odd / "python"))
    (unit := tmp_path / "worker.service").write_bytes(
        service_for("linux", Paths.under(odd), {"PATH": str(odd)}, odd).content
    )
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and "worker.service" not in checked.stderr, checked.stderr


@posix_only
def test_launchd_is_asked_in_the_users_own_domain(tmp_path):
    service, domain = service_for("darwin", Paths.under(tmp_path), {}, tmp_path), f"gui/{os.getuid()}"
    assert service.enable[-1] == ["launchctl", "bootstrap", domain, str(service.file)]
    assert service.disable == [["launchctl", "bootout", f"{domain}/fable-loop-worker"]]


async def test_a_server_starts_a_dead_worker_again_but_not_one_that_was_told_to_stop(home, monkeypatch):
    launches = []
    monkeypatch.setenv("FABLE_LOOP_HOME", str(home))
    monkeypatch.setattr(overview, "open_store", lambda _: store_at(home))
    monkeypatch.setattr(launch, "_launch", lambda *_: launches.append(1))
    async with fake_job("running") as job, open_service(home) as service, background_tasks() as tasks:
        async with working(home) as worker:
            await Rig(service).monitor(job.definition())
            tasks.start_soon(overview.keep_worker_alive)
            await asyncio.sleep(1)
            service.store.worker_lease.ask_to_stop()
            await worker
        await asyncio.sleep(60)
        assert not launches
        async with working(home):
            pass
        await asyncio.sleep(10)
        assert launches == [1]


def test_listing_monitors_imports_nothing_heavy():
    script = "import sys, fable_loop.monitors.overview, fable_loop.render.monitor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "apsw" in loaded and not {"pydantic", "httpx2", "asyncio", "apprise"} & set(loaded)
