"""Waiting on a loop from the command line, and showing its result."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.stops import EXIT_CODES
from fable_loop.core.text import count
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import print_json, with_service
from fable_loop.fronts.cli.sandbox import explain_network
from fable_loop.render import result as text
from fable_loop.render.calls import command_line

if TYPE_CHECKING:
    from fable_loop.api.service import Service

_COLOURS = {"success": "green", "failure": "red", "error": "red"}


def define_and_wait(definition: dict[str, Any], as_json: bool, idempotent: bool = False) -> int:
    return wait_on(lambda service: service.define(definition, service.asker(vouched=idempotent)), as_json)


def wait_on(
    define: Callable[["Service"], Awaitable[str]], as_json: bool, window: float | None = None, *, is_read: bool = True
) -> int:
    """Without `is_read`, the agent may never see what this prints, so the ending stays news."""
    from fable_loop.api.service import NeedsGrant, TooLongForChat

    async def work(service: "Service") -> dict[str, Any]:
        import anyio

        loop_id = await define(service)
        try:
            with waking.waiting_on(service, loop_id) if is_read else nullcontext():
                await _run(service, loop_id, window)
        except anyio.get_cancelled_exc_class():
            again = command_line("run_loop", {"loop_id": loop_id})
            print(f"Interrupted, with no verdict. {again} resumes under the same deadline.", file=sys.stderr)
            raise
        return waking.expect_loop(service.record(loop_id, page=None if as_json else 1))

    try:
        return show(with_service(work), as_json)
    except NeedsGrant as needed:
        raise Refusal(f"{needed}\nOr add --idempotent, if it is safe to repeat, for this run alone.") from None
    except TooLongForChat as long:
        raise Refusal(f"{long.reason} {command_line('create_monitor', long.arguments)}") from None


async def _run(service: "Service", loop_id: str, window: float | None) -> dict[str, Any]:
    if not sys.stderr.isatty():
        return await service.run(loop_id, window)

    from rich.console import Console
    from rich.text import Text

    from fable_loop.api.watching import watch

    with Console(stderr=True).status(loop_id) as status:

        async def report(line: str) -> None:
            status.update(Text(line))

        return await watch(service, loop_id, window, _status_line, report, repeat_after=1)


def _status_line(record: dict[str, Any]) -> str:
    parts = [text.progress(record), record.get("progress", ""), count(record["polls"], "poll")]
    if record["transient_error_count"]:
        parts.append(count(record["transient_error_count"], "transient error"))
    if "eta_seconds" in record:
        parts.append(f"about {show_duration(record['eta_seconds'])} to go")
    timeout = show_duration(record["definition"]["budget"]["timeout"])
    return " · ".join(filter(None, [*parts, f"{show_duration(round(record['elapsed_seconds']))} of {timeout}"]))


def show(record: dict[str, Any], as_json: bool, words: str = "") -> int:
    """Print a record, or the result in words, and return its exit code."""
    words = words or text.result(record, command_line)
    if as_json:
        print_json(record)
    elif sys.stdout.isatty():
        from rich.console import Console

        headline, _, rest = words.partition("\n")
        style = f"bold {_COLOURS.get(record['outcome'], 'yellow')}"
        Console(soft_wrap=True).print(headline, style=style, markup=False, highlight=False)
        print(rest)
    else:
        print(words)
    explain_network(record)
    return EXIT_CODES[record["outcome"]]
