"""SciPy's cKDTree, with the sliding-midpoint splits that build fastest."""

import numpy as np
import scipy
from scipy.spatial import cKDTree

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem


def version() -> str:
    return scipy.__version__


def variants(problem: Problem) -> list[Options]:
    return common.combinations(order=["C"], leaf=common.LEAF_SIZES)


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    def query(tree: cKDTree, queries: np.ndarray, reach: float) -> tuple:
        if problem.radius:  # it has no distances to give
            return None, tree.query_ball_point(queries, reach, workers=common.cores(problem), return_sorted=False)
        return tree.query(queries, reach, workers=common.cores(problem))

    return common.neighbours_job(
        problem,
        X,
        lambda: cKDTree(X, leafsize=options["leaf"], balanced_tree=False, compact_nodes=False),
        query,
    )
