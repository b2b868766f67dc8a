"""celer, through `celer_path`: its cross-validation classes fail under current scikit-learn."""

from typing import Any

import celer
import numpy as np
from celer.homotopy import mtl_path

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

TOLERANCES = common.lasso_ladders(-1, -9)


def version() -> str:
    return celer.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.fits_targets_apart or (problem.is_sparse and problem.penalty == "multitask"):
        return []
    threads = common.thread_counts(problem) if problem.is_tall else [1]  # BLAS threads only long columns
    return common.combinations(dtype=common.dtypes(problem), prune=[True, False], blas_threads=threads)


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    settings = {"l1_ratio": problem.l1_ratio, "tol": tol, "prune": options["prune"], "max_iter": 200}

    def solve(X: Any, y: np.ndarray, **centring: np.ndarray) -> np.ndarray:
        return celer.celer_path(X, y, "lasso", alphas=problem.alphas.astype(X.dtype), **settings, **centring)[1]

    def solve_groups(X: Any, y: np.ndarray, **centring: np.ndarray) -> np.ndarray:
        sizes = np.bincount(problem.groups)
        groups = {"groups": sizes.tolist(), "weights": np.sqrt(sizes)}
        return celer.celer_path(X, y, "grouplasso", alphas=problem.alphas, **groups, **settings, **centring)[1]

    def solve_tasks(X: Any, y: np.ndarray) -> np.ndarray:
        return mtl_path(X, np.asfortranarray(y), alphas=problem.alphas, tol=tol, prune=options["prune"])[1]

    chosen = {"group": solve_groups, "multitask": solve_tasks}.get(problem.penalty, solve)
    return common.path_job(problem, X, common.with_intercept(chosen, problem.standardize))
