import asyncio
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.fakes.job import fake_job
from tests.fronts.test_dashboard import HOSTILE
from tests.monitors.rig import configure, watching, webhook
from tests.support.clients import start_command
from tests.support.harness import open_service

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [f"--disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")]
pytestmark = [pytest.mark.real_time, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]
expect.set_options(timeout=30_000)


@asynccontextmanager
async def dashboard_in_chromium(home):
    """Yields the page and the server's process. Nothing may be fetched from elsewhere, and no script may fail."""
    server = await start_command(home, "dashboard")
    try:
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
            address = (await server.stdout.readline()).decode().strip()
            page = await browser.new_page(base_url=address, viewport={"width": 360, "height": 640})
            fetched, errors = [], []
            page.on("request", lambda request: fetched.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            await page.goto(address)
            yield page, server
            assert errors == [] and [url for url in fetched if not url.startswith(address)] == []
    finally:
        if server.returncode is None:
            server.terminate()
        await server.communicate()


async def test_a_page_updates_in_place_fits_a_phone_and_says_when_it_is_stale(tmp_path):
    async with (
        fake_job("done") as good,
        fake_job({"status": "failed", "error": HOSTILE + "x" * 300}) as bad,
        open_service(tmp_path) as service,
        dashboard_in_chromium(tmp_path) as (page, server),
    ):
        await expect(page.get_by_text("Nothing to show yet")).to_be_visible()
        ids = [(await service.run(await service.define(good.definition())))["loop_id"] for _ in range(15)]
        oldest = page.locator(f"#to-{ids[0]}")
        await expect(page.locator(".item")).to_have_count(15)
        await page.get_by_label("Search").fill("OWNED")
        await oldest.focus()
        element, place = await oldest.element_handle(), await oldest.bounding_box()
        await service.run(await service.define(bad.definition(name=HOSTILE)))
        await expect(page.locator(".item")).to_have_count(16)
        assert await element.evaluate("element => element === document.activeElement && scrollY > 0")
        assert (await oldest.bounding_box())["y"] == pytest.approx(place["y"], abs=1)

        await page.get_by_label("Search").press("Enter")
        await expect(page.locator(".item")).to_have_count(1)
        await page.get_by_role("link", name=HOSTILE).click()
        await expect(page.locator("h1")).to_have_text(HOSTILE)
        assert await page.title() != "owned" and await page.locator("img").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360
        for scheme, background in (("light", "rgb(246, 247, 249)"), ("dark", "rgb(15, 19, 24)")):
            await page.emulate_media(color_scheme=scheme)
            await expect(page.locator("body")).to_have_css("background-color", background)
        await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        await page.get_by_label("Copy fable-loop log").click()
        assert (await page.evaluate("navigator.clipboard.readText()")).startswith("fable-loop log loop_")

        server.terminate()
        await expect(page.get_by_role("alert")).to_contain_text("has not been updated since")


async def test_a_monitors_open_page_shows_its_ending_and_that_the_news_was_sent(tmp_path):
    ended = asyncio.Event()
    async with fake_job(lambda *_: "failed" if ended.is_set() else "running") as job, webhook() as hook:
        configure(tmp_path, team=hook.url)
        async with watching(tmp_path) as rig, dashboard_in_chromium(tmp_path) as (page, _):
            monitor = await rig.monitor(job.definition(pacing={"interval": 0.5}), notify="team")
            await page.goto(monitor["monitor_id"])
            await expect(page.locator("#standing")).to_have_text("watching")
            ended.set()
            await expect(page.locator("#standing")).to_contain_text("failed")
            await expect(page.locator("#events")).to_contain_text("team: sent")
