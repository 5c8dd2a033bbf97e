"""The wheel and the plugins carry the one skill, and the manifests say what `fable-loop install` says."""

import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from skills_ref import read_properties, validate

from fable_loop import __version__
from fable_loop.install.entries import entry_for
from fable_loop.install.skill import files_under, skill_files

ROOT = Path(__file__).parents[2]
LAUNCHER = "server/fable_loop/install/launch.py"
MANIFESTS = {
    "claude-code": ".claude-plugin/plugin.json",
    "codex": ".codex-plugin/plugin.json",
    "gemini": "gemini-extension.json",
}


def test_a_wheel_built_from_the_sdist_holds_the_whole_valid_skill(tmp_path):
    (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path, filter="data")
    (wheel,) = WheelBuilder(sdist.removesuffix(".tar.gz")).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert {path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()} == {"fable_loop"}
    skill = (tmp_path / "site/fable_loop/skill").rename(tmp_path / "fable-loop")
    assert files_under(skill) == skill_files()
    assert validate(skill) == []


def test_the_plugins_skill_is_the_one_at_the_root():
    linked, pointer = ROOT / "skills/fable-loop", ROOT / ".codex-plugin/skills/fable-loop"
    assert all(path.is_symlink() for path in linked.iterdir())
    assert files_under(linked) == skill_files()
    # Codex drops links as it copies a plugin, so it gets a page that points to the root.
    assert read_properties(pointer).description == read_properties(linked).description
    assert validate(linked) == validate(pointer) == []


@pytest.mark.parametrize("client", MANIFESTS)
def test_a_manifest_has_this_version_and_all_that_install_would_set(client):
    manifest = json.loads((ROOT / MANIFESTS[client]).read_text())
    entry = manifest["mcpServers"]["fable-loop"]
    assert manifest["version"] == __version__
    assert entry_for(client, [entry["command"], *entry["args"]], [], {}, entry) == entry
    assert LAUNCHER in " ".join(entry["args"]) and (ROOT / LAUNCHER).exists()


def test_a_launcher_that_cannot_install_says_why_and_keeps_standard_output_clean(tmp_path):
    (tmp_path / LAUNCHER).parent.mkdir(parents=True)
    (tmp_path / LAUNCHER).write_bytes((ROOT / LAUNCHER).read_bytes())
    environ = {"HOME": str(tmp_path), "PATH": "", "PIP_NO_INDEX": "1"}
    ran = subprocess.run([sys.executable, "-I", tmp_path / LAUNCHER, "serve"], env=environ, capture_output=True)
    assert (ran.returncode, ran.stdout) == (1, b"")
    assert b"could not be installed" in ran.stderr and b"pyproject.toml" in ran.stderr
    assert not list(tmp_path.rglob("ready"))
