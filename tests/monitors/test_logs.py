"""A repeating monitor on a log loses no line between its runs."""

import sys

import pytest

from fable_loop.core.errors import Refusal
from tests.monitors.rig import watching
from tests.support.clients import run_command


@pytest.mark.parametrize("since", [None, "start"])
@pytest.mark.parametrize("path", ["backup.log", "*.log"])
@pytest.mark.parametrize("rotated", [False, True])
async def test_a_failure_and_the_line_after_it_are_each_told_once(home, since, path, rotated):
    (log := home / "backup.log").write_text("starting\n")
    states = {"pattern": r"backup (\w+)", "success": "ok", "failure": "FAILED"}
    async with watching(home) as rig:
        probe = {"type": "file", "path": str(home / path), "since": since}
        loop_id = await rig.service.define({"probe": probe, "states": states, "budget": {"timeout": "1s"}})
        with log.open("a") as file:
            file.write("backup FAILED\n")
        if rotated:
            log.rename(home / "backup.log.1")
        with log.open("a") as file:
            file.write("backup ok\n")
        monitor = await rig.monitor(loop_id, every="5s", repeat=True)
        await rig.after_runs(monitor, 2)
        assert rig.titles(monitor) == ["FAILED", "RECOVERED"]


@pytest.mark.real_time
@pytest.mark.skipif(sys.platform == "win32", reason="runs a job")
async def test_a_jobs_output_which_would_lose_later_failures_is_refused(home):
    probe = {"type": "job", "job": (await run_command(home, "start", "--", "echo", "backup ok")).out.split()[0]}
    states, budget = {"pattern": r"backup (\w+)", "success": "ok"}, {"timeout": "1m"}
    async with watching(home) as rig:
        await rig.monitor({"probe": probe, "states": states, "budget": budget}, every="1h", repeat=True)
        failing = {"probe": probe, "states": states | {"failure": "FAILED"}, "budget": budget}
        with pytest.raises(Refusal, match="first failing line"):
            await rig.monitor(failing, every="1h", repeat=True)
