import asyncio
import re
from dataclasses import replace

import aiohttp
import pytest
from mcp.shared.exceptions import MCPError

from tests.fakes.job import fake_job
from tests.fronts.test_http_server import HELLO, PRIVATE, team_server
from tests.fronts.test_tasks import DECLARED, ask
from tests.monitors.rig import stop_workers
from tests.support.clients import eventually, loop_id_in, run_command
from tests.support.harness import open_service

pytestmark = pytest.mark.real_time
NOBODYS = "0" * 12


@pytest.fixture
def home(tmp_path):
    (tmp_path / "config.toml").write_text(PRIVATE)
    with stop_workers(tmp_path):
        yield tmp_path


async def holders(home, team, *names):
    async with open_service(home) as service:
        return [replace(team, token=service.people.add(name)) for name in names]


def monitor_id_in(text):
    return re.search(r"monitor_[0-9a-f]{12}", text)[0]


async def answers_about(agent, tasks, loop_id, monitor_id):
    """Every way to name an id, with the ids themselves left out of the answers."""
    calls = [
        *((tool, {"loop_id": loop_id}) for tool in ("get_record", "run_loop", "poll_once", "cancel_loop", "read_log")),
        *((tool, {"loop_id": monitor_id}) for tool in ("get_record", "run_loop", "cancel_loop", "read_log")),
        ("create_monitor", {"loop_id": loop_id, "expires": "1h"}),
        ("define_loop", {"probe": {"type": "all", "of": [loop_id]}, "budget": {"timeout": "1m"}}),
        ("wait_for_ci", {"after": loop_id, "timeout": "1m"}),
    ]
    said = [await agent.refused(*call) for call in calls]
    for request in (
        agent.client.read_resource(f"fable-loop://records/{loop_id}"),
        agent.client.read_resource(f"fable-loop://records/{monitor_id}"),
        agent.client.get_prompt("diagnose", {"loop_id": loop_id}),
        *(ask(tasks, verb, loop_id) for verb in ("get", "update", "cancel")),
    ):
        with pytest.raises(MCPError) as raised:
            await request
        said.append(f"{raised.value.code} {raised.value}")
    return [text.replace(loop_id, "ID").replace(monitor_id, "ID") for text in said]


@pytest.mark.usefixtures("on_both_databases")
async def test_what_one_token_makes_does_not_exist_for_another(home):
    async with fake_job("failed") as job, team_server(home) as team:
        one, other = await holders(home, team, "one", "other")
        watch = {"definition": job.definition(), "expires": "1h", "every": "1m", "repeat": True}
        async with one.member() as maker, other.member(mode="legacy") as agent, other.member(**DECLARED) as tasks:
            loop_id = loop_id_in(await maker.call("define_loop", job.definition(run=True)))
            monitor_id = monitor_id_in(await maker.call("create_monitor", watch))
            answers = await answers_about(agent, tasks, loop_id, monitor_id)
            assert answers == await answers_about(agent, tasks, f"loop_{NOBODYS}", f"monitor_{NOBODYS}")
            assert not [text for text in answers if not re.search("here is no (loop|monitor)|runs by itself", text)]

            async with team.member() as default:
                for each in (agent, default):
                    listing = await each.call("list_loops") + str(await each.client.list_resources())
                    assert not re.search(r"(loop|monitor)_[0-9a-f]{12}", listing)
            async with open_service(home) as local:
                await eventually(lambda: local.viewer().listing()["events"])
                assert loop_id in str(local.viewer().listing()["loops"])
                await agent.call("list_loops")
                assert [event["monitor_id"] for event in local.viewer().listing()["events"]] == [monitor_id]
                assert monitor_id in await maker.call("list_loops")
                assert not local.viewer().listing()["events"]

            assert monitor_id_in(await maker.call("create_monitor", watch)) == monitor_id
            assert monitor_id not in await agent.call("create_monitor", watch)


async def test_a_session_serves_only_the_token_that_opened_it(home):
    async with team_server(home) as team, aiohttp.ClientSession() as http:
        (other,) = await holders(home, team, "other")
        headers = {"Authorization": f"Bearer {team.token}", "Accept": "application/json, text/event-stream"}
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        async with http.post(team.url, json=hello, headers=headers) as reply:
            session = {"Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}
        assert await other.status("DELETE", **session) == 404
        assert await team.status("DELETE", **session) == 200


async def test_revoking_ends_a_tokens_calls_loops_and_monitors_on_every_server_and_nobody_elses(home):
    added = await run_command(home, "token", "add", "Leaver")
    async with fake_job("running") as job, team_server(home) as team, team_server(home) as second:
        leaver, slow = replace(team, token=added.out.strip()), job.definition(pacing={"interval": "20s"})
        async with leaver.member(mode="legacy") as agent, team.member() as stayer:
            kept = loop_id_in(await stayer.call("define_loop", {**slow, "wait": 0}))
            monitor_id = monitor_id_in(await agent.call("create_monitor", {"definition": slow, "expires": "1h"}))
            loop_id = await agent.define(slow)
            blocked = asyncio.ensure_future(agent.refused("run_loop", {"loop_id": loop_id}))
            listed = (await run_command(home, "token", "list")).out
            assert re.search(r"default .* 1 loop and 0 monitors\nleaver .* 1 loop and 1 monitor\n", listed)
            assert await replace(second, token=leaver.token).status() == 200

            revoked = await run_command(home, "token", "revoke", "LEAVER")
            assert "cancelled its 1 loop and 1 monitor" in revoked.out
            assert "has been revoked" in await asyncio.wait_for(blocked, 5)
            with pytest.raises(MCPError):
                await agent.call("list_loops")
            assert await leaver.status() == await replace(second, token=leaver.token).status() == 401
            assert (await stayer.record(kept))["stop_reason"] is None
        async with open_service(home) as local:
            assert local.record(loop_id)["stop_reason"] == "user_cancelled"
            assert local.monitors.record(monitor_id)["stop_reason"] == "user_cancelled"
            await local.people.revoke("default")
        assert await team.status() == 401
        (namesake,) = await holders(home, team, "leaver")
        async with namesake.member() as agent:
            assert "There is no loop" in await agent.refused("get_record", {"loop_id": loop_id})
    assert not [path for path in home.rglob("*") if path.is_file() and leaver.token.encode() in path.read_bytes()]


async def test_a_token_at_its_limit_is_refused_and_the_rest_are_not(home):
    (home / "config.toml").write_text(f"{PRIVATE}max_live_loops = 3")
    async with fake_job("running") as job, team_server(home) as team:
        (other,) = await holders(home, team, "other")
        async with team.member() as agent, other.member() as neighbour:
            burst = await asyncio.gather(*(agent.client.call_tool("define_loop", job.definition()) for _ in range(8)))
            made = [loop_id_in(reply.content[0].text) for reply in burst if not reply.is_error]
            assert len(made) == 3
            await agent.call("create_monitor", {"loop_id": made[0], "expires": "1h"})
            assert "http.max_live_loops" in await agent.refused("define_loop", job.definition())
            await neighbour.define(job.definition())

            await agent.call("cancel_loop", {"loop_id": made[1]})
            member = {key: job.definition()[key] for key in ("probe", "states")}
            group = {"probe": {"type": "all", "of": [member, member]}, "budget": {"timeout": "1m"}}
            assert "http.max_live_loops" in await agent.refused("define_loop", group)
            await agent.define(job.definition())
            assert "http.max_live_loops" in await agent.refused("create_monitor", {"loop_id": made[1], "expires": "1h"})
