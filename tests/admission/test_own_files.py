"""Our own config, token and store are never read, and build output in hidden folders is."""

import os

import pytest

from fable_loop.admission.files import check_file
from fable_loop.core.permit import Permit
from tests.admission.asking import command

OWN = ["config.toml", "http-token", "store.sqlite3", "store.sqlite3-wal", "store.sqlite3-shm"]


def file(path):
    return {"type": "file", "path": str(path)}


@pytest.fixture
def home(desk, monkeypatch):
    (home := desk.project / "state").mkdir()
    for name in OWN:
        (home / name).write_text("x")
    monkeypatch.setenv("FABLE_LOOP_HOME", str(home))
    return home


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_our_own_file_is_refused_by_any_name_even_when_vouched_for(desk, home, name, link):
    path = desk.project / "build.log" if link else home / name
    if link:
        link(home / name, path)
    probes = [file(path), {"type": "process", "pid": 1, "log": str(path)}, command(f"sh -c 'grep x <{path}'")]
    assert [desk.decide(probe, vouched=True) for probe in probes] == ["refused"] * 3


def test_a_granted_file_that_becomes_a_link_to_ours_is_not_read(desk, home):
    path = os.path.realpath(desk.project / ".later")
    permit = Permit("", str(desk.project), granted=True, resolved=path)
    assert check_file(path, permit) is None
    os.link(home / "config.toml", path)
    assert "own files" in check_file(path, permit)


def test_the_source_of_a_secret_is_not_read(desk):
    config = {"secrets": {"JOB_KEY": {"file": str(desk.project / "job.txt")}}}
    assert desk.decide(file("job.txt"), config, vouched=True) == "refused"


@pytest.mark.parametrize(
    "path",
    [
        *(
            "config.toml",
            "state/build.log",
            ".next/BUILD_ID",
            "apps/web/.output/nitro.json",
            ".vercel/output/builds.json",
        ),
        *(".svelte-kit/output/client/index.html", "dist/.vite/manifest.json", ".build-done", "out/.ready", ".dev.log"),
    ],
)
def test_a_projects_own_files_and_build_output_need_no_grant(desk, home, path):
    assert desk.decide(file(path)) == "runs"


@pytest.mark.parametrize(
    "path",
    [
        *(".env", ".env.log", ".npmrc", ".git/config", ".aws/.next/x", ".vercel/project.json", ".ssh/agent.log"),
        *(".next/standalone/.env", ".next/prerender-manifest.json", ".output/server.key", ".nextcloud/login"),
    ],
)
def test_hidden_files_that_may_hold_credentials_need_a_grant(desk, path):
    assert desk.decide(file(path)) == "needs a grant"
