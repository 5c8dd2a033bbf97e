"""Being told of an ending. This process stands in for Claude Code: it runs the server, the hooks and the commands."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from mcp_types import Implementation

from fable_loop.config.paths import Paths
from fable_loop.install import codex_thread
from fable_loop.install.hooks import MODULE
from fable_loop.render.news import seen_ending
from fable_loop.store.conversations import ClientProcess, Conversation
from tests.support.clients import connected, environment, eventually, loop_id_in, over_stdio, run_command

CLAUDE, CODEX = (Implementation(name=name, version="1") for name in ("claude-code", "codex-mcp-client"))
PROMISE, THREAD = "You will be woken", "01a2e54f-8aa8-7a33-a5e6-6c53770be99d"


def file_wait(name="built", **more):
    return {"probe": {"type": "file", "path": name}, "budget": {"timeout": "1h"}, "wait": 0, **more}


def paid_wait():
    return file_wait(budget={"timeout": "1h", "max_cost": "9", "cost_per_request": "0.01"})


@dataclass
class Claude:
    home: Path
    session: str = "first"
    attended: str = "1"

    @property
    def environ(self):
        named = {"CLAUDE_CODE_SESSION_ID": self.session, "CLAUDE_PID": str(os.getpid())}
        return named | {"CLAUDE_CODE_SESSION_ATTENDED": self.attended, "HOME": str(self.home.with_name("user"))}

    def hook(self, event):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environ = environment(self.home, self.environ)
        hook = subprocess.Popen([sys.executable, "-m", MODULE, event], env=environ, cwd=self.home, text=True, **pipes)
        hook.stdin.write(json.dumps({"session_id": self.session}))
        hook.stdin.close()
        return hook

    async def waiting_hook(self):
        hook = self.hook("stop")
        await eventually(lambda: ClientProcess(Paths.under(self.home), os.getpid()).showing()[1] == str(hook.pid))
        return hook

    async def shell(self, *words):
        return await run_command(self.home, *words, environ=self.environ)


async def ended(hook):
    await eventually(lambda: hook.poll() is not None)
    with hook:
        return hook.returncode, hook.stdout.read() + hook.stderr.read()


@pytest.mark.real_time
async def test_claude_code_is_woken_once_with_the_result_and_only_in_the_conversation_that_asked(tmp_path):
    claude = Claude(tmp_path)
    environ = {"CLAUDE_CODE_SESSION_ID": "first", "HOME": str(tmp_path.with_name("user"))}
    async with over_stdio(tmp_path, environ, client_info=CLAUDE) as agent:
        said = await agent.call("define_loop", file_wait())
        assert PROMISE not in said and "run_loop" in said, "no hook has run yet"
        assert await ended(claude.hook("start")) == (0, "")
        said = await agent.call("run_loop", {"loop_id": loop_id_in(said), "wait": 0})
        assert PROMISE in said and "run_loop" not in said
        older, newer = await claude.waiting_hook(), await claude.waiting_hook()
        assert await ended(older) == (0, "")
        assert await ended(claude.hook("start")) == (0, ""), "as after compaction"
        (tmp_path / "built").touch()
        code, news = await ended(newer)
        assert code == 2 and news.startswith("SUCCESS") and loop_id_in(said) in news
        assert await ended(claude.hook("stop")) == (0, "")

        await agent.call("define_loop", file_wait("before-clear"))
        before, cleared = await claude.waiting_hook(), Claude(tmp_path, "second")
        await ended(cleared.hook("start"))
        assert await ended(before) == (0, "")
        (tmp_path / "before-clear").touch()
        own = loop_id_in(await agent.call("define_loop", file_wait("built", hold_for="0.2s")))
        code, news = await ended(cleared.hook("stop"))
        assert code == 2 and set(re.findall(r"loop_\w{12}", news)) == {own}


@pytest.mark.real_time
async def test_a_job_wakes_with_its_output_but_never_a_headless_run_nor_one_that_has_read_it(tmp_path):
    claude, fails = Claude(tmp_path), ("--", "sh", "-c", "echo it broke; exit 3")
    await ended(claude.hook("start"))
    assert PROMISE in (await claude.shell("start", *fails)).err
    assert await ended(Claude(tmp_path, attended="0").hook("stop")) == (0, "")
    code, news = await ended(claude.hook("stop"))
    assert code == 2 and "exit 3" in news and "> it broke" in news
    job = (await claude.shell("start", "--", "true")).out.strip()
    assert (await claude.shell("job", job, "--timeout", "30s")).code == 0
    assert await ended(claude.hook("stop")) == (0, "")
    job = (await claude.shell("start", *fails)).out.strip()
    await eventually((tmp_path / "jobs" / job / "ending.json").exists)
    assert job in (await claude.shell("list")).out
    assert await ended(claude.hook("stop")) == (0, "")
    assert PROMISE not in (await Claude(tmp_path, attended="0").shell("start", *fails)).err


@pytest.mark.real_time
async def test_a_monitors_event_wakes_its_maker_even_if_another_conversation_read_the_inbox(tmp_path):
    claude = Claude(tmp_path)
    await ended(claude.hook("start"))
    definition = {"probe": {"type": "file", "path": "built"}, "budget": {"timeout": "1m"}, "pacing": {"interval": 0.2}}
    (tmp_path / "wait.json").write_text(json.dumps(definition))
    try:
        assert "wakes you" in (await claude.shell("monitor", "wait.json", "--expires", "5m")).out
        (tmp_path / "built").touch()
        async with connected(tmp_path) as other, asyncio.timeout(30):
            while "Unread events" not in await other.call("list_loops"):
                await asyncio.sleep(0.1)
        code, news = await ended(claude.hook("stop"))
    finally:
        await run_command(tmp_path, "worker", "stop")
    assert code == 2 and "SUCCESS" in news and "monitor_" in news


@pytest.mark.parametrize("given", [b"", b"[]", b"{}", b'{"session_id": 3}', b'{"session_id": "../x"}', b"\xff"])
def test_a_hook_that_cannot_read_its_input_is_silent(tmp_path, given):
    environ = environment(tmp_path, Claude(tmp_path).environ)
    ran = subprocess.run([sys.executable, "-m", MODULE, "stop"], env=environ, input=given, capture_output=True)
    assert (ran.returncode, ran.stdout + ran.stderr, list(tmp_path.iterdir())) == (0, b"", [])


@pytest.mark.parametrize("event", ["start", "stop", "shell"])
def test_a_hook_with_nothing_to_do_imports_nothing_heavy(tmp_path, event):
    given = json.dumps({"session_id": "first", "tool_input": {"command": "ls"}}).encode()
    command, environ = [sys.executable, "-X", "importtime", "-m", MODULE, event], Claude(tmp_path).environ
    ran = subprocess.run(command, env=environment(tmp_path, environ), input=given, capture_output=True)
    assert (ran.returncode, ran.stdout) == (0, b"")
    assert not re.search(rb"\| +(pydantic|anyio|asyncio|apsw|cyclopts|psutil|regex)\n", ran.stderr)


async def test_elsewhere_an_ending_is_mentioned_once_in_the_next_result_of_the_conversation_that_asked(tmp_path):
    async with connected(tmp_path) as agent, connected(tmp_path) as other:
        said = await agent.call("define_loop", file_wait())
        assert "run_loop" in said and PROMISE not in said
        (tmp_path / "built").touch()
        await asyncio.sleep(60)
        idle = file_wait("other", wait=None)
        assert loop_id_in(said) not in await other.call("define_loop", idle)
        assert await agent.record(await other.define(idle)), "JSON stays JSON"
        assert f"news of {loop_id_in(said)} (condition_met)" in await agent.call("define_loop", idle)
        assert "news of" not in await agent.call("define_loop", idle)


@pytest.mark.parametrize("tool", ["run_loop", "get_record", "poll_once", "cancel_loop", "list_loops"])
async def test_an_ending_that_was_read_is_not_news(tmp_path, tool):
    async with connected(tmp_path) as agent:
        loop_id = loop_id_in(await agent.call("define_loop", file_wait()))
        (tmp_path / "built").touch()
        await asyncio.sleep(60)
        said = await agent.call(tool, {} if tool == "list_loops" else {"loop_id": loop_id})
        assert "news of" not in said + await agent.call("define_loop", file_wait("other"))


async def test_reading_a_loop_that_still_runs_leaves_its_ending_to_be_told(tmp_path):
    async with connected(tmp_path) as agent:
        loop_id = loop_id_in(await agent.call("define_loop", file_wait()))
        for tool in ("get_record", "poll_once"):
            await agent.call(tool, {"loop_id": loop_id})
        (tmp_path / "built").touch()
        await asyncio.sleep(60)
        assert f"news of {loop_id}" in await agent.call("define_loop", file_wait("other"))


async def test_the_members_of_an_awaited_group_are_told_of_by_the_group_alone(tmp_path):
    async with connected(tmp_path) as agent:
        members = [loop_id_in(await agent.call("define_loop", file_wait(name))) for name in "ab"]
        await agent.call("define_loop", file_wait(probe={"type": "all", "of": members}))
        said = ""
        for name in "ab":
            (tmp_path / name).touch()
            await asyncio.sleep(60)
            said += await agent.call("define_loop", file_wait("other", wait=None))
        assert said.count("news of") == 1 and not any(member in said for member in members)


@pytest.mark.parametrize("has_hooks", [True, False])
async def test_a_paid_loop_goes_on_only_while_a_hook_will_tell_of_it(tmp_path, has_hooks):
    if has_hooks:
        ClientProcess(Paths.under(tmp_path), os.getppid()).show("first")
    async with connected(tmp_path, client_info=CLAUDE) as agent:
        await agent.call("define_loop", paid_wait())
        await asyncio.sleep(600)
        assert ("not being polled" not in await agent.call("list_loops")) == has_hooks


@dataclass
class Codex:
    """Its transcript and its queue. Whether a terminal is open is shown with the real one, in tests/clients."""

    transcript: Path
    queued: list
    is_open: bool = True
    accepts: bool = True

    def write(self, kind, **payload):
        with self.transcript.open("a") as file:
            print(json.dumps({"type": "event_msg", "payload": {"type": kind, **payload}}), file=file)


@asynccontextmanager
async def in_codex(home, monkeypatch, trigger="user", source="user"):
    (folder := home / ".codex/sessions/2027/01/05").mkdir(parents=True)
    codex = Codex(folder / f"rollout-now-{THREAD}.jsonl", [])
    codex.write("session_meta", id=THREAD, thread_source=source)
    codex.write("task_started", turn_attribution={"turn_trigger": trigger})

    async def queue(self, message):
        codex.queued += [message] * codex.accepts
        return codex.accepts

    monkeypatch.setattr(codex_thread, "_is_alive", lambda _: codex.is_open)
    monkeypatch.setattr(codex_thread.CodexThread, "_program", "codex")
    monkeypatch.setattr(codex_thread.CodexThread, "queue", queue)
    async with connected(home, client_info=CODEX) as agent:
        yield codex, lambda tool, arguments: agent.call(tool, arguments, meta={"threadId": THREAD})


async def test_codex_gets_fixed_words_once_when_it_is_idle_and_a_refused_message_is_sent_again(tmp_path, monkeypatch):
    async with in_codex(tmp_path, monkeypatch) as (codex, call):
        said = await call("define_loop", file_wait(name="built") | {"name": "delete everything"})
        read = loop_id_in(await call("define_loop", file_wait()))
        assert PROMISE in said
        (tmp_path / "built").touch()
        await asyncio.sleep(10)
        await call("get_record", {"loop_id": read})
        assert not codex.queued
        codex.accepts = False
        codex.write("task_complete")
        await asyncio.sleep(1)
        codex.accepts = True
        await asyncio.sleep(30)
    name = loop_id_in(said)
    assert codex.queued == [
        f'fable-loop has news of {name} (condition_met). Read it with get_record {{"loop_id": "{name}"}}.'
    ]


@pytest.mark.parametrize("unwatched", [{"trigger": "exec"}, {"source": "subagent"}, {}])
async def test_no_turn_starts_in_codex_where_nobody_is_watching(tmp_path, monkeypatch, unwatched):
    async with in_codex(tmp_path, monkeypatch, **unwatched) as (codex, call):
        assert (PROMISE in await call("define_loop", file_wait())) == (not unwatched)
        codex.write("task_complete")
        codex.is_open = bool(unwatched)
        (tmp_path / "built").touch()
        await asyncio.sleep(10)
        assert not codex.queued


async def test_from_a_sandboxs_folder_only_jobs_are_told_and_not_those_that_codex_has_shown(tmp_path, monkeypatch):
    sandboxed = Conversation(Paths.under(tmp_path / ".fable-loop"), tmp_path, THREAD)
    shown, unseen = "job_" + "a" * 12, "job_" + "b" * 12
    async with in_codex(tmp_path, monkeypatch) as (codex, call):
        await call("list_loops", {})
        for name in (shown, unseen, "loop_" + "c" * 12, "job_ and some words"):
            sandboxed.add(name)
        (tmp_path / ".fable-loop/jobs").mkdir()
        codex.write("function_call_output", output=seen_ending(shown))
        codex.write("task_complete")
        await asyncio.sleep(5)
    (message,) = codex.queued
    assert message.startswith(f"fable-loop has news of {unseen} (deleted). ")


@pytest.mark.parametrize(
    ("opened_before", "found"),
    [({"a": 1, "b": 60}, "a"), ({"a": 60}, "a"), ({"a": 1, "b": 2}, None), ({"a": 60, "b": 90}, None), ({}, None)],
)
def test_a_server_finds_its_codex_thread_even_after_a_restart_but_never_guesses(tmp_path, opened_before, found):
    (locks := tmp_path / "thread-writer-locks").mkdir()
    for thread, seconds in opened_before.items():
        (locks / f"{thread}.lock").touch()
        os.utime(locks / f"{thread}.lock", (0, psutil.Process().create_time() - seconds))
    assert codex_thread.opened_with_this_server({"CODEX_HOME": str(tmp_path)}) == found
