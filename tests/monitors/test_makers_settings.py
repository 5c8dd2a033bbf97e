"""A loop is looked at with its maker's environment, whichever process looks."""

import sys

import pytest

from fable_loop.admission.inheritance import WITHHELD
from fable_loop.render.monitor import created_text
from tests.admission.asking import program
from tests.fakes.github import FakeGitHub, Job
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, working
from tests.support.clients import connected
from tests.support.harness import open_service

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="runs sh")
MINE, THEIRS = "mine-0f3a9c1b77d2", "theirs-55e1b0a4c9"
GRANT = '[[grants]]\nsecret = "HANDLE"\nhost = "127.0.0.1"\n'


def printing(variable):
    """A command that shows how the value begins, which is too little to be hidden."""
    probe = {"type": "command", "argv": ["sh", "-c", f'printf "%.5s" "${{{variable}-unset}}"']}
    return {"probe": probe, "states": {"pattern": ".+"}, "budget": {"timeout": "1m"}}


def seen(monitor):
    return monitor["first_look"]["final_state"]


async def monitor(home, environ, definition, **request):
    async with open_service(home, environ) as service:
        return await Rig(service).monitor(definition, vouched=True, **request)


def stored(home):
    return b"".join(path.read_bytes() for path in home.glob("store.sqlite3*")).decode("latin-1")


@pytest.mark.parametrize("variable", ["AWS_PROFILE", "WHICH_SHOP"])
async def test_each_monitor_has_its_makers_variables_and_none_of_the_workers(home, variable):
    async with working(home, {variable: "staging"}):
        made = [await monitor(home, each, printing(variable)) for each in ({variable: "prod"}, {}, {variable: "dev"})]
    assert list(map(seen, made)) == ["prod", "unset", "dev"]


async def test_a_loop_keeps_its_makers_variables_when_another_shell_runs_it_or_hands_it_over(home):
    async with open_service(home, {"REGION": "eu"}) as maker:
        run, handed = [await maker.define(printing("REGION"), maker.asker(vouched=True)) for _ in range(2)]
    async with working(home), open_service(home, {"REGION": "us"}) as other:
        assert (await other.run(run))["final_state"] == seen(await Rig(other).monitor(handed, vouched=True)) == "eu"


async def test_a_loop_from_before_variables_were_kept_uses_those_of_whoever_runs_it(home):
    async with open_service(home, {"REGION": "us"}) as service:
        loop_id = await service.define(printing("REGION"), service.asker(vouched=True))
        service.store.database.run("UPDATE loops SET permit = json_remove(permit, '$.environ', '$.secret_digests')")
    async with open_service(home, {"REGION": "asia"}) as other:
        assert (await other.run(loop_id))["final_state"] == "asia"


@pytest.mark.parametrize("workers", [{}, {"SHOP_TOKEN": THEIRS}])
async def test_a_program_gets_no_other_login_in_place_of_its_makers_and_the_reply_says_so(home, workers):
    async with working(home, workers):
        said = created_text(made := await monitor(home, {"SHOP_TOKEN": MINE}, printing("SHOP_TOKEN")))
    assert seen(made) == WITHHELD[:5] and MINE not in stored(home)
    assert "WITHOUT its maker's SHOP_TOKEN" in said and "[secrets]" in said


@pytest.mark.parametrize(
    ("workers", "in_file", "gets_it"), [({"SHOP_TOKEN": MINE}, "", True), ({}, MINE, True), ({}, THEIRS, False)]
)
async def test_a_program_gets_its_makers_secret_from_the_worker_or_a_named_source(home, workers, in_file, gets_it):
    (home / "token").write_text(in_file)
    (home / "config.toml").write_text(f'[secrets]\nSHOP_TOKEN = {{ file = "{home}/token" }}\n')
    async with working(home, workers):
        said = created_text(made := await monitor(home, {"SHOP_TOKEN": MINE}, printing("SHOP_TOKEN")))
    assert (seen(made), "WITHOUT" in said) == ((MINE if gets_it else WITHHELD)[:5], not gets_it)
    assert MINE not in stored(home)


@pytest.mark.parametrize(("makers", "words"), [({"HANDLE": MINE}, "is not its maker's"), ({}, "is not set")])
async def test_a_request_is_not_sent_with_the_workers_own_secret(home, makers, words):
    (home / "config.toml").write_text(GRANT)
    async with fake_job("done") as job, working(home, {"HANDLE": THEIRS}):
        definition = job.definition(probe={"type": "http", "url": job.url, "headers": {"X-Who": "${HANDLE}"}})
        said = created_text(await monitor(home, makers, definition, every="1h", repeat=True))
    assert said.startswith("CANNOT SEE") and words in said and not job.requests and MINE not in stored(home)


