import asyncio
import os
import re
import shutil
import struct
import zlib
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import aiohttp
import pytest

from fable_loop.fronts.web.server import serving
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, watching, working
from tests.support.clients import start_command
from tests.support.harness import open_service, wait
from tests.support.virtual import run_virtual

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<script>document.title='owned'</script><img src=x>"


@asynccontextmanager
async def browsing(service):
    async with serving(service, 0) as address, aiohttp.ClientSession() as session:

        async def get(path="", method="GET", **options):
            async with session.request(method, urljoin(address, path), **options) as response:
                return response.status, await response.text()

        yield get


async def test_it_answers_only_reads_with_its_token_at_its_own_host(tmp_path):
    async with watching(tmp_path) as rig, browsing(rig.service) as get:
        assert (await get())[0] == 200
        assert [(await get(path))[0] for path in ("/", "/style.css", "/wrong/", "/é/")] == [403] * 4
        assert (await get(headers={"Host": "rebound.example.com"}))[0] == 403
        assert (await get(method="POST"))[0] == 405
        assert [(await get(name))[0] for name in ("loop_0", "monitor_0", "base.html")] == [404] * 3


async def test_every_page_shows_target_text_as_text_and_leaves_the_news_unread(tmp_path):
    states = {"field": "status", "success": "done", "pending": "running", "failure": HOSTILE}
    async with fake_job("running", 503, HOSTILE) as job, watching(tmp_path) as rig, browsing(rig.service) as get:
        definition = job.definition(states=states, name=HOSTILE, budget={"timeout": "1m", "max_requests": 60})
        monitor = await rig.monitor(definition, every="1h", repeat=True)
        (loop,) = (await rig.after_runs(monitor, 1))["loops"]
        names = ("", monitor["monitor_id"], loop["loop_id"], monitor["source_loop_id"])
        pages = [await get(name) for name in names]
        for status, page in pages:
            assert status == 200 and "&lt;script&gt;" in page and "<script" not in page and "<img" not in page
            assert not re.search(r'(src|<link[^>]*href)="(https?:)?//', page)
        timeline = pages[2][1]
        assert re.findall(r'class="poll (\w+)"', timeline) == ["pending", "retryable_error", "terminal_failure"]
        assert "<b>3</b> of 60" in timeline and "Diagnosis" in timeline and "error backoff" in timeline
        assert len(rig.overview()["events"]) == 1


async def test_a_monitor_with_no_worker_does_not_look_well(tmp_path):
    async with fake_job("done") as job, open_service(tmp_path) as service, browsing(service) as get:
        async with working(tmp_path):
            monitor = await Rig(service).monitor(job.definition(), every="1h", repeat=True)
            assert "passing" in (await get())[1]
        for name in ("", monitor["monitor_id"]):
            _, page = await get(name)
            assert "NOT RUNNING" in page and "not watched" in page and "passing" not in page


async def chromium(profile, address, *flags):
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    argv = ["--headless", "--no-first-run", f"--user-data-dir={profile}", *(f"--disable-{name}" for name in quiet)]
    argv += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    browser = await asyncio.create_subprocess_exec(CHROMIUM, *argv, *flags, address, **pipes)
    return (await browser.communicate())[0].decode()


def first_pixel(png):
    """Every PNG filter leaves the very first pixel as it is."""
    start = png.index(b"IDAT")
    (length,) = struct.unpack(">I", png[start - 4 : start])
    return zlib.decompressobj().decompress(png[start + 4 : start + 4 + length], 4)[1:].hex()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_command_serves_a_page_that_chromium_draws_in_light_and_dark(tmp_path):
    async def failed_loop():
        async with fake_job("running", 503, {"status": "failed", "error": HOSTILE}) as job:
            return (await wait(job.definition(), home=tmp_path))[0]["loop_id"]

    async def look_at(loop_id):
        server = await start_command(tmp_path, "dashboard")
        try:
            address = (await server.stdout.readline()).decode().strip()
            assert address.startswith("http://127.0.0.1:")
            for scheme, background in ((1, "f6f7f9"), (0, "0f1318")):
                flags = f"--blink-settings=preferredColorScheme={scheme}", f"--screenshot={tmp_path / 'page.png'}"
                page = await chromium(tmp_path / "profile", address + loop_id, "--dump-dom", *flags)
                assert page.count('class="poll ') == 3 and "<title>owned" not in page and "&lt;script" in page
                assert first_pixel((tmp_path / "page.png").read_bytes()) == background
        finally:
            server.terminate()
            await server.communicate()

    asyncio.run(look_at(run_virtual(failed_loop())))
