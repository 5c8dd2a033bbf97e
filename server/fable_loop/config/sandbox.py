"""The sandboxes in which agents' clients run shell commands: how to tell one, and what a person can allow in it."""

import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

# In the workspace, the one place that a sandboxed command can write and the MCP server can find.
WORKSPACE_STATE = ".fable-loop"


@dataclass(frozen=True)
class Sandbox:
    client: str
    # The setting that makes `{folder}` writable.
    allow_folder: str
    # What it does to connections, and the setting that changes that. Empty if it lets them through.
    network: str
    refuses_sockets: bool = False
    # Each command has a loopback of its own.
    hides_ports: bool = False
    # It wakes its agent when a command in its background ends.
    tells_of_endings: bool = False
    # On Linux each command has process ids of its own, and all that it started ends with it.
    kills_detached: bool = sys.platform == "linux"


def current_sandbox() -> Sandbox | None:
    if os.environ.get("SANDBOX_RUNTIME") == "1":
        return Sandbox(
            "Claude Code",
            'add "{folder}" to sandbox.filesystem.allowWrite in Claude Code\'s settings.json',
            "On Linux no other command reaches a server started in it, and a remote host must be in "
            "sandbox.network.allowedDomains in Claude Code's settings.json",
            hides_ports=sys.platform == "linux",
            tells_of_endings=True,
        )
    offline = os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED") == "1"
    if offline or os.environ.get("CODEX_SANDBOX") or _first_process() == "codex":
        setting = "under [sandbox_workspace_write] in Codex's config.toml"
        network = f"It refuses every connection and port unless network_access = true is set {setting}"
        return Sandbox(
            "Codex",
            f'add "{{folder}}" to writable_roots {setting}',
            network if offline else "",
            refuses_sockets=offline,
        )
    return None


def _first_process() -> str:
    with suppress(OSError):
        return Path("/proc/1/comm").read_text().strip()
    return ""


def is_writable(folder: Path) -> bool:
    """Or could be made."""
    return os.access(next(each for each in (folder, *folder.parents) if os.path.exists(each)), os.W_OK)


def workspace_state(cwd: Path) -> Path | None:
    """Made on first use, at the top of the workspace, and ignored by git. None if nothing here can be written."""
    shared = {Path(tempfile.gettempdir()), Path("/tmp"), Path("/private/tmp"), Path(cwd.anchor)}
    writable = list(takewhile(lambda folder: folder not in shared and is_writable(folder), (cwd, *cwd.parents)))
    top = writable[-1] if writable else cwd
    if top.parent in shared:
        # All of the temp folder is writable, so that does not show where the workspace begins.
        marked = [each for each in writable if any(os.path.exists(each / name) for name in (".git", WORKSPACE_STATE))]
        top = marked[-1] if marked else cwd
    try:
        (state := top / WORKSPACE_STATE).mkdir(mode=0o700, exist_ok=True)
        with suppress(FileExistsError), open(state / ".gitignore", "x") as ignore:
            ignore.write("*\n")
    except OSError:
        return None
    return state
