"""What the peers' adapters share."""

import os
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

from bench import losses
from bench.accuracy import Fit
from bench.job import Job
from bench.problem import FOLDS, Problem, column_moments

Options = dict[str, Any]
PathSolver = Callable[[Any, np.ndarray, np.ndarray | None], Fit]  # takes X, y and weights

MAX_ITERATIONS = 10**7  # so that the tolerance alone stops a solver
LEAF_SIZES = [32, 16, 64]


def ladder(loosest: int, tightest: int) -> list[float]:
    """Tolerances from 10^loosest to 10^tightest in half decades."""
    return [float(f"{10 ** (half / 2):.0e}") for half in range(2 * loosest, 2 * tightest - 1, -1)]


def lasso_ladders(loosest: int, tightest: int) -> dict[str, list[float]]:
    return dict.fromkeys(["path", "fit", "cv"], ladder(loosest, tightest))


def combinations(**choices: list[Any]) -> list[Options]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def blas_kernels() -> list[str]:
    """The kernels chosen by the BLAS libraries that this process has loaded."""
    return sorted({pool["architecture"] for pool in threadpool_info() if pool.get("architecture")})


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def cores(problem: Problem) -> int:
    return problem.threads or available_cores()


def thread_counts(problem: Problem) -> list[int]:
    return sorted({cores(problem), 1}, reverse=True)


def dtypes(problem: Problem) -> list[str]:
    """A peer may take float32 data as it is, or a float64 copy made for free."""
    return sorted({"float64", problem.X.dtype.name}, reverse=True)


def gram_choices(problem: Problem) -> list[bool]:
    """Whether to work from the Gram matrix, likeliest first. Both are tried where either could win."""
    n, p = problem.X.shape
    if not problem.is_squared_error:
        return [False]
    if problem.is_tall:
        return [True, False]
    return [False, True] if p <= 5 * n and not problem.is_sparse else [False]


def storage(options: Options) -> tuple[str, str]:
    return options.get("order", "F"), options.get("dtype", "float64")


@cache
def arrange(problem: Problem, order: str, dtype: str) -> Any:
    """X by rows ("C") or by columns ("F"), dense or sparse."""
    if problem.is_sparse:
        return problem.X.asformat("csr" if order == "C" else "csc").astype(dtype, copy=False)
    return np.asarray(problem.X, dtype=dtype, order=order)


def with_intercept(solve: Callable[..., np.ndarray], standardize: bool) -> PathSolver:
    """Give an intercept, weights and standardization to a solver that has none of them.

    `solve(X, y)` has the alphas on its last axis, and any tasks on its first. Sparse X is not centred: `solve` is told
    its means.
    """

    def solver(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Fit:
        share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        share = share.astype(X.dtype, copy=False)
        mean, level = share @ X, share @ y
        y = (y - level).astype(X.dtype, copy=False)
        if sparse.issparse(X):
            coefs = solve(X, y, X_offset=mean, X_scale=np.ones_like(mean)).T
            return Fit(level - coefs @ mean, coefs)
        X = X - mean
        if standardize:
            deviation = column_moments(X, weights)[1]
            X /= deviation
        if weights is not None:
            root = np.sqrt(share * len(y))
            X *= root[:, None]
            y *= root
        coefs = np.moveaxis(solve(X, y), -1, 0)
        coefs = coefs / deviation if standardize else coefs
        return Fit(level - coefs @ mean, coefs.reshape(-1, len(mean)))

    return solver


def path_job(problem: Problem, X: Any, solver: PathSolver) -> Job:
    """One path, or for cross-validation one on each fold and one on all rows."""
    y, weights = problem.y, problem.weights

    def cross_validate() -> Fit:
        for held in np.array_split(np.arange(len(y)), FOLDS):
            kept = np.delete(np.arange(len(y)), held)
            training = X[kept] if problem.is_sparse else X.T.take(kept, axis=1).T  # stays in column order
            fit = solver(training, y[kept], None if weights is None else weights[kept])
            losses.deviances(problem.family, y[held], np.asarray(fit.intercepts + X[held] @ fit.coefs.T)).mean(axis=0)
        return solver(X, y, weights)

    return Job(cross_validate if problem.task == "cv" else lambda: solver(X, y, weights))


def neighbours_job(problem: Problem, X: np.ndarray, build: Callable[[], Any], query: Callable[..., Any]) -> Job:
    """`query(index, queries, k or the radius)` returns distances and then indices."""
    queries = problem.queries.astype(X.dtype)
    return Job(lambda index: query(index, queries, problem.radius or problem.k), lambda found: found[1], build)
