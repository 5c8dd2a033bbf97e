"""Adding the server, the skill and the hooks to a client, and taking them out again."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fable_loop.config.paths import Paths
from fable_loop.config.settings import Config
from fable_loop.core.errors import Refusal
from fable_loop.core.text import count, quote
from fable_loop.install.client_file import ClientFile, is_remote
from fable_loop.install.clients import CLIENTS
from fable_loop.install.entries import Entry, Place, entry_for, variables_of
from fable_loop.install.hooks import GUARD, RUN, HookFile, Hooks, guard_hook, waking_hooks
from fable_loop.install.skill import NAME
from fable_loop.install.skill_copy import SkillCopy

# -P keeps a project's own modules, in the working folder, from standing in for ours.
SERVE = (sys.executable, "-P", "-m", "fable_loop", "serve")
_OTHER_NAMES = {"claude": "claude-code", "gemini-cli": "gemini", "code": "vscode", "vs-code": "vscode"}
_PURPOSES = {
    "SessionStart": "notes which conversation is open",
    "Stop": "wakes the agent with a result",
    GUARD: "turns away sleep loops and `gh run watch`",
}


@dataclass(frozen=True)
class Change:
    path: Path
    lines: list[str]
    make: Callable[[], None]

    def apply(self) -> None:
        try:
            self.make()
        except OSError as error:
            raise Refusal(f"Cannot write {self.path}: {error.strerror}.") from None


def client_key(written: str) -> str:
    key = re.sub(r"[\s_]+", "-", written.strip().lower())
    if (key := _OTHER_NAMES.get(key, key)) not in CLIENTS:
        raise Refusal(f"{quote(written, 60)} is not a known client. There are: {', '.join(CLIENTS)}.")
    return key


def secret_variables(config: Config) -> list[str]:
    """The variables that config.toml expects the server to find in its environment."""
    granted = (grant.secret for grant in config.grants if grant.secret and grant.secret not in config.secrets)
    return list(dict.fromkeys([*granted, *(source.env for source in config.secrets.values() if source.env)]))


def installation(
    client: str, place: Place, passed: Sequence[str], environ: Mapping[str, str], block_sleep: bool | None = None
) -> Iterator[Change]:
    """With `block_sleep` as None, that hook stays as it is."""
    if block_sleep and not place.hooks:
        raise Refusal("--block-sleep is for claude-code and codex.")
    for name in passed:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise Refusal("--env takes the name of a variable, without its value.")
    file = ClientFile.read(place)
    old = file.entry or {}
    if block_sleep is not None and place.has_plugin and not old:
        # The plugin brings all the rest.
        yield from _hook_changes(place, lambda ours: _guard(client, ours, block_sleep))
        return
    if is_remote(old):
        raise Refusal(f"{NAME} in {place.file} names a remote server. Remove or rename that entry first.")
    fixed = {"FABLE_LOOP_HOME": str(Paths.of_user().state)} if environ.get("FABLE_LOOP_HOME") else {}
    entry = entry_for(client, SERVE, passed, fixed, old)
    if entry != old:
        yield Change(place.file, list(_differences(f"{place.table}.{NAME}", old, entry)), lambda: file.write(entry))
    if (skill := SkillCopy.read(place.skill)) and skill.outdated:
        yield Change(skill.folder, [f"+ the skill ({count(len(skill.outdated), 'file')})", *_kept(skill)], skill.update)
    yield from _hook_changes(place, lambda ours: hooks_for(client, entry) | _guard(client, ours, block_sleep))


def hooks_for(client: str, entry: Entry) -> Hooks:
    """They must find the same store as the server of this entry."""
    home = variables_of(client, entry).get("FABLE_LOOP_HOME")
    return waking_hooks(RUN, (home,) if home else ()) if client == "claude-code" else {}


def _guard(client: str, ours: Hooks, block_sleep: bool | None) -> Hooks:
    return guard_hook(client) if block_sleep or (block_sleep is None and GUARD in ours) else {}


def _hook_changes(place: Place, choose: Callable[[Hooks], Hooks]) -> Iterator[Change]:
    if not place.hooks:
        return
    file = HookFile.read(place.hooks)
    old, new = file.ours, choose(file.ours)
    lines = [
        f"{'-' if event not in new else '~' if event in old else '+'} hooks.{event}: {_PURPOSES.get(event, 'ours')}"
        for event in new | old
        if new.get(event) != old.get(event)
    ]
    if lines:
        yield Change(file.path, lines, lambda: file.write(new))


def removal(place: Place, others: Sequence[Place]) -> Iterator[Change]:
    file = ClientFile.read(place)
    if file.entry is not None:
        yield Change(place.file, [f"- {place.table}.{NAME}"], lambda: file.write(None))
    yield from _hook_changes(place, lambda _: {})
    is_shared = any(other.skill == place.skill and _may_use_skill(other) for other in others)
    if not is_shared and (skill := SkillCopy.read(place.skill)) and skill.untouched:
        yield Change(skill.folder, ["- the skill", *_kept(skill)], skill.remove)


def _may_use_skill(place: Place) -> bool:
    try:
        return ClientFile.read(place).entry is not None
    except Refusal:
        return True


def _kept(skill: SkillCopy) -> Iterator[str]:
    return (f"= {name} has changes of your own, and is kept" for name in skill.edited)


def _differences(prefix: str, old: Entry, new: Entry) -> Iterator[str]:
    """Only what we write is shown: the rest of the file may hold secrets."""
    for key, value in new.items():
        if isinstance(value, dict):
            yield from _differences(f"{prefix}.{key}", old.get(key, {}), value)
        elif old.get(key) != value:
            yield f"{'~' if key in old else '+'} {prefix}.{key} = {json.dumps(value)}"
