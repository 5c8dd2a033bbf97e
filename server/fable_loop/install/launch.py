"""Runs fable-loop from a plugin's folder: `python3 -I launch.py serve`, or `hook EVENT`.

The first start installs that folder into a virtual environment in the user's cache. This file is run as a script,
perhaps by an old Python, so it uses the standard library only. Standard output belongs to the MCP client.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
_OLDEST = (3, 11)
_BUILD = "--build-environment"
_LONGEST_BUILD = 900


def main(words: list[str]) -> int:
    is_hook = words[:1] == ["hook"]
    if is_hook and os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "1":
        # A headless run waits for its hooks, and must not wait for a first install.
        return 0
    if sys.version_info < _OLDEST:
        newer = next(filter(None, (shutil.which(f"python3.{minor}") for minor in range(_OLDEST[1], 30))), None)
        if not newer:
            sys.exit("fable-loop needs Python 3.11 or later on the PATH.")
        return _become([newer, "-I", __file__, *words])
    folder = _cache() / f"plugin-{_fingerprint()}"
    if words == [_BUILD]:
        _build(folder)
        return 0
    if not _is_ready(folder):
        _wait_for_build(folder)
    module = ["fable_loop.fronts.hook", *words[1:]] if is_hook else ["fable_loop", *words]
    return _become([str(_python(folder)), "-P", "-m", *module])


def _wait_for_build(folder: Path) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    log = folder.with_suffix(".log")
    print(f"fable-loop: installing for the first start; the log is {log}", file=sys.stderr, flush=True)
    with log.open("a") as output:
        # In a session of its own, so that it finishes even if the client gives up on this start.
        command = [sys.executable, "-I", __file__, _BUILD]
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    if not _is_ready(folder):
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
        sys.exit(f"{ending}\nfable-loop could not be installed. It needs pip or uv, and a package index to reach.")


def _build(folder: Path) -> None:
    # The standard library's one lock that works on every system and ends with its process.
    with closing(sqlite3.connect(folder.with_suffix(".lock"), timeout=_LONGEST_BUILD)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        if _is_ready(folder):
            return
        for steps in _ways_to_install(folder):
            if all(subprocess.run(step, cwd=folder.parent).returncode == 0 for step in steps):
                (folder / "ready").touch()
                return


def _ways_to_install(folder: Path) -> list[list[list[str]]]:
    """The fastest first. uv does not read pip's settings, so it can fail where pip works."""
    python = str(_python(folder))
    create = [sys.executable, "-I", "-m", "venv", "--clear", str(folder)]
    empty = [*create, "--without-pip"]
    install = ["install", "--no-compile", "--disable-pip-version-check", "--no-input", str(ROOT)]
    ways = [[empty, [uv, "pip", "install", "--python", python, str(ROOT)]]] if (uv := shutil.which("uv")) else []
    if importlib.util.find_spec("pip"):
        return [*ways, [empty, [sys.executable, "-I", "-m", "pip", "--python", python, *install]]]
    return [*ways, [create, [python, "-I", "-m", "pip", *install]]]


def _fingerprint() -> str:
    """Of all that goes into the wheel, so that an update of the plugin is installed even under the same version."""
    digest = hashlib.sha256()
    inside = (path for name in ("server", "references", "examples") for path in (ROOT / name).rglob("*"))
    for path in sorted([ROOT / "pyproject.toml", ROOT / "SKILL.md", *inside]):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def _cache() -> Path:
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache")
        / "fable-loop"
    )


def _python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _is_ready(folder: Path) -> bool:
    return (folder / "ready").exists() and _python(folder).exists()


def _become(command: list[str]) -> int:
    if os.name != "nt":
        os.execv(command[0], command)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
