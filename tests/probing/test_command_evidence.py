"""An exit code counts only if what the program printed agrees."""

import asyncio
import os
import shlex

import pytest

from fable_loop.core.errors import Refusal
from tests.admission.asking import program
from tests.support.clients import run_command
from tests.support.harness import wait
from tests.support.virtual import run_virtual

EXIT_0, MET, NEVER, FAILED = {"success": [0]}, "condition_met", "budget_exhausted", "terminal_failure"


@pytest.fixture
def watch(tmp_path):
    def run(line, script, states=None, **parts):
        argv = shlex.split(line)
        program(tmp_path / "bin" / argv[0]).write_text(f"#!/bin/sh\n{script}\n", "utf-8")
        budget = {"timeout": "10m", "max_polls": 4}
        definition = {"probe": {"type": "command", "argv": argv}, "states": states, "budget": budget, **parts}
        environ = {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.defpath}"}
        record, run.text = run_virtual(wait(definition, home=tmp_path / "home", environ=environ, vouched=True))
        return record["stop_reason"]

    return run


ROLLOUT = "kubectl rollout status deployment/web --watch=false"
ALIAS = r";; flags: qr; QUERY: 1, ANSWER: 1\n\n;; ANSWER SECTION:\nwww.test. 5 IN CNAME app.test.\n"
READERS = [
    (ROLLOUT, "echo 'Waiting for deployment \"web\" rollout to finish: 1 of 3 updated replicas are available'", NEVER),
    (ROLLOUT, "echo 'deployment \"web\" successfully rolled out'", MET),
    (ROLLOUT, "echo 'error: deployment \"web\" exceeded its progress deadline' >&2; exit 1", FAILED),
    ("gh run view 1 --exit-status", "printf '\\n* main CI · 1\\n\\nJOBS\\n✓ lint\\n'", NEVER),
    ("gh run view 1 --exit-status", "printf '\\n✓ main CI · 1\\n'", MET),
    ("gh run view 1 --json status,conclusion", """echo '{"status":"completed","conclusion":"failure"}'""", FAILED),
    ("kubectl get pods -l app=web", "echo 'No resources found' >&2", NEVER),
    ("kubectl get pods -o json", """printf '{\\n  "items": []\\n}\\n'""", NEVER),
    ("kubectl get namespace shop", "echo 'NAME STATUS'; echo 'shop Active'", MET),
    ("kubectl get pod web -o jsonpath={.status.phase}", "printf Pending", "probe_error"),
    ("gh api repos/a/b/actions/runs/1 --jq .status", "echo queued", "probe_error"),
    ("gh api repos/a/b/releases/tags/v1", "echo '{}'", MET),
    ("docker ps -f name=db", "echo 'CONTAINER ID   IMAGE'", NEVER),
    ("docker ps -q -f name=db", "echo 0123abcd", MET),
    ("docker inspect -f {{.State.Running}} db", "echo false", "probe_error"),
    ("redis-cli ping", "echo 'LOADING Redis is loading the dataset in memory'", NEVER),
    ("dig +short new.example.com", "true", NEVER),
    ("systemctl is-active db web", "echo active; echo activating", NEVER),
    ("aws ecs describe-services --services web", """echo '{"services": [], "failures": [{}]}'""", "unknown_state"),
    ("aws codebuild batch-get-builds --ids 1", """echo '{"builds": [{"buildStatus": "FAILED"}]}'""", "probe_error"),
    ("aws s3api head-object --bucket a --key b", "echo '{}'", MET),
]


@pytest.mark.parametrize(("line", "script", "expected"), READERS, ids=[f"{row[0]}: {row[2]}" for row in READERS])
def test_readers_exit_0_is_success_only_if_its_output_agrees(watch, line, script, expected):
    assert watch(line, script, EXIT_0) == expected


