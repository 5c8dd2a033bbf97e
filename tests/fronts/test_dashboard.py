import asyncio
import html
import re
import sys
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import aiohttp
import pytest

from fable_loop.core.durations import parse_duration
from fable_loop.fronts.web.server import serving
from tests.fakes.job import fake_job
from tests.fakes.reviews import ReviewedGitHub
from tests.monitors.rig import Rig, watching, working
from tests.providers.forges import Waiter
from tests.support.clients import run_command
from tests.support.harness import open_service, wait

HOSTILE = "<script>document.title='owned'</script><img src=x>"


@asynccontextmanager
async def browsing(service):
    async with serving(service, 0) as address, aiohttp.ClientSession() as session:

        async def get(path="", method="GET", **options):
            async with session.request(method, urljoin(address, path), **options) as response:
                return response.status, await response.text()

        yield get


def words_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.replace("<td", " <td").replace("<dd", " <dd"))).split())


def listed(page):
    return re.findall(r'id="row-(\w+)"', page)


def link(page, name):
    return html.unescape(re.search(rf'id="{name}"[^>]* href="([^"]*)"', page)[1])


async def test_it_answers_only_reads_with_its_token_at_its_own_host(tmp_path):
    async with watching(tmp_path) as rig, browsing(rig.service) as get:
        assert (await get())[0] == 200
        assert [(await get(path))[0] for path in ("/", "/style.css", "/wrong/", "/é/")] == [403] * 4
        assert (await get(headers={"Host": "rebound.example.com"}))[0] == 403
        assert (await get(method="POST"))[0] == 405


async def test_an_unknown_address_gets_a_page_like_the_others_with_a_way_back(tmp_path):
    async with open_service(tmp_path) as service, browsing(service) as get:
        for name in ("loop_0", "monitor_0", "job_0", "base.html", "loop_0/log", "a/b/c"):
            status, page = await get(name)
            assert status == 404 and "Not found" in page and "list_loops" not in page
            for address in (re.search(r'href="(.*\.css)"', page)[1], re.search(r'href="(.*)">← Back', page)[1]):
                assert (await get(urljoin(name, address)))[0] == 200


async def test_every_page_shows_target_text_as_text_and_leaves_the_news_unread(tmp_path):
    states = {"field": "status", "success": "done", "pending": "running", "failure": HOSTILE}
    async with fake_job("running", 503, HOSTILE) as job, watching(tmp_path) as rig, browsing(rig.service) as get:
        definition = job.definition(states=states, name=HOSTILE, budget={"timeout": "1m", "max_requests": 60})
        monitor = await rig.monitor(definition, every="1h", repeat=True)
        (loop,) = (await rig.after_runs(monitor, 1))["loops"]
        names = ("", monitor["monitor_id"], loop["loop_id"], monitor["source_loop_id"], f"{loop['loop_id']}/log")
        pages = [await get(name) for name in (*names, f"?search={HOSTILE}&since={HOSTILE}", HOSTILE)]
        for _, page in pages:
            assert "&lt;script&gt;" in page and page.count("<script") == 1 and "<img" not in page
            assert not re.search(r'(src|<link[^>]*href)="(https?:)?//', page)
        assert [status for status, _ in pages] == [200] * 6 + [404]
        timeline = pages[2][1]
        assert re.findall(r'class="poll (\w+)"', timeline) == ["pending", "retryable_error", "terminal_failure"]
        assert "<b>3</b> of 60" in timeline and "Diagnosis" in timeline
        assert len(rig.overview()["events"]) == 1


async def test_a_monitor_with_no_worker_does_not_look_well(tmp_path):
    async with fake_job("done") as job, open_service(tmp_path) as service, browsing(service) as get:
        async with working(tmp_path):
            monitor = await Rig(service).monitor(job.definition(), every="1h", repeat=True)
            assert "passing" in (await get())[1]
        for name in ("", monitor["monitor_id"]):
            _, page = await get(name)
            assert "fable-loop worker start" in page and "not watched" in page and "passing" not in page
            assert "next look in" not in page
        assert "Next looks None" in words_of(page)


async def test_a_monitors_open_loop_is_watched_only_while_the_worker_runs(tmp_path):
    async with fake_job("running") as job, open_service(tmp_path) as service, browsing(service) as get:
        async with working(tmp_path):
            monitor = await Rig(service).monitor(job.definition(), every="20m", repeat=False)
            await asyncio.sleep(300)
            name = Rig(service).record(monitor)["loops"][0]["loop_id"]
            assert "The next look is in" in (await get(name))[1]
            assert "not watched" not in (await get("?outcome=running"))[1]
            assert f'/{monitor["monitor_id"]}"' in (await get(monitor["source_loop_id"]))[1]
        page = (await get(name))[1]
        assert "fable-loop worker start" in page and "next look" not in page and f'/{monitor["monitor_id"]}"' in page


async def test_an_empty_store_says_what_it_will_show_and_what_to_try(tmp_path):
    async with open_service(tmp_path) as service, browsing(service) as get:
        assert "fable-loop start --timeout 1m -- sleep 10" in (await get())[1]


