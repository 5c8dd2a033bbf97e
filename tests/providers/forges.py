"""Runs a scripted forge and the whole product together on the virtual clock."""

import inspect
import os
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from fable_loop.providers.registry import FORGES
from tests.support.harness import wait
from tests.support.virtual import run_virtual

GIT_ENVIRON = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass
class Ending:
    record: dict
    text: str
    # On the fake's clock.
    at: float

    @property
    def reason(self):
        return self.record["stop_reason"]


@dataclass
class Waiter:
    forge: object
    folder: object

    async def __call__(self, *, timeout="20m", until=None, environ=None, **probe):
        kind = next(kind for kind in FORGES if any(name.startswith(kind.upper()) for name in self.forge.environ))
        named = {} if {"cwd", "url"} & set(probe) else {"repo": self.forge.repo}
        definition = {"probe": {"type": kind, **named, **probe}, "budget": {"timeout": timeout}, "until": until}
        # Without a checkout there is no PATH, so no real `gh` or `glab` can lend its login.
        programs = GIT_ENVIRON if "cwd" in probe else {"PATH": str(self.folder / "bin")}
        environ = {**programs, **self.forge.environ, **(environ or {})}
        record, text = await wait(definition, home=self.folder / "home", environ=environ, project=self.folder)
        return Ending(record, text, self.forge.now)


def scripted(fake):
    """For `async def test(forge, wait, ...)`, where the rest are fixtures and parameters."""

    def decorate(test):
        rest = [name for name in list(inspect.signature(test).parameters)[2:] if name != "tmp_path"]

        def run(tmp_path, **given):
            async def play():
                async with fake() as forge:
                    await test(forge, Waiter(forge, tmp_path), **given)

            run_virtual(play())

        kind = inspect.Parameter.KEYWORD_ONLY
        run.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in ("tmp_path", *rest)])
        run.__name__ = test.__name__
        return run

    return decorate


def git(folder, *args):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args]
    return subprocess.run(
        command, cwd=folder, env=GIT_ENVIRON, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(folder, pushed_to=None):
    """A new commit, recorded as pushed to "remote/branch" if that is given."""
    git(folder, "commit", "--allow-empty", "-m", "Change")
    if pushed_to:
        git(folder, "update-ref", f"refs/remotes/{pushed_to}", "HEAD")
    return git(folder, "rev-parse", "HEAD")


def checkout(folder, remote, branch="feature"):
    """Returns the commit of a new checkout that has pushed `branch`."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--template=", "-b", branch)
    git(folder, "remote", "add", "origin", remote)
    return commit(folder, f"origin/{branch}")


def program(folder, name, script):
    path = folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