@pytest.mark.parametrize(
    ("line", "script", "expected"),
    [
        ("pg_isready -p 5433", 'test -e "$0.up" || { touch "$0.up"; exit 2; }', MET),
        ("pg_isready", "exit 3", "deterministic_failure"),
        ("redis-cli ping", "echo PONG", MET),
        ("redis-cli ping", "echo 'Could not connect to Redis: Connection refused' >&2; exit 1", NEVER),
        ("redis-cli ping", "echo 'NOAUTH Authentication required.'", "unknown_state"),
        ("systemctl is-active db web", "echo active; echo active", MET),
        ("systemctl is-active db", "echo failed; exit 3", FAILED),
        ("systemctl is-active --quiet db", "exit 4", NEVER),
        ("redis-cli ping", "echo 'BUSY Redis is busy running a script.'", NEVER),
        ("dig +short www.test", "echo app.test.", NEVER),
        ("dig +short www.test CNAME", "echo app.test.", MET),
        ("dig +short www.test", "echo ';; communications error: timed out'; echo app.test.; echo 192.0.2.1", MET),
        ("dig +short www.test", "echo ';; no servers could be reached'; exit 9", NEVER),
        ("dig www.test", f"printf '{ALIAS}\\n;; AUTHORITY SECTION:\\ntest. 5 IN SOA a. b. 1 1 1 1 1\\n'", NEVER),
        ("dig www.test", f"printf '{ALIAS}app.test. 5 IN A 192.0.2.1\\n'", MET),
        ("sacct -j 5", "echo '5 fit OUT_OF_ME+ 0:125'; echo '5.extern extern COMPLETED 0:0'", FAILED),
        ("sacct -j 5", "echo '5 fit COMPLETED 0:0'; echo '5.extern extern CANCELLED 0:0'", MET),
        ("sacct -j 5 -n -X -o state", "echo ' COMPLETED '; echo '   RUNNING '", NEVER),
        ("sacct -j 5 -n", "true", NEVER),
    ],
)
def test_reader_with_one_obvious_use_needs_no_states(watch, line, script, expected):
    assert watch(line, script) == expected


@pytest.mark.parametrize(
    ("line", "script", "expected"),
    [
        ("docker ps -f name=db", "echo 'CONTAINER ID   IMAGE'", MET),
        ("docker ps -q -f name=db", "echo 0123abcd", NEVER),
        ("kubectl get pods -l app=web", "echo 'No resources found' >&2", MET),
        ("kubectl get deploy web -o jsonpath={.status.readyReplicas}", "true", NEVER),
        ("squeue -j 5", "echo '   JOBID PARTITION ST'", MET),
        ("squeue -j 5", "echo '   JOBID PARTITION ST'; echo '   5 main R'", NEVER),
        ("squeue -j 5", "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1", MET),
        ("podman inspect db", "echo 'Error: stat /run/1: no such file or directory' >&2; exit 125", "probe_error"),
    ],
)
def test_gone_is_an_empty_list_or_the_targets_own_absence(watch, line, script, expected):
    assert watch(line, script, until="gone") == expected


def test_any_other_command_still_needs_states(watch):
    with pytest.raises(Refusal, match="success condition"):
        watch("gh run view 1", "true")


def test_command_line_takes_pg_isready_alone_and_passes_variables(tmp_path):
    program(tmp_path / "bin/pg_isready").write_text('#!/bin/sh\ntest "$PGPORT" = 5433\n')
    words = "cmd", "--timeout", "20s", "--env", "PGPORT=5433", "--", "pg_isready"
    (project := tmp_path / "project").mkdir()
    done = asyncio.run(run_command(tmp_path / "home", *words, environ={"PATH": str(tmp_path / "bin")}, project=project))
    assert done.code == 0


@pytest.mark.parametrize(
    ("script", "states"),
    [
        ("no-such-tool; exit 0", EXIT_0),
        ("bash -c no-such-tool 2>&1 | cat", EXIT_0),
        ("no-such-tool; echo waiting $$", {"pattern": "done"}),
        ("no-such-tool; echo try $$; exit 75", {"success": [0], "pending_codes": [75]}),
    ],
)
def test_script_that_lacks_a_command_on_every_look_is_an_error(watch, script, states):
    assert watch("check", script, states) == "deterministic_failure"
    assert "no-such-tool" in watch.text


@pytest.mark.parametrize(
    "script",
    [
        "echo 'bash: jq: command not found'; echo done",
        "echo 'warning: cache: not found' >&2",
        'test -e "$0.installed" || { touch "$0.installed"; no-such-tool; }; true',
    ],
)
def test_script_that_only_mentions_one_or_gets_over_it_succeeds(watch, script):
    assert watch("check", script, EXIT_0) == MET
