"""The real clients, each with an empty environment, a new home folder and no network but loopback."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.providers.forges import git

ROOT = Path(__file__).parents[2]


@dataclass
class Product:
    """A git copy of the checkout, wheels of it and of all it needs, and the command installed from those."""

    repository: str
    wheels: str
    command: str


@pytest.fixture(scope="session")
def programs():
    folder = os.environ.get("FABLE_LOOP_CLIENTS")
    if not folder:
        pytest.skip("set FABLE_LOOP_CLIENTS to drive the real clients, or run tests/clients/run.sh")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def product(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    repository, wheels, venv = folder / "fable-loop", folder / "wheels", folder / "venv"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split("\0"):
        if name and os.path.lexists(ROOT / name):
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name, follow_symlinks=False)
    for words in (["init", "--template=", "-b", "main"], ["add", "."], ["commit", "-m", "Snapshot"]):
        git(repository, *words)
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "-w", wheels, f"git+{repository.as_uri()}", "hatchling"], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    ours = next(wheels.glob("fable_loop-*.whl"))
    subprocess.run([*pip, "--python", venv / "bin/python", "install", "--no-index", "-f", wheels, ours], check=True)
    return Product(str(repository), str(wheels), str(venv / "bin/fable-loop"))


@pytest.fixture(scope="session")
def isolated(programs, product, tmp_path_factory):
    def start(scenario, patience=300, **arguments):
        """Returns a function that waits for the scenario's report."""
        folder = tmp_path_factory.mktemp("-".join([scenario, arguments.get("agent", ""), arguments.get("route", "")]))
        (folder / "home/tmp").mkdir(parents=True)
        # The interpreter under this one, which has none of our dependencies.
        path = [programs, Path(sys.base_prefix) / "bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
        environ = {"PATH": ":".join(map(str, path)), "HOME": folder / "home", "TMPDIR": folder / "home/tmp"}
        # With its own process ids too, so that nothing that a client starts outlives the scenario.
        command = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "env", "-i"]
        command += [f"{name}={value}" for name, value in environ.items()]
        command += [sys.executable, "-m", "tests.clients.inside", scenario]
        with (folder / "log").open("w") as log:
            given = json.dumps({"command": product.command, **arguments})
            process = subprocess.Popen([*command, given], cwd=ROOT, stdout=subprocess.PIPE, stderr=log)
        started.append(process)

        def report():
            printed, _ = process.communicate(timeout=patience)
            assert process.returncode == 0, (folder / "log").read_text()[-5000:]
            return json.loads(printed)

        return report

    started = []
    yield start
    for process in started:
        process.kill()
        process.wait()
