"""The long run: `python -m tests.stress COUNT [FIRST_SEED] [CHECK ...]` gives each check that many problems."""

import faulthandler
import sys
import time
import traceback

from tests.stress.checks import CHECKS, run

HANG_SECONDS = 60

count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
failed = False
for check in (check for check in CHECKS if check.__name__ in (sys.argv[3:] or [check.__name__])):
    warned, failures, slowest = [], [], (0.0, 0)
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        start = time.perf_counter()
        try:
            warned += [seed] * run(check, seed)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            failures.append(f"  seed {seed}: {error!r} at {place.name}:{place.lineno}")
        slowest = max(slowest, (time.perf_counter() - start, seed))
    print(f"{check.__name__}: {len(failures)} failed, {len(warned)} warned {warned[:8]}")
    print(f"  slowest: {slowest[0]:.2f} s at seed {slowest[1]}")
    print(*failures[:10], sep="\n", end="\n" * bool(failures), flush=True)
    failed |= bool(failures)
sys.exit(failed)
