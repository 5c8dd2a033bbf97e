import re

from fable_loop.fronts.mcp.catalog import CATALOG

# The suite's other scenarios call tools and read resources that only its own example server has.
SCENARIOS = ["server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"]


def test_the_inspector_lists_calls_and_reads(isolated):
    report = isolated("inspector")()
    assert [tool["name"] for tool in report["tools"]["tools"]] == list(CATALOG)
    assert report["call"]["content"][0]["text"].startswith("SUCCESS")
    assert any(each["uri"].startswith("fable-loop://records/loop_") for each in report["resources"]["resources"])
    assert report["skill"]["contents"][0]["text"].startswith("---\nname: fable-loop\n")
    assert [prompt["name"] for prompt in report["prompts"]["prompts"]] == ["diagnose"]


def test_the_conformance_checks_that_apply_pass(isolated):
    report = isolated("conformance", scenarios=SCENARIOS)()
    for name in SCENARIOS:
        assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed", report[name]), report[name]
