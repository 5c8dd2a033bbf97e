"""Commands, ports, files and processes."""

import asyncio
import os
import socket
import subprocess
import sys

import pytest

from tests.support.harness import open_service, wait

LOG_STATES = {"pattern": r"state: (\w+)", "success": ["ready"], "pending": ["starting"], "failure": ["crashed"]}


def loop(probe, timeout="1m", **parts):
    return {"probe": probe, "budget": {"timeout": timeout}, **parts}


def python(code):
    return {"type": "command", "argv": [sys.executable, "-c", code]}


def in_turn(*statements):
    """A command that does the next of these on each run."""
    count = "import sys; f = open('n', 'a'); n = f.tell(); f.write('x'); f.close()"
    return python(f"{count}; exec({statements!r}[min(n, {len(statements) - 1})])")


async def watch_while(home, definition, *acts):
    """Does each act a few seconds after the one before."""
    async with open_service(home) as service:
        loop_id = await service.define(definition)
        for act in acts:
            assert (await service.run(loop_id, 5))["outcome"] == "running"
            act()
        return await service.run(loop_id)


def append(path, text):
    def act():
        with path.open("a", newline="") as file:
            file.write(text)

    return act


@pytest.mark.parametrize(
    ("name", "line", "outcome"),
    [
        ("dev.log", 'app.listen(80, () => console.log("state: ready"))', "incomplete"),
        ("dev.log", '    print(f"The state: ready on {port}")', "incomplete"),
        ("dev.log", "> tsc && echo state: ready || echo state: crashed", "incomplete"),
        ("dev.log", 'echo server {"msg": "state: ready"}', "success"),
        ("bundle.js", 'console.log("state: ready")', "success"),
    ],
)
async def test_code_that_a_log_quotes_has_not_printed_its_words(tmp_path, name, line, outcome):
    definition = loop({"type": "file", "path": name}, states=LOG_STATES)
    assert (await watch_while(tmp_path, definition, append(tmp_path / name, f"{line}\n")))["outcome"] == outcome


async def test_a_commands_json_is_read_by_field(tmp_path):
    probe = in_turn("""print('{"s": "busy"}')""", """print('{"s": "OK"}')""")
    states = {"field": "s", "success": ["ok"], "pending": ["busy"]}
    record, _ = await wait(loop(probe, states=states), home=tmp_path, vouched=True)
    assert (record["stop_reason"], record["polls"]) == ("condition_met", 2)


async def test_output_that_says_success_is_not_believed_when_the_command_failed(tmp_path):
    probe = python("print('state: ready'); raise SystemExit(7)")
    record, _ = await wait(loop(probe, states=LOG_STATES), home=tmp_path, vouched=True)
    assert record["stop_reason"] == "deterministic_failure"


async def test_a_commands_network_errors_are_retried(tmp_path):
    probe = in_turn(*["sys.exit('dial tcp: connection refused')"] * 5, "print('state: ready')")
    record, _ = await wait(loop(probe, "10m", states=LOG_STATES), home=tmp_path, vouched=True)
    assert (record["stop_reason"], record["transient_error_count"]) == ("condition_met", 5)


async def test_a_pending_exit_code_may_repeat_for_the_whole_budget(tmp_path):
    definition = loop(python("raise SystemExit('not ready yet')"), "6s", states={"success": 0, "pending": 1})
    record, _ = await wait(definition, home=tmp_path, vouched=True)
    assert record["stop_reason"] == "deadline"
    assert record["polls"] > 3


async def test_a_missing_program_is_a_probe_error(tmp_path):
    definition = loop({"type": "command", "argv": ["no-such-program"]}, states={"success": 0})
    record, _ = await wait(definition, home=tmp_path, vouched=True)
    assert (record["stop_reason"], record["polls"]) == ("probe_error", 1)


async def test_a_command_is_gone_only_on_not_found(tmp_path):
    probe = in_turn("pass", "sys.exit('i/o timeout')", "sys.exit('Error from server (NotFound): pods not found')")
    record, _ = await wait(loop(probe, until="gone"), home=tmp_path, vouched=True)
    assert (record["stop_reason"], record["polls"]) == ("condition_met", 4)


