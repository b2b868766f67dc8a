"""Indexes that have no tree: sparse rows, rows with missing values, and distances that are given."""

from typing import Any

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import as_matrix, check_finite
from .._base.storage import require
from .._base.threads import make_team
from .._base.types import Floats, Indices, Matrix
from .._core.neighbors import scan, scanners
from .._core.neighbors.kdtree import AS_PLAIN
from .._core.neighbors.reducers import Reducer
from .._core.neighbors.sparse_rows import SparsePoints, SparseRows
from .embedding import Embedding
from .index import Index, Queries


class ScannedIndex(Index):
    """A subclass keeps its `points`, which may be dense or CSR."""

    points: Matrix

    def _scanner(self, queries: Matrix) -> scan.Scanner:
        raise NotImplementedError

    def own_queries(self) -> Matrix:
        return self.points

    def answer(self, queries: Queries, reducer: Reducer) -> None:
        scan.answer(self._scanner(queries.X), reducer, make_team(queries.n_jobs))

    def _state(self) -> dict[str, Any]:
        X = self.points
        return {"points": (X.data, X.indices, X.indptr) if is_sparse(X) else X, "shape": X.shape}

    def _stored_points(self, state: dict[str, Any]) -> Matrix:
        points = state["points"]
        if not isinstance(points, np.ndarray):
            import scipy.sparse

            points = scipy.sparse.csr_matrix(tuple(points), tuple(state["shape"]))
        require(points.shape == tuple(state["shape"]), "points are missing")
        return as_matrix(points, "The stored X")[0]


def own_csr(X: Matrix) -> Matrix:
    """A copy in float64, with sorted indices."""
    import scipy.sparse

    X = scipy.sparse.csr_matrix(X, dtype=float, copy=True)
    X.sort_indices()
    return X


class SparseIndex(ScannedIndex):
    """For p = 1 or 2. Its points are its own CSR matrix, already scaled or embedded."""

    def __init__(self, points: Matrix, p: float, scale: Floats, embedding: Embedding | None) -> None:
        self.points, self.p, self.scale, self.embedding = points, p, scale, embedding
        self.n_rows, self.n_columns = points.shape[0], points.shape[1] - (embedding.added_columns if embedding else 0)
        self._compiled = SparsePoints(points, p, AS_PLAIN if embedding is None else embedding.shape)

    @staticmethod
    def placed(
        X: Matrix, labels: list[Any] | None, scale: Floats, embedding: Embedding | None, as_queries: bool
    ) -> Matrix:
        X = own_csr(X)
        if embedding is not None:
            return embedding.images(X, labels, as_queries)
        check_finite(X, "X", labels)
        X.data *= scale[X.indices]
        check_finite(X, "X times the roots of its weights", labels)
        return X

    def as_queries(self, X: Matrix, labels: list[Any] | None) -> Matrix:
        return self.placed(X, labels, self.scale, self.embedding, True)

    def own_queries(self) -> Matrix:
        return self.points if self.embedding is None else own_csr(self.embedding.as_queries(self.points))

    def _scanner(self, queries: Matrix) -> scan.Scanner:
        return SparseRows(self._compiled, queries)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"p": self.p, "scale": self.scale, "embedding": self.embedding}

    def _restore(self, state: dict[str, Any]) -> None:
        check_finite(points := self._stored_points(state), "The stored X")
        require(state["p"] in (1, 2), "p is out of range")
        SparseIndex.__init__(self, own_csr(points), state["p"], state["scale"], state["embedding"])
        require(self.scale.shape == (self.n_columns,), "the scale does not fit the points")


class IndexWithGaps(ScannedIndex):
    """For 'nan_euclidean'."""

    def __init__(self, X: Matrix, labels: list[Any] | None) -> None:
        self.points = np.array(self.as_queries(X, labels), order="F")
        self.n_rows, self.n_columns = X.shape

    def as_queries(self, X: Matrix, labels: list[Any] | None) -> Matrix:
        if is_sparse(X):
            raise TypeError("X is sparse, but metric='nan_euclidean' needs dense data. Pass X.toarray().")
        X = np.asarray(X, float)
        check_finite(np.where(np.isnan(X), 0, X), "X", labels)
        return X

    def own_distances(self, queries: Queries) -> Floats:
        return np.where(np.isnan(queries.X).all(axis=1), np.inf, 0)

    def _scanner(self, queries: Matrix) -> scan.Scanner:
        return scanners.RowsWithGaps(self.points.T, np.ascontiguousarray(queries))

    def _restore(self, state: dict[str, Any]) -> None:
        IndexWithGaps.__init__(self, self._stored_points(state), None)


class GivenDistances(ScannedIndex):
    """For 'precomputed'. In a sparse matrix only the stored entries, zeros too, are neighbours."""

    def __init__(self, X: Matrix, labels: list[Any] | None) -> None:
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be square at fit, but X has shape {X.shape}.")
        self.points = self.as_queries(X, labels).copy()
        self.n_rows = self.n_columns = X.shape[0]

    def as_queries(self, X: Matrix, labels: list[Any] | None) -> Matrix:
        check_finite(X, "X", labels)
        if (X.data if is_sparse(X) else X).min(initial=0) < 0:
            raise ValueError("Negative values in data passed to precomputed distance matrix.")
        return own_csr(X) if is_sparse(X) else np.asarray(X, float)

    def own_distances(self, queries: Queries) -> Floats:
        rows = np.arange(len(queries))
        distances = np.asarray(queries.X[rows, queries.first_own + rows]).ravel()
        return np.where(self._is_own_stored(queries), distances, np.nan) if is_sparse(queries.X) else distances

    def _is_own_stored(self, queries: Queries) -> Indices:
        rows = np.repeat(np.arange(len(queries)), np.diff(queries.X.indptr))
        return np.bincount(rows[queries.X.indices == rows + queries.first_own], minlength=len(queries))

    def available(self, queries: Queries) -> int:
        most = super().available(queries)
        if not is_sparse(queries.X):
            return most
        counts = np.diff(queries.X.indptr) - (self._is_own_stored(queries) if queries.first_own >= 0 else 0)
        return int(counts.min(initial=most))

    def check_count(self, name: str, k: int, queries: Queries) -> None:
        if is_sparse(queries.X) and isinstance(k, (int, np.integer)) and k > (least := self.available(queries)):
            raise ValueError(
                f"{k} neighbors per samples are required, but some samples have only {least} in the precomputed graph."
            )
        super().check_count(name, k, queries)

    def _scanner(self, queries: Matrix) -> scan.Scanner:
        return (
            scanners.GivenGraph(queries) if is_sparse(queries) else scanners.GivenTable(np.ascontiguousarray(queries))
        )

    def _restore(self, state: dict[str, Any]) -> None:
        GivenDistances.__init__(self, self._stored_points(state), None)
