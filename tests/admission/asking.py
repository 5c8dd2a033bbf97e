"""Admission as a pure question. Nothing that these tests name is ever run or connected to."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from fable_loop.admission.policy import Admission, Asker, NeedsGrant
from fable_loop.admission.secrets import Secrets
from fable_loop.config.settings import Config
from fable_loop.core.errors import Refusal
from fable_loop.providers.registry import admit, read_definition


def command(line, **more):
    return {"type": "command", "argv": shlex.split(line), **more}


def http(url, method="GET", body=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return {"type": "http", "url": url, "method": method, "body": body, "headers": named}


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o755)
    path.write_text("#!/bin/sh\nexit 1\n")
    path.chmod(0o755)
    return path


@dataclass
class Desk:
    project: Path
    environ: dict = field(default_factory=dict)

    def admit(self, probe, config=None, **asker):
        states = {"states": {"success": [0]}} if probe["type"] in ("http", "command") else {}
        definition = read_definition({"probe": probe, "budget": {"timeout": "1m"}, **states})
        asker = Asker(**{"project": self.project, **asker})
        return admit(definition, Admission(asker, Config.parse(config or {}), self.environ, Secrets(self.environ)))

    def decide(self, probe, config=None, **asker):
        try:
            self.admit(probe, config, **asker)
        except NeedsGrant:
            return "needs a grant"
        except Refusal:
            return "refused"
        return "runs"