async def test_a_port_is_awaited_until_it_opens_and_until_it_closes(tmp_path):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        probe = {"type": "tcp", "host": "127.0.0.1", "port": server.getsockname()[1]}
        opened = await watch_while(tmp_path, loop(probe), server.listen)
        closed = await watch_while(tmp_path, loop(probe, until="gone"), server.close)
    assert [(r["stop_reason"], r["final_state"]) for r in (opened, closed)] == [
        ("condition_met", "open"),
        ("condition_met", "closed"),
    ]


async def test_a_file_is_awaited_until_it_appears_changes_and_goes(tmp_path):
    path = tmp_path / "out.txt"
    probe = {"type": "file", "path": "out.txt"}
    records = [
        await watch_while(tmp_path, loop(probe), append(path, "a")),
        await watch_while(tmp_path, loop(probe, until="changed"), path.touch, append(path, "b")),
        await watch_while(tmp_path, loop({**probe, "since": "now"}), append(path, "c")),
        await watch_while(tmp_path, loop(probe, until="gone"), path.unlink),
    ]
    assert [record["stop_reason"] for record in records] == ["condition_met"] * 4


async def test_a_log_is_read_as_it_grows_and_old_lines_count_only_from_start(tmp_path):
    path = tmp_path / "app.log"
    path.write_text("state: crashed\n")
    probe = {"type": "file", "path": "app.log"}
    old, _ = await wait(loop({**probe, "since": "start"}, states=LOG_STATES), home=tmp_path)
    acts = append(path, "state: starting\r\n"), append(path, "noise\r\n"), append(path, "state: READY\r\n")
    new = await watch_while(tmp_path, loop({**probe, "since": "now"}, states=LOG_STATES), *acts)
    assert (old["stop_reason"], new["stop_reason"]) == ("terminal_failure", "condition_met")


@pytest.mark.parametrize("rewritten", ["state: ready\n", "state: ready\n" + "much longer than before\n" * 50])
async def test_a_truncated_log_is_read_from_the_top_again(tmp_path, rewritten):
    path = tmp_path / "app.log"
    path.write_text("an earlier run\n" * 5)
    definition = loop({"type": "file", "path": "app.log"}, states=LOG_STATES)
    assert (await watch_while(tmp_path, definition, lambda: path.write_text(rewritten)))["outcome"] == "success"


async def test_a_match_early_in_a_large_log_is_found(tmp_path):
    (tmp_path / "app.log").write_text("state: ready\n" + "filler line\n" * 700_000)
    definition = loop({"type": "file", "path": "app.log", "since": "start"}, states=LOG_STATES)
    record, _ = await wait(definition, home=tmp_path)
    assert (record["outcome"], record["polls"]) == ("success", 1)


@pytest.mark.real_time
async def test_a_line_that_is_still_being_written_is_not_judged(tmp_path):
    path = tmp_path / "app.log"
    async with open_service(tmp_path) as service:
        states = {**LOG_STATES, "failure": ["ready_check_failed"]}
        loop_id = await service.define(loop({"type": "file", "path": "app.log"}, states=states))
        append(path, "state: ready")()
        await service.poll_once(loop_id)
        append(path, "_check_failed\n")()
        assert (await service.run(loop_id))["stop_reason"] == "terminal_failure"


async def test_a_json_status_file_is_read_whole(tmp_path):
    path = tmp_path / "status.json"
    definition = loop(
        {"type": "file", "path": "status.json"}, states={"field": "ok", "success": True, "pending": False}
    )
    acts = [lambda text=text: path.write_text(text, "utf-8") for text in ("", '{"ok": false}', '\ufeff{"ok": true}')]
    assert (await watch_while(tmp_path, definition, *acts))["outcome"] == "success"


