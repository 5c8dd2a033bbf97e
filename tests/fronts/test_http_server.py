import asyncio
import re
import signal
import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

from tests.fakes.github import FakeGitHub, Job
from tests.fakes.job import fake_job
from tests.fronts.test_tasks import DECLARED, ask, ended
from tests.support.clients import Agent, eventually, loop_id_in, run_command, start_command
from tests.support.harness import wait

pytestmark = pytest.mark.real_time
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
PRIVATE = "[http]\nallow_private_network = true\n"
BUDGET = {"budget": {"timeout": "20s"}, "run": True}


@dataclass
class Team:
    process: object
    url: str
    token: str

    @asynccontextmanager
    async def member(self, **options):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {self.token}"}, trust_env=False) as http,
            Client(streamable_http_client(self.url, http_client=http), **options) as client,
        ):
            yield Agent(client)

    async def status(self, method="POST", **headers):
        headers = {"Authorization": f"Bearer {self.token}", "Accept": "application/json, text/event-stream", **headers}
        body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        sent = {name: value for name, value in headers.items() if value}
        async with aiohttp.request(method, self.url, json=body, headers=sent) as reply:
            return reply.status


@asynccontextmanager
async def team_server(home, environ=None):
    process = await start_command(home, "serve", "--http", "--port", 0, environ=environ)
    try:
        url = re.search(r"http://127\.0\.0\.1:\d+/mcp", (await process.stderr.readline()).decode())[0]
        yield Team(process, url, (home / "http-token").read_text().strip())
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()


async def test_only_the_token_with_a_known_host_and_origin_gets_in(tmp_path):
    (tmp_path / "config.toml").write_text('[http]\nhosts = ["https://Loops.Example.com/"]')
    async with team_server(tmp_path) as team:
        assert await team.status() == 200
        assert await team.status(Host="loops.example.com", Origin="https://loops.example.com") == 200
        for wrong in ("", "Bearer", "Bearer é", f"Bearer {team.token}x", f"Basic {team.token}"):
            for method in ("POST", "GET", "DELETE"):
                assert await team.status(method, Authorization=wrong) == 401
        assert await team.status(Host="other.example.com") == 421
        assert await team.status(Origin="https://other.example.com") == 403
        assert await team.status(Origin="null") == 403
    assert (tmp_path / "http-token").stat().st_mode & 0o077 == 0


async def test_the_host_is_closed_to_the_team_until_its_config_opens_it(tmp_path, tmp_path_factory):
    built = tmp_path_factory.mktemp("outside-home") / "built"
    built.touch()

    async def agree(context, question):
        return ElicitResult(action="accept", content={"always": True})

    server = team_server(tmp_path, {"TMPDIR": str(built.parent)})
    async with fake_job("done") as job, server as team, team.member(elicitation_callback=agree) as agent:
        file = {"probe": {"type": "file", "path": str(built)}, **BUDGET}
        command = {"probe": {"type": "command", "argv": [sys.executable, "-V"]}, "states": {"success": [0]}, **BUDGET}
        secret = job.definition(run=True)
        secret["probe"]["headers"] = {"X-Key": "${JOB_KEY}"}
        assert "allow_files" in await agent.refused("define_loop", file)
        assert "allow_commands" in await agent.refused("define_loop", command)
        assert "allow_private_network" in await agent.refused("define_loop", job.definition(run=True))
        assert not job.requests
        (tmp_path / "config.toml").write_text(f"{PRIVATE}allow_files = true\nallow_commands = true")
        assert "allow_credentials" in await agent.refused("define_loop", secret)
        assert (await agent.call("define_loop", job.definition(run=True))).startswith("SUCCESS")
        assert (await agent.call("define_loop", file)).startswith("SUCCESS")
        # A member's yes is not the owner's.
        assert "fable-loop allow" in await agent.refused("define_loop", command)


async def test_the_hosts_token_is_sent_only_when_its_config_allows(tmp_path):
    (tmp_path / "config.toml").write_text(PRIVATE)
    async with FakeGitHub() as hub, team_server(tmp_path, hub.environ) as team, team.member() as agent:
        hub.run(hub.branches["main"], "CI", [Job("test", end=-500, conclusion="failure")], start=-600)
        call = {"repo": hub.repo, "ref": "main", "timeout": "20s"}
        assert "allow_credentials" in await agent.call("wait_for_ci", call)
        assert {served.authorization for served in hub.requests} == {None}
        (tmp_path / "config.toml").write_text(f"{PRIVATE}allow_credentials = true")
        assert (await agent.call("wait_for_ci", call)).startswith("FAILED")


async def test_holders_of_one_token_share_its_loops_and_see_none_of_the_owners(tmp_path):
    (tmp_path / "config.toml").write_text(PRIVATE)
    async with fake_job("failed") as job, team_server(tmp_path) as team:
        own = (await wait(job.definition(), home=tmp_path))[0]["loop_id"]
        async with team.member() as first:
            shared = loop_id_in(await first.call("define_loop", job.definition(run=True)))
        async with team.member(mode="legacy") as second:
            listing = await second.call("list_loops") + str(await second.client.list_resources())
            assert shared in listing and own not in listing
            assert (await second.record(shared))["stop_reason"] == "terminal_failure"
            for tool in ("get_record", "run_loop", "poll_once", "cancel_loop", "read_log"):
                assert "There is no loop" in await second.refused(tool, {"loop_id": own})
            assert "There is no loop" in await second.refused("create_monitor", {"loop_id": own, "expires": "1h"})
            with pytest.raises(MCPError, match="There is no loop"):
                await second.client.read_resource(f"fable-loop://records/{own}")
        async with team.member(**DECLARED) as third:
            with pytest.raises(MCPError, match="There is no loop"):
                await ask(third, "get", own)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_restart_in_mid_wait_keeps_the_token_and_the_loop(tmp_path, number):
    (tmp_path / "config.toml").write_text(PRIVATE)
    status = ["running"]
    async with fake_job(lambda *_: status[0]) as job:
        async with team_server(tmp_path) as first, first.member() as agent:
            loop_id = await agent.define(job.definition(pacing={"interval": 0.1}))
            waiting = asyncio.ensure_future(agent.call("run_loop", {"loop_id": loop_id}))
            await eventually(lambda: job.requests)
            first.process.send_signal(number)
            _, complaints = await first.process.communicate()
            await asyncio.gather(waiting, return_exceptions=True)
        assert first.process.returncode == 0
        assert b"Traceback" not in complaints
        status[0] = "done"
        async with team_server(tmp_path) as second, second.member(**DECLARED) as agent:
            assert second.token == first.token
            assert (await ended(agent, loop_id, 0.05))["result"]["content"][0]["text"].startswith("SUCCESS")


async def test_a_taken_port_and_a_weak_token_are_refused_by_name(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = await run_command(tmp_path, "serve", "--http", "--port", taken.getsockname()[1])
    assert ran.code == 2 and "already in use" in ran.err
    (tmp_path / "http-token").write_text("\n")
    ran = await run_command(tmp_path, "serve", "--http", "--port", 0)
    assert ran.code == 2 and "http-token must hold" in ran.err
