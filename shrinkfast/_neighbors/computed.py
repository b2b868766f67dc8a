"""The index for any other metric: SciPy, or the user's own function, measures every pair."""

from typing import Any

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import as_floats, check_finite
from .._base.storage import require
from .._base.threads import make_team
from .._base.types import Floats, Matrix
from .._core.neighbors import scan, scanners
from .._core.neighbors.reducers import Reducer
from .index import Queries, dense_floats
from .metric import BOOLEAN_METRICS, COMPUTED_METRIC
from .scanned import ScannedIndex, own_csr

_PAIRS_AT_ONCE = 1 << 20
_ROUNDING = 1e-12  # by which a distance may be under zero


class ComputedDistances(ScannedIndex):
    """`metric` is a name that `cdist` knows, a function of two rows, or an object with `pairwise`."""

    def __init__(self, X: Matrix, labels: list[Any] | None, metric: Any, options: dict[str, Any]) -> None:
        self.metric, self.options, self._is_sparse = metric, dict(options), is_sparse(X)
        if self._is_sparse and not callable(metric):
            raise ValueError(f"Metric {metric!r} not valid for sparse input. Pass X.toarray().")
        self.points = self.as_queries(X, labels).copy()
        self.n_rows, self.n_columns = X.shape
        self.p, self.scale = float(options.get("p", 2)) if metric == "minkowski" else 2.0, np.ones(self.n_columns)

    def as_queries(self, X: Matrix, labels: list[Any] | None) -> Matrix:
        check_finite(X, "X", labels)
        return own_csr(X) if self._is_sparse else np.asarray(dense_floats(X), float)

    def _distances(self, queries: Matrix, points: Matrix) -> Floats:
        from scipy.spatial.distance import cdist

        metric: Any = self.metric
        if callable(metric):
            rows = list(points)
            table: Any = [[metric(query, row, **self.options) for row in rows] for query in queries]
        elif hasattr(metric, "pairwise"):
            table = metric.pairwise(queries, points)
        elif metric in BOOLEAN_METRICS:
            table = cdist(queries != 0, points != 0, metric, **self.options)
        else:
            table = cdist(queries, points, metric, **self.options)
        distances = as_floats(table, "The result of metric")
        if distances.size != queries.shape[0] * points.shape[0]:
            raise ValueError("A function as metric must give one number for two rows.")
        distances = distances.reshape(queries.shape[0], points.shape[0])
        if len(undefined := np.argwhere(~(distances >= -_ROUNDING))):
            raise ValueError(
                f"metric={self.metric!r} gives {distances[tuple(undefined[0])]:g} for training row {undefined[0, 1]} "
                "and one of the queries. A distance must be a number >= 0: look for a constant or empty row."
            )
        return distances.clip(0, scanners.INFINITE_KEY)

    def own_distances(self, queries: Queries) -> Floats:
        rows = (queries.X[i : i + 1] for i in range(len(queries)))
        return np.array([self._distances(row, row).item() for row in rows])

    def answer(self, queries: Queries, reducer: Reducer) -> None:
        step, team = 1 + _PAIRS_AT_ONCE // self.n_rows, make_team(queries.n_jobs)
        for start in range(0, len(queries), step):
            table = np.ascontiguousarray(self._distances(queries.X[start : start + step], self.points))
            scan.answer(scanners.GivenTable(table), reducer.after(start), team)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"metric": self.metric, "options": self.options}

    def _restore(self, state: dict[str, Any]) -> None:
        require(state["metric"] == "minkowski" or COMPUTED_METRIC.contains(state["metric"]), "the metric is not known")
        ComputedDistances.__init__(self, self._stored_points(state), None, state["metric"], state["options"])
