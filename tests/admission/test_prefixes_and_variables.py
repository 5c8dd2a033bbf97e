import pytest
from mcp_types import ElicitResult

from fable_loop.admission.policy import NeedsGrant
from fable_loop.config.grants import Grant
from fable_loop.config.settings import load_config, save_grants
from fable_loop.core.errors import Refusal
from tests.admission.asking import command, program
from tests.support.clients import connected
from tests.support.virtual import run_virtual


def granting(desk, line, **more):
    return {"grants": [{"command": line.split(), "cwd": str(desk.project), **more}]}


def test_prefix_covers_any_further_words_in_that_project_alone(desk):
    config = granting(desk, "npm test", prefix=True)
    for covered in (command("npm test"), command("npm test -- -t login"), command("npm test", cwd="packages/web")):
        assert desk.decide(covered, config) == "runs"
    for other in (command("npm testing"), command("npm run deploy"), command("npm test", cwd="..")):
        assert desk.decide(other, config) == "needs a grant"
    assert desk.decide(command("npm test"), config, unattended=True) == "needs a grant"


def test_prefix_with_a_relative_path_stays_in_its_folder(desk):
    config = granting(desk, "./check.sh", prefix=True)
    assert [desk.decide(command("./check.sh a", cwd=cwd), config) for cwd in (".", "b")] == ["runs", "needs a grant"]


def test_prefix_does_not_cover_what_is_known_to_change_things(desk):
    assert desk.decide(command("gh run rerun 1"), granting(desk, "gh run", prefix=True)) == "refused"


@pytest.mark.parametrize("line", ["bash -c", "/usr/bin/python3.12 -m", "uv run", "npx", "env A=b", "timeout 5"])
def test_bare_launcher_is_no_prefix(line):
    with pytest.raises(Refusal, match="could run anything"):
        Grant.parse({"command": line.split(), "cwd": "/", "prefix": True})


@pytest.mark.parametrize("prefix", [False, True])
def test_grant_covers_only_the_variables_that_it_names(desk, prefix):
    config = granting(desk, "pytest", env={"CI": "1"}, prefix=prefix)
    assert desk.decide(command("pytest", env={"CI": 1}), config) == "runs"
    for env in (None, {"CI": "2"}, {"CI": "1", "PYTEST_ADDOPTS": "-x"}):
        assert desk.decide(command("pytest", env=env), config) == "needs a grant"


@pytest.mark.parametrize("name", ["PATH", "LD_PRELOAD", "GH_HOST", "HOME", "HTTPS_PROXY", "KUBECONFIG", "NOVEL"])
def test_variable_makes_a_status_reader_an_ordinary_command(desk, name):
    with pytest.raises(NeedsGrant, match=f"--env={name}=other -- gh run view 1"):
        desk.admit(command("gh run view 1", env={name: "other"}))


def test_harmless_variable_leaves_a_reader_one(desk):
    assert desk.decide(command("aws batch describe-jobs --jobs 1", env={"AWS_REGION": "eu-west-1"})) == "runs"


@pytest.mark.parametrize("env", [{"DB_PASSWORD": "hunter2hunter2"}, {"A": "${B}"}, {"A=B": "c"}, ["A"]], ids=str)
def test_secret_or_malformed_variable_is_refused(desk, env):
    assert desk.decide(command("pytest", env=env), vouched=True) == "refused"


def test_prefix_is_saved_although_the_exact_command_is_held(tmp_path):
    exact = Grant(command=("pytest",), cwd=str(tmp_path), env={"CI": "1"})
    save_grants(tmp_path / "config.toml", [exact, exact.widened(), exact])
    assert load_config(tmp_path / "config.toml").grants == (exact, exact.widened())


def test_person_who_allows_any_tests_is_asked_once(tmp_path):
    program(tmp_path / "bin/pytest").write_text('#!/bin/sh\ntest "$MODE" = fast\n')
    asked = []

    async def allow_any(context, params):
        asked.append(params.requested_schema["properties"]["prefix"]["description"])
        return ElicitResult(action="accept", content={"prefix": True})

    async def run_two():
        environ = {"PATH": str(tmp_path / "bin")}
        async with connected(tmp_path / "home", environ, tmp_path, elicitation_callback=allow_any) as agent:
            for name in ("one", "two"):
                probe = command(f"pytest -k {name}", env={"MODE": "fast"})
                definition = {"probe": probe, "states": {"success": [0]}, "budget": {"timeout": "1m"}, "run": True}
                assert (await agent.call("define_loop", definition)).startswith("SUCCESS")

    run_virtual(run_two())
    assert asked == [f"Keep a grant to run MODE=fast pytest with any further arguments in {tmp_path}."]
