"""The examples of monitors, run as they are written."""

import asyncio
import json
import re
import shlex
from pathlib import Path

import pytest

from fable_loop.core.monitor_request import MonitorRequest
from tests.fakes.github import FakeGitHub, Job
from tests.fakes.job import fake_job
from tests.monitors.rig import configure, suspend, watching, webhook, working
from tests.support.clients import run_command

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG = "collected 3 items\nFAILED tests/test_cart.py::test_total - assert 3 == 4\n"


def text_of(file, index=""):
    return (EXAMPLES / file).read_text("utf-8").replace("https://index.example.com", index.removesuffix("/jobs/42"))


def after(start, text):
    """The rest of the line, with the indented lines that continue it."""
    return re.search(rf"^{start} (.*(?:\n .*)*)", text, re.MULTILINE)[1]


async def from_chat(rig, name, index=""):
    call = json.loads(after("create_monitor", text_of(f"{name}.md", index)))
    return await rig.service.create_monitor(MonitorRequest.parse(call))


async def test_a_release_is_told_when_it_appears(home):
    early, out = ({"files": [{"filename": f"widgets-{version}-py3-none-any.whl"}]} for version in ("2.0.0rc1", "2.0.0"))
    async with fake_job(404, early, out) as index, watching(home) as rig:
        monitor = await from_chat(rig, "package-release", index.url)
        await rig.ended(monitor)
        assert rig.titles(monitor) == ["SUCCESS"] and [round(at / 60) for at in index.times] == [0, 10, 20]


async def test_main_is_resolved_anew_each_weekday_with_one_alert_and_one_recovery(home):
    async with FakeGitHub() as hub, webhook() as hook, watching(home, hub.environ) as rig:
        configure(home, team=hook.url)

        def build(conclusion):
            job = Job("test", end=hub.now - 600, conclusion=conclusion, log=LOG)
            hub.run(sha := hub.push("main"), "CI", [job], start=hub.now - 900)
            return sha[:7]

        build("success")
        # It is 8:00 on a Friday in London.
        monitor, commits = await from_chat(rig, "weekday-main"), []
        await rig.after_runs(monitor, 1)
        for runs, (hours, conclusion) in enumerate([(1, "failure"), (73, "failure"), (97, "success")], 2):
            commits.append(build(conclusion))
            await suspend(rig.record(monitor)["next_look_in_seconds"] - 5)
            await rig.after_runs(monitor, runs)
            assert 0 <= hub.now - hours * 3600 < 300
            await asyncio.sleep(10)
        record = rig.record(monitor)
    alert, recovery = hook.messages
    assert alert.startswith(f"FAILED: octo/app main at {commits[0]}") and "terminal_failure" in alert
    assert "/actions/runs/" in alert and "test_total - assert 3 == 4" in alert
    assert recovery.startswith(f"RECOVERED: octo/app main at {commits[2]}") and "gaps" not in record


@pytest.mark.real_time
@pytest.mark.parametrize("name", ["package-release", "weekday-main"])
async def test_the_command_line_is_accepted_as_written(home, name):
    async with FakeGitHub() as hub, fake_job(404) as index, webhook() as hook, working(home, hub.environ):
        configure(home, team=hook.url)
        (home / f"{name}.toml").write_text(text_of(f"{name}.toml", index.url))
        words = shlex.split(after("fable-loop monitor", text_of(f"{name}.md")))
        ran = await run_command(home, "monitor", *words, environ=hub.environ)
        assert ran.code == 0 and ran.out.startswith("MONITORING") and "First look" in ran.out, ran
        assert index.requests or hub.requests