async def test_the_command_that_supplies_a_secret_runs_with_the_makers_variables(home):
    (home / "config.toml").write_text(GRANT + '[secrets]\nHANDLE = { command = ["sh", "-c", "echo key-of-$VAULT"] }\n')
    async with (
        fake_job(lambda _, request: "done" if request.headers["X-Who"] == "key-of-prod" else "failed") as job,
        working(home, {"VAULT": "staging"}),
    ):
        definition = job.definition(probe={"type": "http", "url": job.url, "headers": {"X-Who": "${HANDLE}"}})
        assert (await monitor(home, {"VAULT": "prod"}, definition))["outcome"] == "success"


async def test_a_member_of_several_has_its_makers_variables_too(home):
    member = {key: value for key, value in printing("REGION").items() if key != "budget"}
    member["states"] = {"pattern": "(.+)", "success": "eu", "failure": "us"}
    async with working(home, {"REGION": "us"}):
        several = {"probe": {"type": "all", "of": [member, member | {"name": "again"}]}, "budget": {"timeout": "1m"}}
        made = await monitor(home, {"REGION": "eu"}, several)
        async with open_service(home) as service:
            assert (await Rig(service).ended(made))["outcome"] == "success"


async def test_no_secret_is_stored_and_a_request_keeps_only_what_steers_it(home):
    secrets = {"DATABASE_URL": "postgres://app:hunter2@db/app", "PGPASSWORD": "letmein", "DD_APP": "9f86d081" * 4}
    async with fake_job("done") as job, open_service(home, {**secrets, "NO_PROXY": "db", "EDITOR": "vi"}) as service:
        assert service.find(await service.define(job.definition())).permit.environ == {"NO_PROXY": "db"}
        await service.define(printing("EDITOR"), service.asker(vouched=True))
    assert "EDITOR" in stored(home) and not any(word in stored(home) for word in ("hunter2", "letmein", "9f86d081"))


@pytest.mark.parametrize("workers", [None, THEIRS])
async def test_a_forge_is_not_asked_without_the_makers_token(home, workers):
    async with FakeGitHub() as hub:
        hub.run(hub.push(), jobs=[Job("test")])
        (name,) = (name for name in hub.environ if "TOKEN" in name)
        theirs = {key: value for key, value in (hub.environ | {name: workers}).items() if value}
        definition = {"probe": {"type": "github", "repo": hub.repo}, "budget": {"timeout": "10m"}}
        async with working(home, theirs):
            said = created_text(await monitor(home, hub.environ, definition, every="1h", repeat=True))
    assert said.startswith("CANNOT SEE") and name in said and hub.environ[name] not in stored(home)


async def test_a_relative_kubeconfig_starts_from_the_makers_project(home, tmp_path):
    (project := tmp_path / "shop").mkdir()
    (project / "prod.yaml").write_text("Error from server (Forbidden): the prod cluster says no")
    program(tmp_path / "bin/kubectl").write_text(
        '#!/bin/sh\n[ "$1" = config ] && echo prod && exit\ncat "$KUBECONFIG" >&2\nexit 1\n'
    )
    environ = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin", "KUBECONFIG": "prod.yaml"}
    definition = {"probe": {"type": "kubernetes", "resource": "deployment/web"}, "budget": {"timeout": "10m"}}
    async with working(home, {"KUBECONFIG": "staging.yaml"}), open_service(home, environ, project) as service:
        said = created_text(await Rig(service).monitor(definition, every="1h", repeat=True))
    assert "the prod cluster says no" in said


async def test_a_worker_hides_the_makers_secrets_though_it_does_not_have_them(home):
    environ = {"SECRET_KEY_BASE": MINE, "DATABASE_URL": "postgres://app:sw0rdfish@db/app", "PASSPHRASE": "a tall tree"}
    said = f"{THEIRS} failed: ({MINE}), sw0rdfish,\na tall tree."
    async with fake_job({"status": "failed", "error": said}) as job, working(home), connected(home) as agent:
        made = await monitor(home, environ, job.definition())
        text = await agent.call("read_log", {"loop_id": made["first_look"]["loop_id"]})
    assert f"{THEIRS} failed: ([redacted]), [redacted]," in text
    assert not any(secret in text + stored(home) for secret in (MINE, "sw0rdfish", "tall tree"))
