"""Logs, status files, globs, sockets and processes as they really behave."""

import asyncio
import gzip
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from fable_loop.core.errors import Refusal
from fable_loop.core.permit import Permit
from fable_loop.core.text import digest
from fable_loop.probing import presence
from fable_loop.providers.registry import read_definition
from fable_loop.render.result import result
from fable_loop.runtime.adding import LoopAdder
from tests.probing.test_local import append, loop, watch_while
from tests.support.clients import eventually
from tests.support.harness import open_service, wait

BUILD = {"pattern": r"BUILD (\w+)", "success": ["SUCCESS"], "pending": ["STARTED"], "failure": ["FAILED"]}
STATUS = {"field": "state", "success": ["done"], "pending": ["running"], "failure": ["failed"]}
OLD_LOG = "".join(f"step {n}\n" for n in range(40)) + "BUILD SUCCESS\ncleaning up\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs sh, signals or Unix sockets")


def on_file(path="app.log", states=BUILD, since=None, timeout="1m", **parts):
    return loop({"type": "file", "path": path, "since": since}, timeout, states=states, **parts)


def aged(path, text):
    path.write_text(text)
    os.utime(path, (time.time() - 86400,) * 2)
    return path


def swap_in(path, data):
    (new := path.with_name("new")).write_bytes(data)
    new.replace(path)


def last_lines(path, count):
    return b"".join(path.read_bytes().splitlines(True)[-count:])


def copy_and_truncate(path):
    path.with_name("app.log.1").write_bytes(path.read_bytes())
    path.write_bytes(b"")


def compress(path, name="app.log.1.gz"):
    path.with_name(name).write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


KEEPS_OLD_LINES = {
    "touched": lambda path: path.touch(),
    "trimmed in place": lambda path: path.write_bytes(last_lines(path, 2)),
    "trimmed by rename": lambda path: swap_in(path, last_lines(path, 30)),
    "trimmed by bytes": lambda path: swap_in(path, path.read_bytes()[-60:]),
    "copied with a line more": lambda path: swap_in(path, path.read_bytes() + b"more\n"),
}
ROTATIONS = {
    "renamed": lambda path: path.rename(path.with_name("app.log.1")),
    "renamed and made anew": lambda path: (path.rename(path.with_name("app-monday.log")), path.touch()),
    "numbered before the extension": lambda path: path.rename(path.with_name("app.1.log")),
    "dated before the extension, and compressed": lambda path: compress(path, "app-2027-01-05T10-00-00.000.log.gz"),
    "copied and truncated": copy_and_truncate,
    "compressed": compress,
    "moved to a folder": lambda path: os.renames(path, path.parent / "old" / "app.log.1"),
}


@pytest.mark.parametrize("change", KEEPS_OLD_LINES)
async def test_old_lines_stay_old_and_a_new_one_still_counts(tmp_path, change):
    path = aged(tmp_path / "app.log", OLD_LOG)
    acts = lambda: KEEPS_OLD_LINES[change](path), append(path, "api: BUILD SUCCESS in 3s\n")
    record = await watch_while(tmp_path, on_file(since="now"), *acts)
    assert (record["outcome"], record["result"]) == ("success", "api: BUILD SUCCESS in 3s")


@pytest.mark.parametrize("old", ["BUILD SUCCESS\n", "linking\nBUILD SUCCESS\n", OLD_LOG], ids=["2", "3", "43"])
@pytest.mark.parametrize("edited", [b"user xxx\n", b"user [hidden]\n", b"user ann\nnote\n", b""])
async def test_editing_an_earlier_line_does_not_renew_a_success(tmp_path, old, edited):
    path = aged(tmp_path / "app.log", f"user ann\n{old}")
    acts = lambda: swap_in(path, edited + old.encode()), append(path, "api: BUILD SUCCESS in 3s\n")
    record = await watch_while(tmp_path, on_file(since="now"), *acts)
    assert (record["outcome"], record["result"]) == ("success", "api: BUILD SUCCESS in 3s")


