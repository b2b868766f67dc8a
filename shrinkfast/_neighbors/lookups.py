"""The methods that list neighbours: the k nearest, and those within a radius."""

from typing import Any

import numpy as np

from .._base.parameters import one_of, parameter, parameter_group
from .._base.types import Data, Floats, Indices
from .index import RADIUS, Index, Queries, as_radii, ragged
from .model import NeighborsModel

GRAPH_MODE = one_of("connectivity", "distance")
RADIUS_DOC = "A neighbour is at most this far away, in the metric's units."


@parameter_group
class NearestLookup(NeighborsModel):
    @property
    def _count(self) -> int:
        """The k of a call that gives none."""
        count: int = vars(self)["n_neighbors"]
        return count

    def _read_counted(self, X: Data, k: int | None) -> tuple[Index, Queries, int]:
        """Also a checked k."""
        index, queries = self._read_queries(X)
        k = self._count if k is None else k
        index.check_count("n_neighbors", k, queries)
        return index, queries, int(k)

    def kneighbors(self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """(distances, indices), each (m, k) and ordered by (distance, row); or the indices alone.

        Without X, the neighbours of each training row among the others.
        """
        index, queries, k = self._read_counted(X, n_neighbors)
        with queries:
            return index.neighbours(queries, k) if return_distance else index.nearest(queries, k, None)

    def kneighbors_graph(self, X: Data = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """The result of `kneighbors` as an (m, n) CSR matrix of ones, or of distances."""
        GRAPH_MODE.check("mode", mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return _graph(distances.ravel(), rows.ravel(), starts, self._index, mode)


@parameter_group
class RadiusLookup(NeighborsModel):
    radius: float = parameter(RADIUS_DOC, RADIUS, default=1.0)

    def _within(self, X: Data, radius: Data) -> tuple[Floats, Indices, Indices]:
        index, queries = self._read_queries(X)
        radii = as_radii(self.radius if radius is None else radius, "radius", len(queries))
        with queries:
            return index.within(queries, radii)

    def radius_neighbors(
        self, X: Data = None, radius: Data = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """(distances, indices), each an object array with an array for each row; or the indices alone.

        They are ordered by (distance, row), whatever `sort_results` says. Without X, the neighbours of each training
        row among the others.
        """
        if sort_results and not return_distance and self.metric != "precomputed":  # as in scikit-learn
            raise ValueError("return_distance must be True if sort_results is True. Results are sorted without it.")
        distances, rows, starts = self._within(X, radius)
        return (ragged(distances, starts), ragged(rows, starts)) if return_distance else ragged(rows, starts)

    def radius_neighbors_graph(
        self, X: Data = None, radius: Data = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """The result of `radius_neighbors` as an (m, n) CSR matrix of ones, or of distances."""
        GRAPH_MODE.check("mode", mode)
        return _graph(*self._within(X, radius), self._index, mode)


def _graph(distances: Floats, rows: Indices, starts: Indices, index: Index, mode: str) -> Any:
    from scipy.sparse import csr_matrix

    if mode == "connectivity":
        distances.fill(1)
    return csr_matrix((distances, rows, starts), (len(starts) - 1, index.n_rows))
