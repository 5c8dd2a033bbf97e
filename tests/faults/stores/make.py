"""Write this release's stores as fixtures: python -m tests.faults.stores.make

Run it once for each release. A released fixture never changes.
"""

import asyncio
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from fable_loop import __version__
from fable_loop.config.paths import Paths
from tests.fakes.github import FakeGitHub, Job
from tests.fakes.gitlab import FakeGitLab
from tests.fakes.job import fake_job
from tests.faults.stores import open_work
from tests.monitors.rig import configure, watching
from tests.support.virtual import run_virtual

TOKEN = "token-of-ops"
LOG = "collected 2 items\nE   AssertionError: assert 1 == 2\nFAILED tests/test_sum.py::test_sum\n"


async def fill(home):
    configure(home, team="${UNSET_HOOK}")
    async with FakeGitHub() as hub, watching(home, hub.environ, "/project") as rig:
        service = rig.service

        async def run(name, *script, **parts):
            async with fake_job(*script) as job:
                await service.run(await service.define(job.definition(name=name, **parts)))

        await run("passed", "queued", 503, (429, {"Retry-After": "7"}), "running", "done")
        await run("failed", "running", {"status": "failed", "error": "AssertionError: assert 1 == 2"})
        await run("timed out", "running", timeout=20, pacing={"interval": 5})
        await run("sampled", "done", "failed", "done", sample={"runs": 3})
        sha = hub.push("feature")
        hub.run(sha, "CI", [Job("test", hub.now + 20, "failure", log=LOG)], start=hub.now)
        probe = {"type": "github", "repo": hub.repo, "ref": sha}
        await service.run(await service.define({"name": "red build", "probe": probe, "budget": {"timeout": "5m"}}))
        async with fake_job("done", "failed", "failed", "failed", "done") as job:
            repeating = {"every": "10m", "repeat": True, "expires": "7d", "notify": "team"}
            await rig.after_runs(await rig.monitor(job.definition(name="monitored"), **repeating), 5)
        async with fake_job("done") as passing, fake_job("running", "failed") as failing:
            members = [{key: each.definition()[key] for key in ("probe", "states")} for each in (passing, failing)]
            group = {"name": "group", "probe": {"type": "all", "of": members}, "budget": {"timeout": "5m"}}
            await service.run(await service.define(group))
        service.store.tokens.add("ops", TOKEN)
        remote = {"name": "of ops", "probe": {"type": "tcp", "host": "db.example", "port": 5432}}
        await service.for_person(service.store.tokens.holder(TOKEN)).define({**remote, "budget": {"timeout": "5m"}})
        async with fake_job("running") as job:
            await service.define(job.definition(name="never started"))
            await service.cancel(await service.define(job.definition(name="cancelled")))
            await service.run(await service.define(job.definition(name="left running")), 10)
            await asyncio.sleep(0.1)


async def leave_open(home):
    async with FakeGitHub() as hub, FakeGitLab() as lab, fake_job("running") as job:
        open_work.script(hub, lab)
        async with watching(home, {**hub.environ, **lab.environ}, "/project") as rig:
            for name, probe in open_work.PROBES.items():
                until = "merged" if name == "ejected" else None
                definition = {"name": name, "probe": probe, "until": until, "budget": {"timeout": "20m"}}
                await rig.service.run(await rig.service.define(definition), 1)
            on_ci = {"probe": open_work.PROBES["green pull request"], "budget": {"timeout": "20m"}}
            await rig.monitor({**on_ci, "name": "monitored CI"})
            await rig.monitor({**on_ci, "name": "repeated CI"}, every="10m", repeat=True)
            await rig.monitor(job.definition(name="monitored job"), every="1m", repeat=False)
            await asyncio.sleep(open_work.WRITTEN_AT - hub.now)
        return hub.url, lab.url, job.url


def dump(store):
    with closing(sqlite3.connect(store)) as database:
        # It names the machine, and its rows last only as long as a process.
        database.execute("DELETE FROM owners")
        marks = {name: database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")}
        return "\n".join([*(f"PRAGMA {name} = {value};" for name, value in marks.items()), *database.iterdump(), ""])


if __name__ == "__main__":
    # Loops store their maker's, and a fixture must not describe the machine that wrote it.
    os.environ["PATH"] = os.defpath
    for write, place in ((fill, Path(__file__).parent), (leave_open, Path(__file__).parent / "open")):
        with tempfile.TemporaryDirectory() as folder:
            addresses = zip(run_virtual(write(Path(folder))) or (), open_work.ADDRESSES, strict=False)
            text = open_work.replaced(dump(Paths.under(Path(folder)).store), [*addresses, (folder, "/nonexistent")])
            if not (fixture := place / f"{__version__}.sql").exists():
                fixture.write_text(text, "utf-8")
