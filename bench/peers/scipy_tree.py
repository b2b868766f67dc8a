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
    return common.neighbours_job(
        problem,
        X,
        lambda: cKDTree(X, leafsize=options["leaf"], balanced_tree=False, compact_nodes=False),
        lambda tree, queries, k: tree.query(queries, k, workers=common.cores(problem)),
    )
