"""Jobs through the real command and a real MCP client."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time

import psutil
import pytest

from fable_loop.probing.ports import listens
from fable_loop.probing.process_tree import is_running, of_job, send
from fable_loop.store.job_folder import PART
from tests.support.clients import connected, eventually, run_command, start_command

pytestmark = [pytest.mark.real_time, pytest.mark.skipif(sys.platform == "win32", reason="jobs need POSIX")]
# It goes on when the test makes the file.
GATE = "while [ ! -e go ]; do sleep 0.02; done"
LISTEN = "import socket, sys, time; server = socket.create_server(('127.0.0.1', int(sys.argv[1]))); time.sleep(60)"


@pytest.fixture
def home(tmp_path):
    yield tmp_path
    for folder in tmp_path.glob("**/jobs/job_*"):
        for process in of_job(folder.name):
            send(process, 9)


def job_id_in(text):
    return re.search(r"job_[0-9a-f]{12}", text)[0]


async def start(home, script, **options):
    ran = await run_command(home, "start", "--", "sh", "-c", script, **options)
    assert ran.code == 0, ran.err
    return ran.out.strip()


def on(job, timeout="30s", **parts):
    return {"probe": {"type": "job", "job": job}, "budget": {"timeout": timeout}, **parts}


def on_port(port, **served_by):
    return {"probe": {"type": "tcp", "port": port}, "served_by": served_by, "budget": {"timeout": "30s"}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def supervisor_of(job):
    return next(process for process in of_job(job) if "fable_loop.runtime.supervisor" in process.cmdline())


async def test_a_failure_has_its_status_and_diagnosis_and_a_later_client_is_told_the_same(home):
    ran = await run_command(
        home, "start", "--timeout", "30s", "--", "sh", "-c", "echo ran >> runs; echo 'error: no'; exit 3"
    )
    assert ran.code == 1 and "exited with status 3" in ran.out and "> error: no" in ran.out
    job = job_id_in(ran.out)
    async with connected(home) as agent:
        record, text = await agent.wait(on(job.upper()))
        assert (record["stop_reason"], record["final_state"]) == (
            "terminal_failure",
            "exit 3",
        ) and "> error: no" in text
        assert (await agent.record(job))["exit_code"] == 3
        assert "> error: no" in await agent.call("get_record", {"loop_id": job})
        assert re.search(rf"{job} .*: failed \(exit 3\)", await agent.call("list_loops"))
        assert f"fable-loop stop {job}" in await agent.refused("cancel_loop", {"loop_id": job})
        assert "no job" in await agent.refused("define_loop", on("job_000000000000"))
    assert (home / "runs").read_text() == "ran\n"


async def test_a_kill_names_its_signal_and_undoes_an_awaited_line(home):
    job = await start(home, "echo ready; kill -KILL $$")
    async with connected(home) as agent:
        for definition in (on(job), on(job, states={"pattern": "ready"})):
            record, text = await agent.wait(definition)
            assert record["outcome"] == "failure" and "killed by SIGKILL" in text


async def test_a_timeout_ends_only_the_wait_and_a_repeated_start_starts_no_second(home):
    # What it leaves behind holds the output open, and must not hold up the status.
    script = f"echo ran >> runs; echo building; {GATE}; sleep 60 & echo 5 passed"
    job = await start(home, script)
    again = await run_command(home, "start", "--timeout", "0.3s", "--", "sh", "-c", script)
    assert again.code == 4 and "ALREADY RUNNING" in again.err and job in again.err
    assert "ends only the wait" in again.out
    async with connected(home) as agent:
        assert (await agent.wait(on(job, states={"pattern": "building"})))[0]["outcome"] == "success"
        new_line = on(job, "0.3s", states={"pattern": "building"})
        new_line["probe"]["since"] = "now"
        assert (await agent.wait(new_line))[0]["stop_reason"] == "deadline"
        (home / "go").touch()
        record, text = await agent.wait(on(job))
        assert record["outcome"] == "success" and "5 passed" in text
        assert (await agent.wait(on(job, states={"pattern": "never"})))[0]["outcome"] == "failure"
    assert (home / "runs").read_text() == "ran\n"
    assert await start(home, script) != job


async def test_stop_ends_the_whole_tree_gently_then_by_force_and_is_never_a_success(home):
    daemon = "import os, signal, time; os.fork() and os._exit(0); os.setsid(); signal.signal(15, signal.SIG_IGN);"
    daemon += "open('daemon', 'w').write(str(os.getpid())); time.sleep(60)"
    job = await start(
        home, f"trap 'echo tidied; exit 0' TERM; env -i {sys.executable} -c \"{daemon}\"; sleep 60 & wait"
    )
    stubborn = psutil.Process(
        int(await eventually(lambda: (home / "daemon").exists() and (home / "daemon").read_text()))
    )
    assert (await run_command(home, "stop", job)).code == 0
    assert not is_running(stubborn) and not any(map(is_running, of_job(job)))
    async with connected(home) as agent:
        record, text = await agent.wait(on(job))
    assert record["outcome"] == "cancelled" and "> tidied" in text


async def test_a_job_whose_supervisor_is_killed_is_no_success_and_can_still_be_stopped(home):
    script = "echo ready; sleep 60"
    job = await start(home, script)
    async with connected(home) as agent:
        await agent.wait(on(job, states={"pattern": "ready"}))
        supervisor_of(job).kill()
        for definition in (on(job), on(job, states={"pattern": "ready"}), on_port(free_port(), job=job)):
            assert (await agent.wait(definition))[0]["stop_reason"] == "ended"
        # As a power cut can leave it.
        (home / "jobs" / job / "ending.json").touch()
        assert (await agent.record(job))["status"] == "lost"
        (home / "jobs" / job / "ending.json").unlink()
    assert "lost its supervisor" in (await run_command(home, "start", "--", "sh", "-c", script)).err
    await run_command(home, "stop", job)
    assert not any(map(is_running, of_job(job)))


async def test_output_is_capped_keeps_both_ends_and_hides_a_secret_that_only_the_job_had(home):
    secret = "Zq81kWm3Xr7Tt2Lp"
    script = f"echo first; yes {'x' * 999} | head -n {5 * PART // 1000}; echo using $DEPLOY_TOKEN; echo last"
    job = await start(home, script, environ={"DEPLOY_TOKEN": secret})
    async with connected(home) as agent:
        await agent.wait(on(job))
        for line in ("first", "last"):
            assert (await agent.wait(on(job, states={"pattern": line})))[0]["outcome"] == "success"
        ending = await agent.call("read_log", {"loop_id": job, "lines": "2"})
        assert "using [redacted]" in ending and ending.endswith("last")
        unread = {"pattern": "(last|BROKEN)", "success": "last", "failure": "BROKEN"}
        for states in (unread, {"pattern": "in the middle"}):
            record, text = await agent.wait(on(job, states=states))
            assert record["stop_reason"] == "unknown_state" and "dropped unread" in text
        assert "1 with" in await agent.call("read_log", {"loop_id": job, "search": "left out"})
    assert sum(file.stat().st_size for file in (home / "jobs" / job).iterdir()) < 3.2 * PART


async def test_a_secret_in_the_command_line_is_neither_stored_nor_shown(home):
    words = ["env", "API_TOKEN=abcD93kfj2Lq", "sh", "-c", 'echo "$API_TOKEN $2 $4"; exit 1', "curl"]
    words += ["-u", "bob:hunter2pass", "--password", "s3cretvalue"]
    ran = await run_command(home, "start", "--timeout", "30s", "--", *words)
    assert "> [redacted] bob:[redacted] [redacted]" in ran.out
    kept = ran.out.encode() + b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert not re.search(b"abcD93kfj2Lq|hunter2pass|s3cretvalue", kept)


async def test_it_runs_in_the_folder_that_is_named(home):
    (home / "web").mkdir()
    ran = await run_command(home, "start", "--cwd", "web", "--timeout", "30s", "--", "touch", "ran")
    assert ran.code == 0 and (home / "web" / "ran").exists()
    assert "not a folder" in (await run_command(home, "start", "--cwd", "api", "--", "true")).err


async def test_a_server_that_puts_itself_in_the_background_is_ready_unless_it_dies_there(home):
    port = free_port()
    flags = "start", "--port", port, "--timeout", "30s", "--", "sh", "-c"
    died = await run_command(home, *flags, "(sleep 0.3; echo 'error: no config') &")
    assert died.code == 1 and "> error: no config" in died.out
    ran = await run_command(home, *flags, f'{sys.executable} -c "{LISTEN}" {port} &')
    assert ran.code == 0, ran.out
    async with connected(home) as agent:
        assert (await agent.wait(on(job_id_in(ran.out), until="ready")))[0]["outcome"] == "success"


async def test_all_fails_if_a_server_that_was_ready_has_died_by_the_end(home):
    port = free_port()
    job = await start(home, f'exec {sys.executable} -c "{LISTEN}" {port}')
    await eventually(lambda: listens(port, of_job(job)))
    database = {"name": "database", "probe": {"type": "tcp", "port": port}, "served_by": {"job": job}}
    both = {"probe": {"type": "all", "of": [database, {"type": "file", "path": "go"}]}, "budget": {"timeout": 30}}
    async with connected(home) as agent:
        loop_id = await agent.define(both)
        while "database: success" not in await agent.call("run_loop", {"loop_id": loop_id, "wait": "0.2s"}):
            pass
        await run_command(home, "stop", job)
        (home / "go").touch()
        text = await agent.call("run_loop", {"loop_id": loop_id})
    assert text.startswith("FAILED") and f"its server, {job}, has ended" in text


async def test_first_of_jobs_that_are_over_is_the_one_that_ended_first(home):
    async with connected(home) as agent:
        jobs = []
        for script in ("exit 1", "exit 0", "exit 2"):
            jobs.append(await start(home, script))
            await agent.wait(on(jobs[-1]))
        for pair, outcome in (([jobs[1], jobs[0]], "failure"), ([jobs[2], jobs[1]], "success")):
            record, text = await agent.wait({"probe": {"type": "first", "of": pair}, "budget": {"timeout": 30}})
            assert record["outcome"] == outcome, text


async def test_a_start_prunes_old_jobs_though_no_loop_is_ever_defined(home):
    old = await start(home, "true")
    await eventually(lambda: not any(map(is_running, of_job(old))))
    for name in (old, "lock"):
        os.utime(home / "jobs" / name, (0, time.time() - 31 * 86400))
    assert [await start(home, "true")] == [folder.name for folder in home.glob("jobs/job_*")]


async def test_jobs_are_pruned_with_the_records_unless_they_run(home):
    ended, running = await start(home, "true"), await start(home, "sleep 60")
    await eventually(lambda: not any(map(is_running, of_job(ended))))
    for job in (ended, running):
        os.utime(home / "jobs" / job, (0, time.time() - 31 * 86400))
    async with connected(home) as agent:
        await agent.define(on(running))
    assert [folder.name for folder in home.glob("jobs/job_*")] == [running]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--timeout", "soon", "--", "touch", "ran"], "not a duration"),
        (["--timeout", "1m", "--pattern", "(", "--", "touch", "ran"], "pattern"),
        (["--port", "1", "--", "touch", "ran"], "--timeout"),
        (["--", "touch ran"], "no shell"),
    ],
)
async def test_a_refused_start_runs_nothing_and_leaves_no_job(home, words, said):
    ran = await run_command(home, "start", *words)
    assert ran.code == 2 and said in ran.err
    assert not (home / "ran").exists() and not list(home.glob("jobs/job_*"))


async def test_a_server_is_left_running_once_it_listens_and_its_port_is_refused_to_another(home):
    port = free_port()
    ran = await run_command(home, "start", "--port", port, "--timeout", "30s", "--", sys.executable, "-c", LISTEN, port)
    assert ran.code == 0, ran.out
    socket.create_connection(("127.0.0.1", port)).close()
    other = await run_command(home, "start", "--url", f"localhost:{port}", "--timeout", "30s", "--", "sleep", "60")
    assert other.code == 2 and "already held by process" in other.err
    idle = await start(home, "sleep 60")
    async with connected(home) as agent:
        assert (await agent.wait(on_port(port, job=job_id_in(ran.out))))[0]["outcome"] == "success"
        assert (await agent.wait(on(job_id_in(ran.out), until="ready")))[0]["outcome"] == "success"
        assert (await agent.wait(on_port(port, pid=supervisor_of(job_id_in(ran.out)).pid)))[0]["outcome"] == "success"
        for served_by in (idle, {"pid": supervisor_of(idle).pid}):
            record, text = await agent.wait(on_port(port) | {"served_by": served_by})
            assert record["outcome"] == "failure" and f"Port {port} is held by process" in text


async def test_a_forwarder_with_nothing_behind_it_is_not_ready_though_the_port_is_its_own(home):
    (home / "socat").symlink_to(sys.executable)
    hangs_up = LISTEN.replace("time.sleep(60)", "[server.accept()[0].close() for _ in range(999)]")
    port = free_port()
    job = await start(home, f'./socat -c "{hangs_up}" {port}')
    await eventually(lambda: listens(port, of_job(job)))
    async with connected(home) as agent:
        record, _ = await agent.wait(on_port(port, job=job) | {"budget": {"timeout": "0.6s"}})
        assert (record["stop_reason"], record["final_state"]) == ("deadline", "hangs up")
        _, text = await agent.wait(on_port(free_port(), job=job) | {"budget": {"timeout": "0.2s"}})
        assert f"listens on port {port} instead" in text


async def test_a_server_that_dies_fails_the_wait_with_its_error_before_the_next_look_is_due(home):
    script = f"{GATE}; echo 'Error: Cannot find module vite'; exit 1"
    job = await start(home, script)
    with (home / "dev.log").open("w") as log, subprocess.Popen(["sh", "-c", script], cwd=home, stdout=log) as process:
        async with connected(home) as agent:
            servers = ({"job": job}, {"pid": process.pid, "log": "dev.log"})
            loops = [
                await agent.define(on_port(free_port(), **each) | {"pacing": {"interval": 20}}) for each in servers
            ]
            member = {"probe": {"type": "tcp", "port": free_port()}, "served_by": servers[1]}
            group = {"probe": {"type": "all", "of": [member, loops[0]]}, "budget": {"timeout": "30s"}}
            assert "each member" in await agent.refused("define_loop", {**group, "served_by": servers[0]})
            loops.append(await agent.define(group))
            for loop_id in loops:
                assert "STILL WAITING" in await agent.call("run_loop", {"loop_id": loop_id, "wait": "0.1s"})
            (home / "go").touch()
            for loop_id in loops:
                text = await agent.call("run_loop", {"loop_id": loop_id, "wait": "10s"})
                assert text.startswith("FAILED") and "> Error: Cannot find module vite" in text


async def test_a_file_that_a_job_made_counts_only_if_the_job_did_not_fail(home):
    async with connected(home) as agent:
        for code, outcome in ((0, "success"), (1, "failure")):
            job = await start(home, f"touch built; exit {code}")
            await agent.wait(on(job))
            built = {"probe": {"type": "file", "path": "built"}, "served_by": {"job": job}, "budget": {"timeout": 30}}
            assert (await agent.wait(built))[0]["outcome"] == outcome


async def test_in_a_sandbox_start_stays_in_the_foreground_and_the_server_finds_the_job(home):
    (project := home / "project" / "web").mkdir(parents=True)
    (project.parent / ".git").mkdir()
    # Not even root can write there.
    inside = {"project": project, "environ": {"SANDBOX_RUNTIME": "1", "FABLE_LOOP_HOME": "/proc/sys/state"}}
    if sys.platform != "linux":
        pytest.skip("only Linux's sandboxes kill what a command leaves behind")
    command = await start_command(home, "start", "--", "sh", "-c", f"echo up; {GATE}; exit 7", **inside)
    job = job_id_in((await command.stdout.readline()).decode())
    listed, worker = await asyncio.gather(
        *(run_command(home, *w.split(), **inside) for w in ("list --json", "worker start"))
    )
    assert json.loads(listed.out)["jobs"][0]["status"] == "running" and "allowWrite" in listed.err
    assert worker.code == 2 and "create_monitor" in worker.err
    assert command.returncode is None
    (project / "go").touch()
    out, err = await command.communicate()
    assert command.returncode == 1 and b"status 7" in out and b"background mode" in err
    async with connected(home, project=project.parent) as agent:
        assert (await agent.wait(on(job)))[0]["final_state"] == "exit 7"
        # What a sandboxed command wrote cannot lead the server to another file.
        (private := home / ".private").write_text("hidden words\n")
        (output := project.parent / ".fable-loop" / "jobs" / job / "output.0").unlink()
        output.symlink_to(private)
        texts = [
            await agent.call("read_log", {"loop_id": job}),
            (await agent.wait(on(job, states={"pattern": ".+"})))[1],
        ]
        assert "hidden words" not in str(texts)
    assert (project.parent / ".fable-loop" / ".gitignore").read_text() == "*\n"
