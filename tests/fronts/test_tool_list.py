"""What every conversation pays for. After a deliberate change, run this with UPDATE_SNAPSHOT=1 and read the diff."""

import json
import os
from pathlib import Path

import jsonschema

from fable_loop.fronts.mcp.catalog import CATALOG
from fable_loop.providers.registry import target_model
from tests.support.clients import connected

SNAPSHOT = Path(__file__).with_name("tool_list.json")


async def listed(home):
    async with connected(home) as agent:
        result = await agent.client.list_tools()
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def test_the_list_is_at_most_ten_tools_and_thirteen_thousand_bytes(tmp_path):
    result = await listed(tmp_path)
    reply = json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}, separators=(",", ":"), ensure_ascii=False)
    assert len(result["tools"]) <= 10
    assert len(reply.encode()) <= 13_000


async def test_the_list_matches_its_snapshot(tmp_path):
    tools = (await listed(tmp_path))["tools"]
    if os.environ.get("UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text(json.dumps(tools, indent=1) + "\n")
    assert tools == json.loads(SNAPSHOT.read_text())


async def test_only_tools_that_cannot_run_a_command_or_spend_money_claim_to_be_read_only(tmp_path):
    hints = {tool["name"]: tool["annotations"] for tool in (await listed(tmp_path))["tools"]}
    read_only = {name for name, hint in hints.items() if hint["readOnlyHint"]}
    assert read_only == {"wait_for_ci", "wait_for_pr", "get_record", "read_log", "list_loops"}
    assert [name for name, hint in hints.items() if hint.get("destructiveHint")] == ["cancel_loop"]


async def test_the_example_in_a_description_passes_the_schema_and_the_server(tmp_path):
    tools = {tool["name"]: tool for tool in (await listed(tmp_path))["tools"]}
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    example = json.loads(tools["define_loop"]["description"].partition("Example: ")[2])
    jsonschema.validate(example, tools["define_loop"]["inputSchema"])
    assert CATALOG["define_loop"].arguments.parse(example, target_model).run
