"""A repeating monitor on a log loses no line between its runs."""

import pytest

from tests.monitors.rig import watching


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
