"""What the benchmarks share."""

import math
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.fakes.job import FakeJob


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="fable-bench-") as folder:
        yield Path(folder)


def job_at(url, timeout, **parts):
    return FakeJob(url).definition(timeout, **parts)


async def milliseconds(awaitable):
    """How long it took, and its result."""
    began = time.perf_counter()
    result = await awaitable
    return 1000 * (time.perf_counter() - began), result


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def table(headings, rows):
    lines = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip(), flush=True)


def against(figure, most, unit=""):
    """A figure beside the most that its target allows."""
    shown = f"{figure:.2f}" if isinstance(figure, float) and figure < 10 else f"{figure:,.0f}"
    return f"{shown}{unit} ({'target' if figure <= most else 'MISSES'} {most:,g})"