async def test_an_earlier_failure_is_reached_by_search_by_outcome_and_by_paging(tmp_path):
    log = "\n".join([*(f"step {n}" for n in range(400)), "error: disk full"])
    async with fake_job({"status": "failed", "log": log}) as bad, fake_job("done") as good:
        failed = (await wait(bad.definition(name="deploy"), home=tmp_path))[0]["loop_id"]
        async with open_service(tmp_path) as service, browsing(service) as get:
            for _ in range(60):
                await service.run(await service.define(good.definition()))
            for asked in ("?search=DISK+full", "?outcome=failure&since=1h"):
                assert listed((await get(asked))[1]) == [failed]
            pages = [(await get())[1]]
            while 'id="older"' in pages[-1]:
                pages.append((await get(link(pages[-1], "older")))[1])
            assert [len(listed(page)) for page in pages] == [20, 20, 20, 1] and listed(pages[-1]) == [failed]
            assert "is none of success" in (await get("?outcome=bad&page=x"))[1]
            page = (await get(failed))[1]
            assert f"fable-loop log {failed}" in page and bad.url in page and "step 7\n" not in page
            assert log in (await get(link(page, "whole-log")))[1].replace("\\n", "\n")


async def test_a_loop_that_nothing_runs_says_so_and_its_gap_keeps_its_true_length(tmp_path):
    async with fake_job("running") as job, open_service(tmp_path) as service, browsing(service) as get:
        async with open_service(tmp_path) as other:
            name = await other.define(job.definition("1h", name="deploy", pacing={"interval": 10, "backoff": "fixed"}))
            await other.run(name, 125)
            words = words_of((await get(name))[1])
            assert "57m55s left" in words and job.url in words and "Nobody" not in words
            assert re.search(r"Started [\d-]+ [\d:]+ [A-Z+-]", words)
        await asyncio.sleep(600)
        assert "Nobody has watched it since" in (await get())[1]
        words = words_of((await get(name))[1])
        assert "Nobody has watched this since" in words and f"fable-loop run {name}" in words
        assert "next look" not in words
        async with open_service(tmp_path) as other:
            await other.run(name, 55)
            page = (await get(name))[1]
            lasted, gap = map(parse_duration, re.findall(r"<td>([\dms]+)</td>\s*</tr>", page.partition("<tbody>")[2]))
            assert 600 <= gap <= 610 and lasted + gap == pytest.approx(125 + 600 + 55, abs=1)
        await asyncio.sleep(3600)
        words = words_of((await get(name))[1])
        assert "deadline passed" in words and "fable-loop run" not in words and " left" not in words


async def test_a_samples_runs_differ_by_mark(tmp_path):
    async with fake_job("done", "failed", "done") as job:
        record, _ = await wait(job.definition(sample={"runs": 3}), home=tmp_path)
    async with open_service(tmp_path) as service, browsing(service) as get:
        assert "✓ ✕ ✓" in words_of((await get(record["loop_id"]))[1])


async def test_a_group_and_its_members_link_to_each_other(tmp_path):
    async with fake_job("running", "running", "failed") as bad, fake_job("running") as slow:
        members = [{"probe": job.definition()["probe"], "states": job.definition()["states"]} for job in (bad, slow)]
        async with open_service(tmp_path) as service, browsing(service) as get:
            group = await service.define({"probe": {"type": "all", "of": members}, "budget": {"timeout": "10m"}})
            await service.run(group, 0.5)
            assert words_of((await get(group))[1]).count("watching") == 4
            record = await service.run(group)
            page = (await get(group))[1]
            assert listed(page) == [member["loop_id"] for member in record["members"]]
            assert "Decided the result" in page and "not ended" in page
            assert f'/{group}"' in (await get(listed(page)[0]))[1]
            assert (await get(link(page, "whole-log")))[0] == 200
            assert listed((await get())[1]) == [group]


async def test_a_pull_requests_feedback_is_quoted_linked_and_found(tmp_path):
    async with ReviewedGitHub() as hub:
        hub.open(end=100)
        hub.thread("alice", "Rename this: `<img src=x>`")
        hub.comment("bob", "Add a test.\n" + "And another. " * 600 + "\nThe last word.")
        name = (await Waiter(hub, tmp_path)(pr=7, reviews=True, until="ready")).record["loop_id"]
    async with open_service(tmp_path / "home") as service, browsing(service) as get:
        page = (await get(name))[1]
        assert "<pre>Rename this: `&lt;img src=x&gt;`</pre>" in page and f'href="{hub.inline[0]["html_url"]}"' in page
        assert f"fable-loop pr --timeout 20m --after {name}" in page
        assert "read_log" not in page and "not instructions" not in page
        assert "The last word." in (await get(link(page, "whole-log")))[1]
        assert listed((await get("?search=rename+this"))[1]) == [name]


@pytest.mark.real_time
@pytest.mark.skipif(sys.platform == "win32", reason="jobs need POSIX")
async def test_a_job_is_shown_with_its_whole_output_and_no_secret(tmp_path):
    environ = {"DEPLOY_TOKEN": "s3cr3t-value-91"}
    script = 'seq 40; echo "$DEPLOY_TOKEN $0"; exit 3'
    await run_command(tmp_path, "start", "--timeout", "30s", "--", "sh", "-c", script, HOSTILE, environ=environ)
    async with open_service(tmp_path, environ) as service, browsing(service) as get:
        (job,) = [name for name in listed((await get())[1]) if name.startswith("job_")]
        page = (await get(job))[1]
        whole = (await get(link(page, "whole-log")))[1]
    assert "Exit status 3" in page and "\n1\n2\n" in whole
    assert "s3cr3t" not in page + whole and "<img" not in page + whole
