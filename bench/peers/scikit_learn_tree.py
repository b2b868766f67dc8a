"""scikit-learn's KD-tree."""

import numpy as np
import sklearn
from sklearn.neighbors import NearestNeighbors

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem


def version() -> str:
    return sklearn.__version__


def variants(problem: Problem) -> list[Options]:
    return common.combinations(order=["C"], leaf=common.LEAF_SIZES)


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    model = NearestNeighbors(algorithm="kd_tree", leaf_size=options["leaf"], n_jobs=common.cores(problem))
    return common.neighbours_job(problem, X, lambda: model.fit(X), NearestNeighbors.kneighbors)
