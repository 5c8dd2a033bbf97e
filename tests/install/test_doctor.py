import json
import socket
import tomllib

import pytest

CODEX = ".codex/config.toml"


def problems(user, **environ):
    findings = json.loads(user.run("doctor", "--json", code=1, **environ))
    return [f"{each['topic']}: {each['text']} {each['fix']}" for each in findings if each["level"] == "problem"]


def test_a_new_machine_has_no_problem_and_is_told_what_to_do_next(user):
    printed = user.run("doctor")
    assert "fable-loop install CLIENT" in printed and "gh auth login" in printed


def test_it_says_where_a_token_comes_from_and_never_shows_it(user):
    user.write("bin/glab", "#!/bin/sh\necho stored-login-value").chmod(0o755)
    printed = user.run("doctor", GH_TOKEN="shell-token-value")
    assert "github.com is GH_TOKEN" in printed and "gitlab.com is the login of glab" in printed
    assert "-value" not in printed


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("state/config.toml", 'windw = "5m"', 'did you mean "window"'),
        ("state/store.sqlite3", "not a database " * 99, "move it aside"),
        ("state/config.toml", '[secrets]\nKEY = { file = "~/missing" }', "secret KEY in config.toml cannot be read"),
        ("state/config.toml", '[[grants]]\nsecret = "KEY"\nhost = "example.com"', "Set KEY where fable-loop runs"),
        ("state/config.toml", '[channels]\nteam = "nonsense://private-part"', "fable-loop channel add team"),
        (".cursor/mcp.json", "{", "mcp.json is not valid"),
        (".cursor/mcp.json", '{"mcpServers": {"fable-loop": {"command": "/gone"}}}', "fable-loop install cursor"),
    ],
)
def test_each_fault_is_one_problem_with_its_fix(user, name, text, said):
    user.write(name, text)
    (problem,) = problems(user)
    assert said in problem and "private-part" not in problem


def test_a_withheld_token_and_a_window_past_the_timeout_are_mended_by_the_fix_that_it_gives(user):
    user.write("bin/fable-loop", "").chmod(0o755)
    user.write(CODEX, '[mcp_servers.fable-loop]\ncommand = "fable-loop"\nenv = { FABLE_LOOP_WINDOW = "10m" }')
    window, token = problems(user, GH_TOKEN="shell-token-value")
    assert "cuts a call at 5m" in window
    assert "fable-loop install codex --env GH_TOKEN" in token
    user.run("install", "codex", "--env", "GH_TOKEN")
    user.run("doctor", GH_TOKEN="shell-token-value")


def test_monitors_with_no_worker_are_a_problem(user):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        probe = {"type": "tcp", "host": "127.0.0.1", "port": closed.getsockname()[1]}
        definition = user.write("wait.json", json.dumps({"probe": probe, "budget": {"timeout": "1m"}}))
        try:
            user.run("monitor", str(definition), "--expires", "5m")
            assert "fable-loop worker install" in user.run("doctor")
        finally:
            user.run("worker", "stop")
    (problem,) = problems(user)
    assert "fable-loop worker start" in problem


def test_codex_passes_on_every_forges_token_and_host(user):
    user.write("bin/fable-loop", "").chmod(0o755)
    user.write(CODEX, "")
    user.run("install", "codex")
    passed = tomllib.loads((user.home / CODEX).read_text())["mcp_servers"]["fable-loop"]["env_vars"]
    assert {"GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "GITEA_HOST", "FORGEJO_TOKEN", "FORGEJO_HOST"} <= set(passed)
