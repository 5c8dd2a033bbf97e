"""FABLE_LOOP_BUILD_SECONDS sets how long the build takes."""

import os
from dataclasses import asdict

import pytest

from tests.clients.agents import AGENTS

SECONDS = int(os.environ.get("FABLE_LOOP_BUILD_SECONDS", 70))
CASES = [(agent, "install") for agent in AGENTS] + [
    (agent, route) for route in ("plugin", "team") for agent in AGENTS if agent != "opencode"
]


@pytest.fixture(scope="module")
def waits(request, isolated, product):
    """The selected cases of a route wait side by side."""
    selected = [item.callspec.params for item in request.session.items if "waits" in item.fixturenames]
    started = {}

    def report(agent, route):
        for case in selected:
            if case["route"] == route and (case["agent"], route) not in started:
                arguments = {**case, **asdict(product), "seconds": SECONDS}
                started[case["agent"], route] = isolated("red_build", SECONDS + 400, **arguments)
        return started[agent, route]()

    return report


@pytest.mark.parametrize(("agent", "route"), CASES)
def test_a_long_red_build_costs_one_call_and_the_model_gets_the_verdict_and_the_excerpt(waits, agent, route):
    report = waits(agent, route)
    print(
        f"\n{agent} {report['version']} by {route}: {report['waited']} s",
        report["calls"],
        f"{report['searches']} searches",
    )
    assert report["calls"] == ["wait_for_ci"], report
    assert report["waited"] >= SECONDS, report
    (result,) = report["results"]
    assert "FAILED: the job failed." in result
    assert "assert 100 == 108" in result
    assert report["has_skill"] or route == "team"
    assert [finding["level"] for finding in report["doctor"] if finding["topic"] == agent] == ["ok"]


def test_claude_code_at_a_terminal_is_handed_a_task_and_woken_with_the_verdict(isolated, product):
    report = isolated("red_build", agent="claude-code", route="task", seconds=20, **asdict(product))()
    assert report["calls"] == ["wait_for_ci"]
    (result,) = report["results"]
    assert "task" in result and "FAILED" not in result
    assert "FAILED: the job failed." in report["last_request"] and "assert 100 == 108" in report["last_request"]
