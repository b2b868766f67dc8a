"""Cosine neighbours by a float32 product and a partition, as people write them by hand."""

from typing import Any

import numpy as np
from scipy import sparse

from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem


def version() -> str:
    return np.__version__


def variants(problem: Problem) -> list[Options]:
    return common.combinations(order=["C"], dtype=["float32"], block=[256, 1024])


def job(problem: Problem, X: Any, tol: None, options: Options) -> Job:
    def build() -> Any:
        if problem.is_sparse:
            return (sparse.diags(1 / sparse.linalg.norm(X, axis=1), dtype=X.dtype) @ X).T.tocsr()
        return (X / np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]).T

    def query(directions: Any, queries: Any, k: int) -> tuple[None, np.ndarray]:
        starts = range(0, queries.shape[0], options["block"])
        products = (queries[start : start + options["block"]] @ directions for start in starts)
        tables = (each.toarray() if problem.is_sparse else each for each in products)
        return None, np.concatenate([np.argpartition(table, -k, axis=1)[:, -k:] for table in tables])

    return common.neighbours_job(problem, X, build, query)
