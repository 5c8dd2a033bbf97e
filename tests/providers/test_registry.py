"""A provider is one module and one line in the registry. This module is one."""

import json
from typing import Literal

import pytest

from fable_loop.core.model import Memory
from fable_loop.core.observation import Observation
from fable_loop.core.targets.base import Target
from fable_loop.fronts.mcp.catalog import tool_list
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Request
from fable_loop.providers import registry
from tests.fakes.job import fake_job
from tests.monitors.rig import watching
from tests.support.clients import connected
from tests.support.harness import open_service


class QueueTarget(Target):
    type: Literal["queue"] = "queue"
    host: str
    port: int

    has_own_states = True
    default_success = "it is empty"
    help = "host and port of a queue"

    def describe(self):
        return f"queue at {self.host}"


class QueueMemory(Memory):
    deepest: int = 0


class QueueProbe(Probe[QueueTarget, QueueMemory]):
    target_model, memory_model = QueueTarget, QueueMemory

    def admit(self, admission):
        admission.check_host(self.target.host)
        return self.target, admission.permit("a queue's depth is only read")

    async def look(self, look):
        reply = await look.fetch(Request(f"http://{self.target.host}:{self.target.port}/"))
        depth = json.loads(reply.body)["depth"]
        look.memory.deepest = max(look.memory.deepest, depth)
        return Observation("pending" if depth else "success", f"{depth} of {look.memory.deepest} left")


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(registry.PROBES, "queue", f"{__name__}:QueueProbe")
    tool_list.cache_clear()
    yield
    tool_list.cache_clear()


def drained(job, **more):
    port = int(job.url.split(":")[2].partition("/")[0])
    return {"probe": {"type": "queue", "host": "127.0.0.1", "port": port, **more}, "budget": {"timeout": "5m"}}


async def test_it_is_listed_checked_admitted_and_run_through_the_tools(tmp_path):
    async with fake_job({"depth": 3}, {"depth": 0}) as job, connected(tmp_path) as agent:
        tools = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
        probe = tools["define_loop"].input_schema["properties"]["probe"]
        assert "queue" in probe["properties"]["type"]["enum"]
        assert "queue: host and port of a queue." in probe["description"]
        assert 'did you mean "port"' in await agent.refused("define_loop", drained(job, prot=1))
        record, _ = await agent.wait(drained(job))
    assert (record["stop_reason"], record["condition"]) == ("condition_met", "it is empty")
    assert record["idempotency"] == "a queue's depth is only read"


async def test_its_memory_outlives_the_process_and_reaches_a_monitor(tmp_path):
    async with fake_job({"depth": 3}, {"depth": 0}) as job:
        async with open_service(tmp_path) as service:
            loop_id = await service.define(drained(job))
            await service.poll_once(loop_id)
        async with watching(tmp_path) as rig:
            ended = await rig.ended(await rig.monitor(loop_id))
    assert (ended["outcome"], ended["loops"][0]["state"]) == ("success", "0 of 3 left")
