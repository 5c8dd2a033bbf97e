"""What we know of each MCP client: how long a call may block, and how a variable gets through it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fable_loop.core.durations import HOUR, MINUTE, parse_duration
from fable_loop.core.errors import Refusal

WINDOW_VARIABLE = "FABLE_LOOP_WINDOW"
# Several clients cut a call at 60 s, whatever the progress.
SAFE_ANYWHERE = 50.0
# Our install files set these two together. The window outlasts the longest wait that a chat may run.
RAISED_WINDOW = 6 * HOUR + 5 * MINUTE
RAISED_TIMEOUT = RAISED_WINDOW + 5 * MINUTE
_REFERENCE = re.compile(r"\$\{?(?:env:)?(\w+)(?::-)?\}?")


@dataclass(frozen=True)
class Client:
    # As `fable-loop install` takes it.
    key: str
    # How the name that it gives the server begins, in lower case.
    announces: tuple[str, ...]
    window: float
    # `{name}` stands for the variable.
    withheld_hint: str
    # The window of a call that cannot be sent progress, where that is shorter.
    silent_window: float | None = None


_INHERITS = "passes on the environment that it was started in: export {name} there, and restart it."
_CLIENTS = (
    Client("claude-code", ("claude-code",), RAISED_WINDOW, f"Claude Code {_INHERITS}", silent_window=28 * MINUTE),
    Client(
        "codex",
        ("codex",),
        280,
        "Codex withholds {name} unless it is in env_vars under [mcp_servers.fable-loop] in its config.toml: "
        "run `fable-loop install codex --env {name}`, and restart it.",
    ),
    Client(
        "gemini",
        ("gemini-cli",),
        570,
        "Gemini CLI withholds {name} unless it is in this server's env in its settings.json: "
        "run `fable-loop install gemini --env {name}`, and restart it.",
    ),
    Client("opencode", ("opencode",), RAISED_WINDOW, f"opencode {_INHERITS}", silent_window=SAFE_ANYWHERE),
    Client(
        "cursor",
        ("cursor",),
        SAFE_ANYWHERE,
        "Cursor may withhold {name} unless it is in this server's env in its mcp.json: "
        "run `fable-loop install cursor --env {name}`, and restart it.",
    ),
    Client("vscode", ("visual studio code",), RAISED_WINDOW, f"VS Code {_INHERITS}"),
    Client(
        "claude-desktop",
        ("claude-ai",),
        SAFE_ANYWHERE,
        "Claude Desktop passes on none of your shell's variables, so name the source of {name} under [secrets].",
    ),
)
CLIENTS = {client.key: client for client in _CLIENTS}
UNKNOWN = Client(
    "unknown", (), SAFE_ANYWHERE, "If {name} is set, your MCP client withholds it: add it to this server's env there."
)


def client_named(announced: str) -> Client:
    return next((client for client in _CLIENTS if announced.strip().lower().startswith(client.announces)), UNKNOWN)


def unexpanded(environ: Mapping[str, str]) -> list[str]:
    """Variables that a client passed on as the reference in its config. One would be sent as if it were a token."""
    return [name for name, value in environ.items() if (found := _REFERENCE.fullmatch(value)) and found[1] == name]


def window_for(client: Client, environ: Mapping[str, str], configured: float | None, *, has_progress: bool) -> float:
    """The environment comes before config.toml, as it is set for one client and the file for all."""
    if override := window_in(environ) or configured:
        return override
    window = client.window if has_progress else client.silent_window or client.window
    if client.key != "claude-code":
        return window
    if "desktop" in environ.get("CLAUDE_CODE_ENTRYPOINT", ""):
        return SAFE_ANYWHERE
    milliseconds = environ.get("MCP_TOOL_TIMEOUT", "").strip()
    return min(window, 0.8 * int(milliseconds) / 1000 or window) if milliseconds.isdecimal() else window


def window_in(environ: Mapping[str, str]) -> float | None:
    if not (written := str(environ.get(WINDOW_VARIABLE, "")).strip()):
        return None
    try:
        seconds = parse_duration(written)
    except ValueError as error:
        raise Refusal(f"{WINDOW_VARIABLE}: {error}") from None
    if seconds <= 0:
        raise Refusal(f"{WINDOW_VARIABLE} must be longer than zero.")
    return seconds
