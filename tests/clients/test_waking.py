from dataclasses import asdict

import pytest

PROMISES = {"job": "You will be woken", "wait": "You will be woken", "monitor": "wakes you"}


@pytest.mark.parametrize("route", ["install", "plugin"])
@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_an_idle_agent_costs_nothing_and_gets_one_turn_within_two_seconds_of_an_ending(isolated, product, agent, route):
    report = isolated("waking", 600, agent=agent, route=route, **asdict(product))()
    print(f"\n{agent} by {route}:", {name: report[name]["turns_after"] for name in PROMISES})
    for name, promise in PROMISES.items():
        case = report[name]
        assert promise in case["reply"] and case["requests_while_waiting"] == 0, case
        assert len(case["turns_after"]) == 1 and case["turns_after"][0] < 2, case
        assert case["id"] in case["told"], case
    # Codex would take a job's output as the user's own words.
    assert ("it broke" in report["job"]["told"]) == (agent == "claude-code")
    # After /clear or /quit, and after a headless run, which must have ended by itself.
    for name in ("left", "headless"):
        assert (report[name]["requests_while_waiting"], report[name]["turns_after"]) == (0, []), report[name]
    assert "run_loop" in report["headless"]["reply"] and "woken" not in report["headless"]["reply"]
    assert agent == "codex" or "wait_for_ci" in report["denied"]
