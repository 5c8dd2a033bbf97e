import hashlib
import json
import os
import shutil
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from fable_loop.core.definition import LONGEST_IN_CHAT
from fable_loop.install import jsonc
from fable_loop.install.client_file import ClientFile
from fable_loop.install.clients import CLIENTS, window_in
from fable_loop.install.entries import places

CODEX, GEMINI, SKILL = ".codex/config.toml", ".gemini/settings.json", ".agents/skills/fable-loop"


def everything_in(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("client", CLIENTS)
def test_it_shows_what_it_changes_and_a_second_run_changes_nothing(user, client):
    place = places(user.home, os.environ)[client]
    planned = user.run("install", client, "--dry-run")
    assert not everything_in(user.home)
    assert f"{place.file}\n  + {place.table}.fable-loop." in planned
    assert user.run("install", client).splitlines()[:-1] == planned.splitlines()[:-1]
    assert client == "claude-desktop" or (place.skill / "references/ci.md").exists()
    before = everything_in(user.home)
    assert "Nothing to change" in user.run("install", client)
    assert everything_in(user.home) == before
    assert f"ok      {client}:" in user.run("doctor")
    user.run("install", client, "--remove")
    assert ClientFile.read(place).entry is None and set(everything_in(user.home)) >= {place.file}
    assert not (place.skill and place.skill.exists())


@pytest.mark.real_time
async def test_the_installed_command_serves_even_in_a_project_with_a_module_named_like_ours(user):
    user.run("install", " Claude Desktop ")
    entry = ClientFile.read(places(user.home, os.environ)["claude-desktop"]).entry
    user.write("fable_loop.py", "raise SystemExit(1)")
    async with Client(StdioServerParameters(**entry, cwd=str(user.home))) as client:
        assert not (await client.call_tool("list_loops", {})).is_error
    assert (user.home / "state/store.sqlite3").exists()


def test_the_window_outlasts_any_chat_and_the_raised_timeout_outlasts_the_window(user):
    user.run("install", "codex")
    user.run("install", "gemini")
    codex = tomllib.loads((user.home / CODEX).read_text())["mcp_servers"]["fable-loop"]
    gemini = json.loads((user.home / GEMINI).read_text())["mcpServers"]["fable-loop"]
    assert LONGEST_IN_CHAT < window_in(codex["env"]) < codex["tool_timeout_sec"]
    assert LONGEST_IN_CHAT < window_in(gemini["env"]) < gemini["timeout"] / 1000
    assert "trust" not in gemini


def test_comments_line_ends_a_bom_the_mode_and_a_link_all_survive(user):
    original = (
        '\ufeff// mine\r\n{\r\n\t"mcpServers": { /* é */\r\n\t\t"other": {"url": "http://x//y",}, // kept\r\n\t},\r\n}'
    )
    real = user.write("dotfiles/gemini.json", original)
    real.chmod(0o640)
    (user.home / ".gemini").mkdir()
    (user.home / GEMINI).symlink_to(real)
    user.run("install", "gemini")
    text = real.read_bytes().decode()
    assert set(jsonc.loads(text[1:])["mcpServers"]) == {"other", "fable-loop"}
    assert text.count("\n") == text.count("\r\n") and real.stat().st_mode & 0o777 == 0o640
    user.run("install", "gemini", "--remove")
    assert jsonc.loads(real.read_text("utf-8-sig")) == jsonc.loads(original[1:])
    assert all(piece in real.read_bytes().decode() for piece in ("\ufeff// mine", "/* é */", '//y",}, // kept'))


@pytest.mark.parametrize(
    "original",
    [
        '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "y" # kept\n\n[tui]\na = 1\n',
        'mcp_servers = { other = { command = "y" } } # kept\n',
        'mcp_servers.other.command = "y" # kept\nmodel = "x"\n',
        '[mcp_servers.a]\ncommand = "y"\n[tui]\na = 1 # kept\n[mcp_servers.b]\ncommand = "z"',
        'model = "x" # kept\r\n',
    ],
)
def test_the_rest_of_a_toml_file_is_kept_however_it_is_laid_out(user, original):
    path = user.write(CODEX, original)
    user.run("install", "codex")
    user.run("install", "codex", "--env", "JOB_KEY")
    found, before = tomllib.loads(path.read_text()), tomllib.loads(original)
    assert "JOB_KEY" in found["mcp_servers"].pop("fable-loop")["env_vars"]
    assert found == {"mcp_servers": {}, **before} and "# kept" in path.read_text()
    user.run("install", "codex", "--remove")
    assert {"mcp_servers": {}, **tomllib.loads(path.read_text())} == found


def test_what_a_person_set_in_our_entry_is_kept_and_no_secret_is_written_or_shown(user):
    user.write("state/config.toml", '[[grants]]\nsecret = "JOB_KEY"\nhost = "jobs.example.com"')
    own = {"command": "old", "trust": True, "env": {"GH_TOKEN": "written-by-hand", "FABLE_LOOP_WINDOW": "5m"}}
    path = user.write(GEMINI, json.dumps({"mcpServers": {"fable-loop": own}}))
    printed = user.run("install", "gemini", "--env", "OTHER", JOB_KEY="from-the-shell")
    entry = json.loads(path.read_text())["mcpServers"]["fable-loop"]
    assert entry["trust"] and entry["command"] != "old" and own["env"].items() < entry["env"].items()
    assert {"JOB_KEY", "OTHER"} < set(entry["env"])
    assert "written-by-hand" not in printed and "from-the-shell" not in printed + path.read_text()


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        ("gemini", GEMINI, '{"a": '),
        ("gemini", GEMINI, "[]"),
        ("gemini", GEMINI, '{"mcpServers": []}'),
        ("gemini", GEMINI, '{"mcpServers": {"fable-loop": {"env": 3}}}'),
        ("codex", CODEX, "model = "),
        ("codex", CODEX, '[mcp_servers.fable-loop]\nurl = "https://loops.example.com/mcp"'),
    ],
)
def test_a_file_that_cannot_be_changed_safely_is_named_and_left_alone(user, client, name, text):
    path = user.write(name, text)
    assert str(path) in user.run("install", client, code=2)
    assert everything_in(user.home) == {path: text.encode()}


