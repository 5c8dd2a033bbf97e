"""`fable-loop diagnose`."""

import sys
from contextlib import nullcontext
from typing import Annotated

from cyclopts import Parameter, validators

from fable_loop.api.diagnosis import diagnose_log
from fable_loop.core.errors import Refusal
from fable_loop.fronts.cli.common import AsJson, print_json


def diagnose(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)] = "-",
    /,
    *,
    max_chars: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1_000_000))] = 4000,
    as_json: AsJson = False,
) -> None:
    """Print the lines of a log that explain its failure.

    Parameters
    ----------
    file
        Any log file. By default, standard input.
    max_chars
        The most characters to print.
    """
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
            packet = diagnose_log(stream, max_chars)
    except OSError as error:
        raise Refusal(f"Cannot read {file}: {error.strerror}.") from None
    excerpt = packet["excerpt"]
    if as_json:
        print_json(packet)
    else:
        # With the newline, the output still fits the limit.
        print(excerpt, end="\n" if 0 < len(excerpt) < max_chars else "")
