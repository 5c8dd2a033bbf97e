"""Claude Code's sandbox needs bubblewrap and socat."""

import pytest


@pytest.mark.parametrize(("agent", "network"), [("codex", False), ("codex", True), ("claude-code", False)])
def test_jobs_work_in_the_sandbox_and_other_commands_work_or_say_what_to_allow(isolated, agent, network):
    said = isolated("sandboxed", agent=agent, network=network)()
    assert "SUCCESS" in said["quick"] and "> 5 passed" in said["quick"] and "foreground" in said["quick"]
    assert "ALREADY RUNNING" in said["repeat"]
    assert "running for" in said["listed"] and "succeeded (exit 0)" in said["listed"]
    assert "exited with status 3" in said["build"] and "> error: it broke" in said["build"]
    assert "error: it broke" in said["log"]
    if agent == "codex" and not network:
        assert "network_access = true" in said["no ports"] and "network_access = true" in said["http"]
    else:
        assert "SUCCESS" in said["ready"]
        assert "stopped (killed by SIGTERM)" in said["stop"] and "CANCELLED" in said["stopped"]
    setting = "writable_roots" if agent == "codex" else "sandbox.filesystem.allowWrite"
    assert "failed (exit 3)" in said["list"] and setting in said["list"] and setting in said["doctor"]
    assert "create_monitor" in said["worker"] and "own terminal" in said["allow"]
    assert "go" in said["git"] and ".fable-loop" not in said["git"]