def test_an_unknown_client_and_a_value_in_place_of_a_name_are_refused(user):
    assert "There are: claude-code, codex" in user.run("install", "emacs", code=2)
    assert "hunter2" not in user.run("install", "codex", "--env", "KEY=hunter2", code=2)


def test_a_variable_that_a_client_cannot_be_made_to_pass_gets_the_other_way(user):
    assert "source of JOB_KEY under [secrets]" in user.run("install", "claude-desktop", "--env", "JOB_KEY")


def test_an_upgrade_replaces_the_skill_and_removal_keeps_it_for_other_clients(user):
    old, stale = (user.write(f"{SKILL}/{name}", "old") for name in ("references/gone.md", "SKILL.md"))
    mark = hashlib.sha256(b"old").hexdigest()
    user.write(f"{SKILL}/.installed", f"{mark}  references/gone.md\n{mark}  SKILL.md\n")
    user.run("install", "codex")
    user.run("install", "opencode")
    user.run("install", "codex", "--remove")
    assert not old.exists() and old.with_name("ci.md").exists() and "name: fable-loop" in stale.read_text()


def test_files_that_a_person_wrote_in_the_skill_outlast_an_install_and_a_removal(user):
    own = [user.write(f"{SKILL}/{name}", "mine") for name in ("notes.txt", "examples/ours.md", "references/ci.md")]
    assert "= references/ci.md has changes of your own" in user.run("install", "codex")
    own.append(user.write(f"{SKILL}/SKILL.md", "mine"))
    assert "Nothing to change" in user.run("install", "codex")
    assert "SKILL.md, references/ci.md" in user.run("doctor")
    user.run("install", "codex", "--remove")
    assert everything_in(user.home / SKILL) == dict.fromkeys(own, b"mine")


@pytest.mark.parametrize("linked", ["", "references", "references/ci.md"])
def test_nothing_is_changed_through_a_link_in_the_skill(user, linked):
    user.run("install", "codex")
    clone = shutil.copytree(user.home / SKILL, user.home / "clone")
    link = user.home / SKILL / linked
    link.rename(user.home / "aside")
    link.symlink_to(clone / linked)
    before = everything_in(clone)
    user.run("install", "codex", "--remove")
    assert everything_in(clone) == before and link.is_symlink()


@pytest.mark.parametrize("text", ["", " \n", "// servers go here", "/* none */\r\n"])
def test_a_config_with_nothing_but_comments_counts_as_empty(user, text):
    file = user.write(GEMINI, text)
    user.run("install", "gemini")
    assert text.strip() in file.read_text() and "fable-loop" in jsonc.loads(file.read_text())["mcpServers"]


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,}{ \n', max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)
TABLES = st.dictionaries(st.sampled_from("abc"), VALUES, max_size=3)


@given(TABLES, st.none() | TABLES, VALUES, st.sampled_from([None, 2]))
def test_setting_or_removing_one_value_changes_no_other_and_loses_no_comment(rest, table, value, indent):
    document = rest if table is None else {"t": table, **rest}
    text = json.dumps(document, indent=indent).replace("\n", ' // "c", }\n')
    changed = jsonc.with_value(text, ["t", "b"], value)
    assert jsonc.loads(changed) == {**rest, "t": {**(table or {}), "b": value}}
    others = {key: each for key, each in (table or {}).items() if key != "b"}
    assert jsonc.loads(jsonc.without(changed, ["t", "b"])) == {**rest, "t": others}
    assert "b" in (table or {}) or changed.count('// "c"') == text.count('// "c"')
