"""A tool call, written the way that a front's user would make it."""

import json
import shlex
from collections.abc import Callable
from typing import Any

CallStyle = Callable[[str, dict[str, Any]], str]
_SUBCOMMANDS = {
    "run_loop": "run",
    "read_log": "log",
    "create_monitor": "monitor",
    "cancel_loop": "cancel",
    "wait_for_pr": "pr",
}


def tool_call(tool: str, arguments: dict[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments)}"


def command_for(tool: str, arguments: dict[str, Any]) -> str:
    flags = [word for name, value in arguments.items() if name != "loop_id" for word in (f"--{name}", str(value))]
    subject = [arguments["loop_id"]] if "loop_id" in arguments else []
    return shlex.join(["fable-loop", _SUBCOMMANDS[tool], *subject, *flags])


def command_line(tool: str, arguments: dict[str, Any]) -> str:
    """Inside a sentence."""
    return f"`{command_for(tool, arguments)}`"
