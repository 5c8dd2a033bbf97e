import json
import subprocess
from pathlib import Path

import pytest

from fable_loop.core.shell_polling import better_way
from fable_loop.install.hooks import waking_hooks

SETTINGS = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
OWN = {"hooks": [{"type": "command", "command": "say done"}]}


@pytest.mark.parametrize("client", SETTINGS)
@pytest.mark.parametrize("hooks", [{}, {"hooks": {"Stop": [OWN], "PreToolUse": [{"matcher": "Bash", **OWN}]}}])
def test_a_persons_own_hooks_and_settings_outlast_ours(user, client, hooks):
    original = json.dumps({"model": "é", **hooks, "env": {"A": "1"}}, indent=4, ensure_ascii=False) + "\n"
    path = user.write(SETTINGS[client], original)
    user.run("install", client)
    assert "shell" not in path.read_text(), "that hook is opt-in"
    assert ("asyncRewake" in path.read_text()) == (client == "claude-code")
    assert "+ hooks.PreToolUse" in user.run("install", client, "--block-sleep")
    assert "Nothing to change" in user.run("install", client)
    assert path.read_text().count("say done") == original.count("say done")
    assert "- hooks.PreToolUse" in user.run("install", client, "--no-block-sleep")
    user.run("install", client, "--block-sleep")
    user.run("install", client, "--remove")
    assert path.read_text() == original


def test_a_hook_that_a_person_put_in_our_group_stays(user):
    user.run("install", "claude-code")
    settings = json.loads((path := user.home / SETTINGS["claude-code"]).read_text())
    settings["hooks"]["Stop"][0]["hooks"] += OWN["hooks"]
    path.write_text(json.dumps(settings))
    assert "Nothing to change" in user.run("install", "claude-code")
    user.run("install", "claude-code", "--remove")
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [OWN]}}


@pytest.mark.parametrize("text", ["{", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}', '{"hooks": {"Stop": [3]}}'])
def test_settings_that_are_not_valid_are_named_and_nothing_is_written(user, text):
    path = user.write(SETTINGS["claude-code"], text)
    assert str(path) in user.run("install", "claude-code", code=2)
    assert [each for each in user.home.rglob("*") if each.is_file()] == [path] and path.read_text() == text


def test_beside_the_plugin_only_the_opt_in_hook_is_added(user):
    user.write(".claude/plugins/cache/fable-loop/fable-loop/README.md", "")
    user.run("install", "claude-code", "--block-sleep")
    assert list(json.loads((user.home / SETTINGS["claude-code"]).read_text())["hooks"]) == ["PreToolUse"]
    assert not (user.home / ".claude.json").exists()
    assert "claude-code and codex" in user.run("install", "cursor", "--block-sleep", code=2)


def test_doctor_says_why_no_wake_will_come(user):
    user.run("install", "claude-code")
    settings = json.loads((path := user.home / SETTINGS["claude-code"]).read_text())
    assert "woken" not in user.run("doctor")
    path.write_text(json.dumps({**settings, "disableAllHooks": True}))
    assert "sets disableAllHooks" in user.run("doctor")
    settings["hooks"]["Stop"][0]["hooks"][0]["command"] = "/gone/python"
    path.write_text(json.dumps(settings))
    assert "/gone/python" in user.run("doctor", code=1)
    path.unlink()
    assert "our hooks are not in" in user.run("doctor")
    user.run("install", "claude-code")
    user.run("install", "codex")
    assert "woken" not in user.run("doctor")
    user.write("bin/codex", "#!/bin/sh\necho Usage: codex").chmod(0o755)
    assert "no `codex queue`" in user.run("doctor")


def test_the_plugin_has_the_hooks_that_install_would_set():
    manifest = json.loads((Path(__file__).parents[2] / ".claude-plugin/plugin.json").read_text())
    server = manifest["mcpServers"]["fable-loop"]
    assert manifest["hooks"] == waking_hooks((server["command"], *server["args"][:-1], "hook"))


def test_the_installed_hook_denies_polling_and_names_the_call(user):
    user.run("install", "codex", "--block-sleep")
    command = json.loads((user.home / SETTINGS["codex"]).read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    given = json.dumps({"tool_input": {"command": "gh run watch 7"}})
    said = json.loads(subprocess.run(command, shell=True, input=given, capture_output=True, text=True).stdout)
    assert said["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "wait_for_ci" in said["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.mark.parametrize(
    ("call", "line"),
    [
        ("wait_for_ci", "git push && gh run watch $(gh run list -L1 --json databaseId -q '.[0].databaseId')"),
        ("wait_for_ci", "GH_PAGER= timeout 20m /usr/bin/gh -R o/r pr checks 12 --watch | tail"),
        ("wait_for_ci", "glab ci status --live"),
        ("wait_for_ci", "gh pr checks 12 --watch=true"),
        ("wait_for_ci", "gh run list -L1 --json databaseId -q '.[0].databaseId' | xargs gh run watch"),
        ("define_loop", "for i in `seq 10`; do echo try $i; aws ecs describe-services; sleep 30; done"),
        ("define_loop", "for i in {1..60..2}; do tail -1 build.log; sleep 1; done"),
        ("define_loop", "sudo bash -euo pipefail -c 'until pg_isready; do sleep 1; done'"),
        ("wait_for_ci", 'while true; do s=$(gh run view 7); [ "$s" = done ] && break; sleep 30; done'),
        ("define_loop", "until curl -sf localhost:3000; do sleep 1; done"),
        ("define_loop", "while ! nc -z localhost 5432\ndo\n  /bin/sleep .5 # it's slow\ndone"),
        ("define_loop", "while sleep 5; do kubectl get pods; done"),
        ("define_loop", "for i in $(seq 1 30); do test -e out && break; sleep 2; done"),
        ("define_loop", "for i in {1..30}; do curl -s $URL; sleep 2; done"),
        ("define_loop", "for ((i=0; i<9; i++)); do if [ -e x ]; then exit; else sleep 2; fi; done"),
        ("define_loop", "timeout 60 bash -lc 'until [ -e x ]; do sleep 1; done'"),
    ],
)
def test_polling_is_turned_away(call, line):
    assert call in better_way(line)
    assert better_way(f"{line} # keep-polling") is None


@pytest.mark.parametrize(
    "line",
    [
        "sleep 2 && curl localhost:3000",
        "gh run view 7; gh pr checks 12; gh run watch --help",
        "git commit -m 'Replace gh run watch; while x; do sleep 1; done'",
        'grep -rn "gh run watch" . # gh run watch',
        "cat > wait.sh <<'EOF'\nuntil [ -e x ]; do sleep 1; done\ngh run watch\nEOF\nchmod +x wait.sh",
        "for f in *.png; do curl -T $f $URL || exit 1; sleep 1; done",
        "while IFS= read -r url; do curl $url; sleep 1; done < urls",
        "for i in 1 2 3; do echo $i; done; sleep 1",
        "fable-loop start -- sh -c 'while true; do date; sleep 1; done'",
        "gh issue comment 1 --body 'use gh run watch here'",
        "for pr in 12 13 14; do gh pr merge $pr; sleep 2; done",
        "for i in 1 2 3; do echo $i; sleep 1; done",
        "echo 'unclosed",
        "done; do; for",
        "",
    ],
)
def test_other_commands_pass(line):
    assert better_way(line) is None
