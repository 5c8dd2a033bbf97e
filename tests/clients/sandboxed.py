"""A dev server, a build and the other commands, run by a real client inside its own sandbox."""

import json
import re
from dataclasses import dataclass

from tests.clients.agents import AGENTS
from tests.clients.model import Model, serving, text_of

BUILD = "sh -c 'while [ ! -e go ]; do sleep 0.1; done; echo error: it broke; exit 3'"
CODEX = """sandbox_mode = "workspace-write"
{settings}
[sandbox_workspace_write]
exclude_slash_tmp = true
network_access = {network}
[mcp_servers.fable-loop]
command = "{command}"
args = ["serve"]
required = true
startup_timeout_sec = 60
default_tools_approval_mode = "approve"
"""


@dataclass
class Script(Model):
    """It makes each call that a generator yields, and sends back the result."""

    steps: object = None

    def next_call(self, body, offered, results):
        self.requests.append(body)
        if not any(name.endswith(self.tool) for name in offered):
            return None
        try:
            tool, arguments = self.steps.send(text_of(results[-1]) if self.calls else None)
        except StopIteration:
            return None
        self.calls.append(tool)
        return next(name for name in offered if name.endswith(tool)), arguments


def _steps(agent, command, has_ports, said):
    def shell(line, background=False):
        if agent == "codex":
            return "exec_command", {"cmd": line, "yield_time_ms": 3000 if background else 30000, "login": False}
        return "Bash", {"command": line, "run_in_background": background}

    def wait(job, **more):
        return "define_loop", {"probe": {"type": "job", "job": job}, "budget": {"timeout": "1m"}, "run": True, **more}

    def started(words, name):
        yield shell(f"{command} start {words}", background=True)
        listed = yield shell(f"until {command} list | grep '^job.*{name}'; do sleep 0.2; done")
        return re.search(r"job_[0-9a-f]{12}", listed)[0]

    said["quick"] = yield shell(f"cd web && {command} start --timeout 1m -- sh -c 'echo 5 passed'")
    build = yield from started(f"-- {BUILD}", "while")
    said["repeat"] = yield shell(f"{command} start -- {BUILD}")
    said["listed"] = yield "list_loops", {}
    yield shell("touch go")
    said["build"] = yield wait(build)
    said["log"] = yield shell(f"{command} log {build}")
    server = "python3 -m http.server -b 127.0.0.1 8123"
    if has_ports:
        job = yield from started(f"--port 8123 --timeout 1m -- {server}", "http.server")
        said["ready"] = yield wait(job, until="ready")
        said["stop"] = yield shell(f"{command} stop {job}")
        said["stopped"] = yield wait(job)
    else:
        said["no ports"] = yield shell(f"{command} start --port 8123 --timeout 1m -- {server}")
    for name, words in {
        "list": "list",
        "http": "http http://127.0.0.1:8124 --success 200 --timeout 1s",
        "worker": "worker start",
        "allow": "allow -- pytest",
        "doctor": "doctor",
    }.items():
        said[name] = yield shell(f"{command} {words}")
    said["git"] = yield shell("git status --short -uall")


async def sandboxed(run, home, project, agent, network, command):
    said = {}
    model = Script("define_loop", {}, steps=_steps(agent, command, network or agent != "codex", said))
    async with serving(model.handle) as url:
        setup = AGENTS[agent](url, home, "")
        if agent == "codex":
            settings = setup.files[".codex/config.toml"]
            files = {
                ".codex/config.toml": CODEX.format(settings=settings, network=json.dumps(network), command=command)
            }
        else:
            sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
            files = {".claude/settings.json": json.dumps({"sandbox": sandbox})}
            setup.run.append("Bash")
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        (project / "web").mkdir()
        await run("git", "init", "-q")
        if agent != "codex":
            await run(command, "install", agent, environ=setup.environ)
        await run(*setup.run, environ=setup.environ)
        (home.parent / "requests.json").write_text(json.dumps(model.requests[-1:], indent=1))
    return said
