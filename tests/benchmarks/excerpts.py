"""Measure log analysis on real failed builds: python -m tests.benchmarks.excerpts"""

import hashlib
import json
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

from fable_loop.admission.secrets import Secrets
from fable_loop.diagnosis.analysis import analyse

SHARED = Path(__file__).resolve().parents[3] / "shared"
LOGS = SHARED / "data" / "ci-logs"
SCORER = SHARED / "tools" / "score_excerpts.py"
BUDGET = 4000
RECALL_TARGETS = {"logchunks": 0.90, "logdx": 0.92, "cidiff": 0.85}
SPLITS = {"tuned": {False}, "held aside": {True}, "all": {False, True}}
EARLY_FAILURE = "FAILED tests/test_cart.py::test_total - assert 3 == 4"
MEASURE_PROCESS = """
import resource, sys
from fable_loop.diagnosis.analysis import analyse_stream
print(analyse_stream(sys.stdin.buffer).excerpt)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10))
"""


def is_held_aside(name):
    return hashlib.sha256(name.encode()).digest()[0] % 3 == 0


def splits(rows):
    return {name: [row for held, row in rows if held in wanted] for name, wanted in SPLITS.items()}


def report_recall(scorer):
    print(f"Recall of labelled lines in {BUDGET} characters (tail500 is not cut)")
    print("set        split       cases  analyse  stored   tail  tail500  target")
    for name, target in RECALL_TARGETS.items():
        rows = []
        for case in scorer.load_cases(LOGS / name / "cases.jsonl"):
            log = scorer.Log(case)
            # A loop analyses its log as stored: redacted, and so without colour.
            ours = [analyse(text, BUDGET).excerpt for text in (log.text, Secrets({}).redact(log.text))]
            excerpts = *ours, scorer.tail(log, BUDGET), scorer.tail500(log, 0)
            rows.append((is_held_aside(case.project), [scorer.recall(case.evidence, e) for e in excerpts]))
        for split, recalls in splits(rows).items():
            raw, stored, tail, tail500 = map(fmean, zip(*recalls, strict=True))
            figures = f"{raw:>8.3f} {stored:>7.3f} {tail:>6.3f} {tail500:>8.3f} {target:>7.2f}"
            print(f"{name:<10} {split:<11} {len(recalls):>5} {figures}")


def report_cause(scorer):
    print("\n`infrastructure` against veloren's `flaky` (targets: precision 0.95, recall 0.80)")
    rows = []
    for case in map(json.loads, (LOGS / "veloren" / "cases.jsonl").read_text(encoding="utf-8").splitlines()):
        log = scorer.read_bytes(LOGS / "veloren" / case["log"]).decode(errors="replace")
        rows.append((is_held_aside(case["id"]), (analyse(log).cause == "infrastructure", case["flaky"])))
    for split, pairs in splits(rows).items():
        right = pairs.count((True, True))
        said, flaky = map(sum, zip(*pairs, strict=True))
        print(
            f"{split:<11} precision {right / max(said, 1):.3f} ({right}/{said})"
            f"  recall {right / flaky:.3f} ({right}/{flaky})"
        )


def report_size():
    print("A whole process on a large input (targets: 3 s and 150 MB)")
    routine = "".join(f"2026-01-01T00:00:00.0000000Z built object {n} of module alpha\n" for n in range(1000))
    for name, filler, size in (("100 MB log", routine, 100_000_000), ("10 MB line", "x" * 1000, 10_000_000)):
        with tempfile.TemporaryFile() as log:
            log.write(f"{EARLY_FAILURE}\n".encode())
            log.writelines([filler.encode()] * (size // len(filler) + 1))
            log.seek(0)
            started = time.monotonic()
            output = subprocess.check_output([sys.executable, "-c", MEASURE_PROCESS], stdin=log, text=True)
            seconds = time.monotonic() - started
        found = "found" if EARLY_FAILURE in output else "missed"
        print(f"{name}: {seconds:.2f} s, {output.split()[-1]} MB, failure on the first line {found}")


def main():
    # First, because a child starts with its parent's peak memory on its account.
    report_size()
    if not (LOGS.is_dir() and SCORER.is_file()):
        print(f"\nRecall and cause skipped: no labelled logs and scorer in {SHARED}")
        return
    scorer = SimpleNamespace(**runpy.run_path(str(SCORER)))
    print()
    report_recall(scorer)
    report_cause(scorer)


if __name__ == "__main__":
    main()
