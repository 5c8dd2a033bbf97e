"""Measure fable-loop beside its peers: python -m tests.benchmarks [NAME ...]

All load goes to loopback targets that the benchmarks start themselves.
"""

import argparse
import importlib
import os
import platform
from importlib.metadata import version

NAMES = (
    "excerpts",
    "pacing",
    "ci",
    "pull_request",
    "webhooks",
    "cpu",
    "scale",
    "team",
    "startup",
    "big_store",
    "idle_worker",
    "local_events",
    "local_work",
    "gh",
    "kubernetes_health",
)
LIBRARIES = ("fable-loop", "mcp", "httpx2", "apsw", "tenacity", "httpx")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all by default")
    names = [name.lower().replace("-", "_") for name in parser.parse_args().names] or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"no benchmark is named {', '.join(unknown)}; there are {', '.join(NAMES)}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    for name in names:
        print(f"\n== {name}", flush=True)
        importlib.import_module(f"{__package__}.{name}").main()


if __name__ == "__main__":
    main()
