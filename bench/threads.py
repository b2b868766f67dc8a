"""`python -m bench.threads [COUNT ...]`: our time at each `n_jobs`, in milliseconds, and the gain of the last."""

import dataclasses
import sys
import time

from bench import ours
from bench.cases import CASES

NAMES = [
    "path-100000x100-rho0.5",
    "path-10000x1000-ar0.9",
    "path-2000x2000-ar0.5",
    "path-200x20000",
    "path-1000x50000-ar0.6",
    "path-sparse-10000x50000",
    "fit-1000x20000-ar0.5",
    "fit-sparse-10000x50000",
    "cv-50000x200-rho0.5",
    "cv-200x10000-rho0.4",
    "cv-100x30-rho0.6",
    "lars-200x10000-rho0.4",
    "logistic-path-50000x100-rho0.5",
    "logistic-path-200x20000-rho0.4",
    "group-path-300x20000-ar0.5",
    "multitask-path-300x8000-ar0.7-targets20",
    "knn-100000x8",
]
REPEATS = 5


def main(counts: list[int]) -> None:
    print("| case |", *(f"{count} |" for count in counts), "gain |")
    for name in NAMES:
        problem, best = CASES[name].problem(), dict.fromkeys(counts, float("inf"))
        time.sleep(0.3)  # BLAS threads spin after making the data
        for count in counts * REPEATS:
            job = ours.job(dataclasses.replace(problem, threads=count), problem.X)
            best[count] = min(best[count], 1e3 * job.run()[0])
        gain = best[counts[0]] / best[counts[-1]]
        print(f"| `{name}` |", *(f"{each:.1f} |" for each in best.values()), f"{gain:.1f}x |", flush=True)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [1, 2, 4, 8, 16])
