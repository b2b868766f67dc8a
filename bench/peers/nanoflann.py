"""nanoflann, through its napf bindings."""

from importlib import metadata

import napf
import numpy as np

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem


def version() -> str:
    return f"napf {metadata.version('napf')}"


def variants(problem: Problem) -> list[Options]:
    return common.combinations(order=["C"], dtype=common.dtypes(problem), leaf=common.LEAF_SIZES)


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    return common.neighbours_job(
        problem,
        X,
        lambda: napf.KDT(X, leaf_size=options["leaf"], nthread=common.cores(problem)),
        _within if problem.radius else lambda tree, queries, k: tree.knn_search(queries, k),
    )


def _within(tree: napf.KDT, queries: np.ndarray, radius: float) -> tuple:
    return tree.radius_search(queries, radius**2, return_sorted=False)[::-1]
