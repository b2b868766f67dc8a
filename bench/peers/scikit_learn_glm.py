"""scikit-learn's single Poisson, Gamma, Tweedie and quantile fits, with each of their solvers."""

from typing import Any

import sklearn
from sklearn.linear_model import GammaRegressor, PoissonRegressor, QuantileRegressor, TweedieRegressor

from bench.accuracy import Fit
from bench.job import Job
from bench.losses import POWERS, QUANTILE
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

TOLERANCES = common.lasso_ladders(-1, -9)


def version() -> str:
    return sklearn.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.family == "quantile":
        return common.combinations(solver=["highs-ipm", "highs-ds"])
    threads = common.thread_counts(problem)
    return common.combinations(solver=["newton-cholesky", "lbfgs"], order=["C", "F"], blas_threads=threads)


def job(problem: Problem, X: Any, tol: float | None, options: Options) -> Job:
    settings = {"alpha": problem.alphas[0], "solver": options["solver"]}
    if problem.family == "quantile":
        model = QuantileRegressor(quantile=QUANTILE, **settings)
    else:
        settings |= {"tol": tol, "max_iter": common.MAX_ITERATIONS}
        special = {"poisson": PoissonRegressor, "gamma": GammaRegressor}.get(problem.family)
        model = special(**settings) if special else TweedieRegressor(power=POWERS[problem.family], **settings)
    return Job(lambda: model.fit(X, problem.y, problem.weights), Fit.of)
