"""The public KD-tree."""

from typing import Any

from .._base.estimator import read_fitted_columns
from .._base.inputs import as_matrix
from .._base.labels import remembered
from .._base.storage import Stored, require
from .._base.threads import N_JOBS, make_team
from .._base.types import Array, Data
from .._core.neighbors.kdtree import CompiledTree
from .._core.neighbors.queries import nearest_if_plain
from .index import ALGORITHM, ALGORITHMS, COUNT, NeighborIndex, Queries, as_radii, ragged, tree_index
from .metric import read_metric, with_weights_in_order


class KDTree(Stored):
    """Exact nearest-neighbour and radius search over a copy of X, with results ordered by (distance, row).

    Parameters
    ----------
    X : (n, d) array or frame
    leaf_size : default=40
        A leaf holds up to twice this many points. It never changes the answer.
    metric : default='minkowski'
        Or 'euclidean', 'manhattan', 'chebyshev' and their aliases.
    p : default=2
        The power of 'minkowski': any number from 1 to infinity.
    w : default=None
        Column weights, for sum w_j |x_j - q_j|^p.
    algorithm : default='auto'
        'kd_tree', 'brute', or 'auto' for the faster on each call of `query`. It never changes the answer.
    n_jobs : default=None
        Threads. None uses the cores of this process, capped by OMP_NUM_THREADS and threadpoolctl's limits.
    """

    def __init__(
        self,
        X: Data,
        leaf_size: int = 40,
        metric: str = "minkowski",
        *,
        p: float = 2,
        w: Data = None,
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._algorithm, self._n_jobs = algorithm, n_jobs
        if algorithm != "auto" or n_jobs is not None or type(leaf_size) is not int or leaf_size < 1:
            self._check_settings()
            COUNT.check("leaf_size", leaf_size)
        X, labels = as_matrix(X, sparse=False)
        options = {} if w is None else with_weights_in_order({"w": w}, labels, X.shape[1])
        power, scale = read_metric(metric, p, options, X.shape[1])
        self._index = tree_index(X, labels, power, scale, leaf_size, make_team(n_jobs), None)
        self._columns = remembered(labels)

    def _check_settings(self) -> None:
        ALGORITHM.check("algorithm", self._algorithm)
        N_JOBS.check("n_jobs", self._n_jobs)

    @property
    def data(self) -> Array:
        """The points in their original order, as a new array."""
        return self._index.compiled.points()

    @property
    def compiled(self) -> CompiledTree:
        """The tree that `shrinkfast.capi` queries. Its `nbytes` is the memory that it holds."""
        return self._index.compiled

    def __repr__(self) -> str:
        return f"KDTree({self._index.n_rows} points, {self._index.n_columns} columns, p={self._index.p:g})"

    def _read_queries(self, X: Data) -> Queries:
        X, labels = read_fitted_columns(X, "KDTree", self._index.n_columns, self._columns, sparse=False)
        return Queries(X, labels, self._algorithm, self._n_jobs)

    def query(
        self,
        X: Data,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """(distances, indices) of the k points nearest to each row, each (m, k); or the indices alone.

        The last three parameters are accepted for scikit-learn code, and never change the answer.
        """
        if return_distance:
            algorithm, team = ALGORITHMS[self._algorithm], make_team(self._n_jobs)
            if found := nearest_if_plain(self._index.compiled, X, k, algorithm, team):
                return found
        queries = self._read_queries(X)
        self._index.check_count("k", k, queries)
        with queries:
            return self._index.neighbours(queries, k) if return_distance else self._index.nearest(queries, k, None)

    def query_radius(
        self,
        X: Data,
        r: Data,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """The points at a distance of at most r from each row; r is one number, or one for each row.

        Returns an object array with an array of indices for each row, or (indices, distances) in
        scikit-learn's order, or the counts. Results are sorted whatever `sort_results` says.
        """
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true.")
        queries = self._read_queries(X)
        radii = as_radii(r, "r", len(queries))
        with queries:
            if count_only:
                return self._index.count_within(queries, radii)
            distances, rows, starts = self._index.within(queries, radii)
        return (ragged(rows, starts), ragged(distances, starts)) if return_distance else ragged(rows, starts)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._check_settings()
        require(isinstance(self._index, NeighborIndex), "the tree has no points")
        require(
            self._columns is None or len(self._columns) == self._index.n_columns,
            "the column names do not fit the points",
        )
