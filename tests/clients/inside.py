"""What runs inside the isolation: `python -m tests.clients.inside SCENARIO ARGUMENTS_AS_JSON`. It prints a report."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import aiohttp
from aiohttp import web

from tests.clients.agents import AGENTS, KEY
from tests.clients.model import Model, serving
from tests.clients.sandboxed import sandboxed
from tests.clients.waking import waking
from tests.fakes.github import FakeGitHub, Job
from tests.providers.forges import checkout
from tests.support.clients import eventually

HOME = Path(os.environ["HOME"])
PROJECT = HOME.parent / "project"
GIT_URL = "https://git.example.com/team/fable-loop.git"
# By its description, or in Codex by its file.
SKILL_LISTED = r"Waits for CI, deploys, batch jobs|fable-loop:? \(file: \S+SKILL\.md"
LOG = """\
##[group]Run pytest
##[endgroup]
tests/test_prices.py F
    def test_total_includes_tax():
>       assert total(100) == 108
E       assert 100 == 108
tests/test_prices.py:12: AssertionError
FAILED tests/test_prices.py::test_total_includes_tax - assert 100 == 108
##[error]Process completed with exit code 1.
"""


async def run(*argv, environ=None):
    # Into a file, as a process that a client leaves behind would hold a pipe open.
    with (HOME.parent / "output").open("w+") as output:
        process = await asyncio.create_subprocess_exec(
            *argv, env=os.environ | (environ or {}), cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        await process.wait()
        output.seek(0)
        printed = output.read()
    print("$", *argv, "\n", printed, file=sys.stderr)
    assert process.returncode == 0, argv
    return printed


async def converse(model, environ, seconds):
    """Claude Code takes tasks only at a terminal. It is left idle there until it has told the model a verdict."""
    settings = json.loads((HOME / ".claude.json").read_text())
    settings |= {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY], "rejected": []}}
    settings["projects"] = {str(PROJECT): {"hasTrustDialogAccepted": True}}
    (HOME / ".claude.json").write_text(json.dumps(settings))
    screen, terminal = os.openpty()
    asyncio.get_running_loop().add_reader(screen, lambda: sys.stderr.buffer.write(os.read(screen, 65536)))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    argv = ("claude", "go", "--allowedTools", "mcp__fable-loop")
    process = await asyncio.create_subprocess_exec(*argv, env=os.environ | environ, cwd=PROJECT, **streams)
    with suppress(TimeoutError):
        await eventually(lambda: "FAILED: the job" in json.dumps(model.requests[-1:]), seconds)
    process.terminate()
    await process.wait()


@asynccontextmanager
async def team_server(command, environ):
    """Gives its address and its token."""
    (folder := HOME.parent / "team").mkdir()
    (folder / "config.toml").write_text("[http]\nallow_private_network = true\nallow_credentials = true")
    environ = os.environ | environ | {"FABLE_LOOP_HOME": str(folder)}
    argv = (command, "serve", "--http", "--port", "0")
    server = await asyncio.create_subprocess_exec(*argv, env=environ, stderr=subprocess.PIPE)
    try:
        address = re.search(r"http://\S+", (await server.stderr.readline()).decode())[0]
        yield address, (folder / "http-token").read_text().strip()
    finally:
        server.terminate()
        await server.wait()


async def red_build(agent, route, seconds, command, repository, wheels):
    """From our own install step to the verdict of a private repository's build that fails after `seconds`."""
    model = Model("wait_for_ci", {"timeout": "20m"})
    async with FakeGitHub() as hub, serving(model.handle) as url, AsyncExitStack() as stack:
        setup = AGENTS[agent](url, HOME, GIT_URL)
        mirrors = {".config/pip/pip.conf": f"[global]\nno-index = true\nfind-links = {wheels}\n"}
        mirrors[".gitconfig"] = f'[url "file://{repository}"]\ninsteadOf = {GIT_URL}\n'
        for name, text in (setup.files | mirrors).items():
            (HOME / name).parent.mkdir(parents=True, exist_ok=True)
            (HOME / name).write_text(text)
        # GH_TOKEN, which would come first, is unset: a client must not pass on its placeholder for it.
        environ = setup.environ | {"GITHUB_API_URL": hub.url, "GITHUB_TOKEN": hub.token}
        steps = setup.plugin if route == "plugin" else [[command, "install", agent]]
        if route == "team":
            address, token = await stack.enter_async_context(team_server(command, hub.environ))
            environ = setup.environ | {"FABLE_LOOP_TOKEN": token}
            steps = [[word.format(url=address, token=token) for word in setup.team]]
            model.arguments |= {"repo": hub.repo, "ref": "feature"}
        for step in steps:
            await run(*step, environ=environ)
        sha = hub.push("feature", sha=checkout(PROJECT, "https://github.com/octo/app.git"))

        def start_build():
            job = Job("test", end=hub.now + seconds, conclusion="failure", log=LOG)
            hub.run(sha, "CI", [job], start=hub.now)

        # At the server's first request, so that the whole time is spent inside the wait.
        hub.at(0, start_build)
        await (converse(model, environ, seconds + 60) if route == "task" else run(*setup.run, environ=environ))
        (HOME.parent / "requests.json").write_text(json.dumps(model.requests, indent=1))
        return {
            "version": (await run(setup.run[0], "--version", environ=environ)).strip(),
            "calls": model.calls,
            "results": model.results,
            "last_request": json.dumps(model.requests[-1:]),
            "has_skill": bool(re.search(SKILL_LISTED, json.dumps(model.requests))),
            "searches": model.searches,
            "waited": round(hub.now - hub.requests[0].at) if hub.requests else 0,
            "doctor": json.loads(await run(command, "doctor", "--json", environ=environ)),
        }


async def inspector(command):
    async def ask(*words):
        return json.loads(await run("mcp-inspector", "--cli", command, "serve", "--method", *words))

    (PROJECT / "built").touch()
    wait = ['probe={"type":"file","path":"built"}', 'budget={"timeout":"10s"}', "run=true"]
    return {
        "tools": await ask("tools/list", "--strict"),
        "call": await ask("tools/call", "--tool-name", "define_loop", "--tool-arg", *wait),
        "resources": await ask("resources/list"),
        "skill": await ask("resources/read", "--uri", "skill://fable-loop/SKILL.md"),
        "prompts": await ask("prompts/list"),
    }


async def conformance(command, scenarios):
    """The suite cannot send a token, so a relay adds one, and passes on every other header as it came."""
    async with team_server(command, {}) as (address, token):

        async def relay(request):
            headers = {**request.headers, "Authorization": f"Bearer {token}"}
            async with session.request(request.method, address, headers=headers, data=await request.read()) as reply:
                response = web.StreamResponse(status=reply.status, headers=reply.headers)
                await response.prepare(request)
                async for piece in reply.content.iter_any():
                    await response.write(piece)
                return response

        async with aiohttp.ClientSession() as session, serving(relay) as url:
            return {
                name: await run("conformance", "server", "--url", f"{url}/mcp", "--scenario", name)
                for name in scenarios
            }


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    reachable = subprocess.run(["ip", "-o", "link", "show", "up"], check=True, capture_output=True, text=True).stdout
    assert len(reachable.splitlines()) == 1, "a real client may run only where loopback is the whole network"
    PROJECT.mkdir()
    scenarios = {"red_build": red_build, "inspector": inspector, "conformance": conformance}
    scenarios |= {each.__name__: partial(each, run, HOME, PROJECT) for each in (sandboxed, waking)}
    scenario = scenarios[sys.argv[1]]
    print(json.dumps(asyncio.run(scenario(**json.loads(sys.argv[2])))))
