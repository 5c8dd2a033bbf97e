"""Record the logs anew: python -m tests.benchmarks.real_tools [NAME ...]

The tools must be on PATH. Debian has gcc, g++, make, cmake, ninja-build, default-jdk, junit4, golang-go, perl, tcl,
ruby, ruby-rspec, ruby-minitest, bats, shellcheck, lua-check, yamllint and git; rustup has cargo; npm has typescript,
jest, vitest, mocha, eslint, stylelint, markdownlint-cli and esbuild; PyPI has pytest, ruff and mypy.
No project uses the network.
"""

import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.real_tools import RECORDED, recorded
from tests.benchmarks.real_tools.projects import PROJECTS

KEPT_VARIABLES = ("PATH", "HOME", "LANG", "JAVA_HOME")
# Where tools are installed differs from one machine to the next.
INSTALLED = re.compile(rf"(?:/[\w.-]+)+(?=/node_modules/|/lib/python\d|/bin/python)|{re.escape(str(Path.home()))}\b")


def record(project):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in project.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        environ = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ} | {"CI": "true"}
        done = subprocess.run(
            ["sh", "-c", f"exec 2>&1; {project.command}"], cwd=folder, env=environ, capture_output=True, timeout=300
        )
    log = INSTALLED.sub("/opt", done.stdout.decode(errors="replace").replace(folder, "/src/shop"))
    if missing := [mark for mark in project.fault if mark not in re.sub(r"\x1b\[[\d;]*[mK]", "", log)]:
        raise LookupError(f"its log lacks {missing}:\n{log[-600:]}")
    labels = {"tool": project.tool, "fault": project.fault, "failed_tests": project.failed_tests, "ran": project.ran}
    return {**labels, "status": done.returncode, "log": log}


logs = {name: case for name, case in recorded().items() if name in PROJECTS} if RECORDED.exists() else {}
for name in sys.argv[1:] or PROJECTS:
    try:
        logs[name] = record(PROJECTS[name])
    except LookupError as error:
        print(f"{name} was not recorded: {error}")
RECORDED.write_bytes(lzma.compress(json.dumps(logs, sort_keys=True).encode()))
