"""The command's short forms for local things, and a definition on standard input."""

import json
import os
import socket
import subprocess

import pytest

from tests.support.clients import COMMAND, environment


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


def command(project, *words, given=b""):
    environ = environment(project.with_name("home"))
    done = subprocess.run([*COMMAND, *words], input=given, capture_output=True, cwd=project, env=environ)
    return done.returncode, (done.stdout + done.stderr).decode()


def test_a_port_is_given_alone_or_with_its_host(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert command(project, "port", f"127.0.0.1:{port}", "--timeout", "20s")[0] == 0
    assert command(project, "port", str(port), "--until", "gone", "--timeout", "20s")[0] == 0


def test_a_process_is_judged_by_its_log(project):
    (project / "dev.log").write_text("port already in use\n")
    flags = "--log", "dev.log", "--since", "start", "--pattern", "ready in", "--timeout", "20s"
    code, said = command(project, "process", str(os.getpid()), *flags)
    assert (code, "port already in use" in said) == (0, True)


def test_a_file_needs_no_states(project):
    (project / "done").touch()
    assert command(project, "file", "do*", "--timeout", "20s")[0] == 0


@pytest.mark.parametrize(("cut", "code", "words"), [(None, 0, "SUCCESS"), (-1, 2, "standard input is not valid JSON")])
def test_run_reads_a_definition_from_standard_input(project, cut, code, words):
    (project / "done").touch()
    definition = json.dumps({"probe": {"type": "file", "path": "done"}, "budget": {"timeout": "20s"}})
    got, said = command(project, "run", "-", given=definition[:cut].encode("utf-8-sig"))
    assert (got, words in said) == (code, True)
