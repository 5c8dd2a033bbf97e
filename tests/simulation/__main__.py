"""Run many seeds: python -m tests.simulation --seeds 100000 --jobs 4"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from tests.simulation.scenario import simulate


def _outcome(seed):
    try:
        scenario = simulate(seed)
    except (Exception, SystemExit) as error:
        return seed, [(0, f"it crashed: {error!r}")], []
    return seed, scenario.broken, [loop.record["stop_reason"] for loop in scenario.loops]


def _explain(seed):
    scenario = simulate(seed)
    print("faults:", scenario.faults, "\nclock set:", scenario.machine.jumps)
    for loop in scenario.loops:
        print(f"\n{loop.given}\n{loop.text}")
        for each in loop.exchanges:
            reply = f"{each.status} {each.trouble or each.supports or ''} at {each.received}"
            print(f"  {each.sent:9.3f} poll {each.state.polls}, lease {each.fence}: {reply}")
    print(*scenario.broken, sep="\n")
    return bool(scenario.broken)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--explain", type=int, metavar="SEED", help="show all that happened under one seed")
    options = parser.parse_args()
    if options.explain is not None:
        return _explain(options.explain)
    seeds, began = range(options.first, options.first + options.seeds), time.monotonic()
    ran, failed, reasons = 0, 0, Counter()
    with ExitStack() as stack:
        pool = stack.enter_context(ProcessPoolExecutor(options.jobs)) if options.jobs > 1 else None
        for seed, broken, stops in pool.map(_outcome, seeds, chunksize=50) if pool else map(_outcome, seeds):
            ran, failed = ran + 1, failed + bool(broken)
            reasons.update(stops)
            for rule, how in dict.fromkeys(broken):
                print(f"seed {seed}: rule {rule}: {how}", flush=True)
            if ran % 1000 == 0 or ran == len(seeds):
                print(f"{ran} seeds, {failed} failed, {time.monotonic() - began:.0f}s", flush=True)
    print("stop reasons:", dict(reasons.most_common()))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
