import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

import fable_loop
from tests.fakes.job import fake_job
from tests.support.clients import environment, run_command

EXAMPLE = Path(__file__).parents[2] / "examples" / "wait_from_python.py"
pytestmark = pytest.mark.real_time


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("FABLE_LOOP_HOME", str(tmp_path))


@pytest.mark.parametrize(
    ("status", "code", "said"), [("done", 0, "success condition_met 1"), ("failed", 1, "failure terminal_failure 1")]
)
async def test_the_example_runs_as_written(tmp_path, status, code, said):
    async with fake_job(status) as job:
        ran = await asyncio.to_thread(
            subprocess.run, [sys.executable, EXAMPLE, job.url], env=environment(tmp_path), capture_output=True
        )
    assert (ran.returncode, ran.stdout.decode().strip()) == (code, said)


async def test_the_record_is_the_one_that_the_command_line_shows(tmp_path):
    async with fake_job("running", 503, "done") as job:
        record = await fable_loop.wait_async(job.definition(pacing={"interval": 0.01}))
    stored = json.loads((await run_command(tmp_path, "record", record.loop_id, "--json")).out)
    assert record and str(record).startswith("SUCCESS")
    assert [look.classification for look in record.iterations] == ["pending", "retryable_error", "success"]
    assert set(stored) <= set(record.model_dump())
    assert (record.polls, record.transient_errors[0].transport) == (stored["polls"], "HTTP 503")


async def test_a_timeout_is_a_false_record_and_no_exception(tmp_path):
    record = fable_loop.wait(
        {"probe": {"type": "file", "path": "absent"}, "budget": {"timeout": 0.2}}, project=tmp_path
    )
    assert not record and (record.outcome, record.stop_reason) == ("incomplete", "deadline")
    assert fable_loop.wait(record.loop_id).polls == record.polls


def test_a_command_needs_a_grant_or_the_programs_word(tmp_path):
    argv = [sys.executable, "-c", "open('ran', 'w')"]
    definition = {"probe": {"type": "command", "argv": argv}, "states": {"success": 0}, "budget": {"timeout": 30}}
    (file := tmp_path / "loop.json").write_text(json.dumps(definition))
    with pytest.raises(fable_loop.Refusal, match="needs a grant"):
        fable_loop.wait(definition, project=tmp_path)
    assert not (tmp_path / "ran").exists()
    assert fable_loop.wait(file, project=tmp_path, idempotent=True).stop_reason == "condition_met"
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(("given", "said"), [({"probe": {"type": "tcp", "port": 1}}, "time limit"), (7, "an object")])
def test_a_bad_definition_is_refused_with_its_cause(given, said):
    with pytest.raises(fable_loop.Refusal, match=said):
        fable_loop.wait(given)


def test_importing_the_package_loads_no_dependency():
    code = "import fable_loop, sys; print({'pydantic', 'anyio', 'apsw', 'mcp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
