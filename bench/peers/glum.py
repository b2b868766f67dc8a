"""glum, for the losses other than squared error."""

from typing import Any

import glum
import numpy as np

from bench.accuracy import Fit
from bench.job import Job
from bench.losses import POWERS
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

TOLERANCES = common.lasso_ladders(-2, -10)
MOST_COLUMNS_TO_FACTOR = 5000  # its Newton solvers keep the whole Hessian


def version() -> str:
    return glum.__version__


def variants(problem: Problem) -> list[Options]:
    solvers = ["irls-cd"] if problem.l1_ratio > 0 else ["irls-ls", "lbfgs"]
    if problem.X.shape[1] > MOST_COLUMNS_TO_FACTOR:
        solvers = solvers[1:]
    return common.combinations(solver=solvers, order=["F", "C"])


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    is_path = len(problem.alphas) > 1

    def solve(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Fit:
        model = glum.GeneralizedLinearRegressor(
            family=glum.TweedieDistribution(POWERS["tweedie"]) if problem.family == "tweedie" else problem.family,
            alpha=problem.alphas if is_path else problem.alphas[0],
            alpha_search=is_path,
            l1_ratio=problem.l1_ratio,
            scale_predictors=problem.standardize,
            solver=options["solver"],
            gradient_tol=tol,
            max_iter=10_000,
        ).fit(X, y, sample_weight=weights)
        return Fit(model.intercept_path_, model.coef_path_) if is_path else Fit.of(model)

    return common.path_job(problem, X, solve)
