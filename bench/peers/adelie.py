"""adelie, which runs in its own environment because it pins NumPy below 2."""

from typing import Any

import adelie
import numpy as np

from bench.accuracy import Fit
from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem, column_moments

TOLERANCES = common.lasso_ladders(-5, -14)


def version() -> str:
    return adelie.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.y.ndim == 2:
        return []
    threads = common.thread_counts(problem)[::-1]
    return common.combinations(dtype=common.dtypes(problem), n_threads=threads)


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    threads = options["n_threads"]

    def solver(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Fit:
        if problem.standardize:
            deviation = column_moments(X, weights)[1]
            X = X / deviation
        share = None if weights is None else weights / weights.sum()
        state = adelie.grpnet(
            adelie.matrix.sparse(X, n_threads=threads) if problem.is_sparse else X,
            adelie.glm.gaussian(y.astype(X.dtype, copy=False), weights=share),
            alpha=problem.l1_ratio,
            lmda_path=problem.alphas,
            tol=tol,
            max_iters=common.MAX_ITERATIONS,
            n_threads=threads,
            early_exit=False,
            progress_bar=False,
        )
        return Fit(
            state.intercepts, state.betas.multiply(1 / deviation) if problem.standardize else state.betas
        )

    return common.path_job(problem, X, solver)
