"""The long run, on all cores: `python -m tests.stress COUNT` gives each check that many problems."""

import argparse
import collections
import os
import signal
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy is loaded

from tests.stress.checks import CHECKS, run
from tests.stress.problems import MID_SIZE

SECONDS, MID_SIZE_SECONDS = 15, 40  # for one problem and its truth


def attempt(check, seed):
    """Whether it warned, any failure, and the seconds taken."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(SECONDS if seed < MID_SIZE else MID_SIZE_SECONDS)
    start, warned, failure = time.perf_counter(), False, None
    try:
        warned = run(check, seed)
    except (Exception, KeyboardInterrupt) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        what = "out of time" if isinstance(error, KeyboardInterrupt) else f"{error!r:.200}"
        failure = f"{what} at {place.name}:{place.lineno}"
    signal.alarm(0)
    return warned, failure, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("checks", nargs="*", help="names; by default all")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--mid-size", action="store_true", help="problems of up to 30,000 rows or 12,000 columns")
    options = parser.parse_args()
    first = options.first + MID_SIZE * options.mid_size
    seeds, totals = range(first, first + options.count), collections.Counter()
    checks = [check for check in CHECKS if check.__name__ in (options.checks or [check.__name__])]
    with ProcessPoolExecutor() as pool:
        chunk = 1 if options.mid_size else 20
        runs = [pool.map(attempt, [check] * len(seeds), seeds, chunksize=chunk) for check in checks]
        for check, outcomes in zip(checks, runs, strict=True):
            warnings, failures, times = (dict(zip(seeds, each, strict=True)) for each in zip(*outcomes, strict=True))
            warned, failed = list(filter(warnings.get, seeds)), list(filter(failures.get, seeds))
            slowest = max(seeds, key=times.get)
            print(f"{check.__name__}: {len(failed)} failed, {len(warned)} warned {warned[:8]}")
            print(f"  {sum(times.values()):.0f} s in all, and {times[slowest]:.1f} s for seed {slowest}", flush=True)
            for seed in failed:
                print(f"  seed {seed}: {failures[seed]}", flush=True)
            totals.update(problems=len(seeds), failed=len(failed), warned=len(warned))
    print(dict(totals))
    sys.exit(totals["failed"] > 0)


if __name__ == "__main__":
    main()
