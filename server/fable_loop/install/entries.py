"""Where each client keeps its servers and skills, and what our entry there says."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fable_loop.core.durations import show_duration
from fable_loop.install.clients import RAISED_TIMEOUT, RAISED_WINDOW, WINDOW_VARIABLE
from fable_loop.install.skill import NAME
from fable_loop.providers.forge.hosts import forges

Entry = dict[str, Any]
TOKENS = (*(name for forge in forges().values() for name in forge.token_variables), "FABLE_LOOP_DATABASE_URL")
# Codex withholds these too. Without them the server would find another store, host, login or route than your shell.
_SETTINGS = (
    *(name for forge in forges().values() for name in (*forge.host_variables, *forge.url_variables)),
    *("FABLE_LOOP_MACHINE", "FABLE_LOOP_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    *("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "GH_REPO", "GH_CONFIG_DIR", "KUBECONFIG"),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION"),
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
# How an entry's env refers to a variable of the client's own environment.
_REFERENCES = {"gemini": "${%s:-}", "cursor": "${env:%s}"}


@dataclass(frozen=True)
class Place:
    file: Path
    # The table of servers in that file.
    table: str
    skill: Path | None
    # A pattern under the file's folder that matches when the plugin or extension is installed.
    plugin: str | None = None
    # The file that holds its hooks, if we have any for it.
    hooks: Path | None = None

    @property
    def has_plugin(self) -> bool:
        return bool(self.plugin and any(self.file.parent.glob(self.plugin)))


def places(home: Path, environ: Mapping[str, str], platform: str = sys.platform) -> dict[str, Place]:
    def folder(variable: str, default: Path) -> Path:
        return Path(environ.get(variable) or default)

    config = folder("XDG_CONFIG_HOME", home / ".config")
    apps = {"darwin": home / "Library/Application Support", "win32": folder("APPDATA", home / "AppData/Roaming")}.get(
        platform, config
    )
    shared_skill, cached = home / ".agents/skills" / NAME, f"plugins/cache/*/{NAME}"
    opencode = config / "opencode/opencode.jsonc"
    claude, codex = folder("CLAUDE_CONFIG_DIR", home / ".claude"), folder("CODEX_HOME", home / ".codex")
    return {
        "claude-code": Place(
            folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            "mcpServers",
            claude / "skills" / NAME,
            cached if environ.get("CLAUDE_CONFIG_DIR") else f".claude/{cached}",
            claude / "settings.json",
        ),
        "codex": Place(codex / "config.toml", "mcp_servers", shared_skill, cached, codex / "hooks.json"),
        "gemini": Place(
            folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json", "mcpServers", shared_skill, f"extensions/{NAME}"
        ),
        "opencode": Place(opencode if opencode.exists() else opencode.with_suffix(".json"), "mcp", shared_skill),
        "cursor": Place(home / ".cursor/mcp.json", "mcpServers", shared_skill),
        "vscode": Place(apps / "Code/User/mcp.json", "servers", shared_skill),
        "claude-desktop": Place(apps / "Claude/claude_desktop_config.json", "mcpServers", None),
    }


def entry_for(client: str, argv: Sequence[str], passed: Sequence[str], fixed: Mapping[str, str], old: Entry) -> Entry:
    """`passed` names variables to let through, and `fixed` gives values. What a person set in `old` is kept."""
    entry = {**old, "command": argv[0], "args": list(argv[1:])}
    variables = dict(fixed)
    if reference := _REFERENCES.get(client):
        variables |= {name: reference % name for name in (*TOKENS, *passed)}
    if client in ("claude-code", "vscode"):
        entry["type"] = "stdio"
    elif client == "opencode":
        entry = {**old, "type": "local", "command": list(argv)}
    elif client == "codex":
        names = [*old.get("env_vars", ()), *TOKENS, *_SETTINGS, "CODEX_HOME", *passed]
        entry["env_vars"] = [name for position, name in enumerate(names) if name not in names[:position]]
        # Otherwise Codex gives a server one second to start, and then asks the model without its tools.
        entry.setdefault("required", True)
    if timeout := TIMEOUTS.get(client):
        # A timeout that a person has raised further stays.
        entry[timeout.key] = max(old.get(timeout.key, 0), round(RAISED_TIMEOUT * timeout.per_second))
        variables[WINDOW_VARIABLE] = show_duration(RAISED_WINDOW)
    if variables := variables | variables_of(client, old):
        entry["environment" if client == "opencode" else "env"] = variables
    return entry


@dataclass(frozen=True)
class Timeout:
    key: str
    per_second: int
    default_seconds: float


TIMEOUTS = {"codex": Timeout("tool_timeout_sec", 1, 300), "gemini": Timeout("timeout", 1000, 600)}


def variables_of(client: str, entry: Entry) -> dict[str, str]:
    return dict(entry.get("environment" if client == "opencode" else "env") or {})


def withheld(client: str, entry: Entry, names: Sequence[str]) -> list[str]:
    """Which of these secret variables would not reach the server."""
    if client not in ("codex", "claude-desktop", *_REFERENCES):
        return []
    return [name for name in names if name not in [*variables_of(client, entry), *entry.get("env_vars", ())]]
