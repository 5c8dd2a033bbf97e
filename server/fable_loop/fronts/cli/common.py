"""What the subcommands share."""

import json
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Parameter

if TYPE_CHECKING:
    from fable_loop.api.service import Service

T = TypeVar("T")
AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON and nothing else.")]
Idempotent = Annotated[bool, Parameter(help="Your word that the probe is safe to repeat: the grant for this run.")]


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


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_as(as_json: bool, value: T, in_words: Callable[[T], str]) -> None:
    if as_json:
        print_json(value)
    else:
        print(in_words(value))
