"""What the subcommands share."""

import json
import shlex
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Parameter

if TYPE_CHECKING:
    from fable_loop.api.service import Service

T = TypeVar("T")
AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON and nothing else.")]
Idempotent = Annotated[bool, Parameter(help="Your word that the probe is safe to repeat: the grant for this run.")]
_SUBCOMMANDS = {
    "run_loop": "run",
    "read_log": "log",
    "create_monitor": "monitor",
    "cancel_loop": "cancel",
    "wait_for_pr": "pr",
}


def with_service(work: Callable[["Service"], Awaitable[T]]) -> T:
    """A signal only detaches: the loop keeps its deadline, and `fable-loop run ID` resumes it."""
    import anyio

    from fable_loop.api.overview import revive
    from fable_loop.api.wiring import open_service
    from fable_loop.fronts.signals import Interrupted, until_signal

    async def opened() -> T:
        async with open_service() as service:
            return await work(service)

    revive()
    try:
        return anyio.run(until_signal, opened())
    except Interrupted as interrupted:
        sys.exit(128 + interrupted.number)


def command_line(tool: str, arguments: dict[str, Any]) -> str:
    """A tool call as the command that does the same."""
    flags = [word for name, value in arguments.items() if name != "loop_id" for word in (f"--{name}", str(value))]
    subject = [arguments["loop_id"]] if "loop_id" in arguments else []
    return f"`{shlex.join(['fable-loop', _SUBCOMMANDS[tool], *subject, *flags])}`"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
