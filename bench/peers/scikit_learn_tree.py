"""scikit-learn's KD-tree, and its ball tree for haversine distance."""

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
    algorithm = "ball_tree" if problem.metric == "haversine" else "kd_tree"
    model = NearestNeighbors(
        algorithm=algorithm, metric=problem.metric, leaf_size=options["leaf"], n_jobs=common.cores(problem)
    )
    query = NearestNeighbors.radius_neighbors if problem.radius else NearestNeighbors.kneighbors
    return common.neighbours_job(problem, X, lambda: model.fit(X), query)