async def test_a_run_that_writes_over_its_log_is_new_though_only_an_earlier_line_differs(tmp_path):
    path = aged(tmp_path / "app.log", "began 09:00\nlinking\nBUILD SUCCESS\n")
    again = lambda: path.write_text("began 10:00\nlinking\nBUILD SUCCESS\n")  # noqa: E731
    assert (await watch_while(tmp_path, on_file(since="now"), again))["outcome"] == "success"


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("old", ["", OLD_LOG], ids=["empty", "used"])
async def test_a_failure_written_just_before_rotation_is_found(tmp_path, rotation, old):
    path = aged(tmp_path / "app.log", old)

    def fail_and_rotate():
        append(path, "api: BUILD FAILED\n")()
        ROTATIONS[rotation](path)
        append(path, "docs: BUILD SUCCESS\n")()

    record = await watch_while(tmp_path, on_file(since="now"), fail_and_rotate)
    assert (record["stop_reason"], "api: BUILD FAILED" in record["detail"]) == ("terminal_failure", True)


@pytest.mark.parametrize("rotation", ROTATIONS)
async def test_a_log_after_rotation_is_new_even_if_it_begins_as_the_old_one_ended(tmp_path, rotation):
    path = aged(tmp_path / "app.log", "BUILD FAILED\nBUILD SUCCESS\n")
    acts = lambda: ROTATIONS[rotation](path), append(path, "BUILD SUCCESS\n")
    assert (await watch_while(tmp_path, on_file(since="now"), *acts))["outcome"] == "success"


@pytest.mark.parametrize(("word", "reason"), [("FAILED", "terminal_failure"), ("SUCCESS", "condition_met")])
@pytest.mark.parametrize("set_back", [0, 3600])
async def test_two_rotations_between_looks_lose_and_repeat_nothing_wherever_the_clock_is(
    tmp_path, set_back, word, reason
):
    aged(tmp_path / "app.log.1", "last week\nBUILD FAILED\n")
    (path := tmp_path / "app.log").write_text("BUILD FAILED\nagain\n")

    def rotate_twice():
        for name, line in (("app.log.2", f"api: BUILD {word}\n"), ("app.log.3", "docs: BUILD SUCCESS\n")):
            path.rename(path.with_name(name))
            path.write_text(line)
            os.utime(path, (time.time() - set_back,) * 2)

    record = await watch_while(tmp_path, on_file(since="now"), rotate_twice)
    assert (record["stop_reason"], "api: BUILD FAILED" in result(record)) == (reason, word == "FAILED")


@pytest.mark.parametrize(("name", "reason"), [("app.1.log", "terminal_failure"), ("app-2.log", "condition_met")])
async def test_a_log_made_and_rotated_between_looks_is_read_but_a_neighbour_is_not(tmp_path, name, reason):
    def write_both():
        (tmp_path / name).write_text("BUILD FAILED\n")
        (tmp_path / "app.log").write_text("BUILD SUCCESS\n")

    assert (await watch_while(tmp_path, on_file(), write_both))["stop_reason"] == reason


@pytest.mark.parametrize("act", [lambda path: path.unlink(), lambda path: path.write_text("again\n")])
async def test_an_older_copy_that_begins_as_the_log_did_is_not_read_on(tmp_path, act):
    aged(tmp_path / "app.log.1", "BUILD STARTED\nBUILD SUCCESS\n")
    (path := tmp_path / "app.log").write_text("BUILD STARTED\n")
    assert (await watch_while(tmp_path, on_file(since="now"), lambda: act(path)))["stop_reason"] == "deadline"


