"""The work that no solver can avoid, and the machine's peak rates for it."""

from time import perf_counter

import numpy as np

from bench.problem import Problem


def unavoidable_work(problem: Problem) -> tuple[float, float]:
    """The floating-point operations of the Gram product, if one is needed, and the bytes to be read."""
    X, task = problem.X, problem.task
    size = X.data.nbytes + X.indices.nbytes if problem.is_sparse else X.nbytes
    if task == "knn":
        return 0, size + problem.queries.nbytes
    if task == "predict":
        return 0, size
    short, long = sorted(X.shape)
    gram = long * short**2  # one triangle
    if task == "ridge_cv" and problem.is_tall:
        return 3 * gram, 2 * size  # the leverages need X times the eigenvectors too
    if task in ("ridge", "ridge_cv") and not problem.is_sparse:
        return gram, size if problem.is_tall else 2 * size
    if problem.is_tall:
        return 0 if task == "fit" else gram, size
    return 0, 2 * size  # one pass finds the candidates, another certifies the answer


def peak_rates() -> dict[str, float]:
    """Floating-point operations a second in `dgemm`, and bytes a second read from main memory."""
    square, long = np.ones((2000, 2000)), np.ones(50_000_000)
    return {
        "flops": 2 * len(square) ** 3 / _fastest_product(square, square.copy()),
        "bytes": long.nbytes / _fastest_product(long, long),
    }


def _fastest_product(a: np.ndarray, b: np.ndarray) -> float:
    times = []
    for _ in range(6):
        start = perf_counter()
        a @ b
        times.append(perf_counter() - start)
    return min(times)
