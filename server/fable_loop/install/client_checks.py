"""Whether each client's config would start this server, give it time, pass on its variables, and be woken."""

import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from fable_loop.config.settings import Config
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.text import quote
from fable_loop.install.changes import hooks_for, secret_variables
from fable_loop.install.client_file import ClientFile, is_remote
from fable_loop.install.clients import CLIENTS, RAISED_TIMEOUT, SAFE_ANYWHERE, WINDOW_VARIABLE, window_in
from fable_loop.install.codex_thread import has_queue
from fable_loop.install.entries import TIMEOUTS, TOKENS, Entry, Place, places, variables_of, withheld
from fable_loop.install.findings import Finding
from fable_loop.install.hooks import HookFile
from fable_loop.install.skill_copy import SkillCopy


def check_clients(home: Path, environ: Mapping[str, str], config: Config) -> list[Finding]:
    findings = [each for key, place in places(home, environ).items() for each in _check(key, place, environ, config)]
    fix = f"Run `fable-loop install CLIENT`, for one of {', '.join(CLIENTS)}."
    return findings or [Finding("note", "clients", "No client's config was found.", fix)]


def _check(client: str, place: Place, environ: Mapping[str, str], config: Config) -> list[Finding]:
    reinstall = f"Run `fable-loop install {client}`."
    try:
        entry = ClientFile.read(place).entry
        if entry is None and place.has_plugin:
            return [*_waking(client, place, None, environ)] or [Finding("ok", client, "The plugin is installed.")]
        if entry is None:
            return [Finding("note", client, f"It is not set up in {place.file}.", reinstall)] * place.file.exists()
        if is_remote(entry):
            return [Finding("ok", client, f"{place.file} names a remote server, which was not checked.")]
        findings = [Finding("problem", client, *each) for each in _problems(client, entry, environ, config, reinstall)]
        findings += _waking(client, place, entry, environ)
    except Refusal as refusal:
        return [Finding("problem", client, str(refusal))]
    skill = SkillCopy.read(place.skill)
    if skill and skill.outdated:
        findings.append(Finding("note", client, f"The skill in {place.skill} is missing or out of date.", reinstall))
    if skill and skill.edited:
        text = f"Upgrades leave what was changed by hand in {place.skill}: {', '.join(skill.edited)}."
        findings.append(Finding("note", client, text, f"To get ours back, delete what is named. {reinstall}"))
    if place.has_plugin and client == "claude-code":
        fix = f"Remove the plugin, or run `fable-loop install {client} --remove`."
        findings.append(Finding("note", client, "The plugin seems to be installed as well.", fix))
    return findings or [Finding("ok", client, f"It is set up in {place.file}.")]


def _problems(
    client: str, entry: Entry, environ: Mapping[str, str], config: Config, reinstall: str
) -> Iterator[tuple[str, str]]:
    command = entry.get("command")
    program = str(command[0] if isinstance(command, list) and command else command)
    if not shutil.which(program, path=environ.get("PATH")):
        yield f"Its command {quote(program)} is not there.", reinstall
    if entry.get("enabled") is False or entry.get("disabled") is True:
        yield "The server is switched off in its config.", "Switch it on there."
    if limit := _limit(client, entry):
        window = window_in(variables_of(client, entry)) or config.window or CLIENTS[client].window
        if window >= limit:
            text = f"It cuts a call at {show_duration(limit)}, but a call may block for {show_duration(window)}."
            lower = f"Set {WINDOW_VARIABLE} to less in that entry's env."
            yield text, reinstall if client in TIMEOUTS and window < RAISED_TIMEOUT else lower
    wanted = [name for name in (*TOKENS, *secret_variables(config)) if environ.get(name) and name not in config.secrets]
    for name in withheld(client, entry, list(dict.fromkeys(wanted))):
        yield f"{name} is set here, but would not reach the server.", CLIENTS[client].withheld_hint.format(name=name)


def _waking(client: str, place: Place, entry: Entry | None, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Without an entry, the plugin brings the hooks that wake."""
    if not place.hooks:
        return
    file, reinstall = HookFile.read(place.hooks), f"Run `fable-loop install {client}`."
    hooks = [hook for groups in file.ours.values() for group in groups for hook in group["hooks"]]
    programs = {hook["command"] if "args" in hook else shlex.split(hook["command"])[0] for hook in hooks}
    if gone := [program for program in programs if not shutil.which(program, path=environ.get("PATH"))]:
        yield Finding("problem", client, f"Its hooks run {quote(gone[0])}, which is not there.", reinstall)
    elif entry and hooks_for(client, entry).keys() - file.ours.keys():
        yield Finding("note", client, f"It will not be woken: our hooks are not in {file.path}.", reinstall)
    if file.settings.get("disableAllHooks"):
        yield Finding("note", client, f"It will not be woken: {file.path} sets disableAllHooks.", "Take that out.")
    if client == "codex" and (codex := shutil.which("codex", path=environ.get("PATH"))) and not has_queue(codex):
        yield Finding("note", client, "It will not be woken: this version has no `codex queue`.", "Upgrade Codex.")


def _limit(client: str, entry: Entry) -> float | None:
    if timeout := TIMEOUTS.get(client):
        return float(entry.get(timeout.key, 0) / timeout.per_second or timeout.default_seconds)
    return 60.0 if CLIENTS[client].window == SAFE_ANYWHERE else None
