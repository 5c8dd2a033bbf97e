"""A scripted cluster behind a fake `kubectl`. Each read of a named object moves on one scene; the last stays."""

import json
import os
import shlex
import sys
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "data/kubernetes-recorded"


def recorded(prefix):
    (path,) = RECORDED.glob(f"{prefix}*.json")
    document = json.loads(path.read_text())
    if "items" not in document:
        return document
    # The API leaves the kind out of a list's items, and kubectl puts it back.
    return [
        {"apiVersion": "apps/v1", "kind": document["kind"].removesuffix("List"), **item} for item in document["items"]
    ]


def scene(*objects, errors=None, logs=None):
    """`errors` maps what is asked for ("pods", "job/a" or "*") to kubectl's error text; `logs`, "POD/CONTAINER"."""
    return {"objects": objects, "errors": errors or {}, "logs": logs or {}}


class FakeKubectl:
    def __init__(self, folder, scenes):
        self.folder = Path(folder)
        self.folder.mkdir(mode=0o755, parents=True)
        (self.folder / "scenes.json").write_text(json.dumps(scenes))
        program = [sys.executable, "-IS", str(Path(__file__).with_name("kubectl_program.py")), str(folder)]
        (self.folder / "kubectl").write_text(f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
        (self.folder / "kubectl").chmod(0o755)

    @property
    def environ(self):
        return {"PATH": f"{self.folder}{os.pathsep}{os.defpath}"}

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]
