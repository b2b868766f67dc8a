"""celer, through `celer_path`: its cross-validation classes fail under current scikit-learn."""

from typing import Any

import celer
import numpy as np

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

TOLERANCES = common.lasso_ladders(-1, -9)


def version() -> str:
    return celer.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.y.ndim == 2:
        return []
    threads = common.thread_counts(problem) if problem.is_tall else [1]  # BLAS threads only long columns
    return common.combinations(dtype=common.dtypes(problem), prune=[True, False], blas_threads=threads)


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    settings = {"l1_ratio": problem.l1_ratio, "tol": tol, "prune": options["prune"], "max_iter": 200}

    def solve(X: Any, y: np.ndarray, **centring: np.ndarray) -> np.ndarray:
        return celer.celer_path(X, y, "lasso", alphas=problem.alphas.astype(X.dtype), **settings, **centring)[1]

    return common.path_job(problem, X, common.with_intercept(solve, problem.standardize))
