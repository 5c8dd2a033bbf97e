"""A real client at a terminal, or headless, whose agent ends its turn while something that it began still runs."""

import asyncio
import fcntl
import json
import os
import re
import struct
import sys
import termios
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from tests.clients.agents import AGENTS, KEY
from tests.clients.model import Model, serving, text_of
from tests.support.clients import eventually

# Long enough for a turn that should not come to have come.
QUIET = 4
ID = r"(?:loop|job|monitor)_[0-9a-f]{12}"
CODEX = '[projects."{project}"]\ntrust_level = "trusted"\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n'


@dataclass
class Turns(Model):
    """It makes the calls that are planned, one for each request, and ends its turn when there are none."""

    planned: list = field(default_factory=list)
    times: list = field(default_factory=list)
    is_idle: bool = False

    def next_call(self, body, offered, results):
        if not offered:
            # A request for a title, which is no turn.
            return None
        self.requests.append(body)
        self.times.append(time.time())
        self.results = [text_of(result) for result in results]
        name = self.planned and next((name for name in offered if name.endswith(self.planned[0][0])), None)
        self.is_idle = not self.planned
        if not name:
            # Claude Code does not wait for a server that is still starting.
            return ("ToolSearch", {"query": f"+fable-loop {self.planned[0][0]}"}) if self.planned else None
        return name, self.planned.pop(0)[1]


@asynccontextmanager
async def terminal(argv, environ, project):
    """Gives the process, and a function that types a line."""
    screen, device = os.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))

    def show():
        sys.stderr.buffer.write(shown := os.read(screen, 65536))
        if b"\x1b[6n" in shown:
            os.write(screen, b"\x1b[1;1R")

    async def type_line(line):
        for keys in (line, "\r"):
            os.write(screen, keys.encode())
            await asyncio.sleep(1)

    asyncio.get_running_loop().add_reader(screen, show)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    environ = os.environ | environ | {"TERM": "xterm-256color"}
    process = await asyncio.create_subprocess_exec("setsid", "-c", *argv, env=environ, cwd=project, **streams)
    try:
        yield process, type_line
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _file_wait(name):
    return {"probe": {"type": "file", "path": name}, "budget": {"timeout": "10m"}, "pacing": {"interval": 0.2}}


def _shell(agent, line):
    if agent == "codex":
        return "exec_command", {"cmd": line, "yield_time_ms": 6000, "login": False}
    return "Bash", {"command": line}


async def _set_up(run, home, project, url, agent, route, command, repository, wheels):
    setup = AGENTS[agent](url, home, repository)
    files = setup.files | {".config/pip/pip.conf": f"[global]\nno-index = true\nfind-links = {wheels}\n"}
    if agent == "codex":
        files[".codex/config.toml"] += CODEX.format(project=project)
    else:
        trusted = {"projects": {str(project): {"hasTrustDialogAccepted": True}}, "hasCompletedOnboarding": True}
        files[".claude.json"] = json.dumps(trusted | {"customApiKeyResponses": {"approved": [KEY], "rejected": []}})
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    for step in setup.plugin if route == "plugin" else [[command, "install", agent]]:
        await run(*step, environ=setup.environ)
    if agent == "codex":
        table = 'plugins."fable-loop@fable-loop".mcp_servers' if route == "plugin" else "mcp_servers"
        with (home / ".codex/config.toml").open("a") as config:
            for tool in ("define_loop", "create_monitor"):
                config.write(f'\n[{table}.fable-loop.tools.{tool}]\napproval_mode = "approve"\n')
    else:
        setup.run += ["Bash", "--permission-mode", "default"]
    return setup


async def waking(run, home, project, agent, route, command, repository, wheels):
    model, report = Turns("define_loop", {}, calls=["no search of its own"]), {}

    async def turn(begin, call):
        model.planned, model.is_idle = [call], False
        await begin
        await eventually(lambda: model.is_idle, 60)
        return model.results[-1]

    async def ending(name, reply):
        """What reaches the model before the file is made, and after."""
        asked = len(model.times)
        await asyncio.sleep(QUIET)
        idle, ended_at = len(model.times), time.time()
        (project / name).touch()
        await asyncio.sleep(QUIET)
        before, last = model.requests[asked - 1], model.requests[-1]
        key = "input" if agent == "codex" else "messages"
        report[name] = {
            "reply": reply,
            "id": re.search(ID, reply)[0],
            "requests_while_waiting": idle - asked,
            "turns_after": [round(at - ended_at, 2) for at in model.times[idle:]],
            "told": json.dumps(last[key][len(before[key]) :]),
        }

    async with serving(model.handle) as url:
        setup = await _set_up(run, home, project, url, agent, route, command, repository, wheels)
        job = "sh -c 'while [ ! -e job ]; do sleep 0.05; done; echo it broke; exit 3'"
        argv = ["codex", "go"] if agent == "codex" else [word for word in setup.run if word != "-p"]
        async with terminal(argv, setup.environ, project) as (client, type_line):
            await eventually(lambda: model.is_idle, 200)
            # The plugin's first start installs it.
            await eventually(lambda: any(home.glob(".local/state/fable-loop/conversations/*")), 200)
            # The job comes first, as Codex names a thread to its server only in a tool call.
            for name, call in {
                "job": _shell(agent, f"{command} start -- {job}"),
                "wait": ("define_loop", _file_wait("wait") | {"wait": 0}),
                "monitor": ("create_monitor", {"definition": _file_wait("monitor"), "expires": "10m"}),
            }.items():
                await ending(name, await turn(type_line("go"), call))
            reply = await turn(type_line("go"), ("define_loop", _file_wait("left") | {"wait": 0}))
            await type_line("/quit" if agent == "codex" else "/clear")
            if agent == "codex":
                await asyncio.wait_for(client.wait(), 60)
            await ending("left", reply)
        headless = run(*setup.run, environ=setup.environ)
        reply = await turn(asyncio.wait_for(headless, 100), ("define_loop", _file_wait("headless") | {"wait": 0}))
        await ending("headless", reply)
        if agent == "claude-code":
            await run(command, "install", agent, "--block-sleep")
            report["denied"] = await turn(run(*setup.run, environ=setup.environ), _shell(agent, "gh run watch 7"))
    return report
