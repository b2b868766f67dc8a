"""faiss's flat search. It works in float32, so its neighbours need not be exact."""

import faiss
import numpy as np

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem


def version() -> str:
    return faiss.__version__


def variants(problem: Problem) -> list[Options]:
    return [{"order": "C", "dtype": "float32"}] if problem.k == 10 else []


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    def build() -> faiss.Index:
        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        return index

    return common.neighbours_job(problem, X, build, lambda index, queries, k: index.search(queries, k))
