"""Logs of real tools on small projects with planted faults. `python -m tests.benchmarks.real_tools` records them."""

import json
import lzma
from functools import cache
from pathlib import Path

RECORDED = Path(__file__).with_name("logs.json.xz")


@cache
def recorded():
    """By name: the tool, its log and exit status, and the labels of `projects.Project`."""
    return json.loads(lzma.decompress(RECORDED.read_bytes()))
