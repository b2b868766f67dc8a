"""scikit-learn's brute-force search, which runs on OpenMP threads."""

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
    return common.combinations(order=["C"], dtype=common.dtypes(problem))


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    model = NearestNeighbors(algorithm="brute", metric=problem.metric)
    query = NearestNeighbors.radius_neighbors if problem.radius else NearestNeighbors.kneighbors
    return common.neighbours_job(problem, X, lambda: model.fit(X), query)
