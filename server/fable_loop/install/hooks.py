"""Our hooks in a client's settings: those that wake Claude Code, and the one that turns away polling."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from fable_loop.core.types import Json
from fable_loop.install import jsonc
from fable_loop.install.client_file import cannot_edit, read_config, write_config

# For each event, its groups of hooks.
Hooks = dict[str, list[Json]]
MODULE = "fable_loop.fronts.hook"
RUN = (sys.executable, "-P", "-m", MODULE)
GUARD = "PreToolUse"
# About the longest that a JavaScript timer can run.
_LONGEST_WAIT = 2_000_000


def waking_hooks(argv: tuple[str, ...], home: tuple[str, ...] = ()) -> Hooks:
    def hook(event: str, settings: Json) -> list[Json]:
        return [{"hooks": [{"type": "command", "command": argv[0], "args": [*argv[1:], event, *home], **settings}]}]

    wakes = {"asyncRewake": True, "timeout": _LONGEST_WAIT}
    wording = {"rewakeMessage": "fable-loop has the news that you waited for:", "rewakeSummary": "fable-loop has news"}
    return {"SessionStart": hook("start", {"async": True}), "Stop": hook("stop", wakes | wording)}


def guard_hook(client: str) -> Hooks:
    argv = [*RUN, "shell"]
    run = {"command": shlex.join(argv)} if client == "codex" else {"command": argv[0], "args": argv[1:]}
    return {GUARD: [{"matcher": "Bash", "hooks": [{"type": "command", **run, "timeout": 10}]}]}


@dataclass(frozen=True)
class HookFile:
    path: Path
    text: str
    has_bom: bool
    settings: Json

    @classmethod
    def read(cls, path: Path) -> "HookFile":
        with read_config(path) as (text, has_bom):
            settings = jsonc.loads(text)
            events = settings.get("hooks", {}) if isinstance(settings, dict) else None
            if not isinstance(events, dict) or not all(map(_is_list_of_groups, events.values())):
                raise ValueError("its hooks must be an object of lists of groups")
            return cls(path, text, has_bom, settings)

    @property
    def ours(self) -> Hooks:
        found = {event: _only(groups, ours=True) for event, groups in self.settings.get("hooks", {}).items()}
        return {event: groups for event, groups in found.items() if groups}

    def write(self, wanted: Hooks) -> None:
        """Ours become `wanted`. An event in which that changes nothing keeps its text."""
        text, events, ours = self.text, dict(self.settings.get("hooks", {})), self.ours
        for event in wanted | ours:
            if wanted.get(event) == ours.get(event):
                continue
            if groups := [*_only(events.pop(event, []), ours=False), *wanted.get(event, ())]:
                events[event] = groups
                text = jsonc.with_value(text, ["hooks", event], groups)
            else:
                text = jsonc.without(text, ["hooks", event] if events else ["hooks"])
        if {"hooks": {}, **jsonc.loads(text)} != {**self.settings, "hooks": events}:
            raise cannot_edit(self.path)
        write_config(self.path, text, has_bom=self.has_bom)


def _is_list_of_groups(groups: object) -> bool:
    return isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    )


def _only(groups: list[Json], *, ours: bool) -> list[Json]:
    """A person may have put a hook of their own in our group."""
    kept = []
    for group in groups:
        hooks = [hook for hook in group.get("hooks", ()) if (MODULE in str(hook)) == ours]
        if hooks or not (ours or group.get("hooks")):
            kept.append({**group, "hooks": hooks} if hooks else group)
    return kept
