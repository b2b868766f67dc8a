"""pykdtree, whose queries run on OpenMP threads."""

from importlib import metadata

import numpy as np
from pykdtree.kdtree import KDTree

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

MOST_DIMENSIONS = 127


def version() -> str:
    return metadata.version("pykdtree")


def variants(problem: Problem) -> list[Options]:
    if problem.X.shape[1] > MOST_DIMENSIONS:
        return []
    return common.combinations(order=["C"], dtype=common.dtypes(problem), leaf=common.LEAF_SIZES)


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    return common.neighbours_job(problem, X, lambda: KDTree(X, leafsize=options["leaf"]), KDTree.query)
