"""Sets up .venv in this checkout if needed, then runs the demo, the tests or the checks.

Usage: python3 dev.py demo | test [PYTEST ARGUMENTS] | check
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "demo": [["fable-loop", "demo"]],
    "test": [["pytest", "-q", "-rs", "-n", "auto", "--maxprocesses", "4", *sys.argv[2:]]],
    "check": [
        ["ruff", "check", "."],
        ["ruff", "format", "--check", "."],
        ["lint-imports", "--no-cache"],
        *(["mypy", "--platform", platform] for platform in ("linux", "darwin", "win32")),
    ],
}


def run(command: list[str]) -> None:
    if code := subprocess.call([PYTHON.with_name(command[0]), *command[1:]], cwd=ROOT):
        sys.exit(code)


def set_up(extras: str) -> None:
    stamp, wanted = VENV / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Installing into .venv ...", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run(["python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}"])
    stamp.write_bytes(wanted)


if __name__ == "__main__":
    task = sys.argv[1] if sys.argv[1:] else ""
    if task not in TASKS:
        sys.exit(__doc__)
    set_up("" if task == "demo" else "[dev]")
    for command in TASKS[task]:
        run(command)
