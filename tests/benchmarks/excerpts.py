"""Measure log analysis on real failed builds: python -m tests.benchmarks.excerpts"""

import hashlib
import json
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from unittest.mock import patch

from fable_loop.diagnosis.analysis import analyse
from fable_loop.diagnosis.lines import strip_escapes
from fable_loop.diagnosis.severity import Severity
from tests.benchmarks.real_tools import recorded

SHARED = Path(__file__).resolve().parents[3] / "shared"
LOGS = SHARED / "data" / "ci-logs"
SCORER = SHARED / "tools" / "score_excerpts.py"
LABELLED = ("logchunks", "logdx", "cidiff")
BUDGET = 4000
SPLITS = {"tuned": {False}, "held aside": {True}, "all": {False, True}}
EARLY_FAILURE = "FAILED tests/test_cart.py::test_total - assert 3 == 4"
MEASURE_PROCESS = """
import resource, sys, time
from fable_loop.diagnosis.analysis import analyse_stream
print(analyse_stream(sys.stdin.buffer).excerpt)
print(time.process_time())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10))
"""


def is_held_aside(name):
    return hashlib.sha256(name.encode()).digest()[0] % 3 == 0


def splits(rows):
    return {name: [row for held, row in rows if held in wanted] for name, wanted in SPLITS.items()}


def labelled(scorer, name):
    for case in scorer.load_cases(LOGS / name / "cases.jsonl"):
        log = scorer.Log(case)
        texts = analyse(log.text, BUDGET).excerpt, scorer.tail(log, BUDGET), scorer.tail500(log, 0)
        yield case.project, [scorer.recall(case.evidence, text) for text in texts]


def planted():
    for case in recorded().values():
        if case["ran"]:
            plain = strip_escapes(case["log"])
            texts = analyse(case["log"], BUDGET).excerpt, plain[-BUDGET:], "\n".join(plain.splitlines()[-500:])
            yield case["tool"], [fmean(mark in text for mark in case["fault"]) for text in texts]


def report_recall(name, cases):
    for split, rows in splits([(is_held_aside(case[0]), case) for case in cases]).items():
        ours, tail, tail500 = map(fmean, zip(*(recalls for _, recalls in rows), strict=True))
        print(f"{name:<10} {split:<11} {len(rows):>4} logs: ours {ours:.3f}, tail {tail:.3f}, 500 lines {tail500:.3f}")
        if split == "held aside":
            by_project = {project: fmean(row[0] for of, row in rows if of == project) for project, _ in rows}
            ranked = sorted(by_project, key=by_project.get)
            print("    by project, worst first:", ", ".join(f"{p} {by_project[p]:.2f}" for p in ranked))


def four_words(text):
    if re.search("(?i)error|fail|exception|fatal", text[:400]):
        return Severity.ERROR
    return Severity.PLAIN


def report_unknown_wording(scorer):
    """The wording rules were written with every project at hand, so measure without them too."""
    for title, severity in (("four words", four_words), ("no words", lambda _: Severity.PLAIN)):
        for name in LABELLED:
            with patch("fable_loop.diagnosis.analysis.severity", severity):
                recall = fmean(recalls[0] for _, recalls in labelled(scorer, name))
            print(f"{name:<10} all, with {title} for the wording rules: {recall:.3f}")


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
    real = "".join(case["log"] for case in recorded().values())
    for name, filler, size in (
        ("100 MB of routine lines", routine, 100_000_000),
        ("100 MB of real tools' errors", real, 100_000_000),
        ("10 MB line", "x" * 1000, 10_000_000),
    ):
        with tempfile.TemporaryFile() as log:
            log.write(f"{EARLY_FAILURE}\n".encode())
            log.writelines([filler.encode()] * (size // len(filler) + 1))
            log.seek(0)
            output = subprocess.check_output([sys.executable, "-c", MEASURE_PROCESS], stdin=log, text=True)
        seconds, megabytes = output.split()[-2:]
        found = "found" if EARLY_FAILURE in output else "missed"
        print(f"{name}: {float(seconds):.2f} CPU-s, {megabytes} MB, failure on the first line {found}")


def main():
    # First, because a child starts with its parent's peak memory on its account.
    report_size()
    print(f"\nRecall in {BUDGET} characters (targets on unseen projects: logchunks 0.90, logdx 0.92)")
    report_recall("real tools", planted())
    if not (LOGS.is_dir() and SCORER.is_file()):
        print(f"The rest is skipped: no labelled logs and scorer in {SHARED}")
        return
    scorer = SimpleNamespace(**runpy.run_path(str(SCORER)))
    for name in LABELLED:
        report_recall(name, labelled(scorer, name))
    report_unknown_wording(scorer)
    report_cause(scorer)


if __name__ == "__main__":
    main()