@pytest.mark.parametrize(("states", "text"), [(BUILD, "BUILD SUCCESS\n"), (STATUS, '{"state": "done"}')])
async def test_a_file_that_is_deleted_and_made_again_with_the_same_words_is_new(tmp_path, states, text):
    path = aged(tmp_path / "app.log", text)
    record = await watch_while(
        tmp_path, on_file(states=states, since="now"), lambda: (path.unlink(), path.write_text(text))
    )
    assert record["outcome"] == "success"


async def test_a_failure_from_before_the_wait_is_undone_by_a_later_line(tmp_path):
    aged(tmp_path / "app.log", "BUILD FAILED\nBUILD SUCCESS\n")
    assert (await wait(on_file(since="start"), home=tmp_path))[0]["outcome"] == "success"


async def test_old_lines_stay_old_in_a_log_that_is_trimmed_and_then_rotated(tmp_path):
    path = aged(tmp_path / "app.log", OLD_LOG.replace("SUCCESS", "FAILED"))

    def trim_pass_and_rotate():
        path.write_bytes(last_lines(path, 5) + b"BUILD SUCCESS\n")
        ROTATIONS["renamed"](path)

    assert (await watch_while(tmp_path, on_file(since="now"), trim_pass_and_rotate))["outcome"] == "success"


async def test_a_line_that_is_redrawn_matches_as_a_line(tmp_path):
    definition = on_file(states={"pattern": "^100% done$"})
    record = await watch_while(tmp_path, definition, append(tmp_path / "app.log", "50% done\r100% done\r\n"))
    assert record["outcome"] == "success"


@pytest.mark.parametrize("states", [{"pattern": "完了"}, {"field": "state", "success": ["完了"]}])
async def test_utf_16_as_powershell_writes_it_is_read(tmp_path, states):
    (tmp_path / "app.log").write_text('{"state": "完了"}\r\n', "utf-16")
    record, text = await wait(on_file(states=states, since="start"), home=tmp_path)
    assert (record["outcome"], '{"state": "完了"}' in text) == ("success", True)


async def test_a_timeout_on_a_log_does_not_say_that_its_writer_is_running(tmp_path):
    record = await watch_while(tmp_path, on_file(), append(tmp_path / "app.log", "BUILD STARTED\n"))
    assert (record["stop_reason"], "still running" in result(record)) == ("deadline", False)


@pytest.mark.parametrize("said", ["done", "failed"])
async def test_yesterdays_status_file_is_refused_and_a_touch_does_not_renew_it(tmp_path, said):
    path = aged(tmp_path / "s.json", json.dumps({"state": said}))
    with pytest.raises(Refusal, match=f'already says "{said}".*since'):
        await wait(on_file("s.json", STATUS), home=tmp_path)
    acts = path.touch, lambda: swap_in(path, b'{"state": "done"}')
    assert (await watch_while(tmp_path, on_file("s.json", STATUS, "now"), *acts))["outcome"] == "success"


@pytest.mark.real_time
async def test_a_status_file_that_a_quick_job_has_just_written_counts(tmp_path):
    (tmp_path / "s.json").write_text('{"state": "done"}')
    assert (await wait(on_file("s.json", STATUS), home=tmp_path))[0]["outcome"] == "success"


@pytest.mark.parametrize("path", ["out.csv", "*.csv"])
@pytest.mark.parametrize("hold_for", [None, "2s"])
async def test_a_file_that_is_still_growing_is_pending_until_it_has_settled(tmp_path, path, hold_for):
    async with open_service(tmp_path / "home", project=tmp_path) as service:
        loop_id = await service.define(on_file(path, None, hold_for=hold_for))
        for _ in range(12):
            assert (await service.run(loop_id, 0.4))["outcome"] == "running"
            append(tmp_path / "out.csv", "row\n")()
        assert (await service.run(loop_id))["outcome"] == "success"


