"""scikit-learn's logistic regression, with each of its solvers. A path is one warm fit after another."""

from typing import Any

import numpy as np
import sklearn
from sklearn.linear_model import LogisticRegression

from bench.accuracy import Fit
from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

TOLERANCES = common.lasso_ladders(-1, -9)
MOST_COLUMNS_TO_FACTOR = 3000
INTERCEPT_SCALING = 100  # liblinear penalizes the intercept, less the larger this is


def version() -> str:
    return sklearn.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.standardize:
        return []
    if problem.l1_ratio > 0:
        return common.combinations(solver=["liblinear", "saga"] if problem.l1_ratio == 1 else ["saga"], order=["C"])
    size = problem.X.shape[1] * problem.n_predictors
    solvers = ["newton-cholesky"] * (size <= MOST_COLUMNS_TO_FACTOR) + ["newton-cg", "lbfgs", "liblinear"]
    solvers = solvers[:-1] if problem.n_predictors > 1 else solvers
    return common.combinations(solver=solvers, order=["C", "F"], blas_threads=common.thread_counts(problem))


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    def solve(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Fit:
        model = LogisticRegression(
            l1_ratio=problem.l1_ratio,
            solver=options["solver"],
            tol=tol,
            max_iter=common.MAX_ITERATIONS,
            intercept_scaling=INTERCEPT_SCALING,
            warm_start=True,
        )
        total, intercepts, coefs = len(y) if weights is None else weights.sum(), [], []
        for alpha in problem.alphas:
            model.set_params(C=1 / (alpha * total)).fit(X, y, weights)
            intercepts.append(model.intercept_.copy())
            coefs.append(model.coef_.copy())
        return Fit(np.concatenate(intercepts), np.concatenate(coefs))

    return common.path_job(problem, X, solve)
