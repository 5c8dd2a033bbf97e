"""Verdicts on custom resources, beside the health that Argo CD's maintainers expect of them.

The cases are Argo CD's fixtures (Apache-2.0), as JSON lines with `id`, `object`, `health` and `popular`. They are not
in this repository: KUBERNETES_HEALTH_CASES names the file. The rules were written with the popular kinds and half of
the other kinds in view. The remaining kinds, chosen by a checksum of their names, were held out, but their two false
successes have since been read, and one led to the rule that an unknown condition's reason can tell of a fault.
"""

import json
import lzma
import os
import zlib
from pathlib import Path

from fable_loop.providers.kubernetes.objects import at, conditions, holds, is_stale
from fable_loop.providers.kubernetes.verdicts import judge_status
from tests.benchmarks.common import table

DEFAULT = Path(__file__).parents[3] / "shared/data/kubernetes-health/cases.jsonl.xz"
CASES = Path(os.environ.get("KUBERNETES_HEALTH_CASES", DEFAULT))


def read_cases():
    with lzma.open(CASES) as lines:
        return [json.loads(line) for line in lines]


def part_of(case):
    item = case["object"]
    name = f"{item.get('apiVersion', '').rpartition('/')[0]}/{item.get('kind')}"
    return "popular" if case["popular"] else "held out" if zlib.crc32(name.encode()) % 2 else "other"


def succeeds(item, condition=None):
    """After ten minutes of watching an object that does not change."""
    if at(item, "metadata", "deletionTimestamp") or is_stale(item):
        return False
    return judge_status({"apiVersion": "", "kind": "", **item}, condition, 600).classification == "success"


def ready_holds(item):
    """What `kubectl wait --for=condition=Ready` tests."""
    return bool(holds(item, "Ready"))


def succeeds_by_a_named_condition(item):
    return any(
        succeeds(item, name) for name in ("ready", "available", "synced", "accepted") if name in conditions(item)
    )


def score(cases, judge):
    """False successes, healthy objects that were recognised, and healthy objects."""
    healthy = [case for case in cases if case["health"] == "Healthy"]
    wrong = sum(judge(case["object"]) for case in cases if case["health"] != "Healthy")
    return wrong, sum(judge(case["object"]) for case in healthy), len(healthy)


def main():
    if not CASES.exists():
        print(f"Skipped: there is no {CASES}.")
        return
    cases = read_cases()
    judges = {"fable-loop": succeeds, "with a condition": succeeds_by_a_named_condition, "Ready=True": ready_holds}
    rows = []
    for part in ("popular", "other", "held out"):
        chosen = [case for case in cases if part_of(case) == part]
        rows += [(part, len(chosen), name, *score(chosen, judge)) for name, judge in judges.items()]
    table(("kinds", "cases", "judge", "false successes", "recognised", "of healthy"), rows)
