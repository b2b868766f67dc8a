"""faiss's flat search. It works in float32, so its neighbours need not be exact."""

import os

import numpy as np

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

# faiss bundles an old OpenBLAS, which falls back to an SSE kernel on processors that it does not know.
os.environ["OPENBLAS_CORETYPE"] = "".join(common.blas_kernels()[:1])

import faiss


def version() -> str:
    return faiss.__version__


def variants(problem: Problem) -> list[Options]:
    return [{"order": "C", "dtype": "float32"}] if problem.k == 10 else []


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    def build() -> faiss.Index:
        index = (faiss.IndexFlatIP if problem.metric == "cosine" else faiss.IndexFlatL2)(X.shape[1])
        index.add(X)
        if problem.metric == "cosine":  # in place; a query's length does not change its neighbours
            faiss.fvec_renorm_L2(X.shape[1], len(X), index.get_xb())
        return index

    return common.neighbours_job(problem, X, build, lambda index, queries, k: index.search(queries, k))
