"""adelie, which runs in its own environment because it pins NumPy below 2."""

from typing import Any

import adelie
import numpy as np

from bench.accuracy import Fit
from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem, column_moments

TOLERANCES = common.lasso_ladders(-3, -14)


def version() -> str:
    return adelie.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.fits_targets_apart:
        return []
    threads = common.thread_counts(problem)[::-1]
    if not problem.is_squared_error:
        return common.combinations(gram=[False], irls_over_tol=[1, 100], n_threads=threads)
    gram = common.gram_choices(problem) if problem.n_predictors == 1 else [False]
    return common.combinations(dtype=common.dtypes(problem), gram=gram, n_threads=threads)


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    settings = {
        "alpha": problem.l1_ratio,
        "lmda_path": problem.alphas / problem.n_predictors**1.5,
        "tol": tol,
        "max_iters": common.MAX_ITERATIONS,
        "n_threads": options["n_threads"],
        "early_exit": False,
        "progress_bar": False,
    }
    if problem.penalty == "group":
        settings["groups"] = np.unique(problem.groups, return_index=True)[1]
    if not problem.is_squared_error:
        settings |= {"irls_tol": options["irls_over_tol"] * tol, "irls_max_iters": common.MAX_ITERATIONS}

    def from_gram(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        gram = (X.T @ X).T / len(y)  # the transpose is in the column order that adelie prefers
        return adelie.gaussian_cov(gram, y @ X / len(y), rdev_tol=0, **settings).betas.toarray().T

    def from_columns(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Fit:
        if problem.standardize:
            deviation = column_moments(X, weights)[1]
            X = X / deviation
        if problem.is_sparse:
            X = adelie.matrix.sparse(X, n_threads=options["n_threads"])
        share = None if weights is None else weights / weights.sum()
        if problem.family == "cox":
            loss = adelie.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy(), weights=share, tie_method="breslow")
        elif problem.family == "multinomial":
            loss = adelie.glm.multinomial(np.eye(problem.n_predictors)[y.astype(int)], weights=share)
        else:
            loss = getattr(adelie.glm, "multigaussian" if y.ndim == 2 else problem.family)(
                y, weights=share, dtype=dtype
            )
        state = adelie.grpnet(X, loss, **settings)
        if problem.n_predictors > 1:  # its coefficients are by column, and then by predictor
            p, order = X.shape[1], np.arange(state.betas.shape[1]).reshape(-1, problem.n_predictors).T.ravel()
            return Fit(state.intercepts, state.betas[:, order].reshape(-1, p))
        coefs = state.betas.multiply(1 / deviation) if problem.standardize else state.betas
        return Fit(state.intercepts, coefs)

    dtype = X.dtype.type
    solver = common.with_intercept(from_gram, problem.standardize) if options["gram"] else from_columns
    return common.path_job(problem, X, solver)
