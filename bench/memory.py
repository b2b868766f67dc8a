"""`python -m bench.memory`: shrinkfast's peak memory beyond its inputs and outputs. Linux only."""

import multiprocessing
import pickle
import sys
import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from bench import cases, ours
from bench.problem import Problem

LARGEST = [
    "path-1000x50000-ar0.6",
    "path-10000x1000-ar0.9",
    "path-100000x100-rho0.5",
    "cv-50000x200-rho0.5",
    "cv-200x10000-rho0.4",
    "logistic-path-50000x100-rho0.5",
    "logistic-path-5000x500-ar0.8",
    "logistic-path-adult",
    "logistic-path-200000x20-ar0.3",
    "logistic-fit-100000x100-rho0.5-default",
    "poisson-path-50000x100-rho0.5",
    "cox-path-10000x100-rho0.5",
    "ridge-100000x100-rho0.5",
    "ridgecv-20000x300-rho0.5",
    "ridgecv-500x10000-rho0.5",
]


def extra_bytes(folder: Path) -> int:
    """How far one call raises the peak resident size, less the stored size of its result."""
    problem = Problem.load(folder)
    corner = replace(problem, X=problem.X[:100, :20].copy(), y=problem.y[:100])
    # Loaded modules are not working memory.
    import_module("scipy.linalg")
    ours.job(corner, corner.X).run()
    job = ours.job(problem, problem.X)
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before = _peak_resident()
    result = job.run()[-1]
    return max(_peak_resident() - before - len(pickle.dumps(result)), 0)


def _peak_resident() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def main(patterns: list[str]) -> None:
    print("| case | X, MB | extra, MB | share of X |\n| --- | ---: | ---: | ---: |")
    for name in LARGEST:
        if patterns and not any(pattern in name for pattern in patterns):
            continue
        problem = cases.CASES[name].problem()
        # A new process has no freed memory to reuse unseen.
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            problem.save(Path(folder))
            extra = pool.apply(extra_bytes, [Path(folder)])
        size = problem.X.nbytes
        print(f"| `{name}` | {size / 1e6:.0f} | {extra / 1e6:.1f} | {extra / size:.0%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
