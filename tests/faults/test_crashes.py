import json
import sys

import psutil
import pytest

from tests.faults.crashes import run_trial
from tests.support.clients import eventually, start_command

pytestmark = [pytest.mark.real_time, pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_killed_servers_and_workers_lose_nothing_and_never_poll_twice(tmp_path):
    problems, tally = await run_trial(tmp_path, kills=4, processes=3, seed=1, most_polls=60)
    assert problems == []
    assert tally["iterations"] and tally["events"] and tally["kills of a process at work"]


async def test_a_command_and_its_children_do_not_outlive_a_killed_process(tmp_path):
    pids = tmp_path / "pids"
    # It gets past its printing only once the waiter has finished starting it.
    script = "head -c 2000000 /dev/zero; sleep 100 & echo $$ $! > pids; wait"
    probe = {"type": "command", "argv": ["sh", "-c", script], "timeout": 100}
    definition = {"probe": probe, "states": {"success": [0]}, "budget": {"timeout": 100}}
    (tmp_path / "loop.json").write_text(json.dumps(definition))
    waiter = await start_command(tmp_path, "run", "loop.json", "--idempotent")
    try:
        family = await eventually(lambda: pids.exists() and list(map(int, pids.read_text().split())))
        assert all(map(is_running, family))
    finally:
        waiter.kill()
        await waiter.communicate()
    await eventually(lambda: not any(map(is_running, family)))
