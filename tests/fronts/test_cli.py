"""The installed command, in a process of its own."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.fakes.job import fake_job
from tests.support.clients import COMMAND, environment, eventually, loop_id_in, run_command, start_command

pytestmark = pytest.mark.real_time
STATES = shlex.split("--field status --success done --pending queued --pending running --failure failed")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs terminals and signals")


@pytest.mark.parametrize(
    ("script", "code", "begins"),
    [
        (("queued", 503, "done"), 0, "SUCCESS"),
        (("failed",), 1, "FAILED"),
        (("aborted",), 3, "CANCELLED"),
        (("running",), 4, "BUDGET SPENT"),
        ((401,), 5, "ERROR"),
    ],
)
async def test_each_outcome_has_its_exit_code_and_a_pipe_gets_only_the_result(tmp_path, script, code, begins):
    limits = ("--timeout", "1m", "--interval", "0.02", "--max-polls", 3, "--cancelled", "aborted")
    async with fake_job(*script) as job:
        ran = await run_command(tmp_path, "http", job.url, *STATES, *limits)
    assert (ran.code, ran.err) == (code, "")
    assert ran.out.startswith(begins)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("http http://127.0.0.1:1/ --success 200", "--timeout"),
        ("http http://127.0.0.1:1/ --success 200 --timeout 1m --max-pols 3", "--max-pols"),
        ("cmd --timeout 1m --success 0 -- ./check.sh", "--idempotent"),
        ("cmd --timeout 1m --success 0 --idempotent -- git push", "Run it once yourself"),
        ("http http://127.0.0.1:1/ --success 200 --timeout 2d", "fable-loop monitor loop_"),
        ("http http://127.0.0.1:1/ --timeout 1m", "--success"),
        ("run missing.toml", "missing.toml"),
        ("allow -- ./check.sh", "in a terminal"),
    ],
)
async def test_a_refusal_exits_2_and_names_the_fix(tmp_path, words, named):
    ran = await run_command(tmp_path, *words.split())
    assert (ran.code, ran.out) == (2, "")
    assert named in ran.err


async def test_a_definition_file_runs_and_its_loop_can_be_listed_and_read(tmp_path):
    async with fake_job({"status": "failed", "why": "quota exceeded"}) as job:
        (tmp_path / "job.json").write_text(json.dumps(job.definition(name="nightly")))
        ran = await run_command(tmp_path, "run", "job.json", "--json")
    record = json.loads(ran.out)
    assert (ran.code, record["stop_reason"]) == (1, "terminal_failure")
    assert f"{record['loop_id']} nightly: failure" in (await run_command(tmp_path, "list")).out
    assert json.loads((await run_command(tmp_path, "record", record["loop_id"], "--json")).out) == record
    assert "quota exceeded" in (await run_command(tmp_path, "log", record["loop_id"], "--search", "QUOTA")).out


async def test_cancel_from_another_process_kills_the_probe_and_its_children(tmp_path):
    import psutil

    child = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], start_new_session=True)"
    words = ("cmd", "--timeout", "10m", "--probe-timeout", "5m", "--success", "0", "--idempotent", "--")
    waiting = await start_command(tmp_path, *words, sys.executable, "-c", parent)
    pid_file = tmp_path / "pid"
    grandchild = psutil.Process(int(await eventually(lambda: pid_file.exists() and pid_file.read_text())))
    await run_command(tmp_path, "cancel", loop_id_in((await run_command(tmp_path, "list")).out))
    await waiting.communicate()
    assert waiting.returncode == 3
    await eventually(lambda: not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE)


@posix_only
async def test_an_interrupt_only_detaches_and_the_loop_can_be_resumed(tmp_path):
    finished = []
    async with fake_job(lambda job, _: "done" if finished else "running") as job:
        waiting = await start_command(tmp_path, "http", job.url, *STATES, "--timeout", "5m", "--interval", "0.05")
        await eventually(lambda: job.requests)
        waiting.send_signal(signal.SIGINT)
        _, said = await waiting.communicate()
        finished.append(True)
        resumed = await run_command(tmp_path, "run", loop_id_in(said.decode()))
    assert (waiting.returncode, resumed.code) == (130, 0)


@posix_only
async def test_allow_at_a_terminal_grants_that_command(tmp_path):
    command = ("--", sys.executable, "-c", "pass")
    master, terminal = os.openpty()
    allowed = await run_command(tmp_path, "allow", *command, stdin=terminal)
    os.close(master), os.close(terminal)
    ran = await run_command(tmp_path, "cmd", "--timeout", "1m", "--success", "0", "--json", *command)
    assert (allowed.code, ran.code) == (0, 0)
    assert "config.toml" in json.loads(ran.out)["idempotency"]


async def test_diagnose_prints_a_redacted_excerpt_within_its_limit(tmp_path):
    token = "ghp_" + "a1" * 18
    log = tmp_path / "ci.log"
    log.write_text("ok\n" * 500 + f"src/a.c:3:1: error: bad token {token}\n" + "cleanup\n" * 5)
    ran = await run_command(tmp_path, "diagnose", log, "--max-chars", 200)
    with log.open() as piped:
        packet = json.loads((await run_command(tmp_path, "diagnose", "--json", stdin=piped)).out)
    assert "src/a.c:3:1: error: bad token [redacted]" in ran.out
    assert len(ran.out) <= 200
    assert (packet["cause"], packet["locations"]) == ("code", ["src/a.c:3"])


async def test_the_demo_waits_through_mcp_and_prints_the_record(tmp_path):
    ran = await run_command(tmp_path, "demo")
    assert ran.code == 0
    for line in ("Stop reason: condition_met", "HTTP 503 on poll 3", "HTTP 429 on poll 5, waited 2s as asked"):
        assert line in ran.out


@posix_only
def test_a_reader_that_goes_away_causes_no_traceback(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "demo"], env=environment(tmp_path), **pipes) as demo:
        demo.stdout.close()
        assert (demo.stderr.read(), demo.wait()) == (b"", 5)