@pytest.mark.parametrize(
    ("states", "last_words", "reason"),
    [
        (None, "MemoryError\n", "ended"),
        (LOG_STATES, "state: ready", "condition_met"),
        (LOG_STATES, "state: starting\nMemoryError\n", "ended"),
        (LOG_STATES, "state: crashed\nMemoryError\n", "terminal_failure"),
    ],
)
async def test_a_process_that_ends_is_judged_by_its_log_and_never_by_ending(tmp_path, states, last_words, reason):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:

        def end():
            append(tmp_path / "app.log", last_words)()
            process.communicate(b"\n")

        probe = {"type": "process", "pid": process.pid, "log": "app.log"}
        record = await watch_while(tmp_path, loop(probe, states=states), end)
    assert record["stop_reason"] == reason
    assert ("MemoryError" in record.get("diagnosis", {}).get("excerpt", "")) == (reason != "condition_met")


async def test_a_process_that_nobody_has_reaped_has_ended(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        async with open_service(tmp_path) as service:
            loop_id = await service.define(loop({"type": "process", "pid": process.pid}, until="gone"))
            process.kill()
            # A thread at work makes the virtual clock keep real time while the process dies.
            busy = asyncio.ensure_future(asyncio.to_thread(subprocess.run, [sys.executable, "-c", "pass"]))
            assert (await service.run(loop_id))["outcome"] == "success"
            await busy


@pytest.mark.parametrize(
    ("code", "is_gone"),
    [
        ("sys.exit('job-42: not found')", True),
        ("sys.exit('Error: No such container: db')", True),
        ("open('settings.json')", False),
        ("sys.exit('config file not found, using defaults')", False),
        ("print('job-42 is running'); sys.exit('cache for job-42 not found')", False),
    ],
)
async def test_a_granted_command_that_misses_something_of_its_own_is_not_gone(tmp_path, code, is_gone):
    (tmp_path / "check.py").write_text(f"import sys\n{code}")
    probe = {"type": "command", "argv": [sys.executable, "check.py", "job-42"]}
    record, _ = await wait(loop(probe, until="gone"), home=tmp_path, vouched=True)
    assert record["stop_reason"] == ("condition_met" if is_gone else "deterministic_failure")


@pytest.mark.parametrize("words", ["job timed out", "access denied to bucket", "connection refused"])
async def test_a_failure_that_a_command_states_outranks_its_error_text(tmp_path, words):
    probe = python(f"print('state: crashed'); raise SystemExit({words!r})")
    record, _ = await wait(loop(probe, states=LOG_STATES), home=tmp_path, vouched=True)
    assert (record["stop_reason"], record["polls"]) == ("terminal_failure", 1)


@pytest.mark.parametrize(
    "said", ["ratelimit_check.py: bad", "AssertionError: test timed out", "FAIL: test_forbidden_page"]
)
async def test_names_of_files_and_tests_are_not_taken_for_network_or_login_trouble(tmp_path, said):
    definition = loop(python(f"raise SystemExit({said!r})"), states={"success": 0})
    record, _ = await wait(definition, home=tmp_path, vouched=True)
    assert record["stop_reason"] == "deterministic_failure"


async def test_since_now_judges_a_line_that_was_already_begun_whole(tmp_path):
    path = tmp_path / "app.log"
    path.write_text("not ")
    definition = loop({"type": "file", "path": "app.log", "since": "now"}, states={"pattern": "^ready"})
    assert (await watch_while(tmp_path, definition, append(path, "ready\n")))["stop_reason"] == "deadline"


@pytest.mark.parametrize("old", ["state: ready\n", "state: ready"])
async def test_a_restart_that_logs_the_very_same_line_is_seen(tmp_path, old):
    path = tmp_path / "app.log"
    path.write_text(old)
    os.utime(path, (0, 0))
    definition = loop({"type": "file", "path": "app.log", "since": "now"}, states=LOG_STATES)
    assert (await watch_while(tmp_path, definition, lambda: path.write_text(old)))["outcome"] == "success"


@pytest.mark.parametrize(("log", "reason"), [("app.log", "terminal_failure"), ("ap.log", "ended")])
async def test_a_dead_process_holds_no_success_and_a_missing_log_is_no_failure(tmp_path, log, reason):
    (tmp_path / "app.log").write_text("state: ready\n")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        probe = {"type": "process", "pid": process.pid, "log": log, "since": "start"}
        definition = loop(probe, states=LOG_STATES, hold_for="30s")
        assert (await watch_while(tmp_path, definition, lambda: process.communicate(b"\n")))["stop_reason"] == reason
