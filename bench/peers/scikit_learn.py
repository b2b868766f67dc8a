"""scikit-learn's linear models."""

from typing import Any

import numpy as np
import sklearn
from sklearn import linear_model

from bench.accuracy import CHECKED_ROWS, Fit
from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import FOLDS, PREDICT_TRAINING_ROWS, Problem

TOLERANCES = common.lasso_ladders(-1, -9) | {"ridge": common.ladder(-1, -9)}


def version() -> str:
    return sklearn.__version__


def variants(problem: Problem) -> list[Options]:
    threads = common.thread_counts(problem)
    match problem.task:
        case "ridge":
            solvers = ["sparse_cg", "lsqr"] if problem.is_sparse else ["cholesky", "lsqr", "sparse_cg"]
            return common.combinations(solver=solvers, order=["C", "F"])
        case "ridge_cv":
            return common.combinations(gcv_mode=["auto", "eigen"], order=["C", "F"])
        case "predict":
            return common.combinations(order=["C", "F"])
        case "lars":
            return common.combinations(gram=[problem.is_tall], order=["F", "C"], blas_threads=threads)
        case "cv":  # threads go to the folds or to BLAS
            return [{"gram": problem.is_tall, "n_jobs": jobs, "blas_threads": threads[0] // jobs} for jobs in threads]
    gram = common.gram_choices(problem) if problem.n_predictors == 1 else [False]
    return common.combinations(dtype=common.dtypes(problem), gram=gram, blas_threads=threads)


def job(problem: Problem, X: Any, tol: float | None, options: Options) -> Job:
    y, weights, alphas = problem.y, problem.weights, problem.alphas
    descent = {"l1_ratio": problem.l1_ratio, "tol": tol, "max_iter": common.MAX_ITERATIONS}
    match problem.task:
        case "ridge":
            model = linear_model.Ridge(alphas[0], solver=options["solver"], tol=tol)
            return Job(lambda: model.fit(X, y, weights), Fit.of)
        case "ridge_cv":
            model = linear_model.RidgeCV(alphas, gcv_mode=options["gcv_mode"])
            return Job(lambda: model.fit(X, y, weights), lambda _: model.predict(X[:CHECKED_ROWS]))
        case "predict":
            model = linear_model.Ridge(alphas[0]).fit(X[:PREDICT_TRAINING_ROWS], y[:PREDICT_TRAINING_ROWS])
            return Job(lambda: model.predict(X))
        case "lars":
            gram = "auto" if options["gram"] else None
            return Job(
                lambda: linear_model.lars_path(X, y, Gram=gram, method="lasso", max_iter=10 * min(X.shape)),
                lambda path: (path[0], path[2].T),
            )
        case "cv":
            model = linear_model.ElasticNetCV(
                alphas=alphas, cv=FOLDS, precompute=options["gram"], n_jobs=options["n_jobs"], **descent
            )
            return Job(lambda: model.fit(X, y, weights), lambda _: None)
    if problem.fits_targets_apart:
        model = linear_model.ElasticNet(alphas[0], precompute=options["gram"], **descent)
        return Job(lambda: model.fit(X, y, weights), Fit.of)

    def solve(X: Any, y: np.ndarray, **centring: np.ndarray) -> np.ndarray:
        y = np.asfortranarray(y)
        return linear_model.enet_path(
            X, y, alphas=alphas, precompute=options["gram"], check_input=False, **descent, **centring
        )[1]

    return common.path_job(problem, X, common.with_intercept(solve, problem.standardize))
