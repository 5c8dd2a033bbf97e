import asyncio
import os
import sys

import pytest

from tests.faults.test_crashes import is_running
from tests.support.clients import eventually
from tests.support.harness import open_service, wait

pytestmark = [pytest.mark.real_time, pytest.mark.skipif(sys.platform == "win32", reason="needs sh, pipes and links")]


def shell(script, timeout=30, **states):
    probe = {"type": "command", "argv": ["sh", "-c", script], "timeout": timeout}
    return {"probe": probe, "states": states or {"success": [0]}, "budget": {"timeout": 60, "max_polls": 1}}


def log_file(path):
    probe = {"type": "file", "path": str(path), "since": "start"}
    return {"probe": probe, "states": {"pattern": "done"}, "budget": {"timeout": 30}, "pacing": {"interval": 0.01}}


async def test_a_hung_command_is_cut_short_and_what_it_printed_is_no_success(tmp_path):
    record, _ = await wait(shell("echo done; sleep 100", 0.2, pattern="done"), home=tmp_path, vouched=True)
    assert (record["outcome"], record["iterations"][0]["transport"]) == ("incomplete", "timeout")


async def test_a_cancel_ends_the_whole_family_even_a_child_in_a_session_of_its_own(tmp_path):
    apart = f"{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(100)'"
    script = f"trap '' TERM; sleep 100 & echo $! >> pids; {apart} >> pids & wait"
    (pids := tmp_path / "pids").touch()
    async with open_service(tmp_path) as service:
        loop_id = await service.define(shell(script), service.asker(vouched=True))
        await service.run(loop_id, 0)
        await eventually(lambda: len(pids.read_text().split()) == 2)
        assert (await service.cancel(loop_id))["stop_reason"] == "user_cancelled"
    await eventually(lambda: not any(is_running(int(pid)) for pid in pids.read_text().split()))


async def test_a_child_left_behind_with_the_pipes_neither_delays_the_verdict_nor_lives_on(tmp_path):
    record, _ = await wait(shell("sleep 100 & echo $! > pid"), home=tmp_path, vouched=True)
    assert record["outcome"] == "success"
    await eventually(lambda: not is_running(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize("script", ["yes done", "yes done >&2", "yes done | head -c 6000000"])
async def test_a_flood_of_output_is_no_success(tmp_path, script):
    record, text = await wait(shell(script, pattern="done"), home=tmp_path, vouched=True)
    assert (record["iterations"][0]["classification"], "printed more than" in text) == ("unknown", True)


@pytest.mark.parametrize("script", ["read answer", "read answer < /dev/tty"])
async def test_a_command_that_asks_for_input_gets_none(tmp_path, script):
    record, _ = await wait(shell(script), home=tmp_path, vouched=True)
    assert record["outcome"] != "success" and record["iterations"][0]["transport"].startswith("exit")


async def test_a_pipe_in_place_of_a_log_is_an_error_and_not_a_hang(tmp_path):
    os.mkfifo(tmp_path / "build.log")
    record, text = await wait(log_file(tmp_path / "build.log"), home=tmp_path / "home", project=tmp_path)
    assert (record["stop_reason"], "pipe" in text) == ("probe_error", True)


@pytest.mark.parametrize("private", [".env", __file__, "/dev/zero"], ids=["dotfile", "outside", "device"])
async def test_a_link_that_appears_later_is_not_followed_out_of_bounds(tmp_path, private):
    if private == __file__ and os.path.realpath(private).startswith(("/tmp/", str(tmp_path.parents[2]))):
        pytest.skip("the checkout is in the temp folder, which may be read")
    (tmp_path / ".env").write_text("done\n")
    async with open_service(tmp_path / "home", project=tmp_path) as service:
        loop_id = await service.define(log_file(tmp_path / "build.log"))
        running = asyncio.create_task(service.run(loop_id))
        (tmp_path / "build.log").symlink_to(private)
        record = await running
    assert (record["stop_reason"], "now leads to" in record["detail"]) == ("probe_error", True)


async def test_a_child_that_left_the_session_and_outlived_the_command_ends_with_the_look(tmp_path):
    apart = 'import os, time; os.setsid(); open("pid", "w").write(str(os.getpid())); time.sleep(100)'
    script = f"{sys.executable} -c '{apart}' > /dev/null 2>&1 & until [ -s pid ]; do sleep 0.01; done"
    record, _ = await wait(shell(script), home=tmp_path, vouched=True)
    assert record["outcome"] == "success"
    await eventually(lambda: not is_running(int((tmp_path / "pid").read_text())))