async def test_a_folder_that_is_still_filling_is_pending_until_it_has_settled(tmp_path):
    async with open_service(tmp_path / "home", project=tmp_path) as service:
        loop_id = await service.define(on_file("dist", None))
        for number in range(12):
            assert (await service.run(loop_id, 0.4))["outcome"] == "running"
            (tmp_path / f"dist/{number}").mkdir(parents=True)
        assert (await service.run(loop_id))["outcome"] == "success"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
@pytest.mark.parametrize(("name", "seconds"), [("out.csv", presence.SETTLED), ("_SUCCESS", 0), ("build.done", 0)])
def test_an_empty_file_is_ready_at_once_only_if_it_is_named_as_a_marker(tmp_path, name, seconds):
    (path := tmp_path / name).write_bytes(b"")
    assert presence.stillness_needed({str(path): path.stat()}, Permit("read", str(tmp_path))) == seconds


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
async def test_a_download_that_pauses_has_not_settled(tmp_path):
    with (tmp_path / "part").open("wb", buffering=0) as download:
        acts = lambda: (tmp_path / "part").rename(tmp_path / "out.zip"), lambda: download.write(b"PK"), download.close
        assert (await watch_while(tmp_path, on_file("out.zip", None), *acts))["outcome"] == "success"


async def test_the_project_folder_itself_may_be_watched(tmp_path):
    (project := tmp_path / "project").mkdir()
    assert (await wait(on_file(".", None), home=tmp_path / "home", project=project))[0]["outcome"] == "success"


async def test_a_glob_names_what_it_matched_and_leaves_out_what_may_not_be_read(tmp_path):
    (out := tmp_path / "[id]" / "out").mkdir(parents=True)
    (tmp_path / ".env").write_text("KEY=1")
    acts = lambda: (out / "link.csv").symlink_to(tmp_path / ".env"), append(out / "a.csv", "row\n")
    record = await watch_while(tmp_path, on_file("[id]/out/*.csv", None), *acts)
    assert (record["outcome"], record["result"]) == ("success", "1 file: a.csv")


async def test_a_failure_in_any_log_of_a_glob_counts_and_old_lines_do_not(tmp_path):
    aged(tmp_path / "old.log", "BUILD SUCCESS\n")

    def build():
        append(tmp_path / "api.log", "BUILD SUCCESS\n")()
        append(tmp_path / "web.log", "BUILD FAILED\n")()

    record = await watch_while(tmp_path, on_file("*.log", since="now"), build)
    assert (record["stop_reason"], '"web.log"' in record["detail"]) == ("terminal_failure", True)


@posix
async def test_a_dead_daemons_socket_file_is_pending_until_something_listens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("d.sock")
        assert (await watch_while(tmp_path, on_file("d.sock", None), server.listen))["outcome"] == "success"


@pytest.mark.parametrize(("greeting", "outcome"), [(b"", "incomplete"), (b"220 ready\r\n", "success")])
async def test_a_port_that_hangs_up_without_a_word_is_not_open(tmp_path, greeting, outcome):
    def serve(_, writer):
        writer.write(greeting)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        probe = {"type": "tcp", "host": "127.0.0.1", "port": server.sockets[0].getsockname()[1]}
        record, text = await wait(loop(probe, "3s"), home=tmp_path)
    assert (record["outcome"], "forwarder" in text) == (outcome, not greeting) and "still running" not in text


@pytest.mark.parametrize(("until", "reason"), [(None, "ended"), ("gone", "condition_met")])
async def test_a_process_that_had_crashed_before_the_call_is_no_success_unless_ending_is_the_goal(
    tmp_path, until, reason
):
    with (
        (tmp_path / "app.log").open("w") as log,
        subprocess.Popen([sys.executable, "-c", "1/0"], stderr=log) as process,
    ):
        process.wait()
    record, text = await wait(
        loop({"type": "process", "pid": process.pid, "log": "app.log"}, until=until), home=tmp_path
    )
    assert (record["stop_reason"], "ZeroDivisionError" in text) == (reason, not until)


