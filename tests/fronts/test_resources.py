import hashlib
import json
from pathlib import Path

import pytest
from mcp.extensions.skills.types import LIST_SKILLS, ListSkillsRequestParams
from mcp.shared.exceptions import MCPError

from tests.fakes.job import fake_job
from tests.support.clients import connected

ROOT = Path(__file__).parents[2]


async def read(agent, uri):
    return (await agent.client.read_resource(uri)).contents[0].text


async def test_a_record_is_listed_and_reads_as_get_record_gives_it(tmp_path):
    async with fake_job("running") as job, connected(tmp_path) as agent:
        record, _ = await agent.wait(job.definition("2m", pacing={"interval": 1, "backoff": "fixed"}))
        uri = f"fable-loop://records/{record['loop_id']}"
        assert uri in [resource.uri for resource in (await agent.client.list_resources()).resources]
        assert json.loads(await read(agent, uri)) == record
        assert json.loads(await read(agent, f"{uri}?page=2"))["iterations"][0]["n"] == 101
        (template,) = (await agent.client.list_resource_templates()).resource_templates
        assert template.uri_template == "fable-loop://records/{id}{?page}"


@pytest.mark.parametrize(
    "uri",
    ["fable-loop://records/loop_0", "fable-loop://records/x?page=0", "other://x", "skill://fable-loop/../README.md"],
)
async def test_an_unknown_resource_is_an_error(tmp_path, uri):
    async with connected(tmp_path) as agent:
        with pytest.raises(MCPError) as raised:
            await read(agent, uri)
    assert raised.value.code == -32602


async def test_the_skill_is_served_from_its_one_source(tmp_path):
    async with connected(tmp_path) as agent:
        (skill,) = (await agent.client.request(LIST_SKILLS, ListSkillsRequestParams())).skills
        digests = {each.uri: each.digest for each in skill.resources}
        for name in ("SKILL.md", "references/ci.md"):
            source, uri = (ROOT / name).read_bytes(), f"skill://fable-loop/{name}"
            assert await read(agent, uri) == source.decode()
            assert digests[uri] == f"sha256:{hashlib.sha256(source).hexdigest()}"


async def test_with_a_broken_store_a_client_still_connects_and_a_call_says_why(tmp_path):
    (tmp_path / "store.sqlite3").write_text("This is not a database, but it is long enough to be taken for one. " * 9)
    async with connected(tmp_path, mode="legacy") as agent:
        assert "skill://fable-loop/SKILL.md" in [each.uri for each in (await agent.client.list_resources()).resources]
        assert "store.sqlite3 is damaged" in await agent.refused("list_loops")
