"""`fable-loop diagnose`."""

import os
import sys
from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter, validators

from fable_loop.admission.secrets import Secrets
from fable_loop.diagnosis.analysis import analyse_stream
from fable_loop.errors import Refusal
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
            found = analyse_stream(stream, max_chars)
    except OSError as error:
        raise Refusal(f"Cannot read {file}: {error.strerror}.") from None
    redact = Secrets(os.environ).redact
    packet = {
        name: redact(value) if isinstance(value, str) else list(map(redact, value))
        for name, value in asdict(found).items()
    }
    excerpt = packet["excerpt"] = packet["excerpt"][:max_chars]
    if as_json:
        print_json(packet)
    else:
        # With the newline, the output still fits the limit.
        print(excerpt, end="\n" if 0 < len(excerpt) < max_chars else "")