@posix
@pytest.mark.real_time
@pytest.mark.parametrize("script", ["sleep 20 & echo $!; read _", "read _; sleep 20 & echo $!"])
async def test_a_wrappers_child_that_works_on_is_named(tmp_path, script):
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as wrapper:
        async with open_service(tmp_path) as service:
            loop_id = await service.define(loop({"type": "process", "pid": wrapper.pid}))
            await service.poll_once(loop_id)
            wrapper.stdin.close()
            child = psutil.Process(int(wrapper.stdout.readline()))
            record = await service.run(loop_id)
    with suppress(psutil.Error):
        child.kill()
    assert (record["stop_reason"], f"{child.pid} (" in record["detail"]) == ("ended", True)


@posix
@pytest.mark.real_time
@pytest.mark.parametrize("event", ["a line", "a marker in a new folder", "an exit"])
async def test_an_event_brings_the_next_look_forward_and_chatter_costs_no_polls(tmp_path, event):
    log, marker = tmp_path / "app.log", tmp_path / "out" / "done"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        definition, act = {
            "a line": (on_file(), append(log, "BUILD SUCCESS\n")),
            "a marker in a new folder": (on_file("out/done", None), lambda: (marker.parent.mkdir(), marker.touch())),
            "an exit": (loop({"type": "process", "pid": process.pid}, until="gone"), process.stdin.close),
        }[event]
        async with open_service(tmp_path / "home", project=tmp_path) as service:
            loop_id = await service.define({**definition, "budget": {"timeout": "1h"}, "pacing": {"interval": "10m"}})
            await service.run(loop_id, 0)
            await eventually(lambda: service.record(loop_id)["final_state"])
            for _ in range(5):
                append(log, "noise\n")()
                await asyncio.sleep(0.04)
            act()
            record = await service.run(loop_id, 20)
    assert (record["outcome"], record["polls"]) == ("success", 2)


@pytest.mark.parametrize("states", [BUILD, STATUS], ids=["log", "status file"])
async def test_a_place_stored_by_the_first_release_still_holds(tmp_path, states):
    old = "BUILD SUCCESS\n" if states is BUILD else '{"state": "done"}'
    info = (path := aged(tmp_path / "app.log", old)).stat()
    content = digest(b"%d %s %s" % (info.st_ino, old.encode(), old.encode()))
    mark = f"{content} {len(old)} {info.st_mtime_ns}" if states is BUILD else f"{info.st_ino} {info.st_mtime_ns}"
    probe = {"type": "file", "path": str(path), "since": "now", "offset": [len(old), mark]}
    async with open_service(tmp_path / "home", project=tmp_path) as service:
        adder = LoopAdder(service.store, service._environment)
        loop_id = adder.add(read_definition(loop(probe, states=states)), Permit("read", str(tmp_path)))
        assert (await service.run(loop_id, 5))["outcome"] == "running"
        path.write_text(old * 2 if states is BUILD else old)
        assert (await service.run(loop_id))["outcome"] == "success"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
@pytest.mark.real_time
@pytest.mark.parametrize("is_renamed", [True, False])
async def test_a_file_needs_no_time_to_settle_only_if_it_was_renamed_into_place(tmp_path, monkeypatch, is_renamed):
    monkeypatch.setattr(presence, "SETTLED", 600.0)
    path, scratch = tmp_path / "out.csv", tmp_path / "scratch"
    async with open_service(tmp_path / "home", project=tmp_path) as service:
        loop_id = await service.define(on_file("out.csv", None, timeout="1h", pacing={"interval": "10m"}))
        await service.run(loop_id, 1)
        scratch.write_text("row\n")
        if is_renamed:
            scratch.rename(path)
        else:
            scratch.unlink()
            path.write_text("row\n")
        record = await service.run(loop_id, 20 if is_renamed else 0.5)
    assert record["outcome"] == ("success" if is_renamed else "running")
