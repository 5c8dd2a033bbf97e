import os

import anyio
import pytest

from tests.gitea.server import new_repository
from tests.providers.forges import GIT_ENVIRON
from tests.support.clients import connected, loop_id_in


@pytest.fixture
def repo(tmp_path):
    if not (url := os.environ.get("FABLE_LOOP_GITEA")):
        pytest.skip("run tests/gitea/run.sh to test against a real Gitea")
    return anyio.run(new_repository, url, tmp_path / "checkout")


@pytest.fixture
def ask(repo, tmp_path):
    """Calls a tool from the checkout, as an agent would. Returns the stop reason and the text."""

    async def call(tool, environ=None, **arguments):
        async with connected(
            tmp_path / "home", {**GIT_ENVIRON, **repo.environ, **(environ or {})}, repo.folder
        ) as agent:
            text = await agent.call(tool, {"timeout": "2m", "wait": "3m", **arguments})
            print(text, end="\n\n")
            return (await agent.record(loop_id_in(text)))["stop_reason"], text

    return call
