import asyncio
import json
import re
import sys
from pathlib import Path

import apsw
import pytest

from fable_loop.api.history import find
from fable_loop.core.durations import HOUR, show_instant
from fable_loop.core.permit import LOCAL
from fable_loop.core.search import Query
from fable_loop.render.history import newest_first
from tests.fakes.job import fake_job
from tests.support.clients import connected, run_command
from tests.support.harness import open_service

RELEASED = Path(__file__).parents[1] / "faults" / "stores" / "0.1.0.sql"


def ids_in(text):
    return re.findall(r"^\S+ ((?:loop|job)_\w+)", text, re.MULTILINE)


async def found(agent, **asked):
    return ids_in(await agent.call("list_loops", asked))


async def test_a_failure_is_found_after_sixty_more_loops_by_name_target_or_what_went_wrong(tmp_path):
    reply = {"status": "failed", "error": "Disk QUOTA exceeded"}
    async with fake_job(reply) as deploy, fake_job("done") as other, connected(tmp_path) as agent:
        failed = (await agent.wait(deploy.definition(name="Déploiement STRAßE")))[0]["loop_id"]
        await asyncio.sleep(3 * HOUR)
        later = [(await agent.wait(other.definition()))[0]["loop_id"] for _ in range(60)]
        listing = await agent.call("list_loops")
        assert failed not in listing and "Find earlier ones" in listing
        for search in ("DÉPLOIEMENT", "strasse", deploy.url, " disk  quota", "quota déploiement", failed.upper()):
            assert await found(agent, search=search) == [failed], search
        assert "Disk QUOTA exceeded" in await agent.call("list_loops", {"search": "quota"})
        assert await found(agent, outcome="Failed") == await found(agent, outcome="failure", since="4h") == [failed]
        assert await agent.call("list_loops", {"outcome": "failure", "since": "2 hours ago"}) == "Nothing matches."
        pages = [await agent.call("list_loops", {"since": "2020-01-01", "page": page}) for page in range(1, 6)]
    assert [each for page in pages for each in ids_in(page)] == [*reversed(later), failed]
    assert ["For older ones" in page for page in pages] == [True, True, True, False, False]


async def test_every_word_must_match_and_a_number_stays_with_its_word(tmp_path):
    async with fake_job("failed") as job, connected(tmp_path) as agent:
        first, second = [(await agent.wait(job.definition(name=f"deploy {n}")))[0]["loop_id"] for n in (1, 7)]
        assert await found(agent, search="failed deploy") == [second, first]
        assert await found(agent, search="failed deploy 7") == [second]
        assert await found(agent, search="failed backup") == []


async def test_wildcards_and_quotes_are_plain_text(tmp_path):
    names = ["100% up", "a_b", "axb", "it's", 'say "hi"', "back\\slash", "wow!"]
    async with fake_job("done") as job, connected(tmp_path) as agent:
        ids = [await agent.define(job.definition(name=name)) for name in names]
        for search, index in {"%": 0, "_": 1, "a_b": 1, "'": 3, '"': 4, "\\": 5, "!": 6}.items():
            assert await found(agent, search=search) == [ids[index]], search
        assert await found(agent, search="' OR 1=1 --") == []


@pytest.mark.parametrize(
    ("asked", "said"),
    [({"outcome": "timeout"}, "is incomplete"), ({"since": "lately"}, '"today"'), ({"search": "x" * 501}, "500")],
)
async def test_a_filter_that_cannot_be_read_is_refused_with_what_would_do(tmp_path, asked, said):
    async with connected(tmp_path) as agent:
        assert said in await agent.refused("list_loops", asked)


async def test_a_member_is_found_with_its_group(tmp_path):
    async with fake_job("failed") as job, connected(tmp_path) as agent:
        member = {key: value for key, value in job.definition(name="migrate").items() if key != "budget"}
        other = {**member, "name": "seed"}
        group, _ = await agent.wait({"probe": {"type": "all", "of": [member, other]}, "budget": {"timeout": "1m"}})
        text = await agent.call("list_loops", {"search": "migrate"})
    assert ids_in(text) == [group["members"][0]["loop_id"], group["loop_id"]]
    assert f"member of {group['loop_id']}" in text


async def test_a_search_finds_only_what_its_person_made(tmp_path):
    definition = {"probe": {"type": "http", "url": "https://example.com/deploy"}, "budget": {"timeout": "1m"}}
    definition["states"] = {"success": 200}
    made = {}
    for person in (LOCAL, 1, 2):
        async with open_service(tmp_path, person=person) as service:
            made[person] = await service.define(definition)
    for person, own in made.items():
        async with open_service(tmp_path, person=person) as service:
            pages = [service.search(text, None, None, 1) for text in ("deploy", *made.values())]
            assert [loop["loop_id"] for page in pages for loop in page["loops"]] == [own, own]


async def test_what_the_first_release_stored_is_found(tmp_path):
    apsw.Connection(str(tmp_path / "store.sqlite3")).execute(RELEASED.read_text("utf-8")).fetchall()
    async with connected(tmp_path) as agent:
        assert await found(agent, search="RED build", outcome="failure") == ["loop_9069ff267aaa"]
        line = (await agent.record("loop_9069ff267aaa"))["diagnosis"]["excerpt"].splitlines()[-1]
        assert "loop_9069ff267aaa" in await found(agent, search=line)
        runs = await agent.call("list_loops", {"search": "monitor_216bdf1ee2f3"})
        assert runs.count("run by monitor_216bdf1ee2f3") == 5
        assert await found(agent, search="monitored") == ids_in(runs)


@pytest.mark.real_time
@pytest.mark.skipif(sys.platform == "win32", reason="jobs need POSIX")
async def test_the_command_finds_a_job_by_its_output_but_not_by_a_secret_in_it(tmp_path):
    environ = {"DEPLOY_TOKEN": "s3cr3t-value-91"}
    script = "echo No Spice | tr i a; echo $DEPLOY_TOKEN; exit 3"
    await run_command(tmp_path, "start", "--timeout", "30s", "--", "sh", "-c", script, environ=environ)
    ran = await run_command(
        tmp_path, "list", "--search", "space DEPLOY_TOKEN", "--outcome", "failure", "--since", "1h", "--json"
    )
    (job,) = json.loads(ran.out)["jobs"]
    assert (job["exit_code"], job["why"]) == (3, "No Space")
    assert (await run_command(tmp_path, "list", "--search", "s3cr3t", environ=environ)).out == "Nothing matches.\n"


async def test_pages_hold_every_loop_and_job_once(tmp_path):
    async with fake_job("done") as job, open_service(tmp_path) as service:
        made = []
        for number in range(70):
            await asyncio.sleep(1)
            at = show_instant(service.store.clock.now())
            is_job = number % 9 == 0 or number > 65
            made.insert(0, {"job_id": number, "created_at": at} if is_job else await service.define(job.definition()))
        jobs = [each for each in made if isinstance(each, dict)]
        pages = [find(service.store, Query(page=page), jobs, person=LOCAL) for page in range(1, 5)]
    assert [each.get("loop_id", each) for page in pages for each in newest_first(page)] == made
