"""The index of rows in so many dimensions that a tree would rule none out, such as embeddings."""

import contextlib
import functools
from typing import Any

import numpy as np

from .._base.inputs import check_finite
from .._base.storage import require
from .._base.threads import make_team
from .._base.types import Array, Floats
from .._core.neighbors import scan
from .._core.neighbors.reducers import Reducer
from .._core.neighbors.rounded import IS_FAST, MAX_COLUMNS, RoundedRows
from .._core.neighbors.wide import WideRows
from .._core.runtime.team import Team
from .embedding import Directions
from .index import DenseIndex, NeighborIndex, Queries, stored_points, tree_index

_SAMPLED = np.arange(255) * (5**0.5 - 1) / 2 % 1  # places among the rows: even, and out of phase with any period
_LEAF_SIZE = 30
# The least `closeness` of most rows. Under cosine a tree needs a float64 copy, and so pays only in tighter clusters.
_DIFFUSE, _DIFFUSE_DIRECTIONS = 0.25, 0.05


def wide_index(X: Array, scale: Floats, is_cosine: bool, team: Team) -> "WideIndex | None":
    """None where a tree would be faster, or the values are beyond the screen."""
    if not IS_FAST or X.shape[1] > MAX_COLUMNS:
        return None
    rounded = _sampled(X, scale, is_cosine)
    shares = sorted(rounded.closeness())
    if shares[len(shares) // 4] < (_DIFFUSE_DIRECTIONS if is_cosine else _DIFFUSE):
        return None
    try:
        return WideIndex(rounded, X, scale, is_cosine, team)
    except OverflowError:
        return None


def _sampled(X: Array, scale: Floats, is_cosine: bool) -> RoundedRows:
    return RoundedRows(np.ascontiguousarray(X[(_SAMPLED * len(X)).astype(np.intp)]), scale, is_cosine)


class WideIndex(DenseIndex):
    """For Euclidean or cosine distance. It gives the very answers of a tree, and builds one for what it cannot do."""

    def __init__(self, rounded: RoundedRows, X: Array, scale: Floats, is_cosine: bool, team: Team) -> None:
        rounded.fill(np.ascontiguousarray(X), team)
        self._rounded, self.scale, self._is_cosine = rounded, scale, is_cosine
        self.n_rows, self.n_columns = X.shape

    @functools.cached_property
    def _tree(self) -> NeighborIndex:
        embedding = Directions() if self._is_cosine else None
        return tree_index(self._rounded.points, None, 2.0, self.scale, _LEAF_SIZE, make_team(None), embedding)

    def own_queries(self) -> Array:
        return self._rounded.points

    def own_distances(self, queries: Queries) -> Floats:
        return np.asarray(self._is_cosine & ~queries.X.any(axis=1), float)

    def _answer_dense(self, queries: Queries, reducer: Reducer) -> None:
        if queries.scales is None:
            with contextlib.suppress(OverflowError):
                return scan.answer(WideRows(self._rounded, queries.X), reducer, make_team(queries.n_jobs))
        check_finite(queries.X, "X", queries.labels)
        placed = queries.between(0, len(queries))
        placed.X = self._tree.as_queries(queries.X, queries.labels)
        self._tree.answer(placed, reducer)

    def _state(self) -> dict[str, Any]:
        return {"points": self._rounded.points, "n_rows": self.n_rows, "scale": self.scale, "cosine": self._is_cosine}

    def _restore(self, state: dict[str, Any]) -> None:
        (X, scale), is_cosine = stored_points(state), bool(state["cosine"])
        require(
            X.shape[1] <= MAX_COLUMNS and not (is_cosine and (scale != 1).any()), "the points do not fit the metric"
        )
        try:
            WideIndex.__init__(self, _sampled(X, scale, is_cosine), X, scale, is_cosine, make_team(None))
        except OverflowError:
            require(False, "a point is out of range")
